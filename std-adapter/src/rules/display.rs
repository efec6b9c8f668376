//! Rules in plain words.

use std::fmt::{self, Display, Formatter};

use leapstat::{
    BreakerPolicy, Duration, Rate, Ratio, Window,
    limit::{Threshold, Trigger},
};

use super::{Origins, Policy, Rule, Scope};

/// One line, for people. Names are quoted and escaped, so it is safe in a log or on a terminal.
///
/// ```
/// use leapstat_std::{Policy, Rule};
///
/// let rule = Rule::new("search", Policy::Concurrency(4)).for_each_origin();
/// assert_eq!(rule.to_string(), r#""search" from each origin: at most 4 at once"#);
/// ```
impl Display for Rule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.scope() {
            Scope::Resource(name) => write!(f, "{name:?}")?,
            Scope::Default => f.write_str("each resource")?,
            Scope::Inbound => f.write_str("all inbound calls")?,
        }
        match self.origins() {
            Origins::All => {}
            Origins::Named(origin) => write!(f, " from {origin:?}")?,
            Origins::Each => f.write_str(" from each origin")?,
        }
        if *self.scope() == Scope::Default {
            f.write_str(", by default")?;
        }
        write!(f, ": {}", self.policy())
    }
}

/// In plain words, as [`Rule`] shows it.
impl Display for Policy {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(rate) => write_rate(f, rate, ""),
            Self::Concurrency(limit) => write!(f, "at most {limit} at once"),
            Self::Pace(pace) => {
                write!(f, "{}", Per(pace.limit(), pace.period()))?;
                write_pacing(f, pace.max_wait())
            }
            Self::WarmUp(ramp) => {
                let (warm, period) = (Per(ramp.limit(), Duration::SECOND), ramp.period());
                write!(f, "at most {warm} after warming up for {period}")?;
                ramp.max_wait().map_or(Ok(()), |wait| write_pacing(f, wait))
            }
            Self::Breaker(breaker) => write_breaker(f, breaker),
            Self::ResponseTime(most) => {
                write!(f, "refused while the average response time is above {most}")
            }
            Self::Related(name, threshold) => {
                write!(f, "refused while {name:?} ")?;
                write_threshold(f, *threshold)
            }
            Self::Fleet(fleet) => {
                write_rate(f, &fleet.rate(), " across the fleet")?;
                f.write_str("; an instance on its own admits ")?;
                match fleet.local_limit() {
                    u32::MAX => f.write_str("everything"),
                    limit => write!(f, "{}", Per(limit, fleet.rate().window().length())),
                }
            }
        }
    }
}

fn write_rate(f: &mut Formatter<'_>, rate: &Rate, among: &str) -> fmt::Result {
    let usual = Rate::per_second(0);
    let limit = Per(rate.limit(), rate.window().length());
    write!(f, "at most {limit}{among}")?;
    if rate.is_strict() {
        f.write_str(", strictly")?;
    }
    if rate.window().buckets() != usual.window().buckets() {
        write!(f, ", counted in {}", Buckets(rate.window()))?;
    }
    if rate.max_wait() != usual.max_wait() {
        write!(f, "; a prioritized call waits under {}", rate.max_wait())?;
    }
    Ok(())
}

fn write_pacing(f: &mut Formatter<'_>, max_wait: Duration) -> fmt::Result {
    write!(f, ", evenly spaced; a call waits up to {max_wait}")
}

fn write_breaker(f: &mut Formatter<'_>, breaker: &BreakerPolicy) -> fmt::Result {
    write!(f, "a breaker opens for {} when ", breaker.open_time())?;
    match breaker.trigger() {
        Trigger::ErrorRatio(ratio) => write!(f, "{} calls fail", Share(ratio))?,
        Trigger::ErrorCount(count) => write!(f, "more than {count} calls fail")?,
        Trigger::SlowRatio(ratio, slow) => write!(f, "{} calls take over {slow}", Share(ratio))?,
        other => write!(f, "{other:?}")?,
    }
    write!(
        f,
        ", out of at least {} in {} ({}); a probe has {}",
        breaker.min_calls(),
        breaker.window().length(),
        Buckets(breaker.window()),
        breaker.probe_timeout(),
    )
}

fn write_threshold(f: &mut Formatter<'_>, threshold: Threshold) -> fmt::Result {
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

struct Share(Ratio);

impl Display for Share {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Ratio::ALL => f.write_str("all"),
            ratio => write!(f, "more than {ratio} of"),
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
