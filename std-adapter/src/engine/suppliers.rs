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
    /// For each set of keys, how many layers have it.
    layers: Mutex<HashMap<Vec<Box<str>>, isize>>,
    /// Counts the changes. Relaxed: the lock orders what it announces.
    version: AtomicU32,
}

impl Suppliers {
    /// Counts one layer in or out.
    pub(crate) fn count(&self, keys: &[Box<str>], change: isize) {
        let mut layers = lock(&self.layers);
        *layers.entry(keys.to_vec()).or_default() += change;
        layers.retain(|_, count| *count > 0);
        self.version.fetch_add(1, Relaxed);
    }

    /// Whether one layer has all of `keys`.
    pub(crate) fn has(&self, keys: &[&str]) -> bool {
        let has_all =
            |own: &Vec<Box<str>>| keys.iter().all(|key| own.iter().any(|it| **it == **key));
        lock(&self.layers).keys().any(has_all)
    }

    #[inline]
    pub(crate) fn version(&self) -> u32 {
        self.version.load(Relaxed)
    }
}
