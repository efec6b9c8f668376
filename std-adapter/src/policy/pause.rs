//! A pause that a program or a server has asked for. It is no rule, but calls meet it like one.

use std::sync::atomic::Ordering::Relaxed;

use leapstat::{
    Call, Instant, Reason, Refusal,
    limit::{Retry, detached::Word},
};

use super::{Limiter, State};

/// Its one word is when it ends, in microseconds. Relaxed: that publishes nothing.
pub(crate) struct Pause;

impl Pause {
    /// A longer pause that is in force stays so.
    pub(crate) fn extend(words: &[Word], until: Instant) {
        words[0].fetch_max(until.as_micros().min(Instant::MAX.as_micros() - 1), Relaxed);
    }
}

impl Limiter for Pause {
    fn words(&self) -> usize {
        1
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        match self.idle_from(state.words) {
            end if end <= call.arrival() => Ok(()),
            end => Err(Refusal::new(
                Reason::Paused,
                Retry::After(end - call.arrival()),
            )),
        }
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        Instant::from_micros(words[0].load(Relaxed))
    }
}
