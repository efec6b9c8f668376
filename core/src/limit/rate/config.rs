use super::grid::TALLIES;
use crate::{
    leap::{Window, WindowError, valid},
    limit::Pace,
    time::Duration,
};

/// The settings of a [`RateLimit`](super::RateLimit).
///
/// A rate holds in any span of its length, wherever that starts. Only one that is made
/// [over a window](Self::over) slides by buckets instead, as Sentinel's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct Rate {
    limit: u32,
    window: Window,
    has_buckets: bool,
    strict: bool,
    max_wait: Duration,
}

impl Rate {
    /// `limit` in any second.
    pub const fn per_second(limit: u32) -> Self {
        const { Self::new(0, Duration::SECOND) }.with_limit(limit)
    }

    /// `limit` in any minute.
    pub const fn per_minute(limit: u32) -> Self {
        const { Self::new(0, Duration::from_secs(60)) }.with_limit(limit)
    }

    /// `limit` in any hour.
    pub const fn per_hour(limit: u32) -> Self {
        const { Self::new(0, Duration::from_secs(3_600)) }.with_limit(limit)
    }

    /// `limit` in any 24 hours.
    pub const fn per_day(limit: u32) -> Self {
        const { Self::new(0, Duration::from_secs(86_400)) }.with_limit(limit)
    }

    /// `limit` in any span of `length`.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) fails. In a `static` or `const`, that is a compile error.
    pub const fn new(limit: u32, length: Duration) -> Self {
        valid!(Self::try_new(limit, length))
    }

    /// `limit` in any span of a `length` that is known only at run time.
    ///
    /// # Errors
    ///
    /// Unless `length` is an even number of microseconds, from 200 µs to 142 years.
    pub const fn try_new(limit: u32, length: Duration) -> Result<Self, WindowError> {
        match Window::try_new(length, 2) {
            Ok(window) => Ok(Self {
                has_buckets: false,
                ..Self::over(limit, window)
            }),
            Err(error) => Err(error),
        }
    }

    /// `limit` in any run of buckets that makes up `window`.
    ///
    /// A span that starts inside a bucket can see up to twice the limit, unless the rate is
    /// [strict](Self::strict). One bucket of a day, on a clock that gives Unix time, is the calendar
    /// day in UTC.
    pub const fn over(limit: u32, window: Window) -> Self {
        Self {
            limit,
            window,
            has_buckets: true,
            strict: false,
            max_wait: Duration::from_millis(500),
        }
    }

    /// Has a rate [over a window](Self::over) count one more bucket, so that it holds in any span.
    ///
    /// The price is that a window of N buckets sustains N / (N + 1) of the limit. Any other rate
    /// holds in any span already, and admits the same calls with this as without.
    pub const fn strict(mut self) -> Self {
        self.strict = true;
        self
    }

    /// Lets a prioritized call borrow only if its wait is below `max_wait`, instead of 500 ms.
    pub const fn with_max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// A token bucket that holds `burst`, starts full and refills evenly at this rate.
    ///
    /// It has no window. It is a [`Pace`] that refuses a call rather than have it wait.
    pub const fn with_burst(self, burst: u32) -> Pace {
        let pace = Pace::new(self.limit, self.length());
        pace.with_burst(burst).with_max_wait(Duration::ZERO)
    }

    /// The same settings with another limit.
    pub const fn with_limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }

    /// The most weight in a window.
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// The time that the limit is for.
    pub const fn length(&self) -> Duration {
        self.window.length()
    }

    /// Whether it was made [over a window](Self::over).
    pub const fn has_buckets(&self) -> bool {
        self.has_buckets
    }

    /// The window's shape. For a rate without buckets, that is its length in two halves.
    pub const fn window(&self) -> Window {
        self.window
    }

    /// Whether it is [strict](Self::strict).
    pub const fn is_strict(&self) -> bool {
        self.strict
    }

    /// What a borrower's wait must stay below.
    pub const fn max_wait(&self) -> Duration {
        self.max_wait
    }

    pub(super) const fn counted_buckets(&self) -> usize {
        self.window.buckets().saturating_add(self.strict as usize)
    }

    /// How many tallies its ledger has. The next head is opened beside the last, so that is never one.
    pub(super) const fn tallies(&self) -> usize {
        match self.counted_buckets() {
            _ if !self.has_buckets => TALLIES,
            ..2 => 2,
            buckets => buckets,
        }
    }
}
