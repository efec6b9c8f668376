//! A rate without buckets: that it holds in any span, and how little it wastes.

use fastrand::Rng;
use leapstat::{
    Call, Check, Clock, Duration, Instant, Limit, ManualClock, Persist, Rate, RateLimit, Slot,
    WarmUp, limit::Notice,
};

use crate::{after, at, ms, retry};

const WINDOWS: u32 = 40;

/// Arrivals, in windows since the start, with the least share of them that must pass in per cent.
fn traffics(limit: u32, rng: &mut Rng) -> [(Vec<f64>, usize); 8] {
    let (limit, end) = (f64::from(limit), f64::from(WINDOWS));
    let gap = |rng: &mut Rng, rate: f64| -(1.0 - rng.f64()).ln() / rate;
    let random = |rng: &mut Rng, load: f64, start: f64, end: f64| -> Vec<f64> {
        let times = std::iter::successors(Some(start), |time| Some(time + gap(rng, load * limit)));
        times.skip(1).take_while(|&time| time < end).collect()
    };
    let bursts = |size: f64, period: f64| -> Vec<f64> {
        let burst = |turn| vec![f64::from(turn) * period; size as usize];
        (0..WINDOWS).flat_map(burst).collect()
    };
    let even = (0..(end * limit) as u32).map(|call| f64::from(call) / limit / 0.98);
    let (mut on_off, mut start) = (Vec::new(), 0.0);
    while start < end {
        let (until, load) = (
            start + gap(rng, 4.0),
            [0.001, 0.001, 0.3, 3.0][rng.usize(..4)],
        );
        on_off.extend(random(rng, load, start, until));
        start = until;
    }
    let trickle = random(rng, 0.2, 0.0, end);
    [
        (even.collect(), 100),
        (bursts(limit, 1.001), 100),
        (random(rng, 0.7, 0.0, end), 98),
        (random(rng, 0.95, 0.0, end), 96),
        (random(rng, 1.2, 0.0, end), 95),
        (random(rng, 4.0, 0.0, end), 95),
        ([bursts(limit * 0.6, 1.02), trickle].concat(), 93),
        (on_off, 92),
    ]
}

/// Whether a log of every call, in which `passed` have passed, has room for another at `now`.
fn has_room(passed: &[Instant], calls: u32, length: Duration, now: Instant) -> bool {
    let oldest = passed.len().checked_sub(calls as usize);
    oldest.is_none_or(|oldest| passed[oldest] + length <= now)
}

#[test]
fn no_span_exceeds_it_and_it_admits_nearly_all_that_a_log_would() {
    let mut rng = Rng::with_seed(1);
    for secs in [1, 7, 60, 3_600, 86_400] {
        let length = Duration::from_secs(secs);
        for calls in [1, 5, 100, 400] {
            let weight = rng.choice([1, 1, 977, u32::MAX / calls]).unwrap();
            for (kind, (times, least)) in traffics(calls, &mut rng).into_iter().enumerate() {
                let start = 1_760_000_000_000_000 + rng.u64(..length.as_micros());
                let instant =
                    |time| Instant::from_micros(start + (time * 1e6 * secs as f64) as u64);
                let mut times: Vec<_> = times.into_iter().map(instant).collect();
                times.sort_unstable();

                let limit = RateLimit::new(Rate::new(calls * weight, length));
                let (mut passed, mut logged) = (Vec::new(), Vec::new());
                for now in times {
                    if limit.try_acquire(weight, now).is_ok() {
                        assert!(has_room(&passed, calls, length, now));
                        passed.push(now);
                    }
                    logged.extend(has_room(&logged, calls, length, now).then_some(now));
                }
                let (passed, logged) = (passed.len(), logged.len());
                assert!(
                    100 * passed >= least * logged,
                    "{passed} of {logged} in traffic {kind}, at {calls} of {weight} per {length}"
                );
            }
        }
    }
}

#[test]
fn it_takes_96_bytes() {
    assert_eq!(size_of::<RateLimit>(), 96);
}

#[test]
fn even_calls_at_the_limit_all_pass() {
    for (rate, gap) in [
        (Rate::per_second(10), 100),
        (Rate::per_second(1_000), 1),
        (Rate::per_minute(100), 600),
        (Rate::per_day(24), 3_600_000),
    ] {
        let limit = RateLimit::new(rate);
        let passes = |call: u64| {
            limit
                .try_acquire(1, at(1_700_000_000_007 + call * gap))
                .is_ok()
        };
        assert!((0..5_000).all(passes), "{rate:?}");
    }
}

#[test]
fn a_burst_returns_exactly_a_window_later() {
    let (limit, start) = (RateLimit::new(Rate::per_day(20)), 1_700_000_012_345);
    limit.try_acquire(20, at(start)).unwrap();
    assert_eq!(retry(limit.try_acquire(1, at(start))), after(86_400_000));
    assert_eq!(limit.available(at(start + 86_400_000)), 20);
}

#[test]
fn even_calls_at_another_limit_are_not_released_at_this_one() {
    for (before, later) in [(100, 400), (400, 100)] {
        let limit = RateLimit::new(Rate::per_second(before));
        let mut passed = Vec::new();
        for time in (0..3_000).map(at) {
            let number = if time < at(1_000) { before } else { later };
            limit.set_limit(number);
            let is_due = time >= at(1_000) || time.as_millis() % u64::from(1_000 / before) == 0;
            while is_due && limit.try_acquire(1, time).is_ok() {
                assert!(has_room(&passed, number, ms(1_000), time), "at {time:?}");
                passed.push(time);
                if time < at(1_000) {
                    break;
                }
            }
        }
        assert!(passed.len() as u32 >= before + later * 3 / 2);
    }
}

#[test]
fn a_warm_up_holds_in_any_second() {
    let (limit, mut passed) = (WarmUp::new(30, ms(1_000)), Vec::new());
    for time in (490..9_000).map(at) {
        while limit.reserve(1, time).is_ok() {
            assert!(has_room(&passed, 30, ms(1_000), time));
            passed.push(time);
        }
    }
    assert!(passed.len() > 200);
}

#[test]
fn a_borrower_waits_for_the_oldest_call_to_leave() {
    let limit = RateLimit::new(Rate::per_second(2));
    limit.try_acquire(1, at(130)).unwrap();
    limit.try_acquire(1, at(370)).unwrap();
    assert_eq!(limit.reserve(1, at(900)), Ok(ms(230)));
    assert_eq!(limit.reserve(1, at(900)), Ok(ms(470)));
    assert_eq!(retry(limit.try_acquire(1, at(1_400))), after(730));
}

#[test]
fn a_remote_call_keeps_a_margin() {
    let wait = |rate| {
        let limit = RateLimit::new(rate);
        limit.try_acquire(1, at(0)).unwrap();
        limit
            .peek(&Call::at(at(0)).remote())
            .unwrap_err()
            .retry_after()
    };
    assert_eq!(wait(Rate::per_second(1)), Some(ms(1_032)));
    assert_eq!(wait(Rate::per_hour(1)), Some(ms(3_602_000)));
}

#[test]
fn calls_that_settle_far_past_their_estimate_take_only_the_limit() {
    for cost in [150, 600, 999, 1_900, 5_000] {
        let clock = ManualClock::new();
        let slot = Slot::new(RateLimit::new(Rate::per_minute(1_000)), (), &clock);
        let mut taken = 0;
        while clock.now() < at(3_600_000) {
            if let Ok(mut entry) = slot.enter_with(slot.call().weighing(100)) {
                entry.settle(cost);
                taken += cost;
            }
            clock.advance(ms(100));
        }
        assert!(
            (57_000..=60_000 + cost).contains(&taken),
            "{taken} at {cost} each"
        );
    }
}

/// A limit of 1,000 a second, after a call at time zero has settled on `cost`.
fn in_debt(cost: u32) -> RateLimit {
    let (limit, call) = (RateLimit::new(Rate::per_second(1_000)), Call::at(at(0)));
    let (mut hold, _) = limit.acquire(&call).unwrap();
    limit.notify(&mut hold, &call, Notice::Settled(cost, at(0)));
    limit
}

#[test]
fn a_debt_takes_the_room_of_as_many_windows_as_it_needs() {
    let limit = in_debt(4_300);
    assert_eq!(retry(limit.try_acquire(700, at(0))), after(4_000));
    assert_eq!(retry(limit.try_acquire(701, at(0))), after(5_000));
    let available = [3_999, 4_000, 5_000].map(|time| limit.available(at(time)));
    assert_eq!(available, [0, 700, 1_000]);
}

#[test]
fn a_higher_limit_or_a_reset_ends_a_debt_and_a_lower_limit_adds_none() {
    let raised = in_debt(4_300);
    raised.set_limit(5_000);
    assert_eq!(raised.available(at(1)), 700);

    let reset = in_debt(u32::MAX);
    reset.reset();
    assert_eq!(reset.available(at(1)), 1_000);

    let lowered = in_debt(4_300);
    for (limit, wait) in [(990, 4_000), (1, 5_000)] {
        lowered.set_limit(limit);
        assert_eq!(retry(lowered.try_acquire(1, at(0))), after(wait));
    }
}

#[test]
fn calls_that_a_higher_limit_admits_beside_a_debt_do_not_join_it() {
    let limit = in_debt(1_001);
    limit.set_limit(1_000_000);
    limit.try_acquire(900_000, at(200)).unwrap();
    limit.set_limit(1_000);
    assert_eq!(limit.available(at(2_000)), 1_000);
}

#[test]
fn a_refund_from_laps_ago_gives_nothing() {
    let buckets = Rate::over(10, leapstat::Window::new(Duration::SECOND, 2));
    for rate in [buckets, Rate::new(10, Duration::from_micros(200))] {
        for halves in (250..1_300).step_by(2) {
            let (limit, call) = (RateLimit::new(rate), Call::at(at(0)).weighing(5));
            let (mut hold, _) = limit.acquire(&call).unwrap();
            let time = |half: u64| Instant::from_micros(half * rate.length().as_micros() / 2);
            (1..=halves).for_each(|half| _ = limit.try_acquire(1, time(half)));
            let now = time(halves);
            limit.try_acquire(limit.available(now), now).unwrap();
            limit.notify(&mut hold, &call, Notice::Settled(0, now));
            assert_eq!(limit.available(now), 0, "{rate:?} at {now:?}");
        }
    }
}

#[test]
fn a_remote_borrower_keeps_the_margin() {
    let limit = RateLimit::new(Rate::per_second(1));
    limit.try_acquire(1, at(0)).unwrap();
    let (_, wait) = limit
        .acquire(&Call::at(at(900)).remote().prioritized())
        .unwrap();
    assert_eq!(wait.duration(), ms(132));
}
