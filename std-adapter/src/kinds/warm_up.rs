//! A rate that starts low and rises under sustained traffic.

use leapstat::{
    Check, Limit, Pacer, WarmUp,
    limit::{PacerHold, RateHold},
};

use super::{
    kind::{Fading, prelude::*},
    pace,
};
use crate::terms::{Per, require};

/// The settings of a [`WarmUp`](leapstat::WarmUp) rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Ramp {
    limit: u32,
    period: Duration,
    max_wait: Option<Duration>,
    has_buckets: bool,
}

impl Ramp {
    /// Rises from a third of `limit` a second to all of it, over about `period`.
    pub const fn new(limit: u32, period: Duration) -> Self {
        Self {
            limit,
            period,
            max_wait: None,
            has_buckets: false,
        }
    }

    /// Spaces calls evenly at the current rate, and lets each wait up to `max_wait` for its turn.
    pub const fn paced(mut self, max_wait: Duration) -> Self {
        (self.max_wait, self.has_buckets) = (Some(max_wait), false);
        self
    }

    /// Counts in two buckets of 500 ms as Sentinel does, instead of pacing or holding in any second.
    pub const fn in_buckets(mut self) -> Self {
        (self.max_wait, self.has_buckets) = (None, true);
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

pub(crate) enum RampHold {
    Counted(RateHold),
    Paced(PacerHold),
}

type Counted = Fading<WarmUp>;
type Paced = Fading<WarmUp<Pacer>>;

impl Kind for Ramp {
    type Hold = RampHold;

    fn family(&self) -> Family {
        Family::Rate
    }

    fn validate(&self, scope: &Scope, _: &Origins) -> Result<(), InvalidRule> {
        let whole_seconds = Duration::from_secs(self.period.as_secs().max(1));
        require(self.period == whole_seconds, InvalidRule::WarmUpPeriod)?;
        let may_pace = *scope != Scope::Inbound;
        require(
            may_pace || self.max_wait.is_none(),
            InvalidRule::InboundPacing,
        )
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (warm, period) = (Per(self.limit, Duration::SECOND), self.period);
        write!(f, "at most {warm} after warming up for {period}")?;
        if self.has_buckets {
            f.write_str(", counted in 2 buckets")?;
        }
        self.max_wait
            .map_or(Ok(()), |wait| pace::describe_wait(f, wait))
    }

    fn identity(&self) -> Policy {
        Self { limit: 0, ..*self }.into()
    }

    fn footprint(&self) -> Footprint {
        Footprint::Object(size_of::<Counted>())
    }

    fn start(&self, _: &[Word], _: &Site<'_>) -> Option<Object> {
        Some(match self.max_wait {
            None if self.has_buckets => {
                Counted::object(WarmUp::in_buckets(self.limit, self.period))
            }
            None => Counted::object(WarmUp::new(self.limit, self.period)),
            Some(wait) => Paced::object(WarmUp::paced(self.limit, self.period, wait)),
        })
    }

    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
        match self.max_wait {
            None => state
                .object::<Counted>()
                .limit
                .with_limit(self.limit)
                .peek(call),
            Some(_) => state
                .object::<Paced>()
                .limit
                .with_limit(self.limit)
                .peek(call),
        }
    }

    fn take(&self, state: State<'_>, call: &Call) -> Result<(RampHold, Wait), Refusal> {
        if self.max_wait.is_none() {
            let ramp = state.object::<Counted>().used(call.arrival());
            let (hold, wait) = ramp.with_limit(self.limit).acquire(call)?;
            return Ok((RampHold::Counted(hold), wait));
        }
        let ramp = state.object::<Paced>().used(call.arrival());
        let (hold, wait) = ramp.with_limit(self.limit).acquire(call)?;
        Ok((RampHold::Paced(hold), wait))
    }

    fn notify(&self, state: State<'_>, hold: &mut RampHold, call: &Call, notice: Notice) {
        match hold {
            RampHold::Counted(hold) => state.object::<Counted>().limit.notify(hold, call, notice),
            RampHold::Paced(hold) => state.object::<Paced>().limit.notify(hold, call, notice),
        }
    }

    fn queue(&self) -> Option<Queue> {
        let paced = |max_wait| Queue {
            max_wait,
            needs_priority: false,
            opening: Opening::BookedTurn,
            reason: Reason::Pacing,
        };
        Some(self.max_wait.map_or(Queue::FOR_WINDOW, paced))
    }

    fn time_for(&self, weight: u32) -> Duration {
        let warm = |_| leapstat::Pace::per_second(self.limit).delay_of(weight);
        self.max_wait.map_or(Duration::ZERO, warm)
    }

    fn allowance(&self, state: State<'_>, now: Instant) -> Option<Allowance> {
        let fits = |weight| {
            self.look(
                state,
                &Call::at(now).weighing(weight).within(Duration::ZERO),
            )
            .is_ok()
        };
        // The most weight that fits, bit by bit. A pace lets any weight go first, and counts it as one.
        let bits = (0..if self.max_wait.is_some() {
            1
        } else {
            u32::BITS
        })
            .rev();
        let remaining = bits.fold(0, |most, bit| {
            if fits(most | 1 << bit) {
                most | 1 << bit
            } else {
                most
            }
        });
        Some(Allowance {
            limit: self.limit,
            period: Some(Duration::SECOND),
            remaining,
        })
    }

    fn give_back(&self, state: State<'_>, hold: RampHold, call: &Call, outcome: Outcome) {
        match hold {
            RampHold::Counted(hold) => state.object::<Counted>().limit.release(hold, call, outcome),
            RampHold::Paced(hold) => state.object::<Paced>().limit.release(hold, call, outcome),
        }
    }

    fn is_idle(&self, state: State<'_>, now: Instant) -> bool {
        if self.max_wait.is_none() {
            return state.object::<Counted>().has_faded(self.memory(), now);
        }
        // A heavy call can leave a debt that outlasts the warmth.
        let (ramp, prompt) = (
            state.object::<Paced>(),
            Call::at(now).within(Duration::ZERO),
        );
        ramp.has_faded(self.memory(), now) && ramp.limit.with_limit(u32::MAX).peek(&prompt).is_ok()
    }

    fn memory(&self) -> Duration {
        self.period + self.max_wait.unwrap_or_default()
    }
}

#[cfg(feature = "toml")]
impl Written for Ramp {
    const FORMS: &[Form] = &[
        Form {
            keys: &["rate", "warm_up"],
            settings: &["buckets"],
            read: |table| {
                let limit = table.per_second("rate", "warm_up")?;
                let ramp = Self::new(limit, table.required("warm_up")?);
                match table.count("buckets")? {
                    None => Ok(ramp.into()),
                    Some(2) => Ok(ramp.in_buckets().into()),
                    Some(_) => Err(table.error("buckets", "with `warm_up`, this can only be 2")),
                }
            },
        },
        Form {
            keys: &["pace", "warm_up"],
            settings: &["max_wait"],
            read: |table| {
                let limit = table.per_second("pace", "warm_up")?;
                let ramp = Self::new(limit, table.required("warm_up")?);
                let max_wait = table.quantity("max_wait")?.unwrap_or(pace::USUAL_WAIT);
                Ok(ramp.paced(max_wait).into())
            },
        },
    ];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        match self.max_wait {
            Some(wait) => leapstat::Pace::per_second(self.limit)
                .with_max_wait(wait)
                .write(keys)?,
            None => super::rate::write(keys, "rate", &leapstat::Rate::per_second(self.limit))?,
        }
        if self.has_buckets {
            keys.bare("buckets", 2)?;
        }
        keys.quoted("warm_up", self.period)
    }
}
