//! Sentinel's `FlowRule`.

use std::num::NonZeroU32;

use leapstat::{Duration, Pace, Rate, Window, limit::Threshold};

use super::{
    Rejection,
    record::{Record, whole_calls},
    target::Target,
};
use crate::rules::{
    FleetRate, Missing, ParseError, Policy, Ramp, Rule, file::exact_pace, invalid::MAX_RATE_BUCKETS,
};

/// What `grade` and `controlBehavior` select together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Concurrency,
    Rate,
    WarmUp,
    Pace,
    PacedWarmUp,
}

/// The key for what Sentinel calls the entrance of a call chain.
const CONTEXT: &str = "context";

/// Which traffic a rule is judged by.
#[derive(PartialEq, Eq)]
enum Strategy {
    Direct,
    /// That of this resource.
    Related(String),
    /// Its own, from this context.
    Chain(String),
}

pub(super) fn read(record: &Record, instances: Option<NonZeroU32>) -> Result<Vec<Rule>, Rejection> {
    let (resource, count, shape) = (record.resource()?, record.count()?, shape(record)?);
    let origin = origin(record)?;
    let strategy = match strategy(record)? {
        // A resource that watches itself is judged by all its traffic, also in a rule for one origin.
        Strategy::Related(name) if name == resource && origin.is_none() => Strategy::Direct,
        strategy => strategy,
    };

    let policy = if record.flag("clusterMode")? == Some(true) {
        let instances = instances.ok_or_else(|| {
            record.skip(
                "clusterMode",
                "a cluster rule needs a fleet, and none is configured",
            )
        })?;
        check_plain_rate(record, shape, origin.is_some(), &strategy)?;
        fleet(record, count, instances)?.into()
    } else if let Strategy::Related(watched) = &strategy {
        Policy::Related(watched.clone(), threshold(record, shape, count)?)
    } else {
        own_limit(record, shape, count)?
    };
    if shape != Shape::Pace && !matches!(policy, Policy::Fleet(_)) {
        let outcome = "so it refuses every call; only a pace can have a fraction";
        record.warn_of_zero("count", count, whole_calls(count), outcome);
    }
    let rule = Target::read_with_behavior(record)?.rule(policy);
    let rule = match strategy {
        Strategy::Chain(context) => rule.when(CONTEXT, [context]),
        Strategy::Direct | Strategy::Related(_) => rule,
    };
    Ok(vec![match origin {
        None => rule,
        Some(origin) if origin == "other" => rule.for_each_origin().if_missing(Missing::Skip),
        Some(origin) => rule.for_origin(origin),
    }])
}

fn shape(record: &Record) -> Result<Shape, ParseError> {
    // Sentinel ignores the behaviour of a concurrency limit, and its dashboard leaves it set.
    if record.whole("grade", 0..=1)? == Some(0) {
        return Ok(Shape::Concurrency);
    }
    Ok(match record.whole("controlBehavior", 0..=3)? {
        None | Some(0) => Shape::Rate,
        Some(1) => Shape::WarmUp,
        Some(2) => Shape::Pace,
        Some(_) => Shape::PacedWarmUp,
    })
}

/// `limitApp`, unless it stands for all origins.
fn origin(record: &Record) -> Result<Option<String>, Rejection> {
    let Some(app) = record.text("limitApp")? else {
        return Ok(None);
    };
    // Sentinel takes "Default" for an origin's name, so the rule would silently limit nobody.
    let is_mistyped = |keyword: &str| app != keyword && app.trim().eq_ignore_ascii_case(keyword);
    if is_mistyped("default") || is_mistyped("other") {
        let reason = "write `default` or `other` in lower case, without spaces";
        return Err(record.skip("limitApp", reason).into());
    }
    Ok((app != "default").then_some(app))
}

fn strategy(record: &Record) -> Result<Strategy, ParseError> {
    let strategy = match record.whole("strategy", 0..=2)? {
        None | Some(0) => return Ok(Strategy::Direct),
        Some(1) => Strategy::Related,
        Some(_) => Strategy::Chain,
    };
    let name = record.text("refResource")?;
    name.map(strategy)
        .ok_or_else(|| record.missing("refResource"))
}

fn threshold(record: &Record, shape: Shape, count: f64) -> Result<Threshold, Rejection> {
    match shape {
        Shape::Concurrency => Ok(Threshold::InFlight(whole_calls(count))),
        Shape::Rate => Ok(Threshold::Passes(whole_calls(count))),
        Shape::WarmUp | Shape::Pace | Shape::PacedWarmUp => {
            let reason = "a rule that watches a related resource cannot warm up or pace";
            Err(record.skip("controlBehavior", reason).into())
        }
    }
}

fn own_limit(record: &Record, shape: Shape, count: f64) -> Result<Policy, Rejection> {
    let calls = whole_calls(count);
    Ok(match shape {
        Shape::Concurrency => Policy::Concurrency(calls),
        Shape::Rate => super::per_second(calls).into(),
        Shape::WarmUp => ramp(record, calls)?.in_buckets().into(),
        Shape::Pace => pace(count).with_max_wait(max_wait(record)?).into(),
        Shape::PacedWarmUp if calls == 0 && count > 0.0 => {
            let reason = "a pace below one call a second cannot warm up";
            return Err(record.skip("count", reason).into());
        }
        Shape::PacedWarmUp => ramp(record, calls)?.paced(max_wait(record)?).into(),
    })
}

fn ramp(record: &Record, calls: u32) -> Result<Ramp, ParseError> {
    let seconds = record.positive("warmUpPeriodSec")?.unwrap_or(10);
    Ok(Ramp::new(calls, Duration::from_secs(seconds.into())))
}

fn max_wait(record: &Record) -> Result<Duration, ParseError> {
    let millis = record.positive("maxQueueingTimeMs")?.unwrap_or(500);
    Ok(Duration::from_millis(millis.into()))
}

/// Exact up to six decimal places. Past that, as for a third, the period is rounded to 1 µs.
fn pace(per_second: f64) -> Pace {
    const MILLION: u32 = 1_000_000;
    let per_second = per_second.min(u32::MAX.into());
    let million = f64::from(MILLION);
    let millionths = (per_second * million).round();
    let exact = exact_pace(millionths as u64, MILLION.into(), Duration::SECOND);
    exact
        .filter(|_| millionths / million == per_second)
        .unwrap_or_else(|| {
            let calls = per_second.ceil();
            let micros = (calls / per_second * million).round();
            Pace::new(whole_calls(calls), Duration::from_micros(micros as u64))
        })
}

/// Sentinel's token server ignores these settings and its fallback obeys them. No one rule does both.
fn check_plain_rate(
    record: &Record,
    shape: Shape,
    has_origin: bool,
    strategy: &Strategy,
) -> Result<(), Rejection> {
    let field = match shape {
        Shape::Concurrency => "grade",
        Shape::WarmUp | Shape::Pace | Shape::PacedWarmUp => "controlBehavior",
        Shape::Rate if has_origin => "limitApp",
        Shape::Rate if *strategy != Strategy::Direct => "strategy",
        Shape::Rate if record.is_regex()? => "regex",
        Shape::Rate => return Ok(()),
    };
    let reason = "a cluster rule must be a plain rate, on all the traffic of one resource";
    Err(record.skip(field, reason).into())
}

fn fleet(record: &Record, count: f64, instances: NonZeroU32) -> Result<FleetRate, Rejection> {
    let config = record.nested("clusterConfig")?;
    let config = config.ok_or_else(|| record.missing("clusterConfig"))?;
    let millis = config.positive("windowIntervalMs")?.unwrap_or(1_000);
    let buckets = config.positive("sampleCount")?.unwrap_or(10) as usize;
    if buckets > MAX_RATE_BUCKETS {
        return Err(record
            .skip("sampleCount", "a fleet rule cannot have so many buckets")
            .into());
    }
    let window = Window::try_new(Duration::from_millis(millis.into()), buckets)
        .map_err(|cause| record.error(format_args!("`windowIntervalMs`: {cause}")))?;

    // The count is per second whatever the window, and per instance unless the type is global.
    let per_window = |sharers: u32| {
        let calls = count * f64::from(sharers) * f64::from(millis) / 1_000.0;
        // So that a product such as 0.29 * 100 does not round down to 28.
        whole_calls(calls + 1e-6)
    };
    let is_global = config.whole("thresholdType", 0..=1)? == Some(1);
    let limit = per_window(if is_global { 1 } else { instances.get() });
    let falls_back = config.flag("fallbackToLocalWhenFail")?.unwrap_or(true);
    let local_limit = if falls_back { per_window(1) } else { u32::MAX };
    let outcome = if limit == 0 {
        "in each window, so it refuses every call"
    } else {
        "in each window for an instance that is on its own"
    };
    record.warn_of_zero("count", count, limit.min(local_limit), outcome);
    Ok(FleetRate::new(Rate::over(limit, window), local_limit))
}
