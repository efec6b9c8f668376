//! From a list of rules to a plan, which takes over what it can from the plan before.

use std::sync::Arc;

use foldhash::HashMap;
use leapstat::{Clock, limit::detached::Word};

use super::{
    Plan, Runtime,
    facts::Nodes,
    runtime::key_shapes,
    state::{Columns, Location, RuleState},
    step::{Step, is_keyed, watches},
};
use crate::{
    policy::{self, Limiter},
    rules::{Conditions, INBOUND, Kind, Origins, Rule, Scope, Succession, successions},
};

impl Runtime {
    /// Puts `rules` in force. They must be valid, and no other reload may overlap this.
    ///
    /// `nodes` finds the statistics of a resource or of [`INBOUND`].
    pub(crate) fn reload(&self, rules: &[Rule], nodes: impl Fn(&str) -> Arc<dyn Nodes>) {
        let old = self.plan.load_full();
        let successions = successions(
            &Vec::from_iter(old.steps.iter().map(|step| &step.rule)),
            rules,
        );
        let plan = Arc::new(Plan::new(
            self.compile(rules, &old, &successions, nodes),
            old.number.wrapping_add(1).max(1),
        ));
        let heirs = Vec::from_iter(plan.steps.iter().zip(&successions).filter_map(
            |pair| match pair {
                (step, Some(Succession::Inherits(position))) => Some((step, &old.steps[*position])),
                _ => None,
            },
        ));

        let now = self.clock.now();
        for (step, old) in &heirs {
            if let (Location::Single(words), Location::Single(old_words)) =
                (&step.state.location, &old.state.location)
            {
                step.limiter.inherit(words, &*old.limiter, old_words, now);
            }
        }
        self.publish(plan.clone(), now);

        // A key's new row starts from its old one, which must stay until every key has a new one.
        for (step, old) in &heirs {
            if let (Location::Keyed(table, _), Location::Keyed(old_table, _)) =
                (&step.state.location, &old.state.location)
            {
                self.store
                    .keys(old_table)
                    .for_each(|key| drop(self.store.pin(table, key, now)));
            }
        }
        for step in old.steps.iter().chain(&plan.steps) {
            if let Location::Keyed(table, column) = &step.state.location {
                let user = plan
                    .step_with(step.state.id, step.position)
                    .filter(|it| it.state.id == step.state.id);
                table.assign(*column, user.map(|step| &step.limiter));
            }
        }
    }

    fn compile(
        &self,
        rules: &[Rule],
        old: &Plan,
        successions: &[Option<Succession>],
        nodes: impl Fn(&str) -> Arc<dyn Nodes>,
    ) -> Box<[Arc<Step>]> {
        let (mut tables, mut drafts) = (Tables::default(), Vec::new());
        for (rule, succession) in rules.iter().zip(successions) {
            let (kept, predecessor) = match *succession {
                Some(Succession::Keeps(at)) => (Some(&old.steps[at]), None),
                Some(Succession::Inherits(at)) => (None, Some(&old.steps[at].state)),
                None => (None, None),
            };
            let limiter = policy::limiter(rule, self.fleet.as_ref());
            let column = (kept.is_none() && is_keyed(rule) && limiter.words() > 0)
                .then(|| tables.add(rule, &limiter, predecessor));
            drafts.push((rule, limiter, kept, predecessor, column));
        }

        let tables = Vec::from_iter(tables.all.into_iter().map(Arc::new));
        let (steps, mut shapes) = (drafts.into_iter().enumerate(), key_shapes());
        let steps = steps.map(|(position, (rule, limiter, kept, predecessor, column))| {
            let location = || match column {
                Some((table, column)) => Location::Keyed(tables[table].clone(), column),
                None => Location::Single((0..limiter.words()).map(|_| Word::new(0)).collect()),
            };
            let state = kept.map_or_else(
                || RuleState::new(location(), predecessor),
                |step| step.state.clone(),
            );
            let watches = watches(rule);
            let watched = rule
                .watched()
                .or((watches && *rule.scope() == Scope::Inbound).then_some(INBOUND));
            Arc::new(Step::new(
                position,
                rule,
                limiter,
                state,
                watched.map(&nodes),
                &mut shapes,
            ))
        });
        steps.collect()
    }
}

/// Puts new rules that meet the same calls into the same table.
#[derive(Default)]
struct Tables<'a> {
    all: Vec<Columns>,
    last: HashMap<Audience<'a>, usize>,
}

/// All that decides which calls meet a rule, and by which key. Last comes whether it is a breaker,
/// whose wide state would otherwise stay for as long as the longest quota beside it.
type Audience<'a> = (
    &'a Scope,
    &'a Origins,
    &'a [String],
    [&'a Conditions; 2],
    bool,
);

impl<'a> Tables<'a> {
    /// The rule's table and column.
    fn add(
        &mut self,
        rule: &'a Rule,
        limiter: &Arc<dyn Limiter>,
        predecessor: Option<&RuleState>,
    ) -> (usize, usize) {
        let (conditions, is_breaker) = (
            [&rule.when, &rule.unless],
            rule.policy().kind() == Kind::Breaker,
        );
        let audience = (
            rule.scope(),
            rule.origins(),
            &rule.per[..],
            conditions,
            is_breaker,
        );
        let predecessor = predecessor.and_then(|state| state.location.column());
        let predecessor = predecessor.map(|(table, column)| (table.clone(), column));
        let last = self.last.entry(audience).or_insert(self.all.len());
        loop {
            if *last == self.all.len() {
                self.all.push(Columns::new());
            }
            match self.all[*last].push(limiter.clone(), predecessor.clone()) {
                Some(column) => return (*last, column),
                None => *last = self.all.len(),
            }
        }
    }
}
