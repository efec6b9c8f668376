//! What a breaker makes of calls that have no verdict, hang, or take very long.

use leapstat::{
    Breaker, BreakerPolicy, Clock, ManualClock, Ratio, Slot, Window,
    limit::BreakerState::{self, Closed, HalfOpen, Open},
};

use crate::{at, ms};

const HALF: BreakerPolicy = BreakerPolicy::error_ratio(Ratio::percent(50));

type Guarded<'a> = Slot<Breaker, (), &'a ManualClock>;

/// Runs calls of `millis` each, one after another: `.` succeeds, `x` fails, `?` is dropped, and `-`
/// is abandoned.
fn run(slot: &Guarded<'_>, clock: &ManualClock, endings: &str, millis: u64) -> BreakerState {
    for ending in endings.chars() {
        let entry = slot.enter().unwrap();
        clock.advance(ms(millis));
        match ending {
            '.' => entry.finish(),
            'x' => entry.fail(),
            '-' => entry.abandon(),
            _ => drop(entry),
        }
    }
    slot.checks().state()
}

/// The state after each run of calls in turn, with a wait for the probe whenever it is open.
fn state_after(policy: BreakerPolicy, runs: &[(&str, u64)]) -> BreakerState {
    let clock = ManualClock::new();
    let slot = Slot::new(Breaker::new(policy), (), &clock);
    runs.iter().fold(Closed, |state, (endings, millis)| {
        if state == Open {
            clock.advance(policy.open_time());
        }
        run(&slot, &clock, endings, *millis)
    })
}

#[test]
fn a_dropped_entry_neither_dilutes_failures_nor_closes_a_breaker() {
    assert_eq!(state_after(HALF, &[("x???x???x???x???x", 1)]), Open);
    assert_eq!(state_after(HALF, &[("xxxxx", 1), ("???", 1)]), HalfOpen);
    assert_eq!(state_after(HALF, &[("xxxxx", 1), ("?.", 1)]), Closed);
    assert_eq!(state_after(HALF, &[("??????????", 5_000)]), Closed);
}

#[test]
fn a_breaker_of_slow_calls_times_a_dropped_entry_but_is_not_closed_by_one() {
    let slow = BreakerPolicy::slow_ratio(Ratio::percent(50), ms(100));
    assert_eq!(state_after(slow, &[("??????", 1), ("?????", 101)]), Closed);
    assert_eq!(state_after(slow, &[("?????", 101), ("?", 1)]), HalfOpen);
}

#[test]
fn bad_calls_in_a_row_open_it_however_slow() {
    for millis in [3_000, 86_400_000] {
        assert_eq!(state_after(HALF, &[("xxxx.xxxx", millis)]), Closed);
        assert_eq!(state_after(HALF, &[("xxxx.xxxxx", millis)]), Open);
    }
    let count = BreakerPolicy::error_count(6);
    assert_eq!(state_after(count, &[("xxxxxx", 9_000)]), Closed);
    assert_eq!(state_after(count, &[("xxxxxxx", 9_000)]), Open);
}

#[test]
fn a_run_of_failures_among_many_good_calls_is_judged_by_the_ratio() {
    assert_eq!(state_after(HALF, &[("..........xxxxxxxx", 1)]), Closed);
}

#[test]
fn a_backend_that_hangs_opens_it() {
    assert_eq!(state_after(HALF, &[("-----", 100)]), Open);
    assert_eq!(state_after(HALF, &[("...", 290), ("----", 300)]), Open);
    assert_eq!(
        state_after(HALF, &[(".", 600_000), ("-----", 30_000)]),
        Open
    );
    assert_eq!(state_after(HALF, &[("-----", 300), ("-", 300)]), Open);
}

#[test]
fn callers_who_hang_up_on_a_healthy_backend_do_not() {
    let many = &"-".repeat(200);
    assert_eq!(state_after(HALF, &[(many, 99)]), Closed);
    assert_eq!(state_after(HALF, &[(".", 2_000), (many, 1_500)]), Closed);

    // They outlast every good call, but those go on meanwhile.
    let clock = ManualClock::new();
    let slot = Slot::new(Breaker::new(BreakerPolicy::error_count(0)), (), &clock);
    let impatient: Vec<_> = (0..50).map(|_| slot.enter().unwrap()).collect();
    run(&slot, &clock, ".", 5);
    clock.advance(ms(20_000));
    impatient.into_iter().for_each(|entry| entry.abandon());
    assert_eq!(slot.checks().state(), Closed);
}

#[test]
fn with_one_bucket_only_the_window_counts() {
    let sentinels = HALF.with_window(Window::new(ms(1_000), 1));
    assert_eq!(
        state_after(sentinels, &[("xxxxxxxx--------", 3_000)]),
        Closed
    );
}

#[test]
fn a_late_good_probe_closes_it_unless_a_later_one_has_failed() {
    for (later_fails, expected) in [(false, Closed), (true, HalfOpen)] {
        let clock = ManualClock::new();
        let slot = Slot::new(Breaker::new(HALF), (), &clock);
        run(&slot, &clock, "xxxxx", 0);
        clock.set(at(10_000));
        let first = slot.enter().unwrap();
        clock.set(at(70_000));
        let mut latest = slot.enter().unwrap();
        if later_fails {
            latest.fail();
            clock.advance(HALF.open_time());
            latest = slot.enter().unwrap();
        }
        first.finish();
        assert_eq!(slot.checks().state(), expected, "at {:?}", clock.now());
        drop(latest);
    }
}

#[test]
fn calls_from_before_it_opened_do_not_reopen_it() {
    let clock = ManualClock::new();
    let slot = Slot::new(Breaker::new(HALF), (), &clock);
    let stuck = [(); 5].map(|()| slot.enter().unwrap());
    assert_eq!(run(&slot, &clock, "xxxxx", 1), Open);
    clock.advance(HALF.open_time());
    assert_eq!(run(&slot, &clock, ".", 1), Closed);
    stuck.into_iter().for_each(|entry| entry.fail());
    assert_eq!(slot.checks().state(), Closed);
}
