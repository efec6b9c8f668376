//! One call's way through an engine: the rules that it meets and the nodes that it counts on.

mod checks;
mod recorder;

use std::{fmt, sync::Arc, thread};

use leapstat::{Call, Clock, Instant, Observer, slot::Gate};
use smallvec::SmallVec;

use self::checks::Checks;
use super::state::{Held, ResourceState};
use crate::{
    enforce::OriginLimiter,
    stats::{StripeId, StripedNode},
};

/// A running call. Dropping it finishes it, on any thread: as an error if it was marked as failed
/// or if a panic drops it, and otherwise as a success.
///
/// `Entry<'static>` is the owned form, from [`Engine::enter`](crate::Engine::enter) or
/// [`CallBuilder::owned`](crate::CallBuilder::owned).
pub type Entry<'r> = leapstat::Entry<Route<'r>>;

/// A call that every rule has admitted, and that may have to wait.
pub type Admission<'r> = leapstat::Admission<Route<'r>>;

/// An admitted call that must not start yet. Dropping it cancels the call.
pub type Waiting<'r> = leapstat::slot::Waiting<Route<'r>>;

/// What ties an [`Entry`] to its engine. There is no need to name or use it.
#[doc(hidden)]
pub struct Route<'r> {
    checks: Checks<'r>,
    stripe: StripeId,
    inbound_stripe: StripeId,
    origin_stripe: StripeId,
    origin_node: Option<Arc<StripedNode>>,
}

/// For each step that has a limiter for each origin, in order: this origin's, if it has one.
type OwnLimiters = SmallVec<[Option<Arc<OriginLimiter>>; 2]>;

impl<'r> Route<'r> {
    #[inline(always)]
    pub(super) fn new(resource: Held<'r>, origin: Option<&str>, call: Call) -> Self {
        let now = call.arrival();
        let origin_node = origin.map(|origin| resource.origin_node(origin, now));
        let inbound = call.is_inbound().then_some(&resource.shared.inbound);
        let pick = |node: Option<&Arc<StripedNode>>| node.map_or(StripeId::OWN, |it| it.pick(now));
        Self {
            stripe: resource.node.pick(now),
            inbound_stripe: pick(inbound),
            origin_stripe: pick(origin_node.as_ref()),
            origin_node,
            checks: Checks::new(resource, origin, &call),
        }
    }

    #[inline(always)]
    fn resource(&self) -> &ResourceState {
        self.checks.resource()
    }
}

impl<'r> Gate for Route<'r> {
    type Checks = Checks<'r>;

    #[inline(always)]
    fn checks(&self) -> &Checks<'r> {
        &self.checks
    }

    #[inline(always)]
    fn observer(&self) -> impl Observer {
        recorder::Recorder(self)
    }

    #[inline(always)]
    fn now(&self) -> Instant {
        self.resource().clock.now()
    }

    #[inline(always)]
    fn is_unwinding(&self) -> bool {
        thread::panicking()
    }
}

impl fmt::Debug for Route<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks.fmt(f)
    }
}
