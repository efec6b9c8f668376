//! A clock made from a counter of ticks.

use core::num::NonZeroU64;

use super::{Clock, Duration, Instant};
use crate::arithmetic::divide_wide_up;

/// How often a counter ticks.
///
/// It converts the whole count each time, so no rounding adds up, and it never divides to do so.
///
/// ```
/// use leapstat::{Duration, time::Frequency};
///
/// const WATCH_CRYSTAL: Frequency = Frequency::hz(32_768);
///
/// assert_eq!(WATCH_CRYSTAL.duration_of(1).as_micros(), 30);
/// assert_eq!(WATCH_CRYSTAL.ticks_in(Duration::from_micros(31)), 2);
/// assert_eq!(WATCH_CRYSTAL.duration_of(32_768 * 86_400), Duration::from_secs(86_400));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Frequency {
    /// The whole microseconds in a tick.
    micros: u32,
    /// The rest of a tick in 2⁻⁶⁴ µs, rounded up. All 2⁶⁴ ticks together gain less than 1 µs.
    fraction: u64,
}

impl Frequency {
    /// So many ticks a second. For a frequency measured at run time, convert a [`NonZeroU64`].
    ///
    /// # Panics
    ///
    /// If `hz` is 0. In a `static` or `const`, that is a compile error:
    ///
    /// ```compile_fail,E0080
    /// # use leapstat::time::Frequency;
    /// static STOPPED: Frequency = Frequency::hz(0);
    /// ```
    pub const fn hz(hz: u64) -> Self {
        Self::nonzero(NonZeroU64::new(hz).expect("a frequency must be at least 1 Hz"))
    }

    const fn nonzero(hz: NonZeroU64) -> Self {
        let second = (Duration::SECOND.as_micros() as u128) << u64::BITS;
        let tick = divide_wide_up(second, hz.get() as u128);
        Self {
            micros: (tick >> u64::BITS) as u32,
            fraction: tick as u64,
        }
    }

    /// How long `ticks` take, rounded to a whole microsecond.
    ///
    /// It rounds down, unless the time is within `ticks` / 2⁶⁴ µs of the next one.
    #[inline]
    pub const fn duration_of(self, ticks: u64) -> Duration {
        let fractions = (ticks as u128 * self.fraction as u128) >> u64::BITS;
        let whole = ticks.saturating_mul(self.micros as u64);
        Duration::from_micros(whole.saturating_add(fractions as u64))
    }

    /// The fewest ticks that take at least `duration`, so that a wait does not end early.
    ///
    /// It saturates. Unlike [`duration_of`](Self::duration_of), it divides.
    pub const fn ticks_in(self, duration: Duration) -> u64 {
        let tick = (self.micros as u128) << u64::BITS | self.fraction as u128;
        let duration = (duration.as_micros() as u128) << u64::BITS;
        match duration
            .saturating_add(tick.saturating_sub(1))
            .checked_div(tick)
        {
            Some(ticks) if ticks <= u64::MAX as u128 => ticks as u64,
            _ => u64::MAX,
        }
    }
}

impl From<NonZeroU64> for Frequency {
    /// So many ticks a second.
    fn from(hz: NonZeroU64) -> Self {
        Self::nonzero(hz)
    }
}

/// A count of ticks that never wraps. Any `Fn() -> u64` is one.
///
/// For a counter of fewer than 64 bits, use a [`WrappingCounter`](super::WrappingCounter).
pub trait TickCounter {
    /// The ticks so far, under the contract of a [`Clock`].
    fn ticks(&self) -> u64;
}

impl<F: Fn() -> u64> TickCounter for F {
    #[inline]
    fn ticks(&self) -> u64 {
        self()
    }
}

/// A clock that reads a counter of any frequency, and does not drift from it.
///
/// ```
/// use leapstat::time::{Clock, Frequency, TickClock};
///
/// fn read_mtime() -> u64 {
///     // The hardware's 64-bit timer.
/// #   25_000_000
/// }
///
/// static CLOCK: TickClock = TickClock::new(Frequency::hz(10_000_000), read_mtime);
/// # assert_eq!(CLOCK.now().as_millis(), 2_500);
/// ```
#[derive(Debug)]
pub struct TickClock<C = fn() -> u64> {
    pub(super) frequency: Frequency,
    pub(super) counter: C,
}

impl<C: TickCounter> TickClock<C> {
    /// A clock whose zero is the counter's.
    pub const fn new(frequency: Frequency, counter: C) -> Self {
        Self { frequency, counter }
    }
}

impl<C: TickCounter> Clock for TickClock<C> {
    #[inline]
    fn now(&self) -> Instant {
        Instant::ZERO + self.frequency.duration_of(self.counter.ticks())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FREQUENCIES: [u64; 10] = [
        1,
        3,
        1_000,
        32_768,
        999_983,
        1_000_000,
        14_318_180,
        168_000_000,
        5_200_000_001,
        u64::MAX,
    ];

    fn micros(hz: u64, ticks: u64) -> u64 {
        Frequency::hz(hz).duration_of(ticks).as_micros()
    }

    fn exact_micros(hz: u64, ticks: u64) -> u64 {
        let micros = u128::from(ticks) * 1_000_000 / u128::from(hz);
        micros.try_into().unwrap_or(u64::MAX)
    }

    #[test]
    fn a_century_of_ticks_takes_exactly_a_century() {
        let seconds = 100 * 365 * 86_400;
        for hz in FREQUENCIES {
            if let Some(ticks) = hz.checked_mul(seconds) {
                assert_eq!(micros(hz, ticks), seconds * 1_000_000, "at {hz} Hz");
            }
        }
    }

    #[test]
    fn early_ticks_round_down() {
        for hz in FREQUENCIES {
            for ticks in 0..70_000 {
                assert_eq!(micros(hz, ticks), exact_micros(hz, ticks), "at {hz} Hz");
            }
        }
    }

    #[test]
    fn any_count_is_within_a_microsecond_and_none_steps_back() {
        for hz in FREQUENCIES {
            for ticks in (0..64).flat_map(|shift| [u64::MAX >> shift, (u64::MAX / 7) >> shift]) {
                let ahead = micros(hz, ticks).checked_sub(exact_micros(hz, ticks));
                assert!(matches!(ahead, Some(0 | 1)), "{ticks} ticks at {hz} Hz");
                assert!(micros(hz, ticks.saturating_sub(1)) <= micros(hz, ticks));
            }
        }
    }

    #[test]
    fn a_wait_takes_the_fewest_ticks_that_cover_it() {
        for hz in FREQUENCIES {
            for wait in (1..2_000).chain([999_999, 1_000_000]) {
                let ticks = Frequency::hz(hz).ticks_in(Duration::from_micros(wait));
                let around = micros(hz, ticks - 1) + 1..=micros(hz, ticks);
                assert!(around.contains(&wait), "{wait} µs at {hz} Hz");
            }
        }
        assert_eq!(Frequency::hz(3).ticks_in(Duration::ZERO), 0);
        assert_eq!(Frequency::hz(1 << 20).ticks_in(Duration::MAX), u64::MAX);
    }

    #[test]
    fn a_clock_stops_at_the_horizon() {
        let clock = TickClock::new(NonZeroU64::MIN.into(), || u64::MAX);
        assert_eq!(clock.now(), Instant::MAX);
    }
}
