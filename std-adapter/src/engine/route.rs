//! One call's way through an engine: the rules that it meets and the nodes that it counts on.

use std::{fmt, thread};

use leapstat::{
    Call, Check, Clock, Instant, Observer, Refusal,
    limit::{Notice, Outcome, Wait},
    slot::Gate,
};

use super::{
    recorder::{Marks, Recorder},
    state::{Held, ResourceState},
};
use crate::{
    keyed::MaybeLoaded,
    plan::{Facts, Holds, Origin},
    stats::StripedNode,
};

/// A running call. Dropping it finishes it, on any thread: as an error if a panic drops it, and
/// otherwise without a verdict.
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
    pub(super) resource: Held<'r>,
    /// A call with an origin and without this counts on the origins' overflow.
    origin_node: MaybeLoaded<StripedNode>,
    marks: Marks,
}

impl<'r> Route<'r> {
    /// The short way in, for a call without an origin. `None` has taken and recorded nothing.
    #[inline(always)]
    pub(super) fn start_at_once(resource: &ResourceState, call: &Call) -> Option<Marks> {
        if !resource.bound.admit_at_once(call) {
            return None;
        }
        let recorder = Recorder::start(resource, None, call);
        recorder.on_pass(call, Wait::NONE, call.arrival());
        Some(recorder.marks)
    }

    /// The entry of a call that [started at once](Self::start_at_once).
    #[inline(always)]
    pub(super) fn started(resource: Held<'r>, marks: Marks, call: Call) -> Entry<'r> {
        Entry::admitted(
            Self {
                resource,
                origin_node: None.into(),
                marks,
            },
            call,
            None,
            Wait::NONE,
        )
    }

    /// The route of a call that has arrived, and has recorded nothing.
    #[inline(always)]
    pub(super) fn new(resource: Held<'r>, origin: Option<Origin<'_>>, call: &Call) -> Self {
        let state = &*resource;
        let origin_node = origin.and_then(|origin| {
            state
                .shared
                .origin_node(&state.bound, origin, Some(call.arrival()))
        });
        let marks = Recorder::start(state, origin.map(|_| origin_node.as_deref()), call).marks;
        Self {
            resource,
            origin_node: origin_node.into(),
            marks,
        }
    }

    /// Records what the rules have answered.
    #[inline(always)]
    pub(super) fn conclude(
        self,
        facts: &Facts<'_>,
        call: Call,
        answer: Result<(Option<Holds>, Wait), Refusal>,
    ) -> Result<Entry<'r>, Refusal> {
        let answer = leapstat::slot::record(&self.observer(), &call, answer);
        match answer {
            Ok((holds, wait)) => Ok(Entry::admitted(self, call, holds, wait)),
            Err(refusal) => {
                self.resource
                    .bound
                    .note_refusal(refusal, facts, call.arrival());
                Err(refusal)
            }
        }
    }
}

/// A route keeps no keys, so these are the checks of a call without any.
impl Check for Route<'_> {
    type Hold = Holds;

    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        self.resource.bound.look(call)
    }

    fn acquire(&self, call: &Call) -> Result<(Holds, Wait), Refusal> {
        let (holds, wait) = self
            .resource
            .bound
            .admit(&Facts::default(), *call, call.max_wait())?;
        Ok((holds.unwrap_or_else(Holds::new), wait))
    }

    fn notify(&self, holds: &mut Holds, call: &Call, notice: Notice) {
        self.resource.bound.notify(holds, call, notice);
    }

    #[inline(always)]
    fn release(&self, holds: Holds, call: &Call, outcome: Outcome) {
        self.resource.bound.release(holds, *call, outcome);
    }
}

impl Gate for Route<'_> {
    type Checks = Self;

    #[inline(always)]
    fn checks(&self) -> &Self {
        self
    }

    #[inline(always)]
    fn observer(&self) -> impl Observer {
        Recorder::resume(&self.resource, self.origin_node.get(), self.marks)
    }

    #[inline(always)]
    fn now(&self) -> Instant {
        self.resource.clock.now()
    }

    #[inline(always)]
    fn is_unwinding(&self) -> bool {
        thread::panicking() && !self.marks.began_unwinding()
    }
}

impl fmt::Debug for Route<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Route").field(&self.resource.name()).finish()
    }
}
