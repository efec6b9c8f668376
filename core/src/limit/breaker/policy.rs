//! When a breaker opens, and for how long.

use core::fmt;

use crate::{leap::Window, limit::Exit, time::Duration};

/// A share of calls, from none to all, in parts per million.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Ratio(u32);

impl Ratio {
    /// Every call.
    pub const ALL: Self = Self(1_000_000);

    /// So many in a hundred. More than 100 is all.
    pub const fn percent(percent: u32) -> Self {
        Self::per_million(percent.saturating_mul(10_000))
    }

    /// So many in a million. More than a million is all.
    pub const fn per_million(parts: u32) -> Self {
        if parts < Self::ALL.0 {
            Self(parts)
        } else {
            Self::ALL
        }
    }

    /// The share in parts per million.
    pub const fn as_per_million(self) -> u32 {
        self.0
    }

    /// Nothing is above all, so that ratio counts as exceeded when it is reached.
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    fn is_exceeded(self, good: u64, bad: u64) -> bool {
        let weighed = |calls: u64, parts: u32| u128::from(calls) * u128::from(parts);
        match good {
            0 => bad > 0,
            _ => weighed(bad, Self::ALL.0.wrapping_sub(self.0)) > weighed(good, self.0),
        }
    }
}

impl fmt::Display for Ratio {
    /// As a percentage, such as `12.5%`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut fraction, mut digits) = (self.0 % 10_000, 4_u8);
        write!(f, "{}", self.0 / 10_000)?;
        if fraction > 0 {
            while fraction % 10 == 0 {
                (fraction, digits) = (fraction / 10, digits.wrapping_sub(1));
            }
            // From a `u8`, as a width that could pass `u16::MAX` leaves a panic path in firmware.
            let digits = usize::from(digits);
            write!(f, ".{fraction:0digits$}")?;
        }
        f.write_str("%")
    }
}

/// What opens a breaker. A ratio of 100% opens it when reached; all else must be exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Trigger {
    /// More than this share of calls failed.
    ErrorRatio(Ratio),
    /// More than this many calls failed.
    ErrorCount(u32),
    /// More than this share of calls took longer than this, whether or not they failed.
    SlowRatio(Ratio, Duration),
}

/// The settings of a [`Breaker`](super::Breaker).
///
/// | Setting | Default |
/// |---|---|
/// | [window](Self::with_window) | 10 s, in 4 buckets |
/// | [calls needed to judge](Self::with_min_calls) | 5 |
/// | [open time](Self::with_open_time) | 10 s |
/// | [probe timeout](Self::with_probe_timeout) | 60 s |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct BreakerPolicy {
    trigger: Trigger,
    window: Window,
    min_calls: u32,
    open_time: Duration,
    probe_timeout: Duration,
}

impl BreakerPolicy {
    /// The default settings, with this trigger.
    pub const fn new(trigger: Trigger) -> Self {
        Self {
            trigger,
            window: const { Window::new(Duration::from_secs(10), 4) },
            min_calls: 5,
            open_time: Duration::from_secs(10),
            probe_timeout: Duration::from_secs(60),
        }
    }

    /// Opens when more than `ratio` of calls fail.
    pub const fn error_ratio(ratio: Ratio) -> Self {
        Self::new(Trigger::ErrorRatio(ratio))
    }

    /// Opens when more than `count` calls fail.
    pub const fn error_count(count: u32) -> Self {
        Self::new(Trigger::ErrorCount(count))
    }

    /// Opens when more than `ratio` of calls take longer than `threshold`.
    pub const fn slow_ratio(ratio: Ratio, threshold: Duration) -> Self {
        Self::new(Trigger::SlowRatio(ratio, threshold))
    }

    /// Judges by the calls that finished in `window`.
    ///
    /// With one bucket that is all that it judges by, as in Sentinel: bad calls in a row and calls
    /// that hang count for nothing more.
    pub const fn with_window(self, window: Window) -> Self {
        Self { window, ..self }
    }

    /// Stays closed until it has `min_calls` to judge by: in its window, or bad ones in a row.
    pub const fn with_min_calls(self, min_calls: u32) -> Self {
        Self { min_calls, ..self }
    }

    /// Refuses everything for `open_time` before it lets a probe through.
    pub const fn with_open_time(self, open_time: Duration) -> Self {
        Self { open_time, ..self }
    }

    /// Replaces a probe that has not ended after `probe_timeout`.
    pub const fn with_probe_timeout(self, probe_timeout: Duration) -> Self {
        Self {
            probe_timeout,
            ..self
        }
    }

    /// What opens the breaker.
    pub const fn trigger(&self) -> Trigger {
        self.trigger
    }

    /// The window that calls are counted in.
    pub const fn window(&self) -> Window {
        self.window
    }

    /// The fewest calls that can open it.
    pub const fn min_calls(&self) -> u32 {
        self.min_calls
    }

    /// How long it stays open.
    pub const fn open_time(&self) -> Duration {
        self.open_time
    }

    /// How long a probe may take.
    pub const fn probe_timeout(&self) -> Duration {
        self.probe_timeout
    }

    /// Whether it also judges calls that its window has lost. With one bucket it is Sentinel's,
    /// which does not.
    #[inline]
    pub(super) const fn has_streak(&self) -> bool {
        self.window.buckets() > 1
    }

    /// Whether a call that ran to its end is bad, if its exit tells.
    pub(super) fn is_bad(&self, exit: Exit) -> Option<bool> {
        match self.trigger {
            Trigger::SlowRatio(_, threshold) => Some(exit.response_time() > threshold),
            _ if exit.is_failure() => Some(true),
            _ => exit.is_success().then_some(false),
        }
    }

    pub(super) fn trips(&self, good: u64, bad: u64) -> bool {
        // Counts that rise by one for each call cannot come near 2⁶⁴.
        good.wrapping_add(bad) >= self.min_calls.into()
            && match self.trigger {
                Trigger::ErrorCount(count) => bad > count.into(),
                Trigger::ErrorRatio(ratio) | Trigger::SlowRatio(ratio, _) => {
                    ratio.is_exceeded(good, bad)
                }
            }
    }
}
