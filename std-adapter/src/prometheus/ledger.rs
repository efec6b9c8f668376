//! Keeps each resource's totals for good, where the engine would evict them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::{Options, totals::Totals};
use crate::OVERFLOW;

type ByName = BTreeMap<Arc<str>, Totals>;

pub(super) struct Ledger {
    options: Options,
    /// Locked when a resource appears, when a breaker opens and for a scrape; not for each call.
    by_name: Mutex<ByName>,
}

impl Ledger {
    pub(super) fn new(options: Options) -> Self {
        let overflow = (OVERFLOW.into(), Totals::new(&options.bounds));
        Self {
            options,
            by_name: Mutex::new([overflow].into()),
        }
    }

    /// The totals that `resource` counts on. The answer for one name never changes.
    pub(super) fn totals(&self, resource: &str) -> Totals {
        let mut by_name = self.lock();
        let has_room = by_name.len() <= self.options.max_resources;
        if has_room && !by_name.contains_key(resource) {
            by_name.insert(resource.into(), Totals::new(&self.options.bounds));
        }
        by_name.get(resource).unwrap_or(&by_name[OVERFLOW]).clone()
    }

    pub(super) fn all(&self) -> ByName {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, ByName> {
        // An insertion is the only change, so a panic cannot leave it half changed.
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
