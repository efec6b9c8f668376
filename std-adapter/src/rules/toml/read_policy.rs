//! From a rule's keys to its [`Policy`].

use std::sync::LazyLock;

use leapstat::{
    BreakerPolicy, Duration, Pace, Rate,
    limit::{Threshold, Trigger},
};

use super::{
    COMMON, ORIGINS, SCOPES,
    quantity::{Monthly, Quota},
    table::{Table, list},
};
use crate::rules::{Adaptive, FleetRate, LoadAverage, ParseError, Policy, Ramp};

pub(super) const USUAL_RATE: Rate = Rate::per_second(0);
pub(super) const USUAL_WAIT: Duration = Pace::per_second(0).max_wait();

/// One way to write a rule. Of those whose `keys` a rule has, the one with the most applies.
struct Form {
    /// The first gives the limit.
    keys: &'static [&'static str],
    settings: &'static [&'static str],
    read: fn(&Table<'_>) -> Result<Policy, ParseError>,
}

const fn form(
    keys: &'static [&'static str],
    settings: &'static [&'static str],
    read: fn(&Table<'_>) -> Result<Policy, ParseError>,
) -> Form {
    Form {
        keys,
        settings,
        read,
    }
}

const RATE_SETTINGS: &[&str] = &["buckets", "strict", "priority_wait"];
const SLOW_SETTINGS: &[&str] = &[
    "slower_than",
    "window",
    "buckets",
    "min_calls",
    "open_time",
    "probe_timeout",
];
const ERROR_SETTINGS: &[&str] = SLOW_SETTINGS.split_at(1).1;

const FORMS: &[Form] = &[
    form(&["rate"], RATE_SETTINGS, |table| {
        match month(table, "rate")? {
            Some(limit) => Ok(Policy::Monthly(limit)),
            None => rate(table, "rate").map(Policy::Rate),
        }
    }),
    form(
        &["concurrency"],
        &["max_wait", "floor", "ceiling"],
        concurrency,
    ),
    form(&["pace"], &["max_wait", "burst"], |table| {
        let pace = table
            .required::<Pace>("pace")?
            .with_max_wait(max_wait(table)?);
        Ok(table
            .count("burst")?
            .into_iter()
            .fold(pace, Pace::with_burst)
            .into())
    }),
    form(&["rate", "burst"], &[], |table| {
        let pace = table
            .required::<Pace>("rate")?
            .with_max_wait(Duration::ZERO);
        Ok(pace.with_burst(table.required_count("burst")?).into())
    }),
    form(&["rate", "warm_up"], &["buckets"], |table| {
        let ramp = ramp(table, "rate")?;
        match table.count("buckets")? {
            None => Ok(ramp.into()),
            Some(2) => Ok(ramp.in_buckets().into()),
            Some(_) => Err(table.error("buckets", "with `warm_up`, this can only be 2")),
        }
    }),
    form(&["pace", "warm_up"], &["max_wait"], |table| {
        Ok(ramp(table, "pace")?.paced(max_wait(table)?).into())
    }),
    form(&["error_ratio"], ERROR_SETTINGS, |table| {
        breaker(table, Trigger::ErrorRatio(table.required("error_ratio")?))
    }),
    form(&["error_count"], ERROR_SETTINGS, |table| {
        breaker(
            table,
            Trigger::ErrorCount(table.required_count("error_count")?),
        )
    }),
    form(&["slow_ratio"], SLOW_SETTINGS, |table| {
        let ratio = table.required("slow_ratio")?;
        breaker(
            table,
            Trigger::SlowRatio(ratio, table.required("slower_than")?),
        )
    }),
    form(&["response_time"], &[], |table| {
        table.required("response_time").map(Policy::ResponseTime)
    }),
    form(&["rate", "related"], &[], |table| {
        related(
            table,
            Threshold::Passes(table.per_second("rate", "related")?),
        )
    }),
    form(&["concurrency", "related"], &[], |table| {
        related(
            table,
            Threshold::InFlight(table.required_count("concurrency")?),
        )
    }),
    form(&["response_time", "related"], &[], |table| {
        related(
            table,
            Threshold::ResponseTime(table.required("response_time")?),
        )
    }),
    form(
        &["fleet_rate"],
        &["local_limit", "buckets", "strict"],
        fleet,
    ),
    form(&["deny"], &[], |table| match table.flag("deny")? {
        true => Ok(Policy::Deny),
        false => Err(table.error("deny", "can only be true; for an allow list, add `unless`")),
    }),
    form(&["cpu"], &[], |table| {
        table.required("cpu").map(Policy::Cpu)
    }),
    form(&["load"], &[], |table| {
        Ok(Policy::Load(LoadAverage::new(table.number("load")?)))
    }),
];

/// Every rule has exactly one of these keys.
pub(super) static LIMITS: LazyLock<Vec<&str>> =
    LazyLock::new(|| distinct(FORMS.iter().map(|form| form.keys[0])));

/// Which of these a rule may have depends on its [`Form`].
pub(super) static SETTINGS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let settings = |form: &Form| form.keys[1..].iter().chain(form.settings).copied();
    distinct(FORMS.iter().flat_map(settings))
});

fn distinct(keys: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    keys.fold(Vec::new(), |mut seen, key| {
        seen.extend((!seen.contains(&key)).then_some(key));
        seen
    })
}

pub(super) fn read(table: &Table<'_>) -> Result<Policy, ParseError> {
    table.at_most_one(
        LIMITS
            .iter()
            .map(|&key| (key, table.has(key).then_some(()))),
    )?;
    let is_selected = |form: &&Form| form.keys.iter().all(|key| table.has(key));
    let Some(form) = FORMS
        .iter()
        .filter(is_selected)
        .max_by_key(|form| form.keys.len())
    else {
        return Err(table.missing(format_args!("one of {}", list(&LIMITS))));
    };
    table.allow_only(
        &[&SCOPES, &ORIGINS, &COMMON, form.keys, form.settings],
        |key| {
            let takes = match form.settings {
                [] => "no other setting".to_owned(),
                settings => list(settings),
            };
            let keys = form.keys.join("` and `");
            format!("{key} does not belong in a rule with `{keys}`, which takes {takes}")
        },
    )?;
    (form.read)(table)
}

/// The limit under `key`, if that is for a calendar month.
fn month(table: &Table<'_>, key: &str) -> Result<Option<u32>, ParseError> {
    let Monthly(limit) = table.required(key)?;
    match RATE_SETTINGS.iter().find(|key| table.has(key)) {
        Some(key) if limit.is_some() => Err(table.error(
            key,
            "a calendar month does not slide, so it has no such setting",
        )),
        _ => Ok(limit),
    }
}

fn rate(table: &Table<'_>, key: &str) -> Result<Rate, ParseError> {
    let Quota { calls, period } = table.required(key)?;
    let rate = match table.has("buckets") {
        true => Rate::over(calls, table.window(key, period, USUAL_RATE.window())?),
        false => Rate::try_new(calls, period)
            .map_err(|cause| table.error(key, format_args!("{cause} ({period} in 2 buckets)")))?,
    };
    let max_wait = table.quantity("priority_wait")?;
    let rate = rate.with_max_wait(max_wait.unwrap_or(USUAL_RATE.max_wait()));
    Ok(if table.flag("strict")? {
        rate.strict()
    } else {
        rate
    })
}

fn max_wait(table: &Table<'_>) -> Result<Duration, ParseError> {
    Ok(table.quantity("max_wait")?.unwrap_or(USUAL_WAIT))
}

fn ramp(table: &Table<'_>, key: &str) -> Result<Ramp, ParseError> {
    let limit = table.per_second(key, "warm_up")?;
    Ok(Ramp::new(limit, table.required("warm_up")?))
}

fn concurrency(table: &Table<'_>) -> Result<Policy, ParseError> {
    let word = table.text("concurrency").ok().flatten();
    if word.is_some_and(|word| word.trim().eq_ignore_ascii_case("adaptive")) {
        let usual = Adaptive::new();
        let floor = table.count("floor")?.unwrap_or(usual.floor());
        let ceiling = table.count("ceiling")?.unwrap_or(usual.ceiling());
        return Ok(usual.with_floor(floor).with_ceiling(ceiling).into());
    }
    let limit = table.required_count("concurrency").map_err(|_| {
        let expected = "a whole number from 0 to 4294967295, without quotes, or \"adaptive\"";
        table.error("concurrency", format_args!("expected {expected}"))
    })?;
    match ["floor", "ceiling"].into_iter().find(|key| table.has(key)) {
        Some(bound) => Err(table.error(bound, "this needs `concurrency = \"adaptive\"`")),
        None => Ok(Policy::Concurrency(limit)),
    }
}

fn breaker(table: &Table<'_>, trigger: Trigger) -> Result<Policy, ParseError> {
    let usual = BreakerPolicy::new(trigger);
    let duration = |key, usual| Ok(table.quantity(key)?.unwrap_or(usual));
    let length = duration("window", usual.window().length())?;
    let policy = usual
        .with_window(table.window("window", length, usual.window())?)
        .with_min_calls(table.count("min_calls")?.unwrap_or(usual.min_calls()))
        .with_open_time(duration("open_time", usual.open_time())?)
        .with_probe_timeout(duration("probe_timeout", usual.probe_timeout())?);
    Ok(policy.into())
}

fn related(table: &Table<'_>, threshold: Threshold) -> Result<Policy, ParseError> {
    let name = table.name("related")?;
    let name = name.ok_or_else(|| table.missing("`related`"))?;
    Ok(Policy::Related(name, threshold))
}

fn fleet(table: &Table<'_>) -> Result<Policy, ParseError> {
    let needed = "`local_limit`: the calls per period of an instance that is on its own";
    let local_limit = || {
        table
            .count("local_limit")?
            .ok_or_else(|| table.missing(needed))
    };
    Ok(Policy::Fleet(match month(table, "fleet_rate")? {
        Some(limit) => FleetRate::per_month(limit, local_limit()?),
        None => FleetRate::new(rate(table, "fleet_rate")?, local_limit()?),
    }))
}
