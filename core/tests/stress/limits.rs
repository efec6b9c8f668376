//! No limit is exceeded.

use std::{
    hint,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
};

use leapstat::{
    Breaker, BreakerPolicy, Call, Check, Clock, ConcurrencyLimit, Duration, Instant, Pace, Pacer,
    Rate, RateLimit,
    limit::{Outcome, Permit},
};

use crate::{Traffic, bucket_of, together, window};

#[test]
fn two_threads_on_a_limit_of_100_admit_exactly_100() {
    const TRIALS: u32 = 1_000;
    let trial = |_| (RateLimit::new(Rate::per_second(100)), AtomicU32::new(0));
    let trials: Vec<_> = (0..TRIALS).map(trial).collect();

    let admitted = together(2, || {
        let race = |(limit, ready): &(RateLimit, AtomicU32)| {
            // A trial is over sooner than a sleeping thread wakes, so the start is awaited awake.
            ready.fetch_add(1, Relaxed);
            for spins in (0..).take_while(|_| ready.load(Relaxed) < 2) {
                if spins < 10_000_u64 {
                    hint::spin_loop();
                } else {
                    thread::yield_now();
                }
            }
            let admits = |_: &u32| limit.try_acquire(1, Instant::ZERO).is_ok();
            (0..100).filter(admits).count()
        };
        trials.iter().map(race).collect::<Vec<_>>()
    });
    for (trial, (one, other)) in admitted[0].iter().zip(&admitted[1]).enumerate() {
        assert_eq!(one + other, 100, "in trial {trial}");
    }
}

/// Demand is only a little above the limit, so there is often room left to fight over at a boundary.
pub(crate) fn rate(buckets: usize) -> String {
    const WINDOW: usize = 3;
    const LIMIT: u32 = 28;
    const CALLS_PER_BUCKET: u64 = 8;
    let limit = RateLimit::new(Rate::over(LIMIT, window(WINDOW)).with_max_wait(window(2).length()));
    let traffic = Traffic::over(0, buckets, CALLS_PER_BUCKET);
    // For each bucket, the weight that was certainly admitted in the window that ends with it.
    let windows: Vec<_> = (0..buckets + 2 * WINDOW)
        .map(|_| AtomicU32::new(0))
        .collect();

    traffic.run(|(), number, now| {
        let call = Call::at(now).weighing(1 + u32::from(number % 3 == 0));
        let call = if number % 11 == 0 {
            call.prioritized()
        } else {
            call
        };
        let Ok((hold, wait)) = limit.acquire(&call) else {
            return;
        };
        if number % 13 == 0 {
            return limit.release(hold, &call, Outcome::Cancelled);
        }
        // A borrower counts where it starts. Any other call counts while it is being made.
        let start = now + wait.duration();
        let latest = if wait.is_borrowed() {
            start
        } else {
            traffic.now().max(now)
        };
        let ends = bucket_of(latest)..bucket_of(start) + WINDOW;
        for weight in windows.get(ends).unwrap_or_default() {
            weight.fetch_add(call.weight(), Relaxed);
        }
    });

    let weights = windows.iter().map(|weight| weight.load(Relaxed));
    assert_eq!(weights.clone().max(), Some(LIMIT));
    let full = weights.filter(|&weight| weight == LIMIT).count();
    let calls = buckets as u64 * CALLS_PER_BUCKET;
    format!("{calls} calls over {buckets} windows, {full} of them exactly full")
}

#[test]
fn no_window_exceeds_its_rate() {
    rate(100_000);
}

/// The same for a rate without buckets, whose spans start anywhere.
pub(crate) fn any_span(buckets: usize) -> String {
    const LIMIT: u32 = 33;
    let length = window(7).length();
    let limit = RateLimit::new(Rate::new(LIMIT, length).with_max_wait(window(1).length()));
    let traffic = Traffic::over(0, buckets, 5);

    let admitted = traffic.run(|admitted: &mut Vec<_>, number, now| {
        let call = Call::at(now).weighing(1 + (number.pow(2) % 7 / 3) as u32);
        let call = if number % 11 == 0 {
            call.prioritized()
        } else {
            call
        };
        match limit.acquire(&call) {
            Ok((hold, _)) if number % 13 == 0 => limit.release(hold, &call, Outcome::Cancelled),
            Ok((_, wait)) if wait.is_borrowed() => {
                admitted.push((now + wait.duration(), now + wait.duration(), call.weight()));
            }
            Ok(_) => admitted.push((now, traffic.latest().max(now), call.weight())),
            Err(_) => {}
        }
    });

    // A call is certainly in the spans that end from its latest time until its earliest has left.
    let changes = admitted
        .iter()
        .flatten()
        .flat_map(|&(earliest, latest, weight)| {
            let (gone, weight) = (earliest + length, i64::from(weight));
            [(latest.min(gone), weight), (gone, -weight)]
        });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_unstable();
    let spans = changes.iter().scan(0, |weight, (_, change)| {
        *weight += change;
        Some(*weight)
    });
    assert_eq!(spans.clone().max(), Some(LIMIT.into()));
    let full = spans.filter(|&weight| weight == LIMIT.into()).count();
    format!("{} calls, {full} of which filled a span", buckets * 5)
}

#[test]
fn no_span_exceeds_a_rate_without_buckets() {
    any_span(100_000);
}

#[test]
fn no_two_turns_are_closer_than_the_pace() {
    let interval = Duration::from_micros(250);
    let pacer = Pacer::new(Pace::new(1, interval).with_max_wait(window(2).length()));
    let mut turns = Traffic::over(0, 20_000, 8)
        .run(|turns: &mut Vec<_>, _, now| {
            turns.extend(pacer.reserve(1, now).map(|wait| now + wait));
        })
        .concat();
    turns.sort_unstable();
    assert_eq!(
        turns.windows(2).map(|pair| pair[1] - pair[0]).min(),
        Some(interval)
    );
}

/// Calls `enter`, and holds what it returns for a moment, during which nobody else may hold one.
fn one_at_a_time<P>(enter: impl Fn(Instant) -> Option<P> + Sync, leave: fn(P, Instant)) {
    let holders = AtomicU32::new(0);
    let admitted = Traffic::over(0, 200_000, 8).run(|admitted: &mut u32, _, now| {
        if let Some(permit) = enter(now) {
            assert_eq!(holders.fetch_add(1, Relaxed), 0);
            (0..4).for_each(|_| hint::spin_loop());
            holders.fetch_sub(1, Relaxed);
            leave(permit, now);
            *admitted += 1;
        }
    });
    assert!(admitted.iter().sum::<u32>() > 0);
}

#[test]
fn a_single_place_has_one_holder_at_a_time() {
    let place = ConcurrencyLimit::new(1);
    one_at_a_time(|_| place.try_acquire().ok(), |permit, _| drop(permit));
    assert_eq!(place.in_use(), 0);
}

#[test]
fn a_failing_breaker_has_one_probe_out_at_a_time() {
    let policy = BreakerPolicy::error_count(0)
        .with_min_calls(1)
        .with_open_time(Duration::ZERO)
        .with_probe_timeout(Duration::MAX);
    let breaker = Breaker::new(policy);
    breaker
        .try_acquire(Instant::ZERO)
        .unwrap()
        .fail(Instant::ZERO);
    one_at_a_time(|now| breaker.try_acquire(now).ok(), Permit::fail);
}
