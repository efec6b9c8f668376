//! Tells a layer's user, once each, of the rules that cannot work as they seem to be meant.

use std::{
    collections::HashSet,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use http::StatusCode;
use leapstat::{Refusal, limit::Retry};

use super::{keys::Source, running::Running, settings::Settings};
use crate::{
    admission::{Plan, Step, Tally},
    rules::{Counts, Missing, ORIGIN, Origins, Policy, Rule, Scope, Warning, WarningKind},
    sync::lock,
};

const MAX_CHECKED_REFUSALS: u64 = 100;

/// So many are remembered. Rules that change for ever then repeat theirs, and take no more memory.
const MAX_TOLD: usize = 1_000;

pub(super) type WarningHook = Arc<dyn Fn(&Warning) + Send + Sync>;

/// Clones share what has been told.
#[derive(Clone)]
pub(super) struct Warnings {
    pub(super) hook: WarningHook,
    told: Arc<Mutex<HashSet<String>>>,
}

impl Default for Warnings {
    fn default() -> Self {
        Self {
            hook: Arc::new(log),
            told: Arc::default(),
        }
    }
}

impl Warnings {
    pub(super) fn tell(&self, warning: &Warning) {
        let mut told = lock(&self.told);
        if told.len() == MAX_TOLD {
            told.clear();
        }
        let is_new = told.insert(warning.to_string());
        drop(told);
        if is_new {
            (self.hook)(warning);
        }
    }

    /// `fault` goes on from the rule as its subject.
    pub(super) fn tell_of(&self, step: &Step, kind: WarningKind, fault: impl std::fmt::Display) {
        let (index, rule) = (step.position as usize, &step.rule);
        self.tell(&Warning::new(
            kind,
            index,
            format!("rule {} ({rule}) {fault}", index + 1),
        ));
    }
}

/// What becomes of requests that lack `key`, to follow a clause.
pub(super) fn consequence(step: &Step, key: &str) -> &'static str {
    match step.rule.missing() {
        _ if step.parts.iter().all(|part| part.as_str() != key) => "",
        Missing::Share => ", so all requests share one limit",
        Missing::Skip => ", so it limits no request",
        Missing::Deny => ", so it denies every request",
    }
}

impl Settings {
    /// Whether `rule` seems to be for this layer's requests.
    pub(super) fn may_meet(&self, rule: &Rule) -> bool {
        match (rule.scope(), &self.downstream) {
            (Scope::Inbound, downstream) => downstream.is_none(),
            (Scope::Resource(name), None) => name.starts_with('/'),
            (Scope::Resource(name), Some(downstream)) => name == downstream.name(),
            (Scope::Default, _) => true,
        }
    }

    /// Tells of the rules that need `key`, whose function has never given a value.
    #[cold]
    pub(super) fn tell_barren(&self, plan: &Plan, key: &str) {
        let needs_it = |rule: &Rule| {
            rule.choosing_keys().any(|it| it == key)
                || rule.limit_by.as_ref().is_some_and(|(it, _)| it == key)
                || (key == ORIGIN && *rule.origins() != Origins::All)
        };
        for step in plan
            .steps
            .iter()
            .filter(|step| self.may_meet(&step.rule) && needs_it(&step.rule))
        {
            let fault = format_args!(
                "needs {key:?}, which no request has had yet{}; if another layer sets it, add this \
                 one first, so that it runs after that one",
                consequence(step, key)
            );
            self.warnings.tell_of(step, WarningKind::MissingKey, fault);
        }
    }

    pub(super) fn check_refusal(&self, plan: &Plan, step: &Step, refusal: Refusal) {
        // Only a rule's first refusals, so that a flood of them stays cheap.
        if step.state.score.get(Tally::Refused) > MAX_CHECKED_REFUSALS {
            return;
        }
        for key in &step.parts {
            let source = self
                .keys
                .source(key.as_str())
                .or(self.origin.as_deref().filter(|_| key.as_str() == ORIGIN));
            if source.is_some_and(Source::is_barren) {
                self.tell_barren(plan, key.as_str());
            }
        }
        let is_too_heavy = refusal.retry() == Retry::Never
            && step.rule.policy().limit().is_some_and(|limit| limit > 0);
        if is_too_heavy && self.can_settle && *step.rule.counts() == Counts::Weight {
            let fault = "counts the layer's estimate, which was more than its whole limit; if it is to count \
                         requests, write `counts = \"calls\"`, or give the layer an `amount` instead";
            self.warnings.tell_of(step, WarningKind::NeverFits, fault);
        }
    }

    /// Tells of the places that an upgraded request is about to give up.
    #[inline]
    pub(super) fn check_upgrade(&self, running: &Running, status: StatusCode) {
        let is_upgraded =
            status == StatusCode::SWITCHING_PROTOCOLS || (running.is_tunnel && status.is_success());
        let Some(entry) = running.unkept().filter(|_| is_upgraded) else {
            return;
        };
        let (plan, states) = (
            self.engine.plan(),
            Vec::from_iter(lock(entry).holds().1.states()),
        );
        let held = states
            .into_iter()
            .filter_map(|(state, _)| plan.step_with(state, 0));
        for step in held.filter(|step| matches!(step.rule.policy(), Policy::Concurrency(_))) {
            let fault = "does not count upgraded connections, such as WebSockets, as their handler \
                         does not keep the request's `OpenCall`";
            self.warnings
                .tell_of(step, WarningKind::UnheldUpgrade, fault);
        }
    }
}

/// To `tracing` if that is listening, and otherwise to standard error.
fn log(warning: &Warning) {
    #[cfg(feature = "tracing")]
    if crate::events::warning(warning) {
        return;
    }
    let _ = writeln!(io::stderr(), "leapstat: {warning}");
}
