//! Policies in plain words.

use std::fmt::{self, Display, Formatter};

use leapstat::{
    BreakerPolicy, Duration, Pace, Rate, Ratio, Window,
    limit::{Threshold, Trigger},
};

use super::{Adaptive, FleetRate, Policy, Ramp, is_bucket};

/// In plain words, as [`Rule`](crate::Rule) shows it.
impl Display for Policy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(settings) => rate(f, settings, ""),
            Self::Pace(settings) => pace(f, settings),
            Self::WarmUp(settings) => ramp(f, settings),
            Self::Breaker(settings) => breaker(f, settings),
            Self::Fleet(settings) => fleet(f, settings),
            Self::Adaptive(settings) => adaptive(f, settings),
            Self::Related(watched, threshold) => related(f, watched, threshold),
            Self::Concurrency(limit) => write!(f, "at most {limit} at once"),
            Self::Monthly(limit) => write!(f, "at most {limit} per calendar month of UTC"),
            Self::ResponseTime(most) => {
                write!(f, "refused while the average response time is above {most}")
            }
            Self::Cpu(most) => write!(f, "no queue while CPU usage is above {most}"),
            Self::Load(most) => write!(f, "no queue while the load average is above {most}"),
            Self::Deny => f.write_str("denied"),
        }
    }
}

fn rate(f: &mut Formatter<'_>, rate: &Rate, among: &str) -> fmt::Result {
    write!(f, "at most {}{among}", Per(rate.limit(), rate.length()))?;
    if rate.is_strict() {
        f.write_str(", strictly")?;
    }
    if rate.has_buckets() {
        write!(f, ", counted in {}", Buckets(rate.window()))?;
    }
    if rate.max_wait() != Rate::per_second(0).max_wait() {
        write!(f, "; a prioritized call waits under {}", rate.max_wait())?;
    }
    Ok(())
}

fn pace(f: &mut Formatter<'_>, pace: &Pace) -> fmt::Result {
    write!(f, "{}", Per(pace.limit(), pace.period()))?;
    match pace.burst() {
        Some(burst) => write!(f, ", in bursts of up to {burst}")?,
        None => f.write_str(", evenly spaced")?,
    }
    if !is_bucket(pace) {
        write!(f, "; a call waits up to {}", pace.max_wait())?;
    }
    Ok(())
}

fn ramp(f: &mut Formatter<'_>, ramp: &Ramp) -> fmt::Result {
    let (warm, period) = (Per(ramp.limit(), Duration::SECOND), ramp.period());
    write!(f, "at most {warm} after warming up for {period}")?;
    match ramp.max_wait() {
        Some(wait) => write!(f, ", evenly spaced; a call waits up to {wait}"),
        None if ramp.has_buckets => f.write_str(", counted in 2 buckets"),
        None => Ok(()),
    }
}

fn breaker(f: &mut Formatter<'_>, policy: &BreakerPolicy) -> fmt::Result {
    let share = |ratio| match ratio {
        Ratio::ALL => "all".into(),
        ratio => format!("more than {ratio} of"),
    };
    write!(f, "a breaker opens for {} when ", policy.open_time())?;
    match policy.trigger() {
        Trigger::ErrorRatio(ratio) => write!(f, "{} calls fail", share(ratio))?,
        Trigger::ErrorCount(count) => write!(f, "more than {count} calls fail")?,
        Trigger::SlowRatio(ratio, slow) => write!(f, "{} calls take over {slow}", share(ratio))?,
        other => write!(f, "{other:?}")?,
    }
    write!(
        f,
        ", out of at least {} in {} ({}); a probe has {}",
        policy.min_calls(),
        policy.window().length(),
        Buckets(policy.window()),
        policy.probe_timeout(),
    )
}

fn fleet(f: &mut Formatter<'_>, fleet: &FleetRate) -> fmt::Result {
    if fleet.is_monthly() {
        write!(
            f,
            "{} across the fleet",
            Policy::Monthly(fleet.rate().limit())
        )?;
    } else {
        rate(f, &fleet.rate(), " across the fleet")?;
    }
    f.write_str("; an instance on its own admits ")?;
    match fleet.local_limit() {
        u32::MAX => f.write_str("everything"),
        limit if fleet.is_monthly() => write!(f, "{limit} per month"),
        limit => write!(f, "{}", Per(limit, fleet.rate().length())),
    }
}

fn adaptive(f: &mut Formatter<'_>, adaptive: &Adaptive) -> fmt::Result {
    f.write_str("as many at once as it can serve")?;
    if adaptive.floor() != Adaptive::new().floor() {
        write!(f, ", at least {}", adaptive.floor())?;
    }
    if adaptive.ceiling() != Adaptive::new().ceiling() {
        write!(f, ", at most {}", adaptive.ceiling())?;
    }
    Ok(())
}

fn related(f: &mut Formatter<'_>, watched: &str, threshold: &Threshold) -> fmt::Result {
    write!(f, "refused while {watched:?} ")?;
    match threshold {
        Threshold::Passes(limit) => write!(f, "passes {limit} or more per second"),
        Threshold::InFlight(limit) => write!(f, "has {limit} or more calls in flight"),
        Threshold::ResponseTime(most) => write!(f, "has an average response time above {most}"),
        other => write!(f, "is past {other:?}"),
    }
}

/// So many per period, as rule files also spell it: `10 per second`, `3 per 10s`.
pub(super) struct Per(pub(super) u32, pub(super) Duration);

impl Display for Per {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const WORDS: [(u64, &str); 4] = [
            (1, "second"),
            (60, "minute"),
            (3_600, "hour"),
            (86_400, "day"),
        ];
        let Self(count, period) = *self;
        let is_period = |(secs, _): &(u64, &str)| Duration::from_secs(*secs) == period;
        match WORDS.into_iter().find(is_period) {
            Some((_, word)) => write!(f, "{count} per {word}"),
            None => write!(f, "{count} per {period}"),
        }
    }
}

struct Buckets(Window);

impl Display for Buckets {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.buckets() {
            1 => f.write_str("1 bucket"),
            count => write!(f, "{count} buckets"),
        }
    }
}
