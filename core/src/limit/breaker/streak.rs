//! What a breaker remembers beyond its window: the bad calls in a row, and the good ones before them.

use crate::{
    atomic::{AtomicU64, Relaxed},
    time::Duration,
};

/// `bad:28 | slowest:20 | answers:16`; all zeros has seen nothing.
///
/// - `bad` counts the bad calls since the last good one.
/// - `slowest` is the time of the slowest good call of late, in milliseconds.
/// - `answers` counts good calls, and wraps.
#[derive(Clone, Copy)]
pub(super) struct Streak(pub(super) u64);

impl Streak {
    const SLOWEST_SHIFT: u32 = 16;
    const MAX_SLOWEST: u32 = (1 << 20) - 1;
    const BAD_SHIFT: u32 = 36;

    /// A caller who gives up sooner than this has not waited for a timeout.
    const SHORTEST_TIMEOUT: Duration = Duration::from_millis(100);

    pub(super) fn bad(self) -> u64 {
        self.0 >> Self::BAD_SHIFT
    }

    #[inline]
    pub(super) fn answers(self) -> u16 {
        self.0 as u16
    }

    fn slowest(self) -> u32 {
        (self.0 >> Self::SLOWEST_SHIFT) as u32 & Self::MAX_SLOWEST
    }

    /// Adds a call to the streak in `word`.
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    pub(super) fn extend(word: &AtomicU64, is_bad: bool, response_time: Duration) {
        let next = |word| match is_bad {
            true => Some(Self(word).after_bad().0),
            false => Some(Self(word).after_good(response_time).0),
        };
        let _ = word.fetch_update(Relaxed, Relaxed, next);
    }

    fn after_bad(self) -> Self {
        Self(self.0.checked_add(1 << Self::BAD_SHIFT).unwrap_or(self.0))
    }

    /// The slowest time fades by a sixteenth with each good call.
    fn after_good(self, response_time: Duration) -> Self {
        let micros = u32::try_from(response_time.as_micros()).unwrap_or(u32::MAX);
        let faded = self.slowest() * 15 / 16;
        let slowest = faded.max((micros / 1_000).min(Self::MAX_SLOWEST));
        Self(u64::from(slowest) << Self::SLOWEST_SHIFT | u64::from(self.answers().wrapping_add(1)))
    }

    /// Whether a call that was given up after `waited` shows a hang, and not just an impatient caller.
    ///
    /// No call may have gone well since it began, when there had been so many `answers`. And it must
    /// have outlasted the good calls before that, or else a whole `window`.
    pub(super) fn shows_hang(self, answers: u16, waited: Duration, window: Duration) -> bool {
        let usual = Duration::from_millis(self.slowest().into()).min(window);
        answers == self.answers() && waited > usual && waited >= Self::SHORTEST_TIMEOUT
    }
}
