//! Reading and changing a rule's state for a key, without a call.

use std::{fmt, sync::Arc};

use leapstat::{Call, Clock, Duration, Instant, limit::BreakerState};

use super::{
    Bound, Facts,
    seat::Seat,
    step::{Place, Selection, Step},
};
use crate::{
    kinds::{Allowance, Family, State},
    rules::Rule,
};

/// What is left of one rule's quota, for one call's keys.
#[derive(Clone)]
pub struct Quota {
    step: Arc<Step>,
    allowance: Allowance,
    more_in: Option<Duration>,
}

impl Quota {
    /// The rule.
    pub fn rule(&self) -> &Rule {
        &self.step.rule
    }

    /// The rule's [label](Rule::label).
    pub fn label(&self) -> String {
        self.rule().label(self.step.index as usize)
    }

    /// The whole quota. For a token bucket that is its burst.
    pub fn limit(&self) -> u32 {
        self.allowance.limit
    }

    /// The time in which the whole quota returns, at most; `None` for a limit on calls at once.
    pub fn period(&self) -> Option<Duration> {
        self.allowance.period
    }

    /// How many calls of weight 1 could start now.
    pub fn remaining(&self) -> u32 {
        self.allowance.remaining
    }

    /// The time until more remains; `None` if the quota is whole, or that time is not known.
    pub fn more_in(&self) -> Option<Duration> {
        self.more_in
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Quota")
            .field("label", &self.label())
            .field("limit", &self.limit())
            .field("remaining", &self.remaining())
            .field("more_in", &self.more_in)
            .finish()
    }
}

/// Why an operator's command has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ControlError {
    /// No rule in force has this name.
    #[error("no rule is named {0:?}")]
    NoSuchRule(String),
    /// The rule has a state for each value of this key, and none was given.
    #[error("the rule needs the key {0:?}")]
    MissingKey(String),
    /// The rule is of a kind that the command is not for.
    #[error("the command does not apply to this kind of rule")]
    WrongKind,
    /// The engine has no room for these keys, so they share a state with others.
    #[error("these keys share their state with others, as the engine is full")]
    Shared,
    /// It is a fleet rule, and the fleet's server is unavailable. A reset may yet reach it.
    #[error("the fleet's server is unavailable; `Engine::fleet_status` says why")]
    Unreachable,
}

#[derive(Clone, Copy)]
pub(crate) enum Control {
    Read,
    Reset,
    /// `None` releases the breaker.
    Hold(Option<BreakerState>),
}

impl Bound {
    /// The quotas of the enforced rules that a call meets. It takes nothing, and adds no key.
    pub(crate) fn quotas(&self, facts: &Facts<'_>, call: &Call) -> Vec<Quota> {
        let mut steps = Selection::new();
        self.select(facts, call.is_inbound(), &mut steps);
        let has_quota = |step: &&Step| !step.is_shadow && step.limiter.queue().is_some();
        steps
            .into_iter()
            .filter(has_quota)
            .filter_map(|step| self.quota(step, facts, call.arrival()))
            .collect()
    }

    fn quota(&self, step: &Step, facts: &Facts<'_>, now: Instant) -> Option<Quota> {
        let read = |state: State<'_>| self.quota_in(step, state, now);
        let Place::Keyed(table, _) = &step.place else {
            return Seat {
                bound: self,
                step,
                row: None,
            }
            .with(read);
        };
        match self
            .plan
            .runtime
            .keys
            .find(table, self.scoped(step, self.key_of(step, facts)))
        {
            Some(row) => Seat {
                bound: self,
                step,
                row: Some(&row),
            }
            .with(read),
            None => read(step.start(&self.plan.runtime, &self.name).state()),
        }
    }

    fn quota_in(&self, step: &Step, state: State<'_>, now: Instant) -> Option<Quota> {
        let allowance = step.limiter.allowance(state, now)?;
        Some(Quota {
            step: self.plan.steps[step.index as usize].clone(),
            allowance,
            more_in: step.limiter.more_in(state, allowance.remaining, now),
        })
    }

    /// Applies `control` to the state that the rule called `name` has for these keys. Only a
    /// reading returns a quota.
    pub(crate) fn control(
        &self,
        name: &str,
        facts: &Facts<'_>,
        control: Control,
        clock: &impl Clock,
    ) -> Result<Option<Quota>, ControlError> {
        let now = clock.now();
        let step = self
            .plan
            .steps
            .iter()
            .find(|step| step.rule.name() == Some(name));
        let step = step.ok_or_else(|| ControlError::NoSuchRule(name.into()))?;
        if matches!(control, Control::Hold(_)) != (step.limiter.family() == Family::Breaker) {
            return Err(ControlError::WrongKind);
        }
        if let Some(key) = step
            .parts
            .iter()
            .find(|key| facts.value(key, &self.name).is_none())
        {
            return Err(ControlError::MissingKey(key.as_str().into()));
        }
        let mut is_shared = false;
        let pin = match &step.place {
            Place::Keyed(table, _) => {
                Some(
                    self.pin(table, step, self.key_of(step, facts), facts, now, || {
                        is_shared = true;
                    }),
                )
            }
            Place::One(_) | Place::EachResource(_) => None,
        };
        if is_shared {
            return Err(ControlError::Shared);
        }
        let seat = Seat {
            bound: self,
            step,
            row: pin.as_deref(),
        };
        if !seat.with(|state| {
            step.limiter
                .consult(state, matches!(control, Control::Reset))
        }) {
            return Err(ControlError::Unreachable);
        }
        // That can have taken a round trip.
        let now = clock.now();
        match control {
            Control::Read => return Ok(seat.with(|state| self.quota_in(step, state, now))),
            Control::Hold(held) => seat.with(|state| step.limiter.hold(state, held)),
            Control::Reset if seat.with(|state| step.limiter.refill(state, now)) => seat.nudge(),
            Control::Reset => return Err(ControlError::WrongKind),
        }
        Ok(None)
    }
}
