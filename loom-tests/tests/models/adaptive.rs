//! Promise 2 for the adaptive limit, while its number moves.

use harness::Model;
use leapstat::{
    AdaptiveLimit, Call, Check,
    limit::{AdaptiveHold, Exit, Outcome},
};

use crate::at;

fn take(limit: &AdaptiveLimit, second: u64) -> Option<AdaptiveHold> {
    let answer = limit.acquire(&Call::at(at(second)));
    answer.ok().map(|(hold, _)| hold)
}

/// A call from `start` to `end`, if it is admitted.
fn run(limit: &AdaptiveLimit, exit: fn(u64, u64) -> Exit, [start, end]: [u64; 2]) {
    if let Some(hold) = take(limit, start) {
        let outcome = Outcome::Finished(exit(start, end));
        limit.release(hold, &Call::at(at(start)), outcome);
    }
}

fn failure(start: u64, end: u64) -> Exit {
    Exit::failure(at(start), at(end))
}

fn success(start: u64, end: u64) -> Exit {
    Exit::success(at(start), at(end))
}

/// A limit of 2 that has seen only failures for so long that its next step will halve it.
fn failing() -> AdaptiveLimit {
    let limit = AdaptiveLimit::between(1, 2);
    for call in [[0, 2], [4, 6], [8, 8]] {
        run(&limit, failure, call);
    }
    assert_eq!(limit.limit(), 2);
    limit
}

#[test]
fn a_falling_limit_binds_whoever_has_seen_it_and_leaks_no_place() {
    Model::new(failing)
        .caller(|limit| {
            run(limit, failure, [99, 100]);
            let has_fallen = limit.limit() == 1;
            let kept = take(limit, 100).iter().chain(&take(limit, 100)).count();
            // The other caller may be in the middle of the step that lowers it.
            assert!(!has_fallen || kept <= 1);
            kept
        })
        .caller(|limit| take(limit, 100).iter().count())
        .preemptions(2)
        .check(|limit, kept| {
            assert_eq!(limit.in_use() as usize, kept.iter().sum());
            assert!((1..=2).contains(&limit.in_use()) && limit.limit() == 1);
        });
}

#[test]
fn a_rising_limit_stops_at_its_ceiling_and_leaks_no_place() {
    let fallen = || {
        let limit = failing();
        run(&limit, failure, [99, 100]);
        assert_eq!(limit.limit(), 1);
        limit
    };
    let keep_two = |limit: &AdaptiveLimit| take(limit, 102).iter().chain(&take(limit, 102)).count();
    Model::new(fallen)
        .caller(move |limit| {
            run(limit, success, [101, 102]);
            keep_two(limit)
        })
        .caller(keep_two)
        .preemptions(2)
        .check(|limit, kept| {
            assert_eq!(limit.in_use() as usize, kept.iter().sum());
            assert!(limit.in_use() <= limit.limit() && limit.limit() <= 2);
        });
}
