//! Limits whose state lies apart from their settings, for a table that keeps many.
//!
//! This is for `leapstat-std`. It is outside semver.

use super::{Call, Notice, Outcome, Reason, Refusal, Retry, Wait};
use crate::{
    persist::{Reader, Writer},
    time::Instant,
};

pub use super::{
    adaptive::Bounds, breaker::Watched, monthly::PerMonth, places::Places, rate::Meter,
    warm_up::Warming,
};

/// One word of state: the hardware's atomic, an emulation, or loom's.
pub type Word = crate::atomic::AtomicU64;

/// Settings that judge calls as a [`Check`](super::Check) does, by words that the caller keeps.
///
/// Each method takes the same [`words`](Self::words), which are all zeros while unused. Nothing in
/// them depends on their address or on the limit's number, so a copy that is made between two
/// operations is as good as they are.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Detached {
    /// What an admitted call holds until it ends.
    type Hold;

    /// How many words the state takes.
    fn words(&self) -> usize {
        1
    }

    /// As [`Check::peek`](super::Check::peek).
    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal>;

    /// As [`Check::acquire`](super::Check::acquire).
    fn acquire(&self, words: &[Word], call: &Call) -> Result<(Self::Hold, Wait), Refusal>;

    /// As [`Check::notify`](super::Check::notify).
    fn notify(&self, words: &[Word], hold: &mut Self::Hold, call: &Call, notice: Notice) {}

    /// As [`Check::release`](super::Check::release).
    fn release(&self, words: &[Word], hold: Self::Hold, call: &Call, outcome: Outcome);

    /// How many calls of weight 1 could start at `now`, if it has a quota.
    fn available(&self, words: &[Word], now: Instant) -> u32 {
        0
    }

    /// Forgives what has been counted by `now`. Calls may overlap this.
    fn refill(&self, words: &[Word], now: Instant) {}

    /// Writes what is to outlast the program.
    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {}

    /// Replaces the state by one that [`save`](Self::save) has written.
    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {}

    /// From when unused state would give the same answers, if no call comes. It is [`Instant::MAX`]
    /// while a call has to end first.
    fn idle_from(&self, words: &[Word]) -> Instant {
        Instant::ZERO
    }

    /// Tells `visit` of the weight that still counts at `now`, the oldest first. Each part comes with
    /// a time by which it had been taken.
    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {}

    /// Counts one part of any limit's [`history`](Self::history), whether or not it fits. What does
    /// not fit is no debt.
    fn assume(&self, words: &[Word], weight: u32, time: Instant) {}
}

/// [`Detached`] settings that have a number.
pub trait Scaled: Detached {
    /// The most that can be [available](Detached::available).
    fn whole(&self, words: &[Word]) -> u32;

    /// The same settings with another number.
    #[must_use]
    fn scaled_to(&self, limit: u32) -> Self;
}

/// The answer for words of the wrong number.
#[inline]
pub(super) const fn misfit(reason: Reason) -> Refusal {
    Refusal::new(reason, Retry::Never)
}
