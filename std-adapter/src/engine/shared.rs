//! What the calls to all of an engine's resources have in common.

use std::sync::Arc;

use leapstat::Observer;

use super::{custom::CustomCheck, percentiles::PercentileChoice};
use crate::{
    clock::EngineClock,
    enforce::{BreakerListener, OriginLimiter, Owner},
    stats::{StripePool, StripedNode},
    table::Table,
};

pub(super) type CustomObserver = Box<dyn Observer + Send + Sync>;
pub(super) type ObserverFactory = Box<dyn Fn(&str) -> Option<CustomObserver> + Send + Sync>;

/// It refers to no resource, so that each resource can refer to it.
pub(super) struct Shared {
    pub(super) clock: EngineClock,
    pub(super) pool: Arc<StripePool>,
    pub(super) inbound: Arc<StripedNode>,
    pub(super) origin_nodes: Table<StripedNode>,
    pub(super) origin_overflow: Arc<StripedNode>,
    pub(super) origin_limiters: Table<OriginLimiter>,
    pub(super) checks: Box<[CustomCheck]>,
    pub(super) observers: Box<[ObserverFactory]>,
    pub(super) keeps_percentiles: PercentileChoice,
    pub(super) breaker_listeners: Arc<[BreakerListener]>,
    #[cfg(feature = "fleet")]
    pub(super) fleet: Option<crate::fleet::Link>,
}

impl Shared {
    pub(super) fn new_node(&self, resource: &str) -> Arc<StripedNode> {
        Arc::new(StripedNode::new(&self.pool, resource.into(), None))
    }

    pub(super) fn owner(&self, node: &StripedNode) -> Owner {
        Owner {
            resource: node.resource().clone(),
            origin: None,
            listeners: self.breaker_listeners.clone(),
        }
    }
}
