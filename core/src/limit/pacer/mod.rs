//! Evenly spaced turns, and the token bucket.

mod config;
mod gaps;
mod turns;

pub use config::Pace;

use super::{
    Call, Check, Limit, Notice, Outcome, Refusal, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
    detached::{Detached, Word},
};
use crate::{
    persist::{State, by_parts},
    time::{Duration, Instant},
};

/// Gives each call the earliest free turn, and tells it how long to wait.
///
/// A call of weight `w` delays the next by `w` intervals. An interval is rounded up to 1/4096 µs,
/// so the pace is never too fast, and is within 0.1% up to four million calls a second.
///
/// ```
/// use leapstat::{Instant, Pace, Pacer};
///
/// static POLLS: Pacer = Pacer::new(Pace::per_second(4));
///
/// let wait = || POLLS.reserve(1, Instant::ZERO).map(|wait| wait.as_millis());
/// assert_eq!([wait(), wait(), wait()], [Ok(0), Ok(250), Ok(500)]);
/// assert!(wait().is_err());
/// ```
///
/// With a [burst](Pace::with_burst) it is a token bucket:
///
/// ```
/// use leapstat::{Instant, Pacer, Rate};
///
/// static ALERTS: Pacer = Pacer::new(Rate::per_minute(1).with_burst(3));
///
/// assert!(ALERTS.reserve(3, Instant::ZERO).is_ok());
/// assert!(ALERTS.reserve(1, Instant::from_secs(59)).is_err());
/// assert!(ALERTS.reserve(1, Instant::from_secs(60)).is_ok());
/// ```
///
/// # Callers who give up
///
/// A [cancelled](Outcome::Cancelled) turn goes to the next call, even if it has begun by then, so
/// that call can start late in it. When cancelled turns are too scattered to remember, the queue
/// takes no more calls at its end until those who wait there have started or gone.
#[derive(Debug)]
pub struct Pacer {
    limit: Number,
    pace: Pace,
    words: [Word; turns::MAX_WORDS],
}

/// A time in 1/4096 µs. [`Instant::MAX`] just fits.
type Tick = u64;
const TICK_BITS: u32 = 12;

/// From a tick to a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Span {
    start: Tick,
    end: Tick,
}

impl Span {
    fn len(self) -> Tick {
        self.end.saturating_sub(self.start)
    }
}

/// A turn in a [`Pacer`]. Dropping it keeps the turn taken.
#[derive(Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PacerHold {
    turn: Span,
    /// The turn can be handed back only within this epoch.
    epoch: u16,
    /// The queue's sum of refunds, from before the turn was taken.
    refunded: Tick,
    has_started: bool,
}

impl Pacer {
    const_fn! {
        /// A pacer whose first turn is free.
        pub const fn new(pace: Pace) -> Self {
            Self {
                limit: Number::new(pace.limit()),
                pace,
                words: repeat![Word::new(0); turns::MAX_WORDS],
            }
        }
    }

    /// Takes the earliest free turn, and returns how long to wait for it.
    ///
    /// # Errors
    ///
    /// If that would be longer than the maximum wait.
    pub fn reserve(&self, weight: u32, now: Instant) -> Result<Duration, Refusal> {
        self.acquire(&Call::at(now).weighing(weight))
            .map(|(_, wait)| wait.duration())
    }

    fn words(&self) -> &[Word] {
        self.words.get(..self.pace.words()).unwrap_or(&[])
    }
}

impl Counted for Pacer {
    #[inline]
    fn number(&self) -> &Number {
        &self.limit
    }

    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        self.pace.with_limit(limit).peek(self.words(), call)
    }

    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(PacerHold, Wait), Refusal> {
        self.pace.with_limit(limit).acquire(self.words(), call)
    }
}

impl Check for Pacer {
    type Hold = PacerHold;

    judge_by_own_limit!();

    fn notify(&self, hold: &mut PacerHold, call: &Call, notice: Notice) {
        let pace = self.pace.with_limit(self.limit());
        pace.notify(self.words(), hold, call, notice);
    }

    #[inline]
    fn release(&self, hold: PacerHold, call: &Call, outcome: Outcome) {
        self.pace.release(self.words(), hold, call, outcome);
    }
}

impl State for Pacer {
    by_parts!(|self| turns::Queue::new(self.words()));
}
