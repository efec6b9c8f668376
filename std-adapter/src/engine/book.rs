//! The rules in force, and which of them each resource gets.

use std::sync::Arc;

use foldhash::HashMap;

use super::shared::Shared;
use crate::{
    enforce::{Binder, RuleSet, Step},
    rules::{Rule, Scope},
    stats::StripedNode,
};

#[derive(Default)]
pub(super) struct Book {
    rules: Box<[Arc<Rule>]>,
    /// Positions in `rules`.
    by_resource: HashMap<Box<str>, Vec<usize>>,
    defaults: Vec<usize>,
    /// Bound once, since all resources share their state.
    inbound: Vec<Step>,
    /// The statistics of every resource that a rule names.
    nodes: HashMap<Box<str>, Arc<StripedNode>>,
}

impl Book {
    /// The book that follows this one. `nodes` must cover every resource that `rules` name.
    pub(super) fn revised(
        &self,
        shared: &Shared,
        rules: Vec<Rule>,
        nodes: HashMap<Box<str>, Arc<StripedNode>>,
    ) -> Self {
        let mut book = Self {
            rules: rules.into_iter().map(Arc::new).collect(),
            nodes,
            ..Self::default()
        };
        let mut inbound = Vec::new();
        for (index, rule) in book.rules.iter().enumerate() {
            match rule.scope() {
                Scope::Resource(name) => {
                    let own = book.by_resource.entry(name.as_str().into()).or_default();
                    own.push(index);
                }
                Scope::Default => book.defaults.push(index),
                Scope::Inbound => inbound.push(index),
            }
        }
        book.inbound = book.bind(shared, &shared.inbound, inbound, &self.inbound);
        book
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(Arc::as_ref)
    }

    pub(super) fn named_nodes(&self) -> impl Iterator<Item = &Arc<StripedNode>> {
        self.nodes.values()
    }

    /// The rules for the resource of `node`, which take over what they can from its `old` steps.
    pub(super) fn rule_set(
        &self,
        shared: &Shared,
        node: &Arc<StripedNode>,
        old: &[Step],
    ) -> RuleSet {
        let own = self.by_resource.get(&**node.resource());
        let own = own.map_or(&[][..], Vec::as_slice);
        let is_kept = |&&default: &&usize| {
            let default = &self.rules[default];
            !own.iter().map(|&own| &self.rules[own]).any(|own| {
                own.origins() == default.origins() && own.policy().is_like(default.policy())
            })
        };
        let applying = own.iter().chain(self.defaults.iter().filter(is_kept));

        let mut steps = self.bind(shared, node, applying.copied(), old);
        steps.extend_from_slice(&self.inbound);
        RuleSet::new(steps)
    }

    fn bind(
        &self,
        shared: &Shared,
        node: &Arc<StripedNode>,
        indices: impl IntoIterator<Item = usize>,
        old: &[Step],
    ) -> Vec<Step> {
        let with_rule = |index: usize| (index, &self.rules[index]);
        let rules: Vec<_> = indices.into_iter().map(with_rule).collect();
        let binder = Binder {
            owner: shared.owner(node),
            node,
            named: &self.nodes,
            #[cfg(feature = "fleet")]
            fleet: shared.fleet.as_ref(),
        };
        binder.bind(&rules, old)
    }
}
