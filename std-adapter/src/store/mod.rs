//! State by key, within a budget of bytes. `docs/protocol.md` has the argument for its safety.
//!
//! A key's state lies in a *row* of atomic words, and the rows of one *table* fill *pages*. A call finds
//! its row without a lock, and *pins* it for the moment that it works on it. A key that has no row gets
//! one under the lock of its *shard*.
//!
//! Idle rows make room for new ones. When the budget is spent, the table with the most pages gives up
//! the rows that have counted least. What they have spent is kept as *traces*, from which their keys
//! start if they return. So a flood costs other tables nothing, and lifts no key's limit.

mod index;
mod key;
mod pages;
mod row;
mod shard;
mod shelf;
mod traces;

use std::sync::Arc;

use leapstat::{Duration, Instant, limit::detached::Word};

use self::shard::Shard;
pub(crate) use self::{
    key::{Hasher, Key},
    row::Pinned,
    shard::Past,
    traces::{Trace, Traces},
};

/// Each takes whole pages for each table, so more would leave room for fewer tables.
pub(crate) const SHARDS: usize = if cfg!(loom) { 1 } else { 4 };

/// The most state that a row should have. A wider one would waste much of its page.
pub(crate) const MAX_WORDS: usize = row::PAGE_WORDS / 4 - row::HEADER_WORDS;

/// How long a row stays after it has gone idle, for callers who have read the clock already.
const GRACE: Duration = Duration::SECOND;

/// Names a quota through all changes of its rule's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct QuotaId(pub(crate) u64);

/// A set of keys whose rows are alike. The `words` of a row start with its state, and may run on.
pub(crate) trait Table: Sized {
    /// Sets its keys apart from other tables'.
    fn salt(&self) -> Key;

    /// How many words of state a row has.
    fn words(&self) -> usize;

    /// From when a new row would do as well. A row for which that is [`Instant::MAX`] never goes.
    fn idle_from(&self, words: &[Word]) -> Instant;

    /// Tells `visit` what a row has spent of each quota, and returns how much it is worth keeping.
    fn spent(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(QuotaId, Trace)) -> u64;

    /// Brings a row of zeros up to what is known of its key.
    fn start(&self, words: &[Word], past: &Past<'_, Self>, now: Instant);
}

/// The [capacity](Store::with_capacity) that so many keys need, if each has so many `words` of state.
/// It allows for their spreading unevenly over the shards.
pub(crate) fn room_for(keys: usize, words: usize) -> usize {
    let rows_per_page = row::PAGE_WORDS / (row::HEADER_WORDS + words);
    let pages = keys
        .saturating_add(8 * keys.isqrt())
        .div_ceil(rows_per_page.max(1));
    pages.saturating_mul(pages::USUAL_ROWS)
}

pub(crate) struct Store<T>([Shard<T>; SHARDS]);

impl<T: Table> Store<T> {
    /// With room for about so many rows of one default rate, and traces of as many keys again.
    pub(crate) fn with_capacity(keys: usize) -> Self {
        Self(std::array::from_fn(|_| {
            Shard::with_capacity(keys.div_ceil(SHARDS))
        }))
    }

    /// It is the same in every table, so that a new row can start from the key's row in another.
    #[inline(always)]
    pub(crate) fn shard_of(key: Key) -> usize {
        ((u64::from(key.hash()) * SHARDS as u64) >> u32::BITS) as usize
    }

    #[inline(always)]
    fn shard(&self, key: Key) -> &Shard<T> {
        &self.0[Self::shard_of(key)]
    }

    /// The row of `key`, made now if it has none. `None` only if no row can give up its room.
    #[inline(always)]
    pub(crate) fn pin(&self, table: &Arc<T>, key: Key, now: Instant) -> Option<Pinned<'_>> {
        self.shard(key).pin(table, key, now)
    }

    /// What `read` makes of the state of `key`. It adds no row.
    pub(crate) fn read<R>(
        &self,
        table: &T,
        key: Key,
        now: Instant,
        read: impl FnOnce(&[Word]) -> R,
    ) -> R {
        self.shard(key).read(table, key, now, read)
    }

    /// The key of each row that `table` has now, as far as it is kept.
    pub(crate) fn keys<'a>(&'a self, table: &'a T) -> impl Iterator<Item = Key> {
        self.0.iter().flat_map(|shard| shard.keys(table))
    }

    /// Drops the trace of `key`, whose quota has been given back.
    pub(crate) fn forget(&self, quota: QuotaId, key: Key) {
        if let Some(traces) = self.shard(key).lock().traces.get_mut(&quota) {
            traces.remove(key);
        }
    }

    /// Lends `work` the traces that one shard has of `quota`, for saving or restoring.
    #[cfg(feature = "persist")]
    pub(crate) fn with_traces<R>(
        &self,
        shard: usize,
        quota: QuotaId,
        work: impl FnOnce(&mut Option<Traces>) -> R,
    ) -> R {
        let all = &mut self.0[shard].lock().traces;
        let mut traces = all.remove(&quota);
        let result = work(&mut traces);
        all.extend(traces.map(|traces| (quota, traces)));
        result
    }

    /// How many rows there are, and how many have had to go in the last minute while in use.
    pub(crate) fn usage(&self, now: Instant) -> (usize, u64) {
        self.0.iter().fold((0, 0), |(rows, displaced), shard| {
            let pages = shard.lock();
            (rows + pages.rows, displaced + pages.displaced.sum((), now))
        })
    }
}
