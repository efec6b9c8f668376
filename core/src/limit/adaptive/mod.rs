//! A cap on calls in flight that finds its own number.

mod control;
mod fixed;
mod memory;
mod open;
mod stall;
mod steady;
mod tally;
mod trial;
mod words;

use core::fmt;

pub use self::words::Bounds;
use super::{
    Call, Check, Outcome, Permit, Refusal, Wait,
    detached::{Detached, Places, Scaled, Word},
};
use crate::{
    persist::{State, by_parts},
    time::Instant,
};

/// Admits as many calls at once as keep a backend busy, without letting a long queue form in it.
///
/// ```
/// use leapstat::{AdaptiveLimit, Instant};
///
/// static DATABASE: AdaptiveLimit = AdaptiveLimit::new();
///
/// let query = DATABASE.try_acquire(Instant::from_millis(100))?;
/// query.succeed(Instant::from_millis(112));
/// # Ok::<(), leapstat::Refusal>(())
/// ```
///
/// It refuses nothing until the calls in flight keep growing while no more of them end. It then holds
/// them down, and lets go again if that only costs throughput. Under overload, it settles where calls take
/// about 1.25 times as long as without a queue, and dips now and then to measure that time afresh. Calls
/// that the backend [turns away](Permit::bounce) lower it to what the backend takes.
///
/// Work is done when a call ends without a failure. So calls that hang, time out or are abandoned
/// lower the limit, and quick failures do not raise it. While all calls in flight hang, one more is let
/// through at growing intervals, to find out when the backend is back.
///
/// [Prioritized](Call::prioritized) calls may exceed the limit by half, or by 12 if that is more.
/// No call exceeds the ceiling.
pub struct AdaptiveLimit {
    bounds: Bounds,
    words: [Word; words::WORDS],
}

/// A place in an [`AdaptiveLimit`]. It stays taken until it is [released](Check::release).
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use = "the place stays taken until this is released"]
pub struct AdaptiveHold(());

impl AdaptiveLimit {
    const_fn! {
        /// A limit that may take any value.
        pub const fn new() -> Self {
            Self::between(Bounds::NONE.floor, Bounds::NONE.ceiling)
        }
    }

    const_fn! {
        /// A limit that stays at or above `floor` and 1, unless `ceiling` is lower.
        pub const fn between(floor: u32, ceiling: u32) -> Self {
            Self { bounds: Bounds { floor, ceiling }, words: repeat![Word::new(0); words::WORDS] }
        }
    }

    /// Takes a place. Report the call's end through the permit: one that is just dropped counts as
    /// a timeout.
    ///
    /// # Errors
    ///
    /// If every place is taken.
    #[inline]
    pub fn try_acquire(&self, now: Instant) -> Result<Permit<'_, Self>, Refusal> {
        Permit::try_new(self, Call::at(now))
    }

    /// The limit in force, which is the ceiling while there is no overload. When it falls, calls in flight keep their places.
    pub fn limit(&self) -> u32 {
        self.bounds.whole(&self.words)
    }

    /// How many places are taken.
    pub fn in_use(&self) -> u32 {
        let [places, ..] = &self.words;
        Places::in_use(places)
    }
}

impl Default for AdaptiveLimit {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for AdaptiveLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdaptiveLimit")
            .field("limit", &self.limit())
            .field("in_use", &self.in_use())
            .finish_non_exhaustive()
    }
}

impl Check for AdaptiveLimit {
    type Hold = AdaptiveHold;

    #[inline]
    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        self.bounds.peek(&self.words, call)
    }

    #[inline]
    fn acquire(&self, call: &Call) -> Result<(AdaptiveHold, Wait), Refusal> {
        self.bounds.acquire(&self.words, call)
    }

    #[inline]
    fn release(&self, hold: AdaptiveHold, call: &Call, outcome: Outcome) {
        self.bounds.release(&self.words, hold, call, outcome);
    }
}

/// What it has learnt is about the backend as it is now, so none of it is saved or reset.
impl State for AdaptiveLimit {
    by_parts!(|self| [()]);
}
