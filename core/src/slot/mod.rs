//! The statistic slot: checks a call, then records what becomes of it.

mod entry;
mod observer;
mod progress;

pub use entry::{Admission, Entry, Waiting};
pub use observer::Observer;

use crate::{
    limit::{Call, Check, Refusal},
    persist::{State, by_parts},
    time::{Clock, Instant},
};

/// Checks, an observer and a clock: what an [`Entry`] needs, from its arrival to its end.
///
/// [`Slot`] is the usual one. Implement this to choose checks or nodes for each call.
pub trait Gate {
    /// What decides.
    type Checks: Check;

    /// The checks. They must be the same ones for as long as an entry holds this gate.
    fn checks(&self) -> &Self::Checks;

    /// What records.
    fn observer(&self) -> impl Observer;

    /// The current time, as from a [`Clock`].
    fn now(&self) -> Instant;

    /// Whether the work is being torn down by a panic, in which case it counts as failed.
    #[inline]
    fn is_unwinding(&self) -> bool {
        false
    }
}

/// Guards one resource. Entering runs the checks, and tells the observer how the call went.
///
/// Both can be tuples, references or `()`. A [`Node`](crate::Node) is an observer, so recording on
/// a resource, its origin and all inbound traffic is `(&resource, &origin, Inbound::new(&all))`.
///
/// ```
/// use leapstat::{ConcurrencyLimit, Duration, ManualClock, Metric, Node, Rate, RateLimit};
/// use leapstat::{Clock, Slot, Statistics};
///
/// static CLOCK: ManualClock = ManualClock::new();
/// static FLASH: Slot<(RateLimit, ConcurrencyLimit), Node, &ManualClock> = Slot::new(
///     (RateLimit::new(Rate::per_second(50)), ConcurrencyLimit::new(1)),
///     Node::new(),
///     &CLOCK,
/// );
///
/// let entry = FLASH.enter()?;
/// assert!(FLASH.enter().is_err());
/// CLOCK.advance(Duration::from_millis(3));
/// entry.fail();
///
/// let window = FLASH.observer().snapshot(CLOCK.now());
/// assert_eq!(window.get(Metric::Block), 1);
/// assert_eq!(window.get(Metric::Exception), 1);
/// assert_eq!(window.counts().average_response_time(), Some(Duration::from_millis(3)));
/// # Ok::<(), leapstat::Refusal>(())
/// ```
#[derive(Debug)]
pub struct Slot<C, O, K> {
    checks: C,
    observer: O,
    clock: K,
}

impl<C: Check, O: Observer, K: Clock> Slot<C, O, K> {
    /// Joins the three parts.
    pub const fn new(checks: C, observer: O, clock: K) -> Self {
        Self {
            checks,
            observer,
            clock,
        }
    }

    /// The checks.
    pub const fn checks(&self) -> &C {
        &self.checks
    }

    /// The observer.
    pub const fn observer(&self) -> &O {
        &self.observer
    }

    /// An ordinary call that arrives now, to be refined and then entered or reserved.
    #[inline]
    pub fn call(&self) -> Call {
        Call::at(self.clock.now())
    }

    /// Starts an ordinary call at once.
    ///
    /// # Errors
    ///
    /// If a check refuses it, or would have it wait.
    #[inline]
    pub fn enter(&self) -> Result<Entry<&Self>, Refusal> {
        self.enter_with(self.call())
    }

    /// Starts `call` at once.
    ///
    /// # Errors
    ///
    /// If a check refuses it, or would have it wait.
    #[inline]
    pub fn enter_with(&self, call: Call) -> Result<Entry<&Self>, Refusal> {
        Entry::try_new(self, call)
    }

    /// Admits `call`, which may have to wait for its turn, or for room that it has borrowed.
    ///
    /// # Errors
    ///
    /// If a check refuses it.
    #[inline]
    pub fn reserve(&self, call: Call) -> Result<Admission<&Self>, Refusal> {
        Admission::try_new(self, call)
    }
}

impl<C: Check, O: Observer, K: Clock> Gate for &Slot<C, O, K> {
    type Checks = C;

    #[inline]
    fn checks(&self) -> &C {
        &self.checks
    }

    #[inline]
    fn observer(&self) -> impl Observer {
        &self.observer
    }

    #[inline]
    fn now(&self) -> Instant {
        self.clock.now()
    }
}

impl<C: State, O: State, K> State for Slot<C, O, K> {
    by_parts!(|self| [&self.checks], [&self.observer]);
}
