//! A token bucket in one 32-bit word.

use super::{TickPace, TickRefusal, pace::Time};
use crate::{
    atomic::{Acquire, AtomicU32, Relaxed, Release},
    persist::{Kind, Reader, Shape, State, Writer},
};

/// A token bucket on a [counter's ticks](super#the-counter). In any span of ticks, it admits no
/// more than its burst and what its rate adds in that span.
///
/// On a chip with a 32-bit compare-and-swap it never masks interrupts. So an NMI may call it, if
/// reading the counter does not mask them either. That rules out a `WrappingCounter`.
///
/// ```
/// use leapstat::Pace;
/// use leapstat::tick::{BucketState, TickBucket, TickPace};
///
/// fn read_ticks() -> u64 {
///     // The ticks so far, at 32,768 Hz.
/// #   0
/// }
///
/// const PACE: TickPace = TickPace::new(Pace::per_second(4).with_burst(2), 32_768);
/// static STATE: BucketState = BucketState::new();
/// static UPLINK: TickBucket = TickBucket::new(PACE, read_ticks, &STATE);
///
/// assert!(UPLINK.try_acquire(2).is_ok());
/// assert_eq!(UPLINK.try_acquire(1).unwrap_err().retry_after(), Some(8_192));
/// ```
#[derive(Debug)]
pub struct TickBucket<'a, F = fn() -> u64> {
    pace: TickPace,
    read: F,
    state: &'a BucketState,
}

/// What changes in one [`TickBucket`]: eight bytes, which start as zeros.
#[derive(Debug)]
pub struct BucketState {
    /// When the bucket is full again, or [`FULL`]. The load's acquire pairs with the last CAS's
    /// release, so the counter is read later than it was for that CAS.
    full_at: AtomicU32,
    /// Relaxed: it is only reported, and publishes nothing.
    suppressed: AtomicU32,
}

/// In place of a time: the bucket is full, whatever the counter says. A real time of zero is stored
/// as 1, which is at most a tick later.
const FULL: Time = 0;

impl BucketState {
    const_fn! {
        /// A full bucket.
        pub const fn new() -> Self {
            Self { full_at: AtomicU32::new(FULL), suppressed: AtomicU32::new(0) }
        }
    }
}

impl Default for BucketState {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, F: Fn() -> u64> TickBucket<'a, F> {
    /// A bucket on the counter that `read` returns. No bucket of another pace may share `state`.
    pub const fn new(pace: TickPace, read: F, state: &'a BucketState) -> Self {
        Self { pace, read, state }
    }

    /// Takes `weight` tokens, if there are that many.
    ///
    /// # Errors
    ///
    /// If there are not, with the ticks until there are.
    #[inline]
    pub fn try_acquire(&self, weight: u32) -> Result<(), TickRefusal> {
        let (pace, word) = (self.pace, &self.state.full_at);
        let Some(cost) = pace.cost_of(weight) else {
            return Err(TickRefusal::NEVER);
        };
        loop {
            let full_at = word.load(Acquire);
            let now = self.now();
            let next = pace.take(self.debt(full_at, now), cost, now)?.max(1);
            if word
                .compare_exchange(full_at, next, Release, Relaxed)
                .is_ok()
            {
                return Ok(());
            }
        }
    }

    /// As [`try_acquire`](Self::try_acquire), and returns how many calls of this method were refused
    /// since the last one passed. Each refusal is reported once. The count saturates.
    ///
    /// ```
    /// # use leapstat::{Pace, tick::{BucketState, TickBucket, TickPace}};
    /// # let (state, millis) = (BucketState::new(), core::cell::Cell::new(0));
    /// let pace = TickPace::new(Pace::per_second(1), 1_000);
    /// let warnings = TickBucket::new(pace, || millis.get(), &state);
    ///
    /// let suppressed = [0, 10, 20, 1_000].map(|now| {
    ///     millis.set(now);
    ///     warnings.try_acquire_counting(1).ok()
    /// });
    /// assert_eq!(suppressed, [Some(0), None, None, Some(2)]);
    /// ```
    ///
    /// # Errors
    ///
    /// As for `try_acquire`.
    #[inline]
    pub fn try_acquire_counting(&self, weight: u32) -> Result<u32, TickRefusal> {
        let answer = self.try_acquire(weight);
        let next = |count: u32| match answer {
            Ok(()) => (count > 0).then_some(0),
            Err(_) => count.checked_add(1),
        };
        let count = self.state.suppressed.fetch_update(Relaxed, Relaxed, next);
        answer.map(|()| count.unwrap_or(0))
    }

    #[inline]
    fn debt(&self, full_at: Time, now: Time) -> Time {
        match full_at {
            FULL => 0,
            _ => self.pace.debt(full_at, now),
        }
    }

    #[inline]
    fn now(&self) -> Time {
        self.pace.time_at((self.read)())
    }
}

/// Saved as its debt and its count of suppressed calls.
impl<F: Fn() -> u64> State for TickBucket<'_, F> {
    fn describe(&self, shape: &mut Shape) {
        self.pace.describe(Kind::TickBucket, shape);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let full_at = self.state.full_at.load(Acquire);
        writer.put(self.debt(full_at, self.now()).into());
        writer.put(self.state.suppressed.load(Relaxed).into());
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        let full_at = match self.pace.debt_left(reader.get(), reader) {
            0 => FULL,
            debt => self.now().wrapping_add(debt).max(1),
        };
        self.state.full_at.store(full_at, Release);
        self.state
            .suppressed
            .store(reader.get_up_to(u32::MAX), Relaxed);
    }
}
