//! Reading an engine's statistics.

use std::{fmt, sync::Arc};

use leapstat::{
    Instant, Statistics, limit::BreakerState, percentile::Distribution, stats::NodeView,
};

use super::{Engine, state::ResourceState};
use crate::{
    enforce::{RuleSet, Step},
    stats::{OVERFLOW, StripedNode},
};

/// A live view of the statistics of a resource, of one of its origins, or of all inbound calls.
///
/// Read it through [`Statistics`], at [`Engine::now`]. While you keep it, it is not evicted.
#[derive(Clone)]
pub struct Stats(Source);

#[derive(Clone)]
enum Source {
    Resource(Arc<ResourceState>),
    /// Every resource has the inbound rules, so any will do to find them.
    Inbound(Arc<ResourceState>),
    Origin(Arc<StripedNode>),
}

impl Stats {
    pub(super) fn of_resource(state: Arc<ResourceState>) -> Self {
        Self(Source::Resource(state))
    }

    fn of_origin(node: Arc<StripedNode>) -> Self {
        Self(Source::Origin(node))
    }

    fn node(&self) -> &StripedNode {
        match &self.0 {
            Source::Resource(state) => &state.node,
            Source::Inbound(state) => &state.shared.inbound,
            Source::Origin(node) => node,
        }
    }

    /// The resource's name, or [`INBOUND`](crate::INBOUND) or [`OVERFLOW`].
    pub fn resource(&self) -> &str {
        self.node().resource()
    }

    /// The origin's name, or [`OVERFLOW`]; `None` if it covers all origins.
    pub fn origin(&self) -> Option<&str> {
        self.node().origin()
    }

    /// The response times of the last 50 to 60 seconds, for a resource that
    /// [keeps them](crate::EngineBuilder::percentiles).
    pub fn percentiles(&self, now: Instant) -> Option<Distribution> {
        match &self.0 {
            Source::Resource(state) => Some(state.recent_times.as_ref()?.distribution(now)),
            Source::Inbound(_) | Source::Origin(_) => None,
        }
    }

    /// The state of each breaker of a resource, or of the inbound rules, with its position in [`Engine::rules`].
    ///
    /// Those that are for each origin are left out.
    pub fn breakers(&self) -> impl Iterator<Item = (usize, BreakerState)> + use<> {
        let states = |state: &ResourceState, steps: fn(&RuleSet) -> &[Step]| {
            let in_use = state.current_rules();
            let steps = steps(state.rules(&in_use)).iter();
            steps
                .filter_map(|step| Some((step.index, step.breaker_state()?)))
                .collect()
        };
        let breakers: Vec<_> = match &self.0 {
            Source::Resource(state) => states(state, RuleSet::own_steps),
            Source::Inbound(state) => states(state, RuleSet::inbound_steps),
            Source::Origin(_) => Vec::new(),
        };
        breakers.into_iter()
    }
}

impl Statistics for Stats {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        self.node().nodes()
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stats")
            .field("resource", &self.resource())
            .field("origin", &self.origin())
            .finish_non_exhaustive()
    }
}

impl Engine {
    /// The statistics of `resource`, if it has its own. [`OVERFLOW`] has those of all that do not.
    pub fn stats(&self, resource: &str) -> Option<Stats> {
        self.state(resource).map(Stats::of_resource)
    }

    /// The statistics of the calls to `resource` from `origin`, if they have their own.
    ///
    /// With [`OVERFLOW`] for both names, those of all that do not.
    pub fn origin_stats(&self, resource: &str, origin: &str) -> Option<Stats> {
        let shared = &self.registry.shared;
        let node = if (resource, origin) == (OVERFLOW, OVERFLOW) {
            shared.origin_overflow.clone()
        } else {
            let key = self.state(resource)?.origin_key(origin);
            shared.origin_nodes.get(key)?
        };
        Some(Stats::of_origin(node))
    }

    /// The statistics of all inbound calls together.
    pub fn inbound_stats(&self) -> Stats {
        Stats(Source::Inbound(self.registry.overflow.clone()))
    }

    /// The statistics of every resource, [`OVERFLOW`] included, in no particular order.
    pub fn all_stats(&self) -> impl Iterator<Item = Stats> + use<> {
        let states = self.registry.resources.values().into_iter();
        states
            .chain([self.registry.overflow.clone()])
            .map(Stats::of_resource)
    }

    /// The statistics of every origin of every resource, [`OVERFLOW`] included, in no particular
    /// order.
    pub fn all_origin_stats(&self) -> impl Iterator<Item = Stats> + use<> {
        let shared = &self.registry.shared;
        let nodes = shared.origin_nodes.values().into_iter();
        nodes
            .chain([shared.origin_overflow.clone()])
            .map(Stats::of_origin)
    }

    fn state(&self, resource: &str) -> Option<Arc<ResourceState>> {
        if resource == OVERFLOW {
            Some(self.registry.overflow.clone())
        } else {
            self.registry.resources.get(resource.into())
        }
    }
}
