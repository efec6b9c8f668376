//! Which breakers are open, or held by an operator.

use leapstat::{Instant, limit::BreakerState};

use super::operator::{borrowed, facts, state_keys};
use crate::{
    ControlError, Engine, RuleControl,
    admission::{Facts, Step},
    policy::Breaker,
    rules::{Kind, RESOURCE, Scope},
};

/// One breaker of a rule, which has one for each value of its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BreakerStatus {
    rule: String,
    keys: Vec<(String, String)>,
    state: BreakerState,
    is_held: bool,
}

impl BreakerStatus {
    /// The one that a call meets under `step`, if that is a breaker.
    pub(super) fn of(
        engine: &Engine,
        step: &Step,
        facts: &Facts<'_>,
        now: Instant,
    ) -> Option<Self> {
        Self::chosen(engine, step, facts, now, |_, _| true)
    }

    fn chosen(
        engine: &Engine,
        step: &Step,
        facts: &Facts<'_>,
        now: Instant,
        is_wanted: fn(BreakerState, bool) -> bool,
    ) -> Option<Self> {
        let breaker = Breaker::of(&*step.limiter)?;
        let (state, is_held) = engine.runtime().read(step, facts, now, |rule| {
            // A held breaker is the only one that is never idle.
            let is_held = step.limiter.idle_from(rule.words) == Instant::MAX;
            (breaker.state(rule.words), is_held)
        });
        is_wanted(state, is_held).then(|| Self {
            rule: step.rule.label(step.position as usize),
            keys: state_keys(step, facts),
            state,
            is_held,
        })
    }

    /// The rule's [label](crate::Rule::label).
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The keys that choose this breaker, as [`RuleControl`] takes them.
    pub fn keys(&self) -> Vec<(&str, &str)> {
        borrowed(&self.keys)
    }

    /// Its state, or the one that it is held in.
    pub fn state(&self) -> BreakerState {
        self.state
    }

    /// Whether an operator holds it [open](RuleControl::hold_open) or [closed](RuleControl::hold_closed).
    pub fn is_held(&self) -> bool {
        self.is_held
    }
}

impl RuleControl<'_> {
    /// The breaker that `keys` choose.
    ///
    /// # Errors
    ///
    /// If there is no such rule, it is no breaker, or a key is missing.
    pub fn breaker(self, keys: &[(&str, &str)]) -> Result<BreakerStatus, ControlError> {
        let step = self.step()?;
        BreakerStatus::of(self.engine, &step, &facts(&step, keys)?, self.engine.now())
            .ok_or(ControlError::WrongKind)
    }
}

impl Engine {
    /// The breakers that are open, half-open or held, in the order of their rules. Shadows are left out.
    ///
    /// The engine keeps only a hash of each key. So of a rule with a breaker for each key, this finds
    /// those whose keys are among the [most refused](RuleControl::most_refused).
    ///
    /// ```
    /// use leapstat_std::{BreakerPolicy, Engine, Rule};
    ///
    /// let engine = Engine::with_rules([Rule::new("bank", BreakerPolicy::error_count(5)).named("pay")])?;
    /// assert!(engine.open_breakers().is_empty());
    /// engine.rule("pay").hold_open(&[])?;
    /// assert_eq!(engine.open_breakers()[0].rule(), "pay");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_breakers(&self) -> Vec<BreakerStatus> {
        let (plan, now, mut open) = (self.runtime().plan.load_full(), self.now(), Vec::new());
        for step in &plan.steps {
            if step.rule.policy().kind() != Kind::Breaker || step.is_shadow() {
                continue;
            }
            let first = open.len();
            let mut look = |keys: &[(&str, &str)]| {
                let is_unusual = |state, is_held| is_held || state != BreakerState::Closed;
                let found = facts(step, keys).ok();
                open.extend(
                    found.and_then(|it| BreakerStatus::chosen(self, step, &it, now, is_unusual)),
                );
            };
            if *step.rule.scope() == Scope::Default {
                (self.all_stats()).for_each(|stats| look(&[(RESOURCE, stats.resource())]));
            }
            if *step.rule.scope() != Scope::Default && step.parts.is_empty() {
                look(&[]);
            } else {
                (step.most_refused(now).iter()).for_each(|(keys, _)| look(&borrowed(keys)));
            }
            open[first..].sort_by(|a, b| a.keys.cmp(&b.keys));
        }
        open.dedup_by(|a, b| (&a.rule, &a.keys) == (&b.rule, &b.keys));
        open
    }
}
