//! Describes a call, and offers the ways to start it.

use std::{borrow::Cow, fmt, sync::Arc, thread};

use leapstat::{Call, Clock, Duration, Instant, Refusal};

use super::{Admission, Arrival, Entry, Route, state::ResourceState};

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
    resource: Cow<'r, Arc<ResourceState>>,
    /// As the caller gave it, if `resource` was looked up and so may be the overflow.
    name: Option<&'o str>,
    origin: Option<&'o str>,
    call: Call,
}

impl<'r, 'o> CallBuilder<'r, 'o> {
    #[inline]
    pub(super) fn new(resource: Cow<'r, Arc<ResourceState>>, name: Option<&'o str>) -> Self {
        Self {
            resource,
            name,
            origin: None,
            call: Call::at(Instant::ZERO),
        }
    }

    /// Names the caller, such as a client, tenant or service. The empty name is no origin.
    #[inline]
    pub fn origin(mut self, origin: &'o str) -> Self {
        self.origin = Some(origin).filter(|origin| !origin.is_empty());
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
    /// [`enter`](Self::enter).
    #[inline]
    pub fn prioritized(mut self) -> Self {
        self.call = self.call.prioritized();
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
            resource: Cow::Owned(self.resource.into_owned()),
            name: self.name,
            origin: self.origin,
            call: self.call,
        }
    }

    /// Starts the call at once.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, or would have it wait.
    #[inline(always)]
    pub fn enter(self) -> Result<Entry<'r>, Refusal> {
        let call = self.arrive()?;
        Entry::try_new(Route::new(self.resource.into(), self.origin, call), call)
    }

    /// Admits the call, and leaves any waiting to you.
    ///
    /// # Errors
    ///
    /// If a rule refuses it.
    #[inline]
    pub fn reserve(self) -> Result<Admission<'r>, Refusal> {
        let call = self.arrive()?;
        Admission::try_new(Route::new(self.resource.into(), self.origin, call), call)
    }

    /// Starts the call, putting the thread to sleep for any wait.
    ///
    /// # Errors
    ///
    /// If a rule refuses it. That is known before any waiting.
    pub fn enter_blocking(self) -> Result<Entry<'r>, Refusal> {
        Ok(self.reserve()?.wait(|time| thread::sleep(time.into())))
    }

    /// Starts the call, awaiting any wait on Tokio's timer. Dropping the future cancels the call.
    ///
    /// For another runtime, [`reserve`](Self::reserve) and then use `wait_async`.
    ///
    /// # Errors
    ///
    /// If a rule refuses it. That is known before any waiting.
    #[cfg(feature = "tokio")]
    pub async fn enter_async(self) -> Result<Entry<'r>, Refusal> {
        let sleep = |time: Duration| tokio::time::sleep(time.into());
        Ok(self.reserve()?.wait_async(sleep).await)
    }

    #[inline]
    fn name(&self) -> &str {
        self.name.unwrap_or_else(|| self.resource.name())
    }

    /// Reads the clock, and asks the custom checks.
    #[inline(always)]
    fn arrive(&self) -> Result<Call, Refusal> {
        let call = self.call.arriving(self.resource.clock.now());
        if !self.resource.shared.checks.is_empty() {
            let arrival = Arrival {
                resource: self.name(),
                origin: self.origin,
                call,
            };
            arrival.ask_custom_checks(&self.resource)?;
        }
        Ok(call)
    }
}

impl fmt::Debug for CallBuilder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallBuilder")
            .field("resource", &self.name())
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
