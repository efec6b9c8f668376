//! From the caller's `now_us` to the time of one limit or statistic.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::{Duration, Instant};

use crate::status::*;

/// The times that one limit or statistic has been given. Its fields have 32 bits, so that no chip
/// needs a critical section for them.
pub(crate) struct Timeline {
    /// The [`step`] of the latest time that was counted in. Relaxed: it only detects a mistake, and
    /// a racing store that lowers it is put right by the next call.
    latest: AtomicU32,
    /// The halves of how many microseconds it is ahead of the caller's clock, since a restore.
    /// Relaxed: a restore does not overlap other calls.
    lead: [AtomicU32; 2],
}

/// A time in steps of about a second. Every instant's fits in 32 bits.
fn step(time: Instant) -> u32 {
    (time.as_micros() >> 20) as u32
}

/// A caller can be stopped between reading its clock and calling, so less than eight steps, or
/// 8.4 s, is no mistake. From 9.5 s it always is.
fn check_not_far_behind(time: Instant, latest_step: u32) -> Result {
    (latest_step.saturating_sub(step(time)) <= 8)
        .then_some(())
        .ok_or(LEAPSTAT_CLOCK_WENT_BACK)
}

/// It is an error if `time` is so far behind `earlier` that the clock must have gone back.
pub(crate) fn check_follows(time: Instant, earlier: Instant) -> Result {
    check_not_far_behind(time, step(earlier))
}

impl Timeline {
    pub(crate) const fn new() -> Self {
        Self {
            latest: AtomicU32::new(0),
            lead: [const { AtomicU32::new(0) }; 2],
        }
    }

    /// The time of a reading, which leaves no trace and so may lie in the future.
    pub(crate) fn check(&self, now_us: u64) -> Result<Instant> {
        let [low, high] = &self.lead;
        let lead = u64::from(high.load(Relaxed)) << u32::BITS | u64::from(low.load(Relaxed));
        let now = Instant::from_micros(now_us) + Duration::from_micros(lead);
        check_not_far_behind(now, self.latest.load(Relaxed)).map(|()| now)
    }

    /// The time of a call that counts.
    pub(crate) fn advance(&self, now_us: u64) -> Result<Instant> {
        let now = self.check(now_us)?;
        if step(now) > self.latest.load(Relaxed) {
            self.latest.store(step(now), Relaxed);
        }
        Ok(now)
    }

    /// From now on, the caller's `now_us` stands for `time`, which is no earlier.
    pub(crate) fn resume(&self, now_us: u64, time: Instant) {
        let lead = (time - Instant::from_micros(now_us)).as_micros();
        let [low, high] = &self.lead;
        low.store(lead as u32, Relaxed);
        high.store((lead >> u32::BITS) as u32, Relaxed);
        self.latest.store(step(time), Relaxed);
    }
}
