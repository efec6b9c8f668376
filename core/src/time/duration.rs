use core::{fmt, ops::Add};

/// A span of time in whole microseconds. All arithmetic saturates.
///
/// It converts to and from [`core::time::Duration`], and displays as `250us`, `500ms` or `1m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// One second.
    pub const SECOND: Self = Self::from_secs(1);
    /// The longest duration.
    pub const MAX: Self = Self(u64::MAX);

    /// A number of microseconds.
    #[inline]
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// A number of milliseconds.
    #[inline]
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// A number of seconds.
    #[inline]
    pub const fn from_secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// The length in microseconds.
    #[inline]
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// The length in milliseconds, rounded down.
    #[inline]
    pub const fn as_millis(self) -> u64 {
        self.0 / 1_000
    }

    /// The length in seconds, rounded down.
    #[inline]
    pub const fn as_secs(self) -> u64 {
        self.0 / 1_000_000
    }
}

impl Add for Duration {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<core::time::Duration> for Duration {
    /// Rounds down to whole microseconds.
    fn from(duration: core::time::Duration) -> Self {
        Self::from_secs(duration.as_secs()) + Self(duration.subsec_micros().into())
    }
}

impl From<Duration> for core::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_micros(duration.0)
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 5] = [
            (86_400_000_000, "d"),
            (3_600_000_000, "h"),
            (60_000_000, "m"),
            (1_000_000, "s"),
            (1_000, "ms"),
        ];
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let (size, unit) = UNITS
            .into_iter()
            .find(|&(size, _)| self.0.is_multiple_of(size))
            .unwrap_or((1, "us"));
        write!(f, "{}{unit}", self.0.checked_div(size).unwrap_or(0))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Duration {
    /// In seconds, such as `0.250000s`.
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=u64:us}s", self.0);
    }
}
