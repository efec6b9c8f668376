//! What a rule enforces.

use std::mem::{self, Discriminant};

use leapstat::{
    BreakerPolicy, Duration, Instant, Pace, Rate, Ratio,
    limit::{Threshold, Trigger},
};

use super::{
    Adaptive, FleetRate, InvalidRule, LoadAverage, Origins, Ramp, Scope,
    invalid::{MAX_BREAKER_BUCKETS, MAX_RATE_BUCKETS, fits, require},
};

/// What a [`Rule`](crate::Rule) enforces. Each of the settings types converts into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// So much weight in any span of time, or in a window of at most 60 buckets.
    Rate(Rate),
    /// So many calls at once.
    Concurrency(u32),
    /// Evenly spaced calls, which wait for their turn; or with a burst, a token bucket.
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
    /// So much weight in each calendar month of UTC.
    Monthly(u32),
    /// Refuses every call that the rule judges, with no time to retry.
    Deny,
    /// As many calls at once as keep the backend busy without a long queue.
    Adaptive(Adaptive),
    /// While [CPU usage](crate::Engine::set_system_usage) is above this, refuses the calls that
    /// would only queue: those past the last second's peak success rate times its least response time.
    Cpu(Ratio),
    /// The same, while the load average is above this.
    Load(LoadAverage),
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

policy_from!(Rate => Rate, Pace => Pace, Ramp => WarmUp, BreakerPolicy => Breaker, FleetRate => Fleet, Adaptive => Adaptive);

/// What a policy limits. A resource's own rule replaces a default rule of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Rate,
    Concurrency,
    Breaker,
    /// A policy that keeps no state, each of which is a kind by itself.
    Stateless(Discriminant<Policy>),
}

/// The time that a limit is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Period {
    Fixed(Duration),
    Month,
}

impl Policy {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Concurrency(_) | Self::Adaptive(_) => Kind::Concurrency,
            Self::Breaker(_) => Kind::Breaker,
            _ if self.period().is_some() => Kind::Rate,
            _ => Kind::Stateless(mem::discriminant(self)),
        }
    }

    /// `None` unless it is a rate of some kind.
    pub(crate) fn period(&self) -> Option<Period> {
        Some(match self {
            Self::Rate(rate) => Period::Fixed(rate.length()),
            Self::Pace(pace) => Period::Fixed(pace.period()),
            Self::WarmUp(_) => Period::Fixed(Duration::SECOND),
            Self::Monthly(_) => Period::Month,
            Self::Fleet(fleet) if fleet.is_monthly() => Period::Month,
            Self::Fleet(fleet) => Period::Fixed(fleet.rate().length()),
            _ => return None,
        })
    }

    /// The number of a rate or of a fixed concurrency limit.
    pub(crate) fn limit(&self) -> Option<u32> {
        match self {
            Self::Rate(rate) => Some(rate.limit()),
            Self::Pace(pace) => Some(pace.limit()),
            Self::WarmUp(ramp) => Some(ramp.limit()),
            Self::Fleet(fleet) => Some(fleet.rate().limit()),
            Self::Monthly(limit) | Self::Concurrency(limit) => Some(*limit),
            _ => None,
        }
    }

    /// The policy without the settings that its state does not depend on. Rules of one shape can
    /// use the same state.
    pub(super) fn shape(&self) -> Self {
        match self {
            Self::Rate(rate) if rate.has_buckets() => {
                rate.with_limit(0).with_max_wait(Duration::ZERO).into()
            }
            Self::Rate(rate) => Rate::new(0, rate.length()).into(),
            Self::Pace(pace) => Pace::new(pace.burst().is_some().into(), pace.period()).into(),
            Self::WarmUp(ramp) => ramp.with_limit(0).into(),
            Self::Breaker(policy) => {
                let trigger = match policy.trigger() {
                    Trigger::SlowRatio(_, slow) => Trigger::SlowRatio(Ratio::ALL, slow),
                    _ => Trigger::ErrorCount(0),
                };
                BreakerPolicy::new(trigger)
                    .with_window(policy.window())
                    .into()
            }
            Self::Fleet(fleet) => fleet.without_limits().into(),
            Self::Monthly(_) => Self::Monthly(0),
            Self::Concurrency(_) => Self::Concurrency(0),
            Self::Adaptive(_) => Adaptive::new().into(),
            stateless => stateless.clone(),
        }
    }

    pub(super) fn validate(&self, scope: &Scope, origins: &Origins) -> Result<(), InvalidRule> {
        let may_pace = *scope != Scope::Inbound;
        match self {
            Self::Rate(rate) => fits(rate.window(), MAX_RATE_BUCKETS),
            Self::Pace(pace) => {
                require(pace.period() > Duration::ZERO, InvalidRule::ZeroPeriod)?;
                let is_countable = pace.period().as_micros() <= Instant::MAX.as_micros();
                require(is_countable, InvalidRule::PeriodTooLong)?;
                require(may_pace || is_bucket(pace), InvalidRule::InboundPacing)
            }
            Self::WarmUp(ramp) => {
                let whole_seconds = Duration::from_secs(ramp.period().as_secs().max(1));
                require(ramp.period() == whole_seconds, InvalidRule::WarmUpPeriod)?;
                require(
                    may_pace || ramp.max_wait().is_none(),
                    InvalidRule::InboundPacing,
                )
            }
            Self::Breaker(policy) => fits(policy.window(), MAX_BREAKER_BUCKETS),
            Self::Related(watched, threshold) => {
                let is_own = matches!(scope, Scope::Resource(own) if own == watched);
                let is_counted = matches!(threshold, Threshold::Passes(_) | Threshold::InFlight(_));
                let is_inexact = is_own && is_counted && *origins == Origins::All;
                require(!is_inexact, InvalidRule::RelatedToItself)
            }
            Self::Fleet(fleet) => {
                require(*scope != Scope::Default, InvalidRule::FleetScope)?;
                let has_usual_wait = fleet.rate().max_wait() == Rate::per_second(0).max_wait();
                require(has_usual_wait, InvalidRule::FleetPriority)?;
                fits(fleet.rate().window(), MAX_RATE_BUCKETS)
            }
            Self::Adaptive(adaptive) => {
                let are_ordered = (1..=adaptive.ceiling()).contains(&adaptive.floor());
                require(are_ordered, InvalidRule::FloorAndCeiling)
            }
            _ => Ok(()),
        }
    }
}

/// Whether `pace` is a rate with a burst, which refuses a call that would have to wait.
pub(crate) fn is_bucket(pace: &Pace) -> bool {
    pace.burst().is_some() && pace.max_wait() == Duration::ZERO
}
