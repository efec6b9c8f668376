//! The circuit breaker.

mod circuit;
mod detached;
mod persist;
mod policy;
mod state;
mod streak;

pub use detached::Watched;
pub use policy::{BreakerPolicy, Ratio, Trigger};
pub use state::{BreakerObserver, BreakerState};

use self::{
    circuit::{Bucket, Circuit, Sign},
    state::Word,
};
use super::{Call, Check, Outcome, Permit, Refusal, Wait};
use crate::{
    atomic::{AtomicU32, AtomicU64},
    leap::{Ring, WindowError, valid},
    time::{Duration, Instant},
};

/// Stops calls to something that is failing or slow, and probes until it has recovered.
///
/// It counts each finished call once, whatever its weight. Bad calls in a row all count, even if
/// they are so slow or rare that some have left the window.
///
/// After the open time, one probe passes, and only a probe decides: a good result closes the breaker
/// and clears its counts, and a bad one reopens it. A probe that ends without a verdict frees its
/// place at once. One that takes too long is replaced after the probe timeout, and can still close
/// the breaker unless a later one has reopened it.
///
/// ```
/// use leapstat::{Breaker, BreakerPolicy, Instant};
///
/// static BUS: Breaker = Breaker::new(BreakerPolicy::error_count(0).with_min_calls(1));
///
/// let now = Instant::ZERO;
/// BUS.try_acquire(now)?.fail(now);
/// assert!(BUS.try_acquire(now).is_err());
///
/// let later = Instant::from_secs(10);
/// BUS.try_acquire(later)?.succeed(later);
/// assert!(BUS.try_acquire(later).is_ok());
/// # Ok::<(), leapstat::Refusal>(())
/// ```
///
/// # Calls that hang
///
/// A call that is [abandoned](crate::Entry::abandon) may have met a timeout, or its caller may have
/// left. It counts as one more bad call in a row if no call has gone well since it began, and it has
/// lasted at least 100 ms, and longer than the latest good calls or the window.
#[derive(Debug)]
pub struct Breaker<O = (), const CAPACITY: usize = 4> {
    policy: BreakerPolicy,
    state: AtomicU64,
    streak: AtomicU64,
    hint: AtomicU32,
    buckets: [Bucket; CAPACITY],
    observer: O,
}

/// Whether a call is a [`Breaker`]'s probe. Its result counts when it is [released](Check::release).
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use = "the breaker learns the result only when this is released"]
pub struct BreakerHold {
    word: Word,
    /// How many good calls there had been, as the streak counts them.
    answers: u16,
}

impl Breaker {
    const_fn! {
        /// A closed breaker whose window has up to four buckets.
        ///
        /// # Panics
        ///
        /// If the window has more. In a `static`, that is a compile error.
        pub const fn new(policy: BreakerPolicy) -> Self {
            Self::with_observer(policy, ())
        }
    }
}

impl<O: BreakerObserver, const CAPACITY: usize> Breaker<O, CAPACITY> {
    const_fn! {
        /// A closed breaker that tells `observer` of each change of state.
        ///
        /// # Panics
        ///
        /// Where [`try_with_observer`](Self::try_with_observer) fails. In a `static`, that is a
        /// compile error.
        pub const fn with_observer(policy: BreakerPolicy, observer: O) -> Self {
            Self::closed(valid!(Self::fit(policy)), observer)
        }
    }

    /// A closed breaker for a policy that is known only at run time. The observer can be `()`.
    ///
    /// # Errors
    ///
    /// If the policy's window has more than `CAPACITY` buckets.
    pub fn try_with_observer(policy: BreakerPolicy, observer: O) -> Result<Self, WindowError> {
        Self::fit(policy).map(|policy| Self::closed(policy, observer))
    }

    const fn fit(policy: BreakerPolicy) -> Result<BreakerPolicy, WindowError> {
        if policy.window().buckets() <= CAPACITY {
            Ok(policy)
        } else {
            Err(WindowError::TooManyBuckets)
        }
    }

    const_fn! {
        const fn closed(policy: BreakerPolicy, observer: O) -> Self {
            Self {
                policy,
                state: AtomicU64::new(0),
                streak: AtomicU64::new(0),
                hint: AtomicU32::new(0),
                buckets: repeat![repeat![AtomicU64::new(0); 3]; CAPACITY],
                observer,
            }
        }
    }

    /// Admits a call. Report its result with [`Permit::succeed`] or [`Permit::fail`].
    ///
    /// # Errors
    ///
    /// If the breaker is open, or its probe is out.
    pub fn try_acquire(&self, now: Instant) -> Result<Permit<'_, Self>, Refusal> {
        Permit::try_new(self, Call::at(now))
    }

    /// The current state. An open breaker becomes half-open only when a call arrives to probe it.
    pub fn state(&self) -> BreakerState {
        self.circuit().word().state()
    }

    /// The part of a release that is the same for every outcome, and so is not inlined with it.
    fn end(&self, sign: Sign, admitted: Word, now: Instant, took: Duration) {
        self.circuit().end(admitted, sign, now, took);
    }

    #[inline(always)]
    fn circuit(&self) -> Circuit<'_, O> {
        let window = self.policy.window();
        let buckets = self.buckets.get(..window.buckets()).unwrap_or(&[]);
        Circuit {
            policy: &self.policy,
            state: &self.state,
            streak: &self.streak,
            counts: Ring::new(window.bucket(), buckets, &self.hint),
            observer: &self.observer,
        }
    }
}

impl<O: BreakerObserver, const CAPACITY: usize> Check for Breaker<O, CAPACITY> {
    type Hold = BreakerHold;

    #[inline]
    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        self.circuit().peek(call)
    }

    #[inline]
    fn acquire(&self, call: &Call) -> Result<(BreakerHold, Wait), Refusal> {
        self.circuit().acquire(call)
    }

    #[inline(always)]
    fn release(&self, hold: BreakerHold, _: &Call, outcome: Outcome) {
        let (sign, now, took) = self.circuit().sign(&hold, outcome);
        self.end(sign, hold.word, now, took);
    }
}
