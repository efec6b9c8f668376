//! What an entry tells its checks before it ends.

use leapstat::{
    Breaker, BreakerPolicy, Call, Check, Clock, ManualClock, Node, Pace, Pacer, Persist, Rate,
    RateLimit, Ratio, Slot, Statistics, Window,
    limit::{BreakerState, MonthlyLimit},
};

use crate::{at, ms};

/// The most weight that passes at `passes_at`, after a call of weight 40 at 0 has settled.
fn left(check: impl Check, weight: u32, settles_at: u64, passes_at: u64) -> Option<u32> {
    let clock = ManualClock::new();
    let slot = Slot::new((check, ()), (), &clock);
    let mut entry = slot.enter_with(slot.call().weighing(40)).unwrap();
    clock.set(at(settles_at));
    entry.settle(weight);
    entry.settle(0);
    let call = |weight| Call::at(at(passes_at)).weighing(weight).within(ms(0));
    (1..=100).rfind(|&weight| slot.checks().peek(&call(weight)).is_ok())
}

#[test]
fn settling_refunds_or_charges_once() {
    let rate = Rate::per_second(100);
    for (weight, expected) in [
        (1, Some(99)),
        (40, Some(60)),
        (70, Some(30)),
        (u32::MAX, None),
    ] {
        assert_eq!(left(RateLimit::new(rate), weight, 0, 0), expected);
        assert_eq!(left(MonthlyLimit::new(100), weight, 0, 0), expected);
        assert_eq!(
            left(Pacer::new(rate.with_burst(100)), weight, 0, 0),
            expected
        );
        assert_eq!(
            left(
                Pacer::new(Pace::per_second(100).with_burst(100)),
                weight,
                0,
                0
            ),
            expected
        );
    }
}

#[test]
fn a_charge_counts_from_when_it_is_made() {
    let halves = Rate::over(100, Window::new(ms(1_000), 2));
    let in_buckets = |passes_at| left(RateLimit::new(halves), 500, 600, passes_at);
    assert_eq!([1_499, 1_500].map(in_buckets), [None, Some(100)]);
    let in_any = |passes_at| left(RateLimit::new(Rate::per_second(100)), 90, 600, passes_at);
    assert_eq!([1_599, 1_600].map(in_any), [Some(50), Some(100)]);
}

#[test]
fn a_refund_frees_nothing_that_others_have_taken_since() {
    fn is_full_after_late_refund(check: impl Check) -> bool {
        let clock = ManualClock::new();
        let slot = Slot::new(check, (), &clock);
        let mut entry = slot.enter_with(slot.call().weighing(100)).unwrap();
        clock.advance(ms(40 * 86_400_000));
        slot.enter_with(slot.call().weighing(100)).unwrap().finish();
        entry.settle(0);
        slot.enter().is_err()
    }
    let rate = Rate::per_second(100);
    assert!(is_full_after_late_refund(RateLimit::new(rate)));
    assert!(is_full_after_late_refund(MonthlyLimit::new(100)));
    assert!(is_full_after_late_refund(Pacer::new(rate.with_burst(100))));
}

#[test]
fn a_call_that_is_abandoned_once_it_is_slow_counts_as_slow() {
    let state_after = |policy: BreakerPolicy, millis| {
        let clock = ManualClock::new();
        let slot = Slot::new(Breaker::new(policy.with_min_calls(1)), (), &clock);
        let entry = slot.enter().unwrap();
        clock.advance(ms(millis));
        entry.abandon();
        slot.checks().state()
    };
    let slow = BreakerPolicy::slow_ratio(Ratio::percent(50), ms(100));
    assert_eq!(state_after(slow, 100), BreakerState::Closed);
    assert_eq!(state_after(slow, 101), BreakerState::Open);
}

#[test]
fn a_node_counts_the_calls_that_wait() {
    let clock = ManualClock::new();
    let slot = Slot::new(
        Pacer::new(Pace::per_second(10)),
        Node::<2, 0>::new(),
        &clock,
    );
    let queued = || slot.observer().snapshot(clock.now()).queued();
    let [_ready, second, third] = [(); 3].map(|()| slot.reserve(slot.call()).unwrap());
    assert_eq!(queued(), 2);
    let _running = second.wait(drop);
    assert_eq!(queued(), 1);
    drop(third);
    assert_eq!(queued(), 0);
}

#[test]
fn a_refund_that_has_been_earned_again_does_not_add_to_a_burst() {
    let clock = ManualClock::new();
    let slot = Slot::new(Pacer::new(Pace::per_second(1).with_burst(10)), (), &clock);
    let enter = |weight| slot.enter_with(slot.call().weighing(weight).within(ms(0)));
    let (mut heavy, _light) = (enter(9).unwrap(), enter(1).unwrap());
    heavy.settle(0);
    clock.set(at(8_900));
    assert_eq!(
        [9, 8, 1].map(|weight| enter(weight).is_ok()),
        [false, true, false]
    );
}

#[test]
fn no_refunds_let_a_bucket_be_spent_past_its_burst() {
    let rate = Rate::per_second(1_000).with_burst(100);
    for (seed, pace) in (0..400).zip([rate, rate.with_max_wait(ms(1))].into_iter().cycle()) {
        let (mut rng, clock) = (fastrand::Rng::with_seed(seed), ManualClock::new());
        let slot = Slot::new(Pacer::new(pace), (), &clock);
        let (mut running, mut spent) = (Vec::new(), Vec::<(u64, u32)>::new());
        for _ in 0..200 {
            let (now, weight) = (clock.now().as_millis(), rng.u32(1..=60));
            match rng.u8(..8) {
                0 => clock.advance(ms(rng.u64(..60))),
                1..4 if !running.is_empty() => {
                    let (mut entry, index): (leapstat::Entry<_>, usize) =
                        running.swap_remove(rng.usize(..running.len()));
                    spent[index].1 = rng.u32(..=spent[index].1 / 2);
                    entry.settle(spent[index].1);
                }
                _ => {
                    let Ok(entry) = slot.enter_with(slot.call().weighing(weight)) else {
                        continue;
                    };
                    running.push((entry, spent.len()));
                    spent.push((now, weight));
                    let mut since = 0;
                    for (then, weight) in spent.iter().rev() {
                        since += u64::from(*weight);
                        assert!(since <= 100 + now - then, "seed {seed}: {spent:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn calls_that_all_settle_on_nothing_leave_a_bucket_full() {
    let clock = ManualClock::new();
    let slot = Slot::new(Pacer::new(Rate::per_second(1).with_burst(100)), (), &clock);
    let mut entries = [(); 10].map(|()| slot.enter_with(slot.call().weighing(10)).unwrap());
    for index in [7, 2, 9, 0, 4, 1, 8, 3, 6, 5] {
        entries[index].settle(0);
    }
    assert!(slot.enter_with(slot.call().weighing(100)).is_ok());
}

#[test]
fn a_refund_from_before_a_reset_gives_nothing() {
    fn is_full_after_refund(check: impl Check + Persist) -> bool {
        let slot = Slot::new(&check, (), ManualClock::new());
        let mut entry = slot.enter_with(slot.call().weighing(100)).unwrap();
        for _ in 0..10 {
            check.reset();
            slot.enter_with(slot.call().weighing(100)).unwrap().finish();
        }
        entry.settle(0);
        slot.enter().is_err()
    }
    let (day, rate) = (Window::new(ms(86_400_000), 1), Rate::per_day(100));
    assert!(is_full_after_refund(RateLimit::new(rate)));
    assert!(is_full_after_refund(RateLimit::new(Rate::over(100, day))));
    assert!(is_full_after_refund(MonthlyLimit::new(100)));
    assert!(is_full_after_refund(Pacer::new(rate.with_burst(100))));
}
