//! The settings of the policies that the core has no type for.

use std::fmt::{self, Formatter};

use leapstat::{Duration, Rate, Window, limit::detached::Bounds};

/// The settings of a [`WarmUp`](leapstat::WarmUp) rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Ramp {
    limit: u32,
    period: Duration,
    max_wait: Option<Duration>,
    pub(crate) has_buckets: bool,
}

impl Ramp {
    /// Rises from a third of `limit` a second to all of it, over about `period`.
    pub const fn new(limit: u32, period: Duration) -> Self {
        Self {
            limit,
            period,
            max_wait: None,
            has_buckets: false,
        }
    }

    /// Spaces calls evenly at the current rate, and lets each wait up to `max_wait` for its turn.
    pub const fn paced(mut self, max_wait: Duration) -> Self {
        (self.max_wait, self.has_buckets) = (Some(max_wait), false);
        self
    }

    /// Counts in two buckets of 500 ms as Sentinel does, instead of pacing or holding in any second.
    pub const fn in_buckets(mut self) -> Self {
        (self.max_wait, self.has_buckets) = (None, true);
        self
    }

    pub(super) const fn with_limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }

    /// The calls a second when warm.
    pub const fn limit(&self) -> u32 {
        self.limit
    }

    /// How long warming up takes.
    pub const fn period(&self) -> Duration {
        self.period
    }

    /// The longest wait for a turn, if it is [paced](Self::paced).
    pub const fn max_wait(&self) -> Option<Duration> {
        self.max_wait
    }
}

/// A concurrency limit that finds its own number, as an [`AdaptiveLimit`](leapstat::AdaptiveLimit).
///
/// ```
/// use leapstat_std::{Duration, Rule, rules::Adaptive};
///
/// let shed = Rule::inbound(Adaptive::new());
/// let queue = Rule::new("db", Adaptive::new().with_ceiling(64)).with_queue(Duration::SECOND);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Adaptive {
    pub(crate) bounds: Bounds,
}

impl Adaptive {
    /// With no floor or ceiling.
    pub const fn new() -> Self {
        Self {
            bounds: Bounds::NONE,
        }
    }

    /// The limit never falls below `floor`.
    pub const fn with_floor(mut self, floor: u32) -> Self {
        self.bounds.floor = floor;
        self
    }

    /// No more than `ceiling` calls are ever in flight, prioritized ones included.
    pub const fn with_ceiling(mut self, ceiling: u32) -> Self {
        self.bounds.ceiling = ceiling;
        self
    }

    /// The lowest limit; 1 by default.
    pub const fn floor(&self) -> u32 {
        self.bounds.floor
    }

    /// The highest limit; `u32::MAX` by default.
    pub const fn ceiling(&self) -> u32 {
        self.bounds.ceiling
    }
}

impl Default for Adaptive {
    fn default() -> Self {
        Self::new()
    }
}

/// How many threads are running or waiting to, on average, to a thousandth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoadAverage(pub(crate) u32);

impl LoadAverage {
    /// The nearest to `load`. One that is negative or not a number is 0.
    pub const fn new(load: f64) -> Self {
        Self((load * 1_000. + 0.5) as u32)
    }

    /// As a number.
    pub const fn get(self) -> f64 {
        self.0 as f64 / 1_000.
    }
}

impl fmt::Display for LoadAverage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// The settings of a rate that a fleet shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct FleetRate {
    rate: Rate,
    local_limit: u32,
    is_monthly: bool,
}

impl FleetRate {
    /// `rate` for all instances together. One that cannot reach the others admits `local_limit`
    /// per window by itself.
    pub const fn new(rate: Rate, local_limit: u32) -> Self {
        Self {
            rate,
            local_limit,
            is_monthly: false,
        }
    }

    /// `limit` for all instances together in each calendar month of UTC, and `local_limit` for one
    /// that is on its own.
    pub const fn per_month(limit: u32, local_limit: u32) -> Self {
        let longest_month = Window::new(Duration::from_secs(31 * 86_400), 1);
        Self {
            rate: Rate::over(limit, longest_month),
            local_limit,
            is_monthly: true,
        }
    }

    /// Whether it counts [calendar months](Self::per_month).
    pub const fn is_monthly(&self) -> bool {
        self.is_monthly
    }

    pub(crate) const fn without_limits(self) -> Self {
        Self {
            rate: self.rate.with_limit(0),
            local_limit: 0,
            ..self
        }
    }

    /// The rate of the whole fleet. For calendar months, its window is as long as the longest.
    pub const fn rate(&self) -> Rate {
        self.rate
    }

    /// The limit of an instance that is on its own.
    pub const fn local_limit(&self) -> u32 {
        self.local_limit
    }
}
