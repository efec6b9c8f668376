//! A pause that a program or a server has asked for. It is no rule, but calls meet it like one.

use std::sync::atomic::Ordering::Relaxed;

use leapstat::{
    Call, Duration, Instant, Reason, Refusal,
    limit::{Retry, detached::Word},
};

use super::{Limiter, State};

/// Its words are when it ends and how long the last back-off was, in microseconds. Relaxed: they
/// publish nothing, and a race only makes one back-off longer or shorter.
pub(crate) struct Pause;

/// How long after a back-off the next one is still twice as long.
const MEMORY: Duration = Duration::from_secs(300);

impl Pause {
    fn end(words: &[Word]) -> Instant {
        Instant::from_micros(words[0].load(Relaxed))
    }

    /// A longer pause that is in force stays so.
    pub(crate) fn extend(words: &[Word], until: Instant) {
        let word = until
            .min(Instant::MAX - MEMORY - Duration::SECOND)
            .as_micros();
        let _ = words[0].fetch_update(Relaxed, Relaxed, |old| (word > old).then_some(word));
    }

    /// Pauses for a second, or twice as long as last time, up to `longest`. The refusals of calls that
    /// were `sent` before the last pause ended are no news.
    #[cfg(feature = "reqwest")]
    pub(crate) fn back_off(words: &[Word], sent: Instant, now: Instant, longest: Duration) {
        if sent >= Self::end(words) {
            let last = if now < Self.idle_from(words) {
                words[1].load(Relaxed)
            } else {
                0
            };
            let length = Duration::from_micros(last.saturating_mul(2))
                .max(Duration::SECOND)
                .min(longest);
            words[1].store(length.as_micros(), Relaxed);
            Self::extend(words, now + length);
        }
    }

    /// Starts the doubling afresh, as a call that was `sent` after the pause has been served.
    #[cfg(feature = "reqwest")]
    pub(crate) fn recover(words: &[Word], sent: Instant) {
        if sent >= Self::end(words) {
            words[1].store(0, Relaxed);
        }
    }
}

impl Limiter for Pause {
    fn words(&self) -> usize {
        2
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        match Self::end(state.words) - call.arrival() {
            Duration::ZERO => Ok(()),
            left => Err(Refusal::new(Reason::Paused, Retry::After(left))),
        }
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        match words[1].load(Relaxed) {
            0 => Self::end(words),
            _ => Self::end(words) + MEMORY,
        }
    }
}
