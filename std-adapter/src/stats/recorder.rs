//! Tells each step of a call to its nodes and to a user's observers.

use std::sync::Arc;

use leapstat::{
    Call, Instant, Observer, Refusal,
    limit::{Outcome, Wait},
};

use super::Stripe;
use crate::admission::contain;

/// The stripes that a call counts on besides its resource's.
#[derive(Default)]
pub(crate) struct Others {
    /// Only while the engine keeps statistics by origin.
    pub(crate) origin: Option<Arc<Stripe>>,
    /// Only while a rule reads the statistics of all inbound calls.
    pub(crate) inbound: Option<Arc<Stripe>>,
}

/// The stripes that one call counts on. It ends on those that it started on.
#[derive(Clone, Copy)]
pub(crate) struct Recorder<'a> {
    pub(crate) resource: &'a Stripe,
    /// `None` if there are none, and no observers either.
    pub(crate) others: &'a Option<Others>,
}

#[inline(never)]
fn tell_others(resource: &Stripe, others: &Others, tell: impl Fn(&dyn Observer)) {
    for stripe in others.origin.iter().chain(&others.inbound) {
        tell(&stripe.node);
    }
    if let Some(observers) = resource.subject.observers() {
        if let Some(percentiles) = &observers.percentiles {
            tell(&**percentiles);
        }
        for observer in &observers.custom {
            contain(|| tell(&**observer));
        }
    }
}

/// Implements each method by telling the resource's node inline, and then any others.
macro_rules! tell_all {
    ($($method:ident($($argument:ident: $type:ty),+);)+) => {$(
        #[inline(always)]
        fn $method(&self, call: &Call, $($argument: $type),+) {
            self.resource.node.$method(call, $($argument),+);
            if let Some(others) = self.others {
                tell_others(self.resource, others, move |observer| observer.$method(call, $($argument),+));
            }
        }
    )+};
}

impl Observer for Recorder<'_> {
    tell_all! {
        on_block(refusal: Refusal);
        on_wait(wait: Wait);
        on_pass(wait: Wait, now: Instant);
        on_exit(wait: Wait, outcome: Outcome);
    }
}
