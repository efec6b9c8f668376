//! The limits that are compared. Each refuses a call for which it has no place.

use std::{sync::Arc, thread, time::Duration};

use leapstat_std::{Engine, Entry, Instant, ManualClock, Resource, Rule, rules::Adaptive};
use tower_acc::{Algorithm, Gradient2, Vegas};

use crate::{
    scenario::Scenario,
    server::{End, Guard, Score, run},
};

pub(crate) const NAMES: [&str; 3] = ["leapstat", "Vegas", "Gradient2"];

/// All have their default settings, except that the peers' ceilings are raised to fit every server.
pub(crate) fn run_all(scenario: &Scenario) -> [Score; 3] {
    const CEILING: usize = 10_000;
    let clock = Arc::new(ManualClock::new());
    let engine = Engine::builder().clock(clock.clone()).build();
    engine
        .set_rules([Rule::new("r", Adaptive::new())])
        .expect("the rule is valid");
    let resource = &engine.resource("r");
    let vegas = Vegas::builder().max_limit(CEILING).build();
    let gradient = Gradient2::builder().max_limit(CEILING).build();
    thread::scope(|scope| {
        [
            scope.spawn(|| run(scenario, &mut Leapstat { resource, clock })),
            scope.spawn(|| run(scenario, &mut Peer(vegas, 0))),
            scope.spawn(|| run(scenario, &mut Peer(gradient, 0))),
        ]
        .map(|run| run.join().expect("no guard panics"))
    })
}

struct Leapstat<'a> {
    resource: &'a Resource,
    clock: Arc<ManualClock>,
}

impl<'a> Guard for Leapstat<'a> {
    type Pass = Entry<'a>;

    fn enter(&mut self, now: u64, is_prioritized: bool) -> Option<Entry<'a>> {
        self.clock.set(Instant::from_micros(now));
        let call = self.resource.call();
        if is_prioritized {
            call.prioritized()
        } else {
            call
        }
        .enter()
        .ok()
    }

    fn exit(&mut self, entry: Entry<'a>, now: u64, end: End) {
        self.clock.set(Instant::from_micros(now));
        match end {
            End::Answer => entry.finish(),
            End::Timeout => entry.fail(),
            End::HangUp => entry.abandon(),
            End::Bounce => entry.bounce(),
        }
    }

    fn limit(&self) -> f64 {
        match self.resource.call().quotas()[0].limit() {
            u32::MAX => f64::NAN,
            limit => limit.into(),
        }
    }
}

/// With the number of calls in flight.
struct Peer<A>(A, usize);

impl<A: Algorithm> Guard for Peer<A> {
    type Pass = u64;

    fn enter(&mut self, now: u64, _: bool) -> Option<u64> {
        let has_place = self.1 < self.0.max_concurrency();
        self.1 += usize::from(has_place);
        has_place.then_some(now)
    }

    /// As tower-acc's service does, this frees the place before it tells the algorithm.
    fn exit(&mut self, start: u64, now: u64, end: End) {
        self.1 -= 1;
        let time = Duration::from_micros(now - start);
        self.0.update(
            time,
            self.1,
            matches!(end, End::Timeout | End::Bounce),
            end == End::HangUp,
        );
    }

    fn limit(&self) -> f64 {
        self.0.max_concurrency() as f64
    }
}
