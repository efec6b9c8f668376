//! Limits whose state lies apart from their settings, for a table that keeps many.
//!
//! This is for `leapstat-std`. It is outside semver.

use super::{Call, Notice, Outcome, Reason, Refusal, Retry, Wait};
use crate::{
    persist::{Reader, Writer},
    time::Instant,
};

pub use super::{adaptive::Bounds, monthly::PerMonth, places::Places, rate::Meter};

/// One word of state: the hardware's atomic, an emulation, or loom's.
pub type Word = crate::atomic::AtomicU64;

/// Settings that judge calls as a [`Check`](super::Check) does, by words that the caller keeps.
///
/// Each method takes the same [`words`](Self::words). Nothing in them depends on their address or
/// on the limit's number, so a copy that is made between calls is as good as they are.
pub trait Detached {
    /// What an admitted call holds until it ends.
    type Hold;

    /// How many words the state takes.
    fn words(&self) -> usize {
        1
    }

    /// Makes the state unused. No call may overlap this.
    fn reset(&self, words: &[Word]) {
        for word in words {
            word.store(0, crate::atomic::Relaxed);
        }
    }

    /// As [`Check::peek`](super::Check::peek).
    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal>;

    /// As [`Check::acquire`](super::Check::acquire).
    fn acquire(&self, words: &[Word], call: &Call) -> Result<(Self::Hold, Wait), Refusal>;

    /// As [`Check::notify`](super::Check::notify).
    fn notify(&self, words: &[Word], hold: &mut Self::Hold, call: &Call, notice: Notice) {
        let _ = (words, hold, call, notice);
    }

    /// As [`Check::release`](super::Check::release).
    fn release(&self, words: &[Word], hold: Self::Hold, call: &Call, outcome: Outcome);

    /// How many calls of weight 1 could start at `now`.
    fn available(&self, words: &[Word], now: Instant) -> u32;

    /// Forgives what has been counted by `now`. Calls may overlap this.
    fn refill(&self, words: &[Word], now: Instant) {
        let _ = (words, now);
    }

    /// Writes what [`Persist::save`](crate::Persist::save) would.
    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        let _ = (words, writer);
    }

    /// Replaces the state by one that [`save`](Self::save) has written.
    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        let _ = (words, reader);
    }

    /// Whether unused state would give the same answers from `now` on.
    fn is_idle(&self, words: &[Word], now: Instant) -> bool;
}

/// The answer for words of the wrong number.
#[inline]
pub(super) const fn misfit(reason: Reason) -> Refusal {
    Refusal::new(reason, Retry::Never)
}
