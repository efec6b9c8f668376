//! Tells each step of a call to its nodes and to the user's observers.

use leapstat::{
    Call, Instant, Observer, Refusal,
    limit::{Outcome, Wait},
};

use super::Route;

pub(super) struct Recorder<'a, 'r>(pub(super) &'a Route<'r>);

/// A macro rather than a closure, so that the nodes are not reached through `dyn`.
macro_rules! tell_all {
    ($route:expr, $event:ident($call:ident, $($argument:ident),+)) => {{
        let (route, resource) = ($route, $route.resource());
        resource.node.stripe(route.stripe).$event($call, $($argument),+);
        if let Some(node) = &route.origin_node {
            node.stripe(route.origin_stripe).$event($call, $($argument),+);
        }
        if $call.is_inbound() {
            resource.shared.inbound.stripe(route.inbound_stripe).$event($call, $($argument),+);
        }
        for observer in &resource.observers {
            observer.$event($call, $($argument),+);
        }
    }};
}

impl Observer for Recorder<'_, '_> {
    fn on_block(&self, call: &Call, refusal: Refusal) {
        tell_all!(self.0, on_block(call, refusal));
    }

    fn on_wait(&self, call: &Call, wait: Wait) {
        tell_all!(self.0, on_wait(call, wait));
    }

    #[inline]
    fn on_pass(&self, call: &Call, wait: Wait, now: Instant) {
        tell_all!(self.0, on_pass(call, wait, now));
    }

    #[inline]
    fn on_exit(&self, call: &Call, wait: Wait, outcome: Outcome) {
        tell_all!(self.0, on_exit(call, wait, outcome));
    }
}
