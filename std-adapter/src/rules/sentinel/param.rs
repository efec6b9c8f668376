//! Sentinel's `ParamFlowRule`. Argument N of a call is the key `argN`.

use std::collections::BTreeMap;

use leapstat::{Duration, Pace, Rate, Window};

use super::{
    Rejection,
    record::{Record, whole_calls},
    target::Target,
};
use crate::rules::{Missing, ParseError, Policy, Rule};

/// One rule for all ordinary values, and then one for each value with a count of its own.
pub(super) fn read(record: &Record) -> Result<Vec<Rule>, Rejection> {
    let (count, shape) = (record.count()?, Shape::read(record)?);
    let (key, exceptions) = (key(record)?, exceptions(record)?);
    if record.flag("clusterMode")? == Some(true) {
        let reason = "a hot-parameter rule cannot be a cluster rule";
        return Err(record.skip("clusterMode", reason).into());
    }
    let target = Target::read_with_behavior(record)?;
    let rule = |calls| {
        target
            .rule(shape.policy(calls))
            .per(&key)
            .if_missing(Missing::Skip)
    };

    let calls = whole_calls(count);
    record.warn_of_zero("count", count, calls, "so it refuses every call");
    let mut usual = rule(calls);
    if !exceptions.is_empty() {
        usual = usual.unless(&key, exceptions.keys().cloned());
    }
    let excepted = |(value, calls)| rule(calls).when(&key, [value]);
    let others = exceptions.into_iter().map(excepted);
    Ok([usual].into_iter().chain(others).collect())
}

/// All of a limit but its count.
#[derive(Clone, Copy)]
enum Shape {
    Concurrency,
    Rate { window: Window, burst: u32 },
    Pace { period: Duration, wait: Duration },
}

impl Shape {
    fn read(record: &Record) -> Result<Self, ParseError> {
        if record.whole("grade", 0..=1)? == Some(0) {
            return Ok(Self::Concurrency);
        }
        let period = Duration::from_secs(record.positive("durationInSec")?.unwrap_or(1).into());
        // These rules do not warm up in Sentinel, where 1 and 3 mean the same as 0.
        if record.whole("controlBehavior", 0..=3)? == Some(2) {
            let millis = record.natural("maxQueueingTimeMs")?.unwrap_or(0);
            let wait = Duration::from_millis(millis.into());
            return Ok(Self::Pace { period, wait });
        }
        let window = Window::try_new(period, super::BUCKETS)
            .map_err(|cause| record.error(format_args!("`durationInSec`: {cause}")))?;
        let burst = record.natural("burstCount")?.unwrap_or(0);
        Ok(Self::Rate { window, burst })
    }

    fn policy(self, calls: u32) -> Policy {
        match self {
            Self::Concurrency => Policy::Concurrency(calls),
            // A count of 0 refuses all, whatever the burst.
            Self::Rate { window, burst } if burst == 0 || calls == 0 => {
                Rate::over(calls, window).into()
            }
            Self::Rate { window, burst } => Pace::new(calls, window.length())
                .with_max_wait(Duration::ZERO)
                .with_burst(calls.saturating_add(burst))
                .into(),
            Self::Pace { period, wait } => Pace::new(calls, period).with_max_wait(wait).into(),
        }
    }
}

fn key(record: &Record) -> Result<String, Rejection> {
    if record.number("paramIdx")?.is_some_and(|index| index < 0.0) {
        let reason = "arguments cannot be counted from the end; give the position from 0";
        return Err(record.skip("paramIdx", reason).into());
    }
    let index = record.natural("paramIdx")?;
    let index = index.ok_or_else(|| record.missing("paramIdx"))?;
    Ok(format!("arg{index}"))
}

/// The values with a count of their own. As in Sentinel, the last count of a value holds.
fn exceptions(record: &Record) -> Result<BTreeMap<String, u32>, Rejection> {
    let mut counts = BTreeMap::new();
    for item in record.list("paramFlowItemList")? {
        let value = value(&item)?;
        if value.is_empty() {
            let reason = "an empty value is a missing key, so it cannot have a count";
            return Err(record.skip("paramFlowItemList", reason).into());
        }
        let (count, calls) = item.count().map(|count| (count, whole_calls(count)))?;
        let (field, outcome) = ("paramFlowItemList", "so it refuses that value");
        record.warn_of_zero(field, count, calls, outcome);
        counts.insert(value, calls);
    }
    Ok(counts)
}

/// Sentinel parses an item's `object` as its `classType`. This is how the result would print.
fn value(item: &Record) -> Result<String, ParseError> {
    let text = item.scalar("object")?;
    let text = text.ok_or_else(|| item.missing("object"))?;
    let class = item.text("classType")?.unwrap_or_default();
    match class.trim_start_matches("java.lang.") {
        "int" | "Integer" | "long" | "Long" | "short" | "Short" | "byte" | "Byte" => {
            let number = text.parse().map(|number: i64| number.to_string());
            number.map_err(|_| item.error("`object`: expected a whole number, as `classType` says"))
        }
        "boolean" | "Boolean" => Ok(text.eq_ignore_ascii_case("true").to_string()),
        "char" => Ok(text.chars().take(1).collect()),
        _ => Ok(text),
    }
}
