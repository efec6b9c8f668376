//! The accounts of the keys that are active on this instance, within a cap.

use std::{
    array,
    sync::{Arc, Mutex},
};

use foldhash::HashMap;

use super::account::Account;
use crate::{store::Key, sync::lock};

const SHARDS: usize = 16;

/// In all shards, at about half a kibibyte each. Those that calls in flight hold come on top.
const MAX_ACCOUNTS: usize = 16_384;

pub(super) struct Accounts([Mutex<Shard>; SHARDS]);

#[derive(Default)]
struct Shard {
    by_key: HashMap<Key, Arc<Account>>,
    /// How many there were when room was last made.
    kept: usize,
}

impl Accounts {
    pub(super) fn new() -> Self {
        Self(array::from_fn(|_| Mutex::default()))
    }

    fn shard(&self, key: Key) -> &Mutex<Shard> {
        &self.0[key.1 as usize % SHARDS]
    }

    pub(super) fn get(&self, key: Key) -> Option<Arc<Account>> {
        lock(self.shard(key)).by_key.get(&key).cloned()
    }

    pub(super) fn get_or_open(
        &self,
        key: Key,
        open: impl FnOnce() -> Arc<Account>,
    ) -> Arc<Account> {
        let mut shard = lock(self.shard(key));
        if let Some(account) = shard.by_key.get(&key) {
            return account.clone();
        }
        if shard.by_key.len() >= (MAX_ACCOUNTS / SHARDS).max(shard.kept + shard.kept / 4) {
            shard.make_room();
        }
        shard.by_key.entry(key).or_insert_with(open).clone()
    }

    /// Closes the accounts that nothing else holds, if they `may_go`. Returns the rest.
    pub(super) fn retain(&self, may_go: impl Fn(&Account) -> bool) -> Vec<Arc<Account>> {
        let mut rest = Vec::new();
        for shard in &self.0 {
            let mut shard = lock(shard);
            shard
                .by_key
                .retain(|_, account| Arc::strong_count(account) > 1 || !may_go(account));
            shard.kept = shard.kept.min(shard.by_key.len());
            rest.extend(shard.by_key.values().cloned());
        }
        rest
    }
}

impl Shard {
    /// The server has the counts, so a settled account costs only its next call a round trip. Any other
    /// goes only if it must: its lease is then booked whole, and what it has yet to report is lost.
    fn make_room(&mut self) {
        for goes_unsettled in [false, true] {
            let mut excess = self
                .by_key
                .len()
                .saturating_sub(MAX_ACCOUNTS / SHARDS * 3 / 4);
            self.by_key.retain(|_, account| {
                let goes = excess > 0
                    && Arc::strong_count(account) == 1
                    && (goes_unsettled || account.sync().is_settled());
                excess -= usize::from(goes);
                !goes
            });
        }
        self.kept = self.by_key.len();
    }
}
