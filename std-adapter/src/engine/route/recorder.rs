//! Tells each step of a call to its nodes and to the user's observers.

use leapstat::{
    Call, Instant, Observer, Refusal,
    limit::{Outcome, Wait},
};

use super::Route;

/// Tells the resource's node inline, and leaves the rest, which many calls lack, out of line.
pub(super) struct Recorder<'a, 'r>(pub(super) &'a Route<'r>);

impl Recorder<'_, '_> {
    #[inline(always)]
    fn tell(&self, call: &Call, event: impl Event) {
        let (route, resource) = (self.0, self.0.resource());
        event.tell(resource.node.stripe(route.stripe), call);
        if route.origin_node.is_some() || call.is_inbound() || !resource.observers.is_empty() {
            self.tell_others(call, event);
        }
    }

    #[inline(never)]
    fn tell_others(&self, call: &Call, event: impl Event) {
        let (route, resource) = (self.0, self.0.resource());
        if let Some(node) = &route.origin_node {
            event.tell(node.stripe(route.origin_stripe), call);
        }
        if call.is_inbound() {
            event.tell(resource.shared.inbound.stripe(route.inbound_stripe), call);
        }
        for observer in &resource.observers {
            event.tell(&**observer, call);
        }
    }
}

/// One method of [`Observer`], with its arguments. A closure could not take any type of observer.
trait Event: Copy {
    fn tell(self, observer: &(impl Observer + ?Sized), call: &Call);
}

macro_rules! events {
    ($($method:ident => $event:ident($($argument:ident: $type:ty),+);)+) => {
        $(
            #[derive(Clone, Copy)]
            struct $event($($type),+);

            impl Event for $event {
                #[inline(always)]
                fn tell(self, observer: &(impl Observer + ?Sized), call: &Call) {
                    let Self($($argument),+) = self;
                    observer.$method(call, $($argument),+);
                }
            }
        )+

        impl Observer for Recorder<'_, '_> {$(
            #[inline(always)]
            fn $method(&self, call: &Call, $($argument: $type),+) {
                self.tell(call, $event($($argument),+));
            }
        )+}
    };
}

events! {
    on_block => Blocked(refusal: Refusal);
    on_wait => Queued(wait: Wait);
    on_pass => Passed(wait: Wait, now: Instant);
    on_exit => Exited(wait: Wait, outcome: Outcome);
}
