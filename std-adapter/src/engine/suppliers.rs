//! The keys that an engine's server layers can give to calls, so that each knows of the others'.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Suppliers {
    /// For each key, how many layers have it.
    layers: Mutex<HashMap<Box<str>, isize>>,
    /// Counts the changes. Relaxed: the lock orders what it announces.
    version: AtomicU32,
}

impl Suppliers {
    /// Counts one layer in or out.
    pub(crate) fn count<'a>(&self, keys: impl Iterator<Item = &'a str>, change: isize) {
        let mut layers = lock(&self.layers);
        keys.for_each(|key| *layers.entry(key.into()).or_default() += change);
        layers.retain(|_, count| *count > 0);
        self.version.fetch_add(1, Relaxed);
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        lock(&self.layers).contains_key(key)
    }

    #[inline]
    pub(crate) fn version(&self) -> u32 {
        self.version.load(Relaxed)
    }
}
