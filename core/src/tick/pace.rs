//! A rate and a burst in a counter's own ticks, and the arithmetic of a bucket that wraps.

use core::fmt;

use super::TickRefusal;
use crate::{
    arithmetic::divide_wide_up,
    leap::valid,
    limit::{Pace, bucket},
    persist::{Kind, Reader, Shape},
    time::Duration,
};

/// A count of ticks, shifted left to wrap at 32 bits. The bits below it are fractions of a tick.
pub(super) type Time = u32;

/// The [`Time`] of tick zero. A bucket cannot store the time zero, so this puts that far from where
/// the counter wraps. It is odd, so a pace whose times are all even never meets it.
const ORIGIN: Time = 0x5555_5555;

/// A [`Pace`] as it is counted in the ticks of one counter. Without a burst, it holds one token.
/// Its maximum wait plays no part.
///
/// A token's time is rounded up by less than 0.1%, so the rate is never too fast. Tokens arrive
/// only as the counter ticks, so to reach the rate, a burst must hold more than a tick's worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TickPace {
    /// The time that one token takes to come back.
    cost: Time,
    burst: u32,
    /// From ticks to a [`Time`]. It is below 32.
    shift: u32,
    hz: u32,
}

impl TickPace {
    /// `pace`, for a counter that ticks `hz` times a second and never wraps.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) fails. In a `static` or `const`, that is a compile error:
    ///
    /// ```compile_fail,E0080
    /// # use leapstat::{Pace, tick::TickPace};
    /// // Too slow for so fast a counter. `micros >> 6` ticks at 15,625 Hz, and would do.
    /// static SLOW: TickPace = TickPace::new(Pace::per_minute(1), 1_000_000);
    /// ```
    pub const fn new(pace: Pace, hz: u32) -> Self {
        valid!(Self::try_new(pace, hz))
    }

    /// The same, for settings that are known only at run time.
    ///
    /// # Errors
    ///
    /// If `hz` is zero, or the bucket would take too many ticks to fill.
    pub const fn try_new(pace: Pace, hz: u32) -> Result<Self, TickPaceError> {
        /// Above this, 2³² ticks pass in less than a day.
        const FAST_HZ: u32 = 50_000;
        /// A 1,024th of the times that a bucket can store.
        const SHALLOW: Time = 1 << 22;

        match Self::try_ignoring_wraps(pace, hz, u32::BITS) {
            Ok(pace) if hz > FAST_HZ && pace.depth() > SHALLOW => {
                Err(TickPaceError::CounterTooFast)
            }
            result => result,
        }
    }

    /// `pace`, for a counter that wraps at `bits` bits and is read without being extended.
    ///
    /// The limit then needs nothing but the counter's register, which suits an NMI. But it cannot
    /// see whole wraps that pass between two calls. **A caller that sleeps for a multiple of the
    /// wrap finds the bucket as empty as it left it.** That never admits too much.
    ///
    /// The counter must count up through all its values. For one that counts down, return `!count`.
    ///
    /// # Panics
    ///
    /// Where [`try_ignoring_wraps`](Self::try_ignoring_wraps) fails. In a `static` or `const`, that
    /// is a compile error:
    ///
    /// ```compile_fail,E0080
    /// # use leapstat::{Pace, tick::TickPace};
    /// // This counter wraps in 66 ms, long before a token comes back.
    /// static SLOW: TickPace = TickPace::ignoring_wraps(Pace::per_second(1), 1_000_000, 16);
    /// ```
    pub const fn ignoring_wraps(pace: Pace, hz: u32, bits: u32) -> Self {
        valid!(Self::try_ignoring_wraps(pace, hz, bits))
    }

    /// The same, for settings that are known only at run time.
    ///
    /// # Errors
    ///
    /// If there is no such counter, or the bucket would take more than half a wrap to fill.
    pub const fn try_ignoring_wraps(pace: Pace, hz: u32, bits: u32) -> Result<Self, TickPaceError> {
        /// A cost of this much is within 0.1% when it is rounded up.
        const PRECISE: u128 = 1 << 10;

        let (1.., mut shift @ ..32) = (hz, u32::BITS.wrapping_sub(bits)) else {
            return Err(TickPaceError::NoSuchCounter);
        };
        // A token takes `ticks / per` ticks.
        let ticks = pace.period().as_micros() as u128 * hz as u128;
        let per = Duration::SECOND.as_micros() as u128 * pace.limit() as u128;
        if per == 0 {
            return Ok(Self {
                cost: 0,
                burst: 0,
                shift,
                hz,
            });
        }
        // Each further bit of fraction halves the wrap, so there are no more than it takes.
        let cost = loop {
            let cost = divide_wide_up(ticks << shift, per);
            let is_exact = cost.wrapping_mul(per) == ticks << shift;
            if shift == 31 || cost > PRECISE || is_exact {
                break cost;
            }
            shift += 1;
        };
        let burst = match pace.burst() {
            Some(burst) => burst,
            None => 1,
        };
        if cost.saturating_mul(burst as u128) > 1 << 31 {
            return Err(TickPaceError::TooDeep);
        }
        Ok(Self {
            cost: cost as Time,
            burst,
            shift,
            hz,
        })
    }

    /// Its cost, burst, shift and frequency. This is for `leapstat-c`, and outside semver.
    #[doc(hidden)]
    pub const fn to_parts(self) -> [u32; 4] {
        [self.cost, self.burst, self.shift, self.hz]
    }

    /// The reverse of [`to_parts`](Self::to_parts), and likewise outside semver.
    #[doc(hidden)]
    #[inline]
    pub const fn from_parts([cost, burst, shift, hz]: [u32; 4]) -> Self {
        Self {
            cost,
            burst,
            shift,
            hz,
        }
    }

    /// The time that an empty bucket takes to fill.
    #[inline]
    const fn depth(self) -> Time {
        self.cost.wrapping_mul(self.burst)
    }

    #[inline]
    pub(super) fn time_at(self, ticks: u64) -> Time {
        (ticks as Time)
            .wrapping_shl(self.shift)
            .wrapping_add(ORIGIN)
    }

    /// The time that `weight` tokens take to come back, if a bucket holds so many.
    #[inline]
    pub(super) fn cost_of(self, weight: u32) -> Option<Time> {
        (weight <= self.burst).then_some(self.cost.wrapping_mul(weight))
    }

    /// The time until a bucket is full.
    ///
    /// No bucket is further from full than its depth, and the 1 by which a time of zero is rounded
    /// up. So a time that seems to be is in the past, provided that `now` was read after `full_at`
    /// was loaded. An eighth more allows for a counter that steps back a little.
    #[inline]
    pub(super) fn debt(self, full_at: Time, now: Time) -> Time {
        let deepest = self.depth().wrapping_add(self.depth() >> 3);
        Some(full_at.wrapping_sub(now))
            .filter(|&debt| debt <= deepest.wrapping_add(1))
            .unwrap_or(0)
    }

    /// When a bucket that has `debt` at `now` is full again, once `cost` is taken from it.
    #[inline]
    pub(super) fn take(self, debt: Time, cost: Time, now: Time) -> Result<Time, TickRefusal> {
        // `cost_of` has checked that the cost is within the depth.
        match bucket::wait(debt, 0, self.depth().wrapping_sub(cost)) {
            Some(wait @ 1..) => Err(self.refuse_for(wait)),
            _ => Ok(now.wrapping_add(debt).wrapping_add(cost)),
        }
    }

    /// A saved debt means the same at any pace that has the same unit of time. On a narrower
    /// counter that unit can be finer.
    pub(super) fn describe(self, kind: Kind, shape: &mut Shape) {
        let shift = self.shift.max(shape.missing_bits);
        shape.add(kind, &[self.hz.into(), shift.into()]);
    }

    /// What is left of a saved `debt` by the time that `reader` restores it.
    pub(super) fn debt_left(self, debt: u64, reader: &Reader<'_>) -> Time {
        let finer = reader.missing_bits.saturating_sub(self.shift);
        let debt = (debt.checked_sub(1)).map_or(0, |less| less.wrapping_shr(finer).wrapping_add(1));
        let scaled = reader.elapsed().as_micros().saturating_mul(self.hz.into());
        let ticks = scaled / Duration::SECOND.as_micros();
        let repaid = ticks.saturating_mul(1_u64.wrapping_shl(self.shift));
        debt.saturating_sub(repaid).min(self.depth().into()) as Time
    }

    /// A refusal for `time`, which is above zero, rounded up to whole ticks.
    #[inline]
    pub(super) fn refuse_for(self, time: Time) -> TickRefusal {
        let whole = time.wrapping_sub(1).wrapping_shr(self.shift);
        TickRefusal::for_ticks(whole.wrapping_add(1))
    }
}

/// Why a pace cannot be counted in a counter's ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TickPaceError {
    /// The counter has no frequency, or does not have from 1 to 32 bits.
    NoSuchCounter,
    /// The bucket would take more than half a wrap to fill, or more than 2³¹ ticks. Fractions of a
    /// tick shorten the wrap, so a burst of more than a million can cause this on any counter.
    TooDeep,
    /// The counter ticks at over 50 kHz, and the bucket would take more than 2²² ticks to fill, or
    /// fewer if a token's time needs fractions of a tick. After a long sleep it could then often
    /// seem empty. Shift the count right, to make a slower counter.
    CounterTooFast,
}

impl TickPaceError {
    const fn message(self) -> &'static str {
        match self {
            Self::NoSuchCounter => "a counter has 1 to 32 bits, and ticks at least once a second",
            Self::TooDeep => "the burst takes more than half the counter's wrap to come back",
            Self::CounterTooFast => "the counter is too fast for this pace: shift its count right",
        }
    }
}

impl fmt::Display for TickPaceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for TickPaceError {}
