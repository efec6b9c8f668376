//! Describes a call, and offers the ways to start it.

use std::{fmt, sync::Arc};

use leapstat::{Call, Clock, Duration, Instant, Observer, Reason, Refusal, limit::Retry};

use super::{
    Admission, Arrival, Engine, Entry, Route,
    queued::{Queued, Turn},
    recorder::Recorder,
    state::{Held, ResourceState},
};
use crate::{
    keyed::Loaded,
    plan::{Facts, Keys, Quota},
};

/// The resource that a call is for.
#[derive(Clone)]
pub(super) enum Target<'r, 'o> {
    Borrowed(&'r Arc<ResourceState>),
    Loaded(Loaded<ResourceState>),
    /// It is made only once the custom checks have admitted the call.
    New(Engine, &'o str),
}

/// A call that has not arrived yet. By default it is outbound, with no origin and a weight of 1.
///
/// ```
/// use leapstat_std::{Engine, Pace, Rule};
///
/// let engine = Engine::with_rules([Rule::new("mail", Pace::per_second(1_000))])?;
/// for batch in [3, 5] {
///     let entry = engine.call("mail").origin("newsletter").weighing(batch).enter_blocking()?;
///     entry.finish();
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "the call is checked only when it is entered or reserved"]
pub struct CallBuilder<'r, 'o> {
    target: Target<'r, 'o>,
    origin: Option<&'o str>,
    keys: Keys<'o>,
    call: Call,
    is_patient: bool,
}

impl<'r, 'o> CallBuilder<'r, 'o> {
    #[inline]
    pub(super) fn new(target: Target<'r, 'o>) -> Self {
        Self {
            target,
            origin: None,
            keys: &[],
            call: Call::at(Instant::ZERO),
            is_patient: false,
        }
    }

    /// Names the caller, such as a client, tenant or service. The empty name is no origin.
    #[inline]
    pub fn origin(mut self, origin: &'o str) -> Self {
        self.origin = Some(origin).filter(|origin| !origin.is_empty());
        self
    }

    /// Gives it named values, for rules that are [per key](crate::Rule::per) or have
    /// [conditions](crate::Rule::when). An empty value is a missing key.
    ///
    /// `resource` and `origin` are keys already, and are not taken from here.
    #[inline]
    pub fn keys(mut self, keys: &'o [(&'o str, &'o str)]) -> Self {
        self.keys = keys;
        self
    }

    /// Comes from outside, so it meets the inbound rules and counts on the inbound node.
    #[inline]
    pub fn inbound(mut self) -> Self {
        self.call = self.call.inbound();
        self
    }

    /// Counts as `weight` calls for rates and statistics.
    #[inline]
    pub fn weighing(mut self, weight: u32) -> Self {
        self.call = self.call.weighing(weight);
        self
    }

    /// May wait for room in a future bucket when a rate is full, unless started by
    /// [`enter`](Self::enter). It is also the last to be refused a place, and the first in line for one.
    #[inline]
    pub fn prioritized(mut self) -> Self {
        self.call = self.call.prioritized();
        self
    }

    /// Waits in line for any rate, pace, place or pause, for as long as it takes or
    /// [`within`](Self::within) allows. Inbound rules and breakers refuse it as any other.
    ///
    /// This has no effect on [`enter`](Self::enter) and [`reserve`](Self::reserve).
    #[inline]
    pub fn patient(mut self) -> Self {
        self.is_patient = true;
        self
    }

    /// Is refused rather than told to wait longer than `max_wait`.
    #[inline]
    pub fn within(mut self, max_wait: impl Into<Duration>) -> Self {
        self.call = self.call.within(max_wait.into());
        self
    }

    /// Makes an entry that does not borrow its [`Resource`](super::Resource), for a spawned task.
    #[inline]
    pub fn owned(self) -> CallBuilder<'static, 'o> {
        CallBuilder {
            target: match self.target {
                Target::Borrowed(state) => Target::Loaded(state.clone().into()),
                Target::Loaded(state) => Target::Loaded(state),
                Target::New(engine, name) => Target::New(engine, name),
            },
            origin: self.origin,
            keys: self.keys,
            call: self.call,
            is_patient: self.is_patient,
        }
    }

    /// Starts the call at once.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, or would have it wait.
    #[inline(always)]
    pub fn enter(self) -> Result<Entry<'r>, Refusal> {
        self.admit(Duration::ZERO)
    }

    /// Admits the call now, and leaves any waiting to you.
    ///
    /// Its turn is fixed, and no rule is asked again when it starts. To wait on a timer of your own,
    /// prefer [`enter_with_timer`](Self::enter_with_timer).
    ///
    /// # Errors
    ///
    /// If a rule refuses it.
    #[inline]
    pub fn reserve(self) -> Result<Admission<'r>, Refusal> {
        self.admit(Duration::MAX).map(Admission::of)
    }

    /// Starts the call, putting the thread to sleep for any wait.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    pub fn enter_blocking(self) -> Result<Entry<'r>, Refusal> {
        match self.join()? {
            Turn::Now(entry) => Ok(entry),
            Turn::Later(queued) => queued.block(),
        }
    }

    /// Starts the call, awaiting any wait on Tokio's timer. Dropping the future cancels the call.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    #[cfg(feature = "tokio")]
    pub async fn enter_async(self) -> Result<Entry<'r>, Refusal> {
        self.enter_with_timer(tokio::time::sleep).await
    }

    /// Starts the call, awaiting any wait on the timers that `sleep` makes, of any runtime.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    pub async fn enter_with_timer<F: IntoFuture>(
        self,
        sleep: impl FnMut(std::time::Duration) -> F,
    ) -> Result<Entry<'r>, Refusal> {
        let queued = match self.join()? {
            Turn::Now(entry) => return Ok(entry),
            Turn::Later(queued) => queued,
        };
        queued.wait(sleep).await
    }

    /// What is left of the quota of each enforced rule that the call would meet. Nothing is spent.
    ///
    /// ```
    /// use leapstat_std::{Engine, Rate, Rule};
    ///
    /// let engine = Engine::with_rules([Rule::new("export", Rate::per_day(10)).per("tenant")])?;
    /// let call = engine.call("export").keys(&[("tenant", "acme")]);
    /// call.clone().weighing(3).enter()?.finish();
    /// assert_eq!(call.quotas()[0].remaining(), 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn quotas(&self) -> Vec<Quota> {
        let stand_in;
        let (state, stray): (&ResourceState, _) = match &self.target {
            Target::Borrowed(state) => (state, None),
            Target::Loaded(state) => (state, None),
            Target::New(engine, name) => {
                stand_in = engine
                    .registry
                    .own_resource(name)
                    .unwrap_or_else(|| engine.registry.overflow());
                (&stand_in, Some(*name))
            }
        };
        let successor = state.successor();
        let state = successor.as_deref().unwrap_or(state);
        let facts = Facts {
            stray,
            origin: self.origin.map(|name| state.shared.origin(name)),
            keys: self.keys,
        };
        state
            .bound
            .quotas(&facts, &self.call.arriving(state.clock.now()))
    }

    pub(super) fn clock(&self) -> &crate::clock::EngineClock {
        match &self.target {
            Target::Borrowed(state) => &state.clock,
            Target::Loaded(state) => &state.clock,
            Target::New(engine, _) => &engine.registry.shared.clock,
        }
    }

    /// Holds the resource, and reads the clock.
    #[inline(always)]
    fn arrive(self) -> Result<(Held<'r>, Facts<'o>, Call), Refusal> {
        let (resource, stray, now) = match self.target {
            Target::Borrowed(state) if state.is_plain() => (Held::Borrowed(state), None, None),
            Target::Loaded(state) if state.is_plain() => (Held::Loaded(state), None, None),
            target => target.prepare(self.origin, self.keys, self.call)?,
        };
        // Read once the resource is held, so that no eviction can come between the two.
        let call = self
            .call
            .arriving(now.unwrap_or_else(|| resource.clock.now()));
        let origin = self.origin.map(|name| resource.shared.origin(name));
        Ok((
            resource,
            Facts {
                stray,
                origin,
                keys: self.keys,
            },
            call,
        ))
    }

    /// The entry may have to wait, for at most `max_wait`.
    #[inline(always)]
    fn admit(mut self, max_wait: Duration) -> Result<Entry<'r>, Refusal> {
        self.call = self.call.within(self.call.max_wait().min(max_wait));
        let (resource, facts, call) = self.arrive()?;
        if facts.origin.is_none()
            && let Some(marks) = Route::start_at_once(&resource, &call)
        {
            return Ok(Route::started(resource, marks, call));
        }
        let route = Route::new(resource, facts.origin, &call);
        let answer = route.resource.bound.admit(&facts, call, call.max_wait());
        route.conclude(&facts, call, answer)
    }

    /// Starts the call, or puts it in line.
    #[inline(always)]
    pub(crate) fn join(mut self) -> Result<Turn<'r>, Refusal> {
        let is_patient = self.is_patient;
        if is_patient && !self.call.is_inbound() {
            self.call = self.call.remote();
        }
        let (resource, facts, call) = self.arrive()?;
        if facts.origin.is_none()
            && !is_patient
            && let Some(marks) = Route::start_at_once(&resource, &call)
        {
            return Ok(Turn::Now(Route::started(resource, marks, call)));
        }
        let route = Route::new(resource, facts.origin, &call);
        let bound = &route.resource.bound;
        let may_wait = call.max_wait() > Duration::ZERO;
        // It may not pass those who are in line for a rate, which only a waiter looks for.
        if is_patient && may_wait {
            return Queued::arrive(route, &facts, call, true);
        }
        let answer = bound.admit(&facts, call.within(Duration::ZERO), call.max_wait());
        let could_pass = |refusal: &Refusal| {
            refusal.retry() != Retry::Never && refusal.reason() != Reason::Paused
        };
        if answer.as_ref().is_err_and(could_pass)
            && may_wait
            && (bound.plan.has_lines || call.is_prioritized())
        {
            return Queued::arrive(route, &facts, call, false);
        }
        route.conclude(&facts, call, answer).map(Turn::Now)
    }
}

impl<'r, 'o> Target<'r, 'o> {
    fn name(&self) -> &str {
        match self {
            Self::Borrowed(state) => state.name(),
            Self::Loaded(state) => state.name(),
            Self::New(_, name) => name,
        }
    }

    /// Asks the custom checks, and then finds the resource as it is now. Also returns its name if
    /// it has found no room, and the time that they saw if it was held by then.
    #[inline(never)]
    fn prepare(
        self,
        origin: Option<&str>,
        keys: Keys<'_>,
        call: Call,
    ) -> Result<(Held<'r>, Option<&'o str>, Option<Instant>), Refusal> {
        let (resource, new) = match self {
            Self::Borrowed(state) => (Held::Borrowed(state), None),
            Self::Loaded(state) => (Held::Loaded(state), None),
            Self::New(engine, name) => (
                Held::Loaded(engine.registry.overflow()),
                Some((engine, name)),
            ),
        };
        let resource = resource.successor().map_or(resource, Held::Loaded);
        let call = call.arriving(resource.clock.now());
        let name = new
            .as_ref()
            .map_or_else(|| resource.name(), |(_, name)| name);
        // An observer's factory may panic, so it runs before anything is taken.
        resource.observers();
        if let Err(refusal) = resource.shared.hooks.ask(&Arrival {
            resource: name,
            origin,
            keys,
            call,
        }) {
            let (shared, bound) = (&resource.shared, &resource.bound);
            let node = origin.map(|name| shared.origin_node(bound, shared.origin(name), None));
            Recorder::start(&resource, node.as_ref().map(Option::as_deref), &call)
                .on_block(&call, refusal);
            return Err(refusal);
        }
        let stray = new.as_ref().map(|&(_, name)| name);
        Ok(
            match new.and_then(|(engine, name)| engine.registry.own_resource(name)) {
                Some(own) => (Held::Loaded(own), None, None),
                None => (resource, stray, Some(call.arrival())),
            },
        )
    }
}

impl fmt::Debug for CallBuilder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallBuilder")
            .field("resource", &self.target.name())
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
