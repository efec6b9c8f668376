use core::ops::{Add, Sub};

use super::Duration;

/// A point in time, in microseconds since a clock's own zero. All arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

impl Instant {
    /// The clock's zero.
    pub const ZERO: Self = Self(0);
    /// The horizon, 2⁵² − 1 µs or 142 years after zero. Later times read as this one.
    ///
    /// The bits above it let a time share one atomic word with its state.
    pub const MAX: Self = Self((1 << 52) - 1);

    /// The instant this many microseconds after zero.
    #[inline]
    pub const fn from_micros(micros: u64) -> Self {
        if micros < Self::MAX.0 {
            Self(micros)
        } else {
            Self::MAX
        }
    }

    /// The instant this many milliseconds after zero.
    #[inline]
    pub const fn from_millis(millis: u64) -> Self {
        Self::from_micros(Duration::from_millis(millis).as_micros())
    }

    /// The instant this many seconds after zero.
    #[inline]
    pub const fn from_secs(secs: u64) -> Self {
        Self::from_micros(Duration::from_secs(secs).as_micros())
    }

    /// Microseconds since zero.
    #[inline]
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// Whole milliseconds since zero.
    #[inline]
    pub const fn as_millis(self) -> u64 {
        Duration::from_micros(self.0).as_millis()
    }

    /// Whole seconds since zero.
    #[inline]
    pub const fn as_secs(self) -> u64 {
        Duration::from_micros(self.0).as_secs()
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.0.saturating_add(duration.as_micros()))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_micros()))
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// The time since `earlier`, or zero if that is in fact later.
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Instant {
    /// In seconds since zero, such as `12.250000s`.
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=u64:us}s", self.0);
    }
}
