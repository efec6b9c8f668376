//! How a rule judges the calls that it applies to.

use std::mem;

use leapstat::{BreakerPolicy, Duration, Pace, Rate, limit::Threshold};

/// What a [`Rule`](super::Rule) enforces. Each of the settings types converts into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// So much weight per window, of at most 60 buckets.
    Rate(Rate),
    /// So many calls at once.
    Concurrency(u32),
    /// Evenly spaced calls, which wait for their turn.
    Pace(Pace),
    /// A rate that starts low and rises under sustained traffic.
    WarmUp(Ramp),
    /// A circuit breaker, with a window of at most 20 buckets.
    Breaker(BreakerPolicy),
    /// Refuses while the last second's average response time is above this. That is the average of
    /// the resource, or for an inbound rule that of all inbound calls.
    ResponseTime(Duration),
    /// Refuses while the traffic of the named resource is past the threshold.
    Related(String, Threshold),
    /// A rate that all instances of a service share.
    Fleet(FleetRate),
}

impl Policy {
    /// The number that can change without losing what has been counted.
    pub(crate) fn limit(&self) -> u32 {
        match self {
            Self::Rate(rate) => rate.limit(),
            Self::Concurrency(limit) => *limit,
            Self::Pace(pace) => pace.limit(),
            Self::WarmUp(ramp) => ramp.limit,
            Self::Fleet(fleet) => fleet.rate.limit(),
            Self::Breaker(_) | Self::ResponseTime(_) | Self::Related(..) => 0,
        }
    }

    /// The same policy with another [`limit`](Self::limit), which is also a fleet rate's local one.
    pub(crate) fn with_limit(&self, limit: u32) -> Self {
        match *self {
            Self::Rate(rate) => Self::Rate(rate.with_limit(limit)),
            Self::Concurrency(_) => Self::Concurrency(limit),
            Self::Pace(pace) => Self::Pace(pace.with_limit(limit)),
            Self::WarmUp(ramp) => Self::WarmUp(Ramp { limit, ..ramp }),
            Self::Fleet(fleet) => Self::Fleet(FleetRate::new(fleet.rate.with_limit(limit), limit)),
            Self::Breaker(_) | Self::ResponseTime(_) | Self::Related(..) => self.clone(),
        }
    }

    /// Whether both limit the same thing, so that one can stand in for the other.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.is_rate() && other.is_rate()) || mem::discriminant(self) == mem::discriminant(other)
    }

    pub(crate) fn is_rate(&self) -> bool {
        matches!(
            self,
            Self::Rate(_) | Self::Pace(_) | Self::WarmUp(_) | Self::Fleet(_)
        )
    }

    pub(crate) fn is_breaker(&self) -> bool {
        matches!(self, Self::Breaker(_))
    }
}

macro_rules! policy_from {
    ($($settings:ty => $variant:ident),+) => {$(
        impl From<$settings> for Policy {
            fn from(settings: $settings) -> Self {
                Self::$variant(settings)
            }
        }
    )+};
}

policy_from!(Rate => Rate, Pace => Pace, Ramp => WarmUp, BreakerPolicy => Breaker, FleetRate => Fleet);

/// The settings of a [`WarmUp`](leapstat::WarmUp) rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Ramp {
    limit: u32,
    period: Duration,
    max_wait: Option<Duration>,
}

impl Ramp {
    /// Rises from a third of `limit` a second to all of it, over about `period`.
    pub const fn new(limit: u32, period: Duration) -> Self {
        Self {
            limit,
            period,
            max_wait: None,
        }
    }

    /// Spaces calls evenly at the current rate, and lets each wait up to `max_wait` for its turn.
    pub const fn paced(mut self, max_wait: Duration) -> Self {
        self.max_wait = Some(max_wait);
        self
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

/// The settings of a rate that a fleet shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct FleetRate {
    rate: Rate,
    local_limit: u32,
}

impl FleetRate {
    /// `rate` for all instances together. One that cannot reach the others admits `local_limit`
    /// per window by itself.
    pub const fn new(rate: Rate, local_limit: u32) -> Self {
        Self { rate, local_limit }
    }

    /// The rate of the whole fleet.
    pub const fn rate(&self) -> Rate {
        self.rate
    }

    /// The limit of an instance that is on its own.
    pub const fn local_limit(&self) -> u32 {
        self.local_limit
    }
}
