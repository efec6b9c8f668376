//! An engine on a manual clock, and the way in which a recorded call enters it.

use std::hint::black_box;

use anyhow::Result;
use leapstat_std::{Engine, Entry, OVERFLOW, Resource, Rule, Stats};

use super::waiting::{Answer, Timers};
use crate::{
    read::Ending,
    traffic::{Call, Traffic},
};

/// The cap on resources, and on pairs of resource and origin, that are active within a minute.
///
/// Far above the engine's defaults, but each takes over 4 KiB, so there has to be one.
pub(super) const MAX_ACTIVE_NAMES: usize = 250_000;

/// How many of the busiest resources keep a handle, so that the engine neither looks them up nor
/// evicts and rebuilds them between calls.
const KEPT_HANDLES: usize = 10_000;

pub(super) struct Driver<'a> {
    pub(super) traffic: &'a Traffic,
    pub(super) timers: Timers,
    pub(super) engine: Engine,
    /// By the ids of their names.
    handles: Vec<Option<Resource>>,
}

impl<'a> Driver<'a> {
    /// Keeps statistics for each origin only if it `counts_origins`. No decision depends on them, and
    /// they are most of the work.
    pub(super) fn new(traffic: &'a Traffic, rules: &[Rule], counts_origins: bool) -> Result<Self> {
        let timers = Timers::default();
        timers.clock.set(traffic.first_arrival());
        let engine = Engine::builder()
            .clock(timers.clock.clone())
            .max_resources(MAX_ACTIVE_NAMES)
            .max_origin_nodes(if counts_origins { MAX_ACTIVE_NAMES } else { 0 })
            .max_origin_limiters(usize::MAX)
            .build();
        engine.set_rules(rules.iter().cloned())?;
        let mut handles = vec![None; traffic.resources.ids().len()];
        for (id, _) in traffic
            .rank_resources(&traffic.calls)
            .into_iter()
            .take(KEPT_HANDLES)
        {
            let handle = engine.resource(traffic.resources.get(id));
            handles[id.index()] = Some(handle).filter(|it| it.stats().resource() != OVERFLOW);
        }
        Ok(Self {
            handles,
            traffic,
            timers,
            engine,
        })
    }

    /// The statistics that `call` counts on.
    pub(super) fn stats(&self, call: &Call) -> Stats {
        let look_up = || {
            self.engine
                .resource(self.traffic.resources.get(call.resource))
                .stats()
        };
        self.handle(call).map_or_else(look_up, Resource::stats)
    }

    pub(super) fn shares_overflow(&self, call: &Call) -> bool {
        self.handle(call).is_none() && self.stats(call).resource() == OVERFLOW
    }

    /// Reads what `calls` will need first, so that the processor overlaps those cache misses.
    pub(super) fn prefetch(&self, calls: &[Call]) {
        for call in calls {
            black_box(self.traffic.origins.get(call.origin));
            black_box(self.handle(call).map(|it| (it.name(), it.call())));
        }
    }

    fn handle(&self, call: &Call) -> Option<&Resource> {
        self.handles[call.resource.index()].as_ref()
    }

    pub(super) fn exit(&self, mut entry: Entry<'_>, call: &Call) {
        if let Some(weight) = call.details.final_weight {
            entry.settle(weight);
        }
        for (name, amount) in self.traffic.amounts.of(call) {
            amount
                .total
                .inspect(|&total| entry.settle_amount(name, total));
        }
        match call.details.ending {
            Ending::Success => entry.finish(),
            Ending::Rejection => entry.reject(),
            Ending::Failure => entry.fail(),
            Ending::Abandoned => entry.abandon(),
        }
    }

    pub(super) async fn enter(&self, call: &Call) -> Answer<'_> {
        let keys: Vec<_> = self.traffic.keys.of(call).collect();
        let amounts = self.traffic.amounts.of(call);
        let amounts = Vec::from_iter(amounts.map(|(name, amount)| (name, amount.estimate)));
        let look_up = || self.engine.call(self.traffic.resources.get(call.resource));
        let mut builder = (self.handle(call).map_or_else(look_up, Resource::call))
            .origin(self.traffic.origins.get(call.origin))
            .keys(&keys)
            .amounts(&amounts)
            .weighing(call.details.weight);
        if call.details.is_inbound {
            builder = builder.inbound();
        }
        if call.details.is_prioritized {
            builder = builder.prioritized();
        }
        builder
            .enter_with_timer(|time| self.timers.sleep(time))
            .await
    }
}
