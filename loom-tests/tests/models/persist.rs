//! A reset, save or restore that overlaps calls waits for none, and leaves the state whole.

use harness::Model;
use leapstat::{
    Duration, Instant, LeapArray, ManualClock, Persist, Rate, RateLimit, time::ResumableClock,
};

use crate::{at, span, window};

fn limit() -> RateLimit {
    RateLimit::new(Rate::over(7, window(2)))
}

#[test]
fn a_reset_revives_a_limit_whatever_call_overlaps_it() {
    let frozen = || {
        let limit = limit();
        limit.try_acquire(4, at(1_000)).unwrap();
        limit
    };
    Model::new(frozen)
        .caller(|limit| limit.reset())
        .caller(|limit| limit.try_acquire(1, at(1)).unwrap())
        .check(|limit, _| {
            assert!(matches!(limit.available(at(1)), 6 | 7));
            assert_eq!(limit.available(at(3)), 7);
        });
}

#[test]
fn a_reset_that_loses_a_race_still_empties_the_limit() {
    let used = || {
        let limit = limit();
        limit.try_acquire(4, at(1)).unwrap();
        limit
    };
    Model::new(used)
        .caller(|limit| limit.reset())
        .caller(|limit| limit.try_acquire(1, at(2)).unwrap())
        .check(|limit, _| assert!(matches!(limit.available(at(2)), 6 | 7)));
}

#[test]
fn a_reset_that_loses_a_race_still_takes_a_cell_back_in_time() {
    let frozen = || {
        let array = LeapArray::<(), 1>::new(span(1));
        array.add((), 4, at(1_000));
        array
    };
    Model::new(frozen)
        .caller(|array| array.reset())
        .caller(|array| array.add((), 1, at(1_001)))
        .check(|array, _| {
            // Either the add came last, or the cell is free for the present.
            array.add((), 2, at(5));
            let (present, future) = (array.sum((), at(5)), array.sum((), at(1_001)));
            assert!(matches!((present, future), (2 | 3, 0) | (0, 3)));
        });
}

#[test]
fn a_save_during_an_advance_puts_each_count_in_its_own_bucket() {
    let used = || {
        let limit = limit();
        limit.try_acquire(1, at(0)).unwrap();
        limit.try_acquire(2, at(1)).unwrap();
        limit
    };
    Model::new(used)
        .caller(|limit| {
            let mut bytes = [0; 40];
            limit.save(&ManualClock::new(), &mut bytes).unwrap();
            Some(bytes)
        })
        .caller(|limit| limit.try_acquire(4, at(2)).map(|()| None).unwrap())
        .check(|_, saves| {
            let (restored, clock) = (limit(), ResumableClock::new(ManualClock::new()));
            restored
                .restore(&saves[0].unwrap(), &clock, Duration::ZERO)
                .unwrap();
            let used = |now: Instant| 7 - restored.available(now);
            let windows = [at(1), at(2), at(3)].map(used);
            assert!(
                matches!(windows, [3, 2, 0] | [2, 2, 0] | [6, 6, 4]),
                "{windows:?}"
            );
        });
}
