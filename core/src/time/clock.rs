use super::{Duration, Instant};
use crate::atomic::{AtomicU64, Relaxed};

/// A source of time.
///
/// # Contract
///
/// - It is **monotonic**: it does not wrap, and changes of wall time do not move it.
/// - It **neither fails nor blocks**, in any context that calls it, interrupts included.
/// - All callers that share an array or a limit share its zero.
///
/// Small steps back, as between two cores' counters, are harmless: a late call counts in a newer
/// bucket. A clock that jumps far back freezes windows until it has caught up; one that jumps ahead
/// expires them early. Neither causes a panic or a hang.
pub trait Clock {
    /// The current time.
    fn now(&self) -> Instant;
}

impl<C: Clock + ?Sized> Clock for &C {
    #[inline]
    fn now(&self) -> Instant {
        C::now(self)
    }
}

/// A clock that moves only when told to, for tests and simulations.
///
/// ```
/// use leapstat::{Clock, Duration, Instant, ManualClock};
///
/// let clock = ManualClock::new();
/// clock.advance(Duration::from_millis(1_500));
/// assert_eq!(clock.now(), Instant::from_millis(1_500));
/// ```
#[derive(Debug)]
pub struct ManualClock {
    /// Relaxed throughout: the time publishes no other data.
    micros: AtomicU64,
}

impl ManualClock {
    const_fn! {
        /// A clock that stands at zero.
        pub const fn new() -> Self {
            Self { micros: AtomicU64::new(0) }
        }
    }

    /// Moves the clock to `now`, in either direction.
    pub fn set(&self, now: Instant) {
        self.micros.store(now.as_micros(), Relaxed);
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        let later = |micros| Some((Instant::from_micros(micros) + by).as_micros());
        let _ = self.micros.fetch_update(Relaxed, Relaxed, later);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    #[inline]
    fn now(&self) -> Instant {
        Instant::from_micros(self.micros.load(Relaxed))
    }
}
