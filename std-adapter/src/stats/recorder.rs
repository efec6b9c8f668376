//! Tells each step of a call to its nodes and to a user's observers.

use std::{ops::Deref, sync::Arc};

use leapstat::{
    Call, Instant, Observer, Refusal,
    limit::{Outcome, Wait},
};

use super::{Stripe, record::Subject};
use crate::admission::{Runtime, contain};

/// Borrowed from a handle on the resource, or counted.
pub(crate) enum StripeRef<'r> {
    Borrowed(&'r Stripe),
    Owned(Arc<Stripe>),
}

impl Deref for StripeRef<'_> {
    type Target = Stripe;

    #[inline(always)]
    fn deref(&self) -> &Stripe {
        match self {
            Self::Borrowed(stripe) => stripe,
            Self::Owned(stripe) => stripe,
        }
    }
}

/// The stripes that one call counts on. It ends on those that it started on.
pub(crate) struct Recorder<'r> {
    pub(crate) resource: StripeRef<'r>,
    /// Only while the engine keeps statistics by origin.
    pub(crate) origin: Option<Arc<Stripe>>,
    /// Only while a rule reads the statistics of all inbound calls.
    pub(crate) inbound: Option<Arc<Stripe>>,
}

impl<'r> Recorder<'r> {
    #[inline(always)]
    pub(crate) fn new(resource: StripeRef<'r>) -> Self {
        // A user's factory may panic, so it runs before the call takes anything.
        resource.subject.observers();
        Self {
            resource,
            origin: None,
            inbound: None,
        }
    }

    #[inline(always)]
    pub(crate) fn runtime(&self) -> &Runtime {
        &self.resource.subject.recording.runtime
    }

    pub(crate) fn subject(&self) -> &Subject {
        &self.resource.subject
    }

    #[inline(always)]
    fn has_others(&self) -> bool {
        self.origin.is_some() || self.inbound.is_some() || self.resource.subject.is_observed
    }

    #[inline(never)]
    fn tell_others(&self, tell: impl Fn(&dyn Observer)) {
        self.origin
            .iter()
            .chain(&self.inbound)
            .for_each(|stripe| tell(&stripe.node));
        if let Some(observers) = self.subject().observers() {
            observers
                .percentiles
                .iter()
                .for_each(|percentiles| tell(&**percentiles));
            observers
                .custom
                .iter()
                .for_each(|observer| contain(|| tell(&**observer)));
        }
    }
}

/// Implements each method by telling the resource's node inline, and then any others.
macro_rules! tell_all {
    ($($method:ident($($argument:ident: $type:ty),+);)+) => {$(
        #[inline(always)]
        fn $method(&self, call: &Call, $($argument: $type),+) {
            self.resource.node.$method(call, $($argument),+);
            if self.has_others() {
                let call = *call;
                self.tell_others(move |observer| observer.$method(&call, $($argument),+));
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
