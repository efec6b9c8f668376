//! Runs recorded calls through a real engine, on a clock that jumps from event to event.

use std::sync::Arc;

use anyhow::Result;
use leapstat_std::{
    Admission, CallBuilder, Duration, Engine, Entry, Instant, ManualClock, OVERFLOW, Resource,
    Rule, Statistics,
};

use super::{
    agenda::{Agenda, Step},
    export::{DecisionsFile, SecondsFile},
    traffic::{Call, Traffic},
};

/// The cap on resources, and on pairs of resource and origin, that are active within a minute.
///
/// Far above the engine's defaults, but each takes over 4 KiB, so there has to be one.
pub(super) const MAX_ACTIVE_NAMES: usize = 250_000;

/// The longest name that the engine tells from others.
pub(super) const MAX_NAME_BYTES: usize = 256;

/// How many resources keep a handle, so that the engine does not evict and rebuild them between
/// calls. The first to appear get one, since common names appear early.
const KEPT_HANDLES: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Decision {
    Pass,
    Wait(Duration),
    /// By the rule at this position.
    Refuse(usize),
}

pub(super) struct Simulation<'a> {
    traffic: &'a Traffic,
    clock: Arc<ManualClock>,
    engine: Engine,
    handles: Vec<Resource>,
    agenda: Agenda<'a>,
    decisions: Option<DecisionsFile<'a>>,
    seconds: Option<SecondsFile<'a>>,
    overflowed_calls: u32,
}

impl<'a> Simulation<'a> {
    pub(super) fn new(
        traffic: &'a Traffic,
        rules: &[Rule],
        decisions: Option<DecisionsFile<'a>>,
        seconds: Option<SecondsFile<'a>>,
    ) -> Result<Self> {
        let clock = Arc::new(ManualClock::new());
        clock.set(traffic.first_arrival());
        // No decision depends on an origin's statistics, and they are most of the work.
        let origin_nodes = seconds.as_ref().map_or(0, |_| MAX_ACTIVE_NAMES);
        let engine = Engine::builder()
            .clock(clock.clone())
            .max_resources(MAX_ACTIVE_NAMES)
            .max_origin_nodes(origin_nodes)
            .max_origin_limiters(usize::MAX)
            .build();
        engine.set_rules(rules.iter().cloned())?;
        let kept = traffic.resources.iter().take(KEPT_HANDLES);
        Ok(Self {
            handles: kept.map(|name| engine.resource(name)).collect(),
            traffic,
            clock,
            engine,
            agenda: Agenda::default(),
            decisions,
            seconds,
            overflowed_calls: 0,
        })
    }

    /// Takes the calls in the order of the traffic.
    pub(super) fn arrive(&mut self, call: &'a Call) -> Result<Decision> {
        let now = call.details.arrival;
        self.run_until(now)?;
        self.attend(call, now)?;

        let name = self.traffic.resources.get(call.resource);
        let origin = self.traffic.origins.get(call.origin);
        let kept = self.handles.get(call.resource.index()).cloned();
        let resource = kept.unwrap_or_else(|| self.engine.resource(name));
        let stats = resource.stats();
        let before = self.decisions.is_some().then(|| stats.snapshot(now));
        let decision = match describe(&resource, origin, call).reserve() {
            Ok(Admission::Ready(entry)) => {
                self.start(call, entry, now);
                Decision::Pass
            }
            Ok(Admission::Wait(waiting)) => {
                let due = waiting.due();
                self.agenda.add(due, call, Step::WakeUp(waiting));
                Decision::Wait(due - now)
            }
            Err(refusal) => Decision::Refuse(refusal.rule()),
        };

        let has_overflowed = stats.resource() == OVERFLOW
            || origin.len() > MAX_NAME_BYTES
            || (self.seconds.is_some()
                && !origin.is_empty()
                && self.engine.origin_stats(name, origin).is_none());
        self.overflowed_calls += u32::from(has_overflowed);
        if let Some((file, before)) = self.decisions.as_mut().zip(before) {
            file.write(call.row, decision, &before)?;
        }
        Ok(decision)
    }

    /// Lets every call end, and says how many shared the overflow with other names.
    pub(super) fn finish(mut self) -> Result<u32> {
        self.run_until(Instant::MAX)?;
        if let Some(file) = self.decisions {
            file.finish()?;
        }
        if let Some(file) = self.seconds {
            file.finish(&self.engine)?;
        }
        Ok(self.overflowed_calls)
    }

    fn run_until(&mut self, time: Instant) -> Result<()> {
        while let Some(event) = self.agenda.next_due_by(time) {
            self.attend(event.call, event.due)?;
            match event.step {
                Step::WakeUp(waiting) => self.start(event.call, waiting.start(), event.due),
                Step::Exit(entry) if event.call.details.fails => entry.fail(),
                Step::Exit(entry) => entry.finish(),
            }
        }
        Ok(())
    }

    fn start(&mut self, call: &'a Call, entry: Entry<'static>, now: Instant) {
        let end = now + call.details.duration;
        self.agenda.add(end, call, Step::Exit(entry));
    }

    /// Moves the clock to the time at which something is about to happen to `call`.
    fn attend(&mut self, call: &Call, now: Instant) -> Result<()> {
        if let Some(file) = &mut self.seconds {
            file.touch(&self.engine, call, now)?;
        }
        self.clock.set(now);
        Ok(())
    }
}

fn describe<'o>(resource: &'o Resource, origin: &'o str, call: &Call) -> CallBuilder<'static, 'o> {
    let mut builder = resource.call().origin(origin).weighing(call.details.weight);
    if call.details.is_inbound {
        builder = builder.inbound();
    }
    if call.details.is_prioritized {
        builder = builder.prioritized();
    }
    builder.owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_is_the_engines() {
        let has_own_node = |length| {
            let (engine, origin) = (Engine::new(), "x".repeat(length));
            engine.call("a").origin(&origin).enter().unwrap().finish();
            engine.origin_stats("a", &origin).is_some()
        };
        assert!(has_own_node(MAX_NAME_BYTES));
        assert!(!has_own_node(MAX_NAME_BYTES + 1));
    }
}
