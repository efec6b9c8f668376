//! The circuit breaker.

mod live;

use leapstat::{
    Breaker, BreakerPolicy, Ratio,
    limit::{BreakerHold, BreakerState, Trigger},
};
pub use live::BreakerChange;
pub(crate) use live::{BreakerListener, contain};

use self::live::{LiveBreaker, Owner};
use super::kind::{Fading, prelude::*};
#[cfg(feature = "toml")]
use crate::terms::{file::ParseError, toml::Table};
use crate::{
    stats::{MAX_NAME_BYTES, OVERFLOW},
    terms::{Buckets, fits},
};

const USUAL_BUCKETS: usize = 4;
const MAX_BUCKETS: usize = 20;

type Live = Fading<LiveBreaker>;

impl Kind for BreakerPolicy {
    type Hold = Option<BreakerHold>;

    fn family(&self) -> Family {
        Family::Breaker
    }

    fn validate(&self, _: &Scope, _: &Origins) -> Result<(), InvalidRule> {
        fits(self.window(), MAX_BUCKETS)
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let share = |ratio| match ratio {
            Ratio::ALL => "all".into(),
            ratio => format!("more than {ratio} of"),
        };
        write!(f, "a breaker opens for {} when ", self.open_time())?;
        match self.trigger() {
            Trigger::ErrorRatio(ratio) => write!(f, "{} calls fail", share(ratio))?,
            Trigger::ErrorCount(count) => write!(f, "more than {count} calls fail")?,
            Trigger::SlowRatio(ratio, slow) => {
                write!(f, "{} calls take over {slow}", share(ratio))?;
            }
            other => write!(f, "{other:?}")?,
        }
        write!(
            f,
            ", out of at least {} in {} ({}); a probe has {}",
            self.min_calls(),
            self.window().length(),
            Buckets(self.window()),
            self.probe_timeout(),
        )
    }

    fn identity(&self) -> Policy {
        Self::error_count(0).into()
    }

    fn footprint(&self) -> Footprint {
        let breaker = match self.window().buckets() {
            ..=USUAL_BUCKETS => size_of::<Breaker<Owner, USUAL_BUCKETS>>(),
            _ => size_of::<Breaker<Owner, MAX_BUCKETS>>(),
        };
        Footprint::Object(size_of::<Live>() + breaker + MAX_NAME_BYTES)
    }

    fn start(&self, _: &[Word], site: &Site<'_>) -> Option<Object> {
        let short = |name: &str| {
            if name.len() > MAX_NAME_BYTES {
                OVERFLOW.into()
            } else {
                name.into()
            }
        };
        let owner = Owner {
            resource: site.resource.clone(),
            origin: site.origin.map(short),
            listeners: site.listeners.clone(),
        };
        Some(Live::object(LiveBreaker::new(*self, owner)))
    }

    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
        let breaker = &state.object::<Live>().limit;
        breaker
            .judge(self, call.arrival(), |circuit| circuit.peek(call))
            .map(drop)
    }

    fn take(&self, state: State<'_>, call: &Call) -> Result<(Self::Hold, Wait), Refusal> {
        let breaker = state.object::<Live>().used(call.arrival());
        let taken = breaker.judge(self, call.arrival(), |circuit| circuit.acquire(call))?;
        Ok((taken.map(|(hold, _)| hold), Wait::NONE))
    }

    fn give_back(&self, state: State<'_>, hold: Self::Hold, call: &Call, outcome: Outcome) {
        let end = match outcome {
            Outcome::Finished(exit) | Outcome::Abandoned(Some(exit)) => exit.time(),
            _ => call.arrival(),
        };
        let breaker = state.object::<Live>().used(end);
        if let Some(hold) = hold {
            breaker.with(|revision| revision.circuit.release(hold, call, outcome));
        }
    }

    fn hold(&self, state: State<'_>, held: Option<BreakerState>) {
        state.object::<Live>().limit.hold(held);
    }

    fn needs_exit(&self) -> bool {
        true
    }

    fn is_idle(&self, state: State<'_>, now: Instant) -> bool {
        let live = state.object::<Live>();
        let memory = live.limit.with(|revision| revision.policy.memory());
        live.limit.held().is_none() && live.has_faded(memory, now)
    }

    fn memory(&self) -> Duration {
        self.window().length() + self.open_time()
    }

    fn breaker_state(&self, state: State<'_>) -> Option<BreakerState> {
        let breaker = &state.object::<Live>().limit;
        breaker
            .held()
            .or_else(|| Some(breaker.with(|revision| revision.circuit.state())))
    }

    #[cfg(feature = "persist")]
    fn save(&self, state: State<'_>, writer: &mut Writer<'_>) {
        writer.put(state.object::<Live>().last_use().as_secs());
        state.object::<Live>().limit.save(writer);
    }

    #[cfg(feature = "persist")]
    fn restore(&self, state: State<'_>, reader: &mut Reader<'_>) {
        let last_use = Instant::from_secs(reader.get());
        state.object::<Live>().used(last_use).restore(reader);
    }

    #[cfg(feature = "persist")]
    fn saved_site<'a>(&self, state: State<'a>) -> Option<(&'a str, Option<&'a str>)> {
        state.object::<Live>().limit.saved_site()
    }
}

#[cfg(feature = "toml")]
const SETTINGS: &[&str] = &[
    "slower_than",
    "window",
    "buckets",
    "min_calls",
    "open_time",
    "probe_timeout",
];

#[cfg(feature = "toml")]
impl Written for BreakerPolicy {
    const FORMS: &[Form] = &[
        Form {
            keys: &["error_ratio"],
            settings: SETTINGS.split_at(1).1,
            read: |table| read(table, Trigger::ErrorRatio(table.required("error_ratio")?)),
        },
        Form {
            keys: &["error_count"],
            settings: SETTINGS.split_at(1).1,
            read: |table| {
                read(
                    table,
                    Trigger::ErrorCount(table.required_count("error_count")?),
                )
            },
        },
        Form {
            keys: &["slow_ratio"],
            settings: SETTINGS,
            read: |table| {
                let ratio = table.required("slow_ratio")?;
                read(
                    table,
                    Trigger::SlowRatio(ratio, table.required("slower_than")?),
                )
            },
        },
    ];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        match self.trigger() {
            Trigger::ErrorRatio(ratio) => keys.quoted("error_ratio", ratio)?,
            Trigger::ErrorCount(count) => keys.bare("error_count", count)?,
            Trigger::SlowRatio(ratio, slow) => {
                keys.quoted("slow_ratio", ratio)?;
                keys.quoted("slower_than", slow)?;
            }
            other => keys.unknown(other)?,
        }
        let usual = Self::new(self.trigger());
        keys.duration("window", self.window().length(), usual.window().length())?;
        keys.buckets(self.window(), usual.window())?;
        if self.min_calls() != usual.min_calls() {
            keys.bare("min_calls", self.min_calls())?;
        }
        keys.duration("open_time", self.open_time(), usual.open_time())?;
        keys.duration("probe_timeout", self.probe_timeout(), usual.probe_timeout())
    }
}

#[cfg(feature = "toml")]
fn read(table: &Table<'_>, trigger: Trigger) -> Result<Policy, ParseError> {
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
