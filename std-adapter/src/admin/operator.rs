//! What an operator can learn about each rule, and do to one.

use std::sync::Arc;

use leapstat::limit::BreakerState;

use crate::{
    Engine, Quota, Rule,
    admission::{Applied, Facts, Step, Tally},
    policy::Breaker,
    rules::{INBOUND, Kind, ORIGIN, Policy, RESOURCE, Scope},
};

/// What one rule has done since it got its state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleStats {
    label: String,
    is_shadow: bool,
    judged: u64,
    missing_keys: u64,
    bad_limits: u64,
    refused: u64,
    delayed: u64,
}

impl RuleStats {
    pub(super) fn of(step: &Step) -> Self {
        let score = &step.state.score;
        Self {
            label: step.rule.label(step.position as usize),
            is_shadow: step.is_shadow(),
            judged: score.get(Tally::Judged),
            missing_keys: score.get(Tally::Missing),
            bad_limits: score.get(Tally::BadLimit),
            refused: score.get(Tally::Refused),
            delayed: score.get(Tally::Delayed),
        }
    }

    /// The rule's [label](Rule::label).
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Whether the rule is a [shadow](crate::Rule::shadow), so that it only would have done this.
    pub fn is_shadow(&self) -> bool {
        self.is_shadow
    }

    /// The calls that it has judged, whatever became of them.
    pub fn judged(&self) -> u64 {
        self.judged
    }

    /// The calls that met its conditions and [lacked](crate::Rule::if_missing) one of its keys.
    pub fn missing_keys(&self) -> u64 {
        self.missing_keys
    }

    /// The calls whose [limit](crate::Rule::limit_from) was no whole number.
    pub fn bad_limits(&self) -> u64 {
        self.bad_limits
    }

    /// The calls that it was the first to refuse. A shadow counts only calls that were admitted.
    pub fn refused(&self) -> u64 {
        self.refused
    }

    /// The calls that a shadow would have delayed; 0 for any other rule.
    pub fn delayed(&self) -> u64 {
        self.delayed
    }
}

/// Keys that a rule has refused often.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedKeys {
    keys: Vec<(String, String)>,
    refusals: u64,
}

impl RefusedKeys {
    /// The keys that the rule tells apart, or failing those the origin. Values end after 256 bytes.
    pub fn keys(&self) -> Vec<(&str, &str)> {
        borrowed(&self.keys)
    }

    /// They were refused at least this often.
    pub fn refusals(&self) -> u64 {
        self.refusals
    }
}

/// The number that an [adaptive](crate::rules::Adaptive) rule has arrived at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentLimit {
    rule: String,
    resource: String,
    limit: u32,
}

impl CurrentLimit {
    /// The rule's [label](Rule::label).
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The resource that the limit is for, or [`INBOUND`](crate::INBOUND).
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// How many calls it admits at once.
    pub fn limit(&self) -> u32 {
        self.limit
    }
}

/// Why an operator's command has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ControlError {
    /// No rule in force has this label.
    #[error("no rule is named {0:?}")]
    NoSuchRule(String),
    /// The rule has a state for each value of this key, and none was given.
    #[error("the rule needs the key {0:?}")]
    MissingKey(String),
    /// These keys have spent nothing under the rule, so they may be mistyped.
    #[error("these keys have spent nothing under the rule; check their spelling")]
    NothingSpent,
    /// The rule is of a kind that the command is not for.
    #[error("the command does not apply to this kind of rule")]
    WrongKind,
    /// The engine has no room for these keys, as calls in flight hold all of it.
    #[error("the engine has no room for these keys")]
    Full,
    /// It is a fleet rule, and the fleet's server is unavailable. A reset may yet reach it.
    #[error("the fleet's server is unavailable; `Engine::fleet_status` says why")]
    Unreachable,
}

/// An operator's handle on one rule, from [`Engine::rule`]. It follows reloads.
///
/// A command takes the keys that choose one of the rule's states: those of its `per`, `origin` if it
/// is for each origin, and `resource` if it is a default rule. Any that choose its limit are used too.
/// The empty value stands for the calls that lack a key.
///
/// ```
/// use leapstat_std::{Engine, Rate, Rule};
///
/// let engine = Engine::with_rules([Rule::new("a", Rate::per_day(1)).per("user").named("daily")])?;
/// let call = engine.call("a").keys(&[("user", "ann")]);
/// assert!(call.clone().enter().is_ok() && call.clone().enter().is_err());
///
/// let worst = engine.rule("daily").most_refused()?.remove(0);
/// assert_eq!(worst.keys(), [("user", "ann")]);
/// engine.rule("daily").reset(&worst.keys())?;
/// assert!(call.enter().is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RuleControl<'a> {
    pub(super) engine: &'a Engine,
    name: &'a str,
}

impl Engine {
    /// What each of the [rules](Self::rules) has done, in their order.
    pub fn rule_stats(&self) -> Vec<RuleStats> {
        Vec::from_iter(self.plan().steps.iter().map(|step| RuleStats::of(step)))
    }

    /// The rules that have judged no call, each with its [label](Rule::label). After some
    /// traffic, these are usually mistyped.
    pub fn unused_rules(&self) -> Vec<(String, Rule)> {
        let plan = self.plan();
        let unused = (plan.steps.iter()).filter(|step| step.state.score.get(Tally::Judged) == 0);
        unused
            .map(|step| (step.rule.label(step.position as usize), step.rule.clone()))
            .collect()
    }

    /// The limit of each adaptive rule, and for a default rule that of each resource with statistics.
    ///
    /// One that now limits nothing is left out. So is a rule with a limit for each key: ask a call for its
    /// [`quotas`](crate::CallBuilder::quotas).
    pub fn adaptive_limits(&self) -> Vec<CurrentLimit> {
        let (plan, now, all) = (self.plan(), self.now(), Vec::from_iter(self.all_stats()));
        let mut limits = Vec::new();
        for resource in all.iter().map(|stats| Some(stats.resource())).chain([None]) {
            for step in plan
                .gauges(resource)
                .filter(|step| matches!(step.rule.policy(), Policy::Adaptive(_)))
            {
                let (resource, origin) = (resource.unwrap_or(INBOUND), step.rule.origins().name());
                let facts = Facts {
                    resource,
                    origin: origin.unwrap_or_default(),
                    ..Facts::default()
                };
                let allowance = self.runtime().read(step, &facts, now, |rule| {
                    step.limiter.allowance(&rule.state(), now)
                });
                limits.extend(allowance.filter(|&(limit, _)| limit < u32::MAX).map(
                    |(limit, _)| CurrentLimit {
                        rule: step.rule.label(step.position as usize),
                        resource: resource.into(),
                        limit,
                    },
                ));
            }
        }
        limits.sort_by(|a, b| (&a.rule, &a.resource).cmp(&(&b.rule, &b.resource)));
        limits
    }

    /// The [name](crate::Rule::named) of the rule that gave `refusal`, unless a reload has moved it since.
    pub fn rule_name(&self, refusal: leapstat::Refusal) -> Option<String> {
        Some(self.plan().steps.get(refusal.rule())?.rule.name()?.into())
    }

    /// An operator's handle on the rule with this [name](Rule::named), or at a position such as `#4`.
    pub fn rule<'a>(&'a self, name: &'a str) -> RuleControl<'a> {
        RuleControl { engine: self, name }
    }
}

impl RuleControl<'_> {
    /// The keys that it has refused most in the last five to ten minutes, the worst first.
    ///
    /// Among any number of keys, one that has had over 1 in 64 of the refusals is listed.
    ///
    /// # Errors
    ///
    /// If there is no such rule.
    pub fn most_refused(self) -> Result<Vec<RefusedKeys>, ControlError> {
        let suspects = self.step()?.most_refused(self.engine.now());
        Ok(suspects
            .into_iter()
            .map(|(keys, refusals)| RefusedKeys { keys, refusals })
            .collect())
    }

    /// What is left of the quota of `keys`. For a fleet rule, it waits to ask the server.
    ///
    /// # Errors
    ///
    /// As for [`reset`](Self::reset).
    pub fn quota(self, keys: &[(&str, &str)]) -> Result<Quota, ControlError> {
        let (step, runtime) = (self.step()?, self.engine.runtime());
        let read = |rule: &Applied<'_>| {
            rule.consult(false)
                .then_some(())
                .ok_or(ControlError::Unreachable)?;
            // That can have taken a round trip.
            Quota::of(&step, rule, self.engine.now()).ok_or(ControlError::WrongKind)
        };
        runtime.read(&step, &facts(&step, keys)?, self.engine.now(), read)
    }

    /// Gives `keys` their whole quota again, under a rate, a pace or a month. For a fleet rule that
    /// holds on all instances, and it waits for the server.
    ///
    /// # Errors
    ///
    /// If there is no such rule, it is of another kind, a key is missing or has no room, the
    /// keys have spent nothing, or the fleet's server does not answer.
    pub fn reset(self, keys: &[(&str, &str)]) -> Result<(), ControlError> {
        self.change(Kind::Rate, keys, |rule| {
            let (limiter, now) = (&rule.step.limiter, self.engine.now());
            let is_whole = || {
                limiter
                    .allowance(&rule.state(), now)
                    .is_some_and(|(limit, left)| left >= limit)
            };
            if !rule.step.parts.is_empty()
                && limiter.idle_from(rule.words) <= now
                && rule.consult(false)
                && is_whole()
            {
                return Err(ControlError::NothingSpent);
            }
            rule.consult(true)
                .then_some(())
                .ok_or(ControlError::Unreachable)?;
            rule.refill(self.engine.now());
            Ok(())
        })
    }

    /// Has a breaker refuse every call, until it is [released](Self::release).
    ///
    /// # Errors
    ///
    /// As for [`reset`](Self::reset).
    pub fn hold_open(self, keys: &[(&str, &str)]) -> Result<(), ControlError> {
        self.hold(keys, Some(BreakerState::Open))
    }

    /// Has a breaker admit every call and count none, until it is [released](Self::release).
    ///
    /// # Errors
    ///
    /// As for [`reset`](Self::reset).
    pub fn hold_closed(self, keys: &[(&str, &str)]) -> Result<(), ControlError> {
        self.hold(keys, Some(BreakerState::Closed))
    }

    /// Lets a breaker decide again, from the state that it had when it was held.
    ///
    /// # Errors
    ///
    /// As for [`reset`](Self::reset).
    pub fn release(self, keys: &[(&str, &str)]) -> Result<(), ControlError> {
        self.hold(keys, None)
    }

    fn hold(self, keys: &[(&str, &str)], held: Option<BreakerState>) -> Result<(), ControlError> {
        self.change(Kind::Breaker, keys, |rule| {
            Breaker::hold(rule.words, held);
            Ok(())
        })
    }

    pub(super) fn step(self) -> Result<Arc<Step>, ControlError> {
        let plan = self.engine.plan();
        let numbered = || {
            plan.steps.get(
                self.name
                    .strip_prefix('#')?
                    .parse::<usize>()
                    .ok()?
                    .checked_sub(1)?,
            )
        };
        let step = plan
            .steps
            .iter()
            .find(|step| step.rule.name() == Some(self.name))
            .or_else(numbered);
        step.cloned()
            .ok_or_else(|| ControlError::NoSuchRule(self.name.into()))
    }

    /// Lends `change` the state that `keys` choose, if the rule is of this `kind`.
    fn change(
        self,
        kind: Kind,
        keys: &[(&str, &str)],
        change: impl FnOnce(&Applied<'_>) -> Result<(), ControlError>,
    ) -> Result<(), ControlError> {
        let step = self.step()?;
        if step.rule.policy().kind() != kind {
            return Err(ControlError::WrongKind);
        }
        let facts = facts(&step, keys)?;
        let rule = self
            .engine
            .runtime()
            .apply_step(&step, &facts, self.engine.now());
        change(&rule.ok_or(ControlError::Full)?)
    }
}

/// The keys by which a command reaches the state of `step` that a call meets.
pub(super) fn state_keys(step: &Step, facts: &Facts<'_>) -> Vec<(String, String)> {
    let own = step
        .parts
        .iter()
        .map(|key| (key.as_str(), facts.value(key)));
    let needs_resource =
        *step.rule.scope() == Scope::Default && own.clone().all(|(name, _)| name != RESOURCE);
    let keys = needs_resource.then_some((RESOURCE, facts.resource));
    Vec::from_iter((keys.into_iter().chain(own)).map(|(name, value)| (name.into(), value.into())))
}

pub(super) fn borrowed(keys: &[(String, String)]) -> Vec<(&str, &str)> {
    Vec::from_iter(keys.iter().map(|(name, value)| (&**name, &**value)))
}

/// A call that would meet the state of `step` that `keys` choose.
pub(super) fn facts<'a>(
    step: &'a Step,
    keys: &'a [(&'a str, &'a str)],
) -> Result<Facts<'a>, ControlError> {
    let given = |key| {
        keys.iter()
            .find(|(name, _)| *name == key)
            .map_or("", |&(_, value)| value)
    };
    let resource = match step.rule.scope() {
        Scope::Resource(name) => name,
        Scope::Default if given(RESOURCE).is_empty() => {
            return Err(ControlError::MissingKey(RESOURCE.into()));
        }
        Scope::Default | Scope::Inbound => given(RESOURCE),
    };
    let origin = step.rule.origins().name().unwrap_or(given(ORIGIN));
    let facts = Facts {
        resource,
        origin,
        keys,
        ..Facts::default()
    };
    let is_given = |key: &str| keys.iter().any(|(name, _)| *name == key);
    match step
        .parts
        .iter()
        .find(|key| facts.value(key).is_empty() && !is_given(key.as_str()))
    {
        Some(key) => Err(ControlError::MissingKey(key.as_str().into())),
        None => Ok(facts),
    }
}
