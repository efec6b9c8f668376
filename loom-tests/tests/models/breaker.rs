//! The breaker opens once, lets one probe through, and is decided by that probe alone.

use std::sync::{Arc, Mutex};

use harness::Model;
use leapstat::{
    Breaker, BreakerPolicy, Call, Check, Window,
    limit::{
        BreakerHold, BreakerObserver,
        BreakerState::{self, Closed, HalfOpen, Open},
        Exit, Outcome,
    },
};

use crate::{at, span};

/// Each state that was entered. Its lock is not one of loom's, so it orders nothing.
#[derive(Clone, Default)]
struct Changes(Arc<Mutex<Vec<BreakerState>>>);

impl BreakerObserver for Changes {
    fn on_change(&self, _: BreakerState, to: BreakerState) {
        self.0.lock().unwrap().push(to);
    }
}

/// A breaker that opens at its second failure, for one bucket, and gives a probe one bucket.
struct Rig {
    breaker: Breaker<Changes, 2>,
    stalled: Mutex<Option<BreakerHold>>,
    changes: Changes,
}

/// One cell holds every count, so only a probe's clearing can empty it.
fn policy() -> BreakerPolicy {
    BreakerPolicy::error_count(1)
        .with_window(Window::new(span(100), 1))
        .with_min_calls(2)
        .with_open_time(span(1))
        .with_probe_timeout(span(1))
}

impl Rig {
    fn closed() -> Self {
        Self::with(policy())
    }

    fn with(policy: BreakerPolicy) -> Self {
        let changes = Changes::default();
        Self {
            breaker: Breaker::with_observer(policy, changes.clone()),
            stalled: Mutex::default(),
            changes,
        }
    }

    /// Open until bucket 1.
    fn open() -> Self {
        let rig = Self::closed();
        assert!(rig.fail(0) && rig.fail(0));
        rig
    }

    /// Its probe can be replaced from bucket 2.
    fn probed() -> Self {
        let rig = Self::open();
        *rig.stalled.lock().unwrap() = rig.enter(1);
        rig
    }

    fn enter(&self, bucket: u64) -> Option<BreakerHold> {
        let admitted = self.breaker.acquire(&Call::at(at(bucket)));
        admitted.ok().map(|(hold, _)| hold)
    }

    fn succeed(&self, bucket: u64) -> bool {
        let permit = self.breaker.try_acquire(at(bucket));
        permit.map(|permit| permit.succeed(at(bucket))).is_ok()
    }

    fn fail(&self, bucket: u64) -> bool {
        let permit = self.breaker.try_acquire(at(bucket));
        permit.map(|permit| permit.fail(at(bucket))).is_ok()
    }

    /// Ends the call that the setup left running. Admits nothing.
    fn end_stalled(&self, outcome: Outcome) -> bool {
        let hold = self.stalled.lock().unwrap().take().unwrap();
        self.breaker.release(hold, &Call::at(at(1)), outcome);
        false
    }

    #[track_caller]
    fn assert_is(&self, state: BreakerState) {
        assert_eq!(self.breaker.state(), state);
    }
}

fn success() -> Outcome {
    Outcome::Finished(Exit::success(at(1), at(2)))
}

#[test]
fn calls_that_fail_together_open_it_once() {
    Model::new(Rig::closed)
        .caller(|rig| rig.fail(0))
        .caller(|rig| rig.fail(0))
        .caller(|rig| rig.fail(0))
        .check(|rig, _| assert_eq!(*rig.changes.0.lock().unwrap(), [Open]));
}

/// Unlike two failures, these write different words, so nothing but a fence orders them.
#[test]
fn a_success_and_a_failure_together_reach_the_minimum() {
    let setup = || {
        let rig = Rig::with(policy().with_min_calls(4));
        assert!(rig.fail(0) && rig.fail(0));
        rig
    };
    Model::new(setup)
        .caller(|rig| rig.succeed(0))
        .caller(|rig| rig.fail(0))
        .check(|rig, _| rig.assert_is(Open));
}

#[test]
fn one_probe_passes() {
    for (setup, bucket) in [(Rig::open as fn() -> Rig, 1), (Rig::probed, 2)] {
        let enter = move |rig: &Rig| u32::from(rig.enter(bucket).is_some());
        Model::new(setup)
            .caller(enter)
            .caller(enter)
            .caller(enter)
            .preemptions(2)
            .check(|rig, probes| {
                assert_eq!(probes.iter().sum::<u32>(), 1);
                rig.assert_is(HalfOpen);
            });
    }
}

#[test]
fn an_abandoned_probe_frees_one_place() {
    Model::new(Rig::probed)
        .caller(|rig| rig.end_stalled(Outcome::Abandoned(None)))
        .caller(|rig| rig.enter(1).is_some())
        .caller(|rig| rig.enter(1).is_some())
        .preemptions(2)
        .check(|rig, probes| {
            let last = rig.enter(1).is_some();
            assert_eq!(
                u32::from(probes[1]) + u32::from(probes[2]) + u32::from(last),
                1
            );
        });
}

#[test]
fn a_late_good_probe_closes_it_unless_a_later_one_has_failed_first() {
    Model::new(Rig::probed)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.fail(2))
        .check(|rig, _| {
            let changes = rig.changes.0.lock().unwrap();
            assert!(matches!(changes[..], [Open, HalfOpen, Closed | Open]));
        });
}

#[test]
fn a_new_probe_does_not_keep_a_late_good_one_from_closing_it() {
    Model::new(Rig::probed)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.enter(3).is_some())
        .check(|rig, _| rig.assert_is(Closed));
}

#[test]
fn a_good_probe_from_before_a_failed_one_closes_nothing() {
    let setup = || {
        let rig = Rig::probed();
        assert!(rig.fail(2));
        rig
    };
    Model::new(setup)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.enter(3).is_some())
        .check(|rig, _| rig.assert_is(HalfOpen));
}

#[test]
fn slow_failures_that_end_together_all_count_in_a_row() {
    let setup = || {
        let policy = policy().with_window(Window::new(span(2), 2));
        let rig = Rig::with(policy.with_min_calls(3));
        assert!(rig.fail(0));
        rig
    };
    Model::new(setup)
        .caller(|rig| rig.fail(10))
        .caller(|rig| rig.fail(21))
        .check(|rig, _| rig.assert_is(Open));
}

#[test]
fn only_the_probe_decides() {
    let setup = || {
        let rig = Rig::closed();
        *rig.stalled.lock().unwrap() = rig.enter(0);
        assert!(rig.fail(0) && rig.fail(0));
        rig
    };
    Model::new(setup)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.enter(1).is_some())
        .check(|rig, _| rig.assert_is(HalfOpen));
}

#[test]
fn whoever_finds_it_closed_finds_it_cleared() {
    Model::new(Rig::probed)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.fail(1))
        .check(|rig, admitted| {
            rig.assert_is(Closed);
            rig.fail(2);
            rig.assert_is(if admitted[1] { Open } else { Closed });
        });
}

#[test]
fn a_late_probe_clears_nothing_once_another_has_closed_it() {
    Model::new(Rig::probed)
        .caller(|rig| rig.end_stalled(success()))
        .caller(|rig| rig.succeed(2) && rig.fail(2))
        .check(|rig, admitted| {
            rig.assert_is(Closed);
            rig.fail(2);
            rig.assert_is(if admitted[1] { Open } else { Closed });
        });
}

#[test]
fn a_failure_from_before_it_opened_does_not_reopen_it() {
    Model::new(Rig::closed)
        .caller(|rig| rig.fail(0))
        .caller(|rig| {
            rig.fail(0);
            rig.fail(0);
            rig.succeed(1)
        })
        .check(|rig, _| {
            rig.succeed(1);
            rig.assert_is(Closed);
        });
}
