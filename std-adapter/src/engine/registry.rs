//! Finds, creates and reloads an engine's resources.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use leapstat::Clock;

use super::{book::Book, shared::Shared, state::ResourceState};
use crate::{
    rules::{InvalidRule, Policy, Rule, RuleError, Validator},
    stats::{OVERFLOW, StripedNode, is_reserved},
    table::Table,
};

pub(super) struct Registry {
    pub(super) shared: Arc<Shared>,
    pub(super) resources: Table<ResourceState>,
    /// Stands in for every resource that the table has no room for.
    pub(super) overflow: Arc<ResourceState>,
    /// Held to create a resource and to reload, so that no new resource misses a reload.
    edition: Mutex<Edition>,
}

#[derive(Default)]
struct Edition {
    book: Book,
    /// The resources that the book names, which these references keep from eviction.
    _pinned: Vec<Arc<ResourceState>>,
}

impl Registry {
    pub(super) fn new(shared: Shared, max_resources: usize) -> Self {
        let (shared, edition) = (Arc::new(shared), Edition::default());
        let overflow = new_resource(&shared, &edition.book, shared.new_node(OVERFLOW));
        Self {
            shared,
            resources: Table::new(max_resources),
            overflow: Arc::new(overflow),
            edition: Mutex::new(edition),
        }
    }

    /// The resource that calls to `name` count on.
    #[inline]
    pub(super) fn resource(&self, name: &str) -> Arc<ResourceState> {
        self.own_resource(name)
            .unwrap_or_else(|| self.overflow.clone())
    }

    /// The resource called `name`, unless it is new and there is no room for it.
    #[inline]
    pub(super) fn own_resource(&self, name: &str) -> Option<Arc<ResourceState>> {
        self.resources
            .get(name.into())
            .or_else(|| self.create(name))
    }

    #[cold]
    fn create(&self, name: &str) -> Option<Arc<ResourceState>> {
        let now = self.shared.clock.now();
        // A resource stays for as long as one of its origins has a node or a limiter.
        self.shared.origin_nodes.sweep(now);
        self.shared.origin_limiters.sweep(now);
        if is_reserved(name) || !self.resources.make_room(name.into(), now) {
            return None;
        }
        let edition = self.edition();
        self.resources.insert(name.into(), now, || {
            new_resource(&self.shared, &edition.book, self.shared.new_node(name))
        })
    }

    pub(super) fn rules(&self) -> Vec<Rule> {
        self.edition().book.rules().cloned().collect()
    }

    pub(super) fn set_rules(&self, rules: Vec<Rule>) -> Result<(), RuleError> {
        let mut validator = Validator::default();
        for (index, rule) in rules.iter().enumerate() {
            validator
                .accept(rule)
                .and_then(|()| self.accept(rule))
                .map_err(|cause| RuleError::new(index, cause))?;
        }

        let mut edition = self.edition();
        // While these references and the lock are held, no resource comes or goes.
        let existing = self.resources.values();
        let book = edition
            .book
            .revised(&self.shared, rules.clone(), self.nodes_named_by(&rules));

        for resource in existing.iter().chain([&self.overflow]) {
            resource
                .revise_rules(|old| book.rule_set(&self.shared, &resource.node, old.own_steps()));
        }
        let now = self.shared.clock.now();
        let pin = |node: &Arc<StripedNode>| {
            let name = (&**node.resource()).into();
            self.resources.get(name).unwrap_or_else(|| {
                let resource = new_resource(&self.shared, &book, node.clone());
                self.resources.force(name, now, resource)
            })
        };
        *edition = Edition {
            _pinned: book.named_nodes().map(pin).collect(),
            book,
        };
        #[cfg(feature = "fleet")]
        if let Some(fleet) = &self.shared.fleet {
            // Calls to new resources need the lock, and must not wait for the network.
            drop(edition);
            fleet.renew();
        }
        Ok(())
    }

    fn accept(&self, rule: &Rule) -> Result<(), InvalidRule> {
        match rule.policy() {
            #[cfg(feature = "fleet")]
            Policy::Fleet(_) if self.shared.fleet.is_some() => Ok(()),
            Policy::Fleet(_) => Err(InvalidRule::NoFleet),
            _ => Ok(()),
        }
    }

    /// The node of each resource that `rules` name: the one that it has, or else a new one.
    fn nodes_named_by(&self, rules: &[Rule]) -> HashMap<Box<str>, Arc<StripedNode>> {
        let mut nodes = HashMap::default();
        for name in rules.iter().flat_map(Rule::resources) {
            nodes.entry(name.into()).or_insert_with(|| {
                let existing = self.resources.get(name.into());
                existing.map_or_else(|| self.shared.new_node(name), |found| found.node.clone())
            });
        }
        nodes
    }

    fn edition(&self) -> MutexGuard<'_, Edition> {
        // It is only ever replaced whole, so a panic cannot leave it half changed.
        self.edition.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn new_resource(shared: &Arc<Shared>, book: &Book, node: Arc<StripedNode>) -> ResourceState {
    let rules = book.rule_set(shared, &node, &[]);
    ResourceState::new(shared, node, rules)
}
