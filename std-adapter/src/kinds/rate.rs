//! So much weight per window.

use leapstat::{
    Rate,
    limit::detached::{Detached, Meter},
};

use super::kind::prelude::*;
use crate::terms::{Buckets, MAX_RATE_BUCKETS, Per, fits};
#[cfg(feature = "toml")]
use crate::terms::{
    file::ParseError,
    toml::{Monthly, Quota, Table},
};

const USUAL: Rate = Rate::per_second(0);

#[derive(Clone)]
pub(crate) struct Metered(pub(super) Rate, Meter);

impl Metered {
    pub(super) fn new(rate: Rate) -> Self {
        Self(rate, Meter::new(&rate))
    }
}

impl std::ops::Deref for Metered {
    type Target = Meter;

    fn deref(&self) -> &Meter {
        &self.1
    }
}

impl Kind for Metered {
    judge_by_words!(Meter);

    fn family(&self) -> Family {
        Family::Rate
    }

    fn validate(&self, _: &Scope, _: &Origins) -> Result<(), InvalidRule> {
        fits(self.0.window(), MAX_RATE_BUCKETS)
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        describe(f, &self.0, "")
    }

    fn identity(&self) -> Policy {
        match self.0.has_buckets() {
            true => self.0.with_limit(0).into(),
            false => Rate::new(0, self.0.length()).into(),
        }
    }

    fn queue(&self) -> Option<Queue> {
        // A borrower's wait must stay below the maximum.
        let max_wait = Duration::from_micros(self.0.max_wait().as_micros().saturating_sub(1));
        Some(Queue {
            max_wait,
            needs_priority: true,
            ..Queue::FOR_WINDOW
        })
    }

    fn time_for(&self, weight: u32) -> Duration {
        // The first window's worth may fit in the room that the call is about to get.
        let windows = (weight / self.0.limit().max(1)).saturating_sub(1);
        Duration::from_micros(self.0.length().as_micros().saturating_mul(windows.into()))
    }

    fn allowance(&self, state: State<'_>, now: Instant) -> Option<Allowance> {
        Some(Allowance {
            limit: self.0.limit(),
            period: Some(self.0.length()),
            remaining: self.available(state.words, now),
        })
    }

    fn memory(&self) -> Duration {
        let extra = self.0.is_strict().then(|| self.0.window().bucket_length());
        self.0.length() + extra.unwrap_or_default()
    }
}

pub(super) fn describe(f: &mut Formatter<'_>, rate: &Rate, among: &str) -> fmt::Result {
    let limit = Per(rate.limit(), rate.window().length());
    write!(f, "at most {limit}{among}")?;
    if rate.is_strict() {
        f.write_str(", strictly")?;
    }
    if rate.has_buckets() {
        write!(f, ", counted in {}", Buckets(rate.window()))?;
    }
    if rate.max_wait() != USUAL.max_wait() {
        write!(f, "; a prioritized call waits under {}", rate.max_wait())?;
    }
    Ok(())
}

#[cfg(feature = "toml")]
impl Written for Metered {
    const FORMS: &[Form] = &[Form {
        keys: &["rate"],
        settings: &["buckets", "strict", "priority_wait"],
        read: |table| match read_month(table, "rate")? {
            Some(limit) => Ok(Policy::Monthly(limit)),
            None => read(table, "rate").map(Policy::Rate),
        },
    }];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        write(keys, "rate", &self.0)
    }
}

/// The limit under `key`, if that is for a calendar month.
#[cfg(feature = "toml")]
pub(super) fn read_month(table: &Table<'_>, key: &str) -> Result<Option<u32>, ParseError> {
    let Monthly(limit) = table.required(key)?;
    match Metered::FORMS[0].settings.iter().find(|key| table.has(key)) {
        Some(key) if limit.is_some() => Err(table.error(
            key,
            "a calendar month does not slide, so it has no such setting",
        )),
        _ => Ok(limit),
    }
}

#[cfg(feature = "toml")]
pub(super) fn read(table: &Table<'_>, key: &str) -> Result<Rate, ParseError> {
    let Quota { calls, period } = table.required(key)?;
    let rate = match table.has("buckets") {
        true => Rate::over(calls, table.window(key, period, USUAL.window())?),
        false => Rate::try_new(calls, period)
            .map_err(|cause| table.error(key, format_args!("{cause} ({period} in 2 buckets)")))?,
    };
    let rate = rate.with_max_wait(table.quantity("priority_wait")?.unwrap_or(USUAL.max_wait()));
    let is_strict = table.flag("strict")?;
    Ok(if is_strict { rate.strict() } else { rate })
}

#[cfg(feature = "toml")]
pub(super) fn write(keys: &mut Keys<'_, '_>, key: &str, rate: &Rate) -> fmt::Result {
    keys.quoted(key, Per(rate.limit(), rate.window().length()))?;
    if rate.has_buckets() {
        keys.bare("buckets", rate.window().buckets())?;
    }
    if rate.is_strict() {
        keys.bare("strict", true)?;
    }
    keys.duration("priority_wait", rate.max_wait(), USUAL.max_wait())
}
