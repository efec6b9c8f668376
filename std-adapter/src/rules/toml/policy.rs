//! From a rule's keys to its [`Policy`].

use leapstat::{
    BreakerPolicy, Duration, Pace, Rate, Window,
    limit::{Threshold, Trigger},
};

use super::{
    ORIGINS, SCOPES,
    quantity::{Quantity, Quota},
    table::{Table, list},
};
use crate::rules::{FleetRate, ParseError, Policy, Ramp};

/// Every rule has exactly one of these keys.
pub(super) const LIMITS: [&str; 8] = [
    "rate",
    "concurrency",
    "pace",
    "error_ratio",
    "error_count",
    "slow_ratio",
    "response_time",
    "fleet_rate",
];

/// Which of these a rule may have depends on its [`Kind`].
pub(super) const SETTINGS: [&str; 12] = [
    "buckets",
    "strict",
    "priority_wait",
    "max_wait",
    "warm_up",
    "related",
    "slower_than",
    "window",
    "min_calls",
    "open_time",
    "probe_timeout",
    "local_limit",
];

/// One kind of rule: the keys that select it, the settings that it takes, and its reader.
struct Kind {
    keys: &'static [&'static str],
    settings: &'static [&'static str],
    read: fn(&Table<'_>) -> Result<Policy, ParseError>,
}

/// The first kind whose keys are all present applies, so those with two keys come first.
#[rustfmt::skip]
const KINDS: [Kind; 13] = [
    kind(&["rate", "related"], &[], |table| {
        related(table, Threshold::Passes(per_second(table, "rate", "related")?))
    }),
    kind(&["concurrency", "related"], &[], |table| {
        related(table, Threshold::InFlight(count(table, "concurrency")?))
    }),
    kind(&["response_time", "related"], &[], |table| {
        related(table, Threshold::ResponseTime(required(table, "response_time")?))
    }),
    kind(&["rate", "warm_up"], &[], |table| Ok(ramp(table, "rate")?.into())),
    kind(&["pace", "warm_up"], &["max_wait"], paced_ramp),
    kind(&["rate"], &["buckets", "strict", "priority_wait"], |table| {
        Ok(rate(table, "rate")?.into())
    }),
    kind(&["fleet_rate"], &["local_limit", "buckets", "strict"], fleet),
    kind(&["pace"], &["max_wait"], pace),
    kind(&["concurrency"], &[], |table| count(table, "concurrency").map(Policy::Concurrency)),
    kind(&["response_time"], &[], |table| {
        required(table, "response_time").map(Policy::ResponseTime)
    }),
    kind(&["error_ratio"], BREAKER, |table| {
        breaker(table, Trigger::ErrorRatio(required(table, "error_ratio")?))
    }),
    kind(&["error_count"], BREAKER, |table| {
        breaker(table, Trigger::ErrorCount(count(table, "error_count")?))
    }),
    kind(&["slow_ratio"], SLOW_BREAKER, |table| {
        let (ratio, slow) = (required(table, "slow_ratio")?, required(table, "slower_than")?);
        breaker(table, Trigger::SlowRatio(ratio, slow))
    }),
];

const SLOW_BREAKER: &[&str] = &[
    "slower_than",
    "window",
    "buckets",
    "min_calls",
    "open_time",
    "probe_timeout",
];
const BREAKER: &[&str] = SLOW_BREAKER.split_at(1).1;

const fn kind(
    keys: &'static [&'static str],
    settings: &'static [&'static str],
    read: fn(&Table<'_>) -> Result<Policy, ParseError>,
) -> Kind {
    Kind {
        keys,
        settings,
        read,
    }
}

pub(super) fn read(table: &Table<'_>) -> Result<Policy, ParseError> {
    table.at_most_one(LIMITS.map(|key| (key, table.has(key).then_some(()))))?;
    let is_selected = |kind: &&Kind| kind.keys.iter().all(|key| table.has(key));
    let Some(kind) = KINDS.iter().find(is_selected) else {
        return Err(table.missing(format_args!("one of {}", list(&LIMITS))));
    };
    table.allow_only(&[&SCOPES, &ORIGINS, kind.keys, kind.settings], |key| {
        let takes = match kind.settings {
            [] => "no other setting".to_owned(),
            settings => list(settings),
        };
        let kind = kind.keys.join("` and `");
        format!("{key} does not belong in a rule with `{kind}`, which takes {takes}")
    })?;
    (kind.read)(table)
}

fn rate(table: &Table<'_>, key: &str) -> Result<Rate, ParseError> {
    let Quota { calls, period } = required::<Quota>(table, key)?;
    let usual = Rate::per_second(calls);
    let rate = Rate::over(calls, window(table, key, period, usual.window())?)
        .with_max_wait(table.quantity("priority_wait")?.unwrap_or(usual.max_wait()));
    Ok(if table.flag("strict")? {
        rate.strict()
    } else {
        rate
    })
}

fn fleet(table: &Table<'_>) -> Result<Policy, ParseError> {
    let rate = rate(table, "fleet_rate")?;
    let local_limit = table.count("local_limit")?.ok_or_else(|| {
        table.missing("`local_limit`: the calls per period of an instance that is on its own")
    })?;
    Ok(FleetRate::new(rate, local_limit).into())
}

fn pace(table: &Table<'_>) -> Result<Policy, ParseError> {
    let pace: Pace = required(table, "pace")?;
    Ok(pace.with_max_wait(max_wait(table)?).into())
}

fn ramp(table: &Table<'_>, key: &str) -> Result<Ramp, ParseError> {
    let limit = per_second(table, key, "warm_up")?;
    Ok(Ramp::new(limit, required(table, "warm_up")?))
}

fn paced_ramp(table: &Table<'_>) -> Result<Policy, ParseError> {
    Ok(ramp(table, "pace")?.paced(max_wait(table)?).into())
}

fn max_wait(table: &Table<'_>) -> Result<Duration, ParseError> {
    let usual = Pace::per_second(0).max_wait();
    Ok(table.quantity("max_wait")?.unwrap_or(usual))
}

fn related(table: &Table<'_>, threshold: Threshold) -> Result<Policy, ParseError> {
    let name = table.name("related")?;
    let name = name.ok_or_else(|| table.missing("`related`"))?;
    Ok(Policy::Related(name, threshold))
}

fn breaker(table: &Table<'_>, trigger: Trigger) -> Result<Policy, ParseError> {
    let usual = BreakerPolicy::new(trigger);
    let duration = |key, usual| Ok(table.quantity(key)?.unwrap_or(usual));
    let length = duration("window", usual.window().length())?;
    let policy = usual
        .with_window(window(table, "window", length, usual.window())?)
        .with_min_calls(table.count("min_calls")?.unwrap_or(usual.min_calls()))
        .with_open_time(duration("open_time", usual.open_time())?)
        .with_probe_timeout(duration("probe_timeout", usual.probe_timeout())?);
    Ok(policy.into())
}

/// A window of the `length` that `key` gave, in as many buckets as `usual` unless the rule says.
fn window(
    table: &Table<'_>,
    key: &str,
    length: Duration,
    usual: Window,
) -> Result<Window, ParseError> {
    let (key, buckets) = match table.count("buckets")? {
        Some(buckets) => ("buckets", buckets as usize),
        None => (key, usual.buckets()),
    };
    Window::try_new(length, buckets)
        .map_err(|cause| table.error(key, format_args!("{cause} ({length} in {buckets} buckets)")))
}

/// For the kinds that are judged second by second, which `setting` selects.
fn per_second(table: &Table<'_>, key: &str, setting: &str) -> Result<u32, ParseError> {
    let rate: Pace = required(table, key)?;
    if rate.period() == Duration::SECOND {
        return Ok(rate.limit());
    }
    let message = format!("with `{setting}`, this must be a whole number per second");
    Err(table.error(key, message))
}

fn required<T: Quantity>(table: &Table<'_>, key: &str) -> Result<T, ParseError> {
    let value = table.quantity(key)?;
    value.ok_or_else(|| table.missing(format_args!("`{key}`: {}", T::EXPECTED)))
}

fn count(table: &Table<'_>, key: &str) -> Result<u32, ParseError> {
    let value = table.count(key)?;
    value.ok_or_else(|| table.missing(format_args!("`{key}`")))
}
