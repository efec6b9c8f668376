//! What an engine cannot enforce, wherever the rule came from.

use std::collections::HashSet;

use leapstat::{Duration, Instant, Rate, Window, limit::Threshold};

use super::{Origins, Policy, Rule, Scope};
use crate::stats::is_reserved;

pub(crate) const MAX_RATE_BUCKETS: usize = 60;
pub(crate) const MAX_BREAKER_BUCKETS: usize = 20;

/// Why a rule cannot be enforced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidRule {
    /// It names a resource or an origin with the empty string.
    #[error("the name of a resource or origin cannot be empty")]
    EmptyName,
    /// It names one of the engine's own nodes.
    #[error("the name {0:?} is reserved for the engine's own statistics")]
    ReservedName(String),
    /// Its window has more buckets than this.
    #[error("this kind of rule can have at most {0} buckets")]
    TooManyBuckets(usize),
    /// It paces calls over no time at all.
    #[error("the period of a paced rule cannot be zero")]
    ZeroPeriod,
    /// It paces calls over more time than a clock can count.
    #[error("the period of a paced rule can be at most 142 years; use fewer decimal places")]
    PeriodTooLong,
    /// It warms up in less than a second, or in a fraction of one.
    #[error("a warm-up must take a whole number of seconds, at least one")]
    WarmUpPeriod,
    /// It is an inbound rule that paces.
    #[error("an inbound rule never lets a call wait, so it cannot pace")]
    InboundPacing,
    /// It watches the traffic of the resource that it limits, which would not be exact.
    #[error("a resource cannot be related to itself; give it a rate or concurrency limit")]
    RelatedToItself,
    /// It is a fleet rule for each origin, or for every resource.
    #[error("a fleet rule needs one budget: name its resource, and at most one origin")]
    FleetScope,
    /// It is a fleet rule whose rate sets a maximum wait.
    #[error("a fleet rule never lets a call wait, so it takes no maximum wait")]
    FleetPriority,
    /// It is a fleet rule that would share its budget with an earlier one.
    #[error(
        "an earlier fleet rule has the same resource, origin and window; keep the one with the lower limit"
    )]
    FleetTwice,
    /// It is a fleet rule, and the engine has no server to share it through.
    #[error("a fleet rule needs an engine that is connected to a fleet")]
    NoFleet,
}

/// A list of rules was not put in force, because one of them is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the rule at index {index} is invalid: {cause}")]
pub struct RuleError {
    index: usize,
    cause: InvalidRule,
}

impl RuleError {
    pub(crate) fn new(index: usize, cause: InvalidRule) -> Self {
        Self { index, cause }
    }

    /// The rule's position in the list, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What is wrong with it.
    pub fn cause(&self) -> &InvalidRule {
        &self.cause
    }
}

/// Validates the rules of one list in order: each by itself, and against those before it.
#[derive(Default)]
pub(crate) struct Validator {
    fleet_budgets: HashSet<(Scope, Origins, Window)>,
}

impl Validator {
    pub(crate) fn accept(&mut self, rule: &Rule) -> Result<(), InvalidRule> {
        rule.validate()?;
        let Policy::Fleet(fleet) = rule.policy() else {
            return Ok(());
        };
        let budget = (
            rule.scope().clone(),
            rule.origins().clone(),
            fleet.rate().window(),
        );
        require(self.fleet_budgets.insert(budget), InvalidRule::FleetTwice)
    }
}

impl Rule {
    pub(crate) fn validate(&self) -> Result<(), InvalidRule> {
        if let Origins::Named(origin) = self.origins() {
            require(!origin.is_empty(), InvalidRule::EmptyName)?;
        }
        for name in self.resources() {
            require(!name.is_empty(), InvalidRule::EmptyName)?;
            require(!is_reserved(name), InvalidRule::ReservedName(name.into()))?;
        }
        self.validate_policy()
    }

    /// The resource that it limits and the one that it watches, where it names them.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &str> {
        let limited = match self.scope() {
            Scope::Resource(name) => Some(name.as_str()),
            Scope::Default | Scope::Inbound => None,
        };
        let watched = match self.policy() {
            Policy::Related(name, _) => Some(name.as_str()),
            _ => None,
        };
        limited.into_iter().chain(watched)
    }

    fn validate_policy(&self) -> Result<(), InvalidRule> {
        let may_wait = *self.scope() != Scope::Inbound;
        match self.policy() {
            Policy::Rate(rate) => fits(rate.window(), MAX_RATE_BUCKETS),
            Policy::Breaker(breaker) => fits(breaker.window(), MAX_BREAKER_BUCKETS),
            Policy::Pace(pace) => {
                require(pace.period() > Duration::ZERO, InvalidRule::ZeroPeriod)?;
                let is_countable = pace.period().as_micros() <= Instant::MAX.as_micros();
                require(is_countable, InvalidRule::PeriodTooLong)?;
                require(may_wait, InvalidRule::InboundPacing)
            }
            Policy::WarmUp(ramp) => {
                let whole_seconds = Duration::from_secs(ramp.period().as_secs().max(1));
                require(ramp.period() == whole_seconds, InvalidRule::WarmUpPeriod)?;
                require(
                    may_wait || ramp.max_wait().is_none(),
                    InvalidRule::InboundPacing,
                )
            }
            Policy::Related(watched, Threshold::Passes(_) | Threshold::InFlight(_)) => {
                let is_own = matches!(self.scope(), Scope::Resource(own) if own == watched);
                let is_whole = *self.origins() == Origins::All;
                require(!(is_own && is_whole), InvalidRule::RelatedToItself)
            }
            Policy::Fleet(fleet) => {
                let is_many = *self.scope() == Scope::Default || *self.origins() == Origins::Each;
                require(!is_many, InvalidRule::FleetScope)?;
                let has_usual_wait = fleet.rate().max_wait() == Rate::per_second(0).max_wait();
                require(has_usual_wait, InvalidRule::FleetPriority)?;
                fits(fleet.rate().window(), MAX_RATE_BUCKETS)
            }
            Policy::Concurrency(_) | Policy::ResponseTime(_) | Policy::Related(..) => Ok(()),
        }
    }
}

fn fits(window: Window, most: usize) -> Result<(), InvalidRule> {
    require(window.buckets() <= most, InvalidRule::TooManyBuckets(most))
}

fn require(holds: bool, otherwise: InvalidRule) -> Result<(), InvalidRule> {
    if holds { Ok(()) } else { Err(otherwise) }
}
