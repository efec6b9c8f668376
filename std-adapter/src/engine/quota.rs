//! What is left of a rule's quota.

use std::{fmt, sync::Arc};

use leapstat::{Call, Duration, Instant, limit::detached::PerMonth};

use crate::{
    admission::{Applied, Facts, Plan, Runtime, Step},
    rules::{Kind, Period, Policy, Rule},
};

/// What is left of one rule's quota, for one call's keys.
#[derive(Clone)]
pub struct Quota {
    step: Arc<Step>,
    limit: u32,
    period: Option<Duration>,
    remaining: u32,
    more_in: Option<Duration>,
}

impl Quota {
    /// Those of the enforced rules that a call meets. It takes nothing, and adds no key.
    pub(super) fn all(runtime: &Runtime, plan: &Plan, facts: &Facts<'_>, call: &Call) -> Vec<Self> {
        let (steps, now) = (plan.selection(facts, call.is_inbound()), call.arrival());
        let has_quota = |step: &&Step| {
            !step.is_shadow()
                && step.has_state_for(facts)
                && matches!(step.rule.policy().kind(), Kind::Rate | Kind::Concurrency)
        };
        let quota = |step: &Step| {
            runtime.read(step, facts, now, |rule| {
                Self::of(&plan.steps[step.position as usize], rule, now)
            })
        };
        plan.steps_at(&steps)
            .filter(has_quota)
            .filter_map(quota)
            .collect()
    }

    pub(crate) fn of(step: &Arc<Step>, rule: &Applied<'_>, now: Instant) -> Option<Self> {
        let (limit, remaining) = step.limiter.allowance(&rule.state(), now)?;
        let period = match (step.rule.policy(), step.rule.policy().period()) {
            (Policy::Pace(pace), _) if pace.burst().is_some() => Some(rule.delay_of(limit.into())),
            (_, Some(Period::Fixed(length))) => Some(length),
            (_, Some(Period::Month)) => Some(PerMonth::length_at(now)),
            (_, None) => None,
        };
        Some(Self {
            step: step.clone(),
            limit,
            period,
            remaining,
            more_in: step.limiter.more_in(&rule.state(), remaining, now),
        })
    }

    /// The rule.
    pub fn rule(&self) -> &Rule {
        &self.step.rule
    }

    /// The rule's [label](Rule::label).
    pub fn label(&self) -> String {
        self.rule().label(self.step.position as usize)
    }

    /// The whole quota. For a token bucket that is its burst.
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// The time in which the whole quota returns, at most; `None` for a limit on calls at once.
    pub fn period(&self) -> Option<Duration> {
        self.period
    }

    /// How many calls of weight 1 could start now.
    pub fn remaining(&self) -> u32 {
        self.remaining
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
