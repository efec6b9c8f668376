//! Look-up, insertion, eviction and overflow.

use std::{
    ops::{Deref, DerefMut},
    sync::{
        Arc, PoisonError,
        atomic::Ordering::{Acquire, Relaxed, Release},
    },
};

use leapstat::{Call, Duration, Instant, limit::detached::Word};

use super::{
    Caps, Key, Pinned, Row, RowId,
    index::Index,
    occupancy::{Occupancy, Tenure},
    sync::{AtomicU32, Mutex, MutexGuard},
};

/// How many rows each new key sweeps. More than one, so that eviction outpaces insertion.
const SWEEP_STEP: usize = 4;
/// How many it sweeps in search of room.
const SEARCH_STEP: usize = 128;
/// How many held rows it looks past while there is room. There can be thousands in a row.
const HELD_STEP: usize = 16;

/// What each row of a table takes. It has words or an object, and never both.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) words: usize,
    /// The most memory that its object holds.
    pub(crate) object_bytes: Option<usize>,
    /// What it counts as, under [`Caps::of`].
    pub(crate) weight: usize,
}

/// A set of keys whose rows are alike.
pub(crate) trait Table {
    type Object;

    /// How long a row stays after it has gone idle, for callers who have read the clock already.
    const GRACE: Duration;

    fn shape(&self) -> Shape;

    /// Sets its keys apart from other tables'.
    fn salt(&self) -> Key;

    /// Whether a new row would do as well from `now` on.
    fn is_idle(&self, words: &[Word], object: Option<&Self::Object>, now: Instant) -> bool;

    /// Whether a key can do without a row that is not idle, because its count is kept elsewhere. It
    /// then gives up its own row when the store is full, and leaves a shared one when it is not.
    fn is_dispensable(&self, _object: Option<&Self::Object>) -> bool {
        false
    }
}

/// A row that is about to be published, or a shared one that a late call is about to use.
pub(crate) struct Birth<'a> {
    /// If this is not a copy, they are left over from other rows.
    pub(crate) words: &'a [Word],
    /// It has the words of the shared row that its key may have been counted in.
    pub(crate) is_copy: bool,
    pub(crate) is_shared: bool,
    /// Its key may have had a row that was not idle before this time.
    forgotten_until: Instant,
}

impl Birth<'_> {
    /// A call without weight for the row to take first. One that is too late even for the grace
    /// then counts at this call's time, and not in a window that was forgotten.
    pub(crate) fn catch_up(&self) -> Option<Call> {
        (self.forgotten_until > Instant::ZERO).then(|| Call::at(self.forgotten_until).weighing(0))
    }
}

pub(crate) struct Store<T: Table> {
    pub(super) index: Index<T::Object>,
    /// Boxed, to keep what new keys write out of the cache lines that all calls read.
    ledger: Box<Ledger<T>>,
}

#[repr(align(64))]
struct Ledger<T> {
    /// Odd while the lock is held. A look-up that it has not changed under has missed nothing.
    version: AtomicU32,
    occupancy: Mutex<(Occupancy<T>, Instant)>,
}

impl<T: Table> Store<T> {
    pub(crate) fn new(caps: Caps) -> Self {
        let ledger = Ledger {
            version: AtomicU32::new(0),
            occupancy: Mutex::new((Occupancy::new(caps), Instant::ZERO)),
        };
        Self {
            index: Index::new(),
            ledger: Box::new(ledger),
        }
    }

    /// The row that counts for `key`: its own, or past the caps a shared one. `make` starts a new
    /// row. Only a key that has no row of its own takes the lock.
    #[inline(always)]
    pub(crate) fn pin(
        &self,
        table: &Arc<T>,
        key: Key,
        now: Instant,
        make: impl FnOnce(Birth<'_>) -> Option<T::Object>,
        on_overflow: impl FnOnce(),
    ) -> Pinned<'_, T::Object> {
        let key = key.within(table.salt());
        let own = self.index.find(key).and_then(|row| row.pin(key));
        own.unwrap_or_else(|| self.pin_under_lock(table, key, now, make, on_overflow))
    }

    /// A shared row is pinned only under the lock, so one that has no pin here stays unchanged.
    #[cold]
    fn pin_under_lock(
        &self,
        table: &Arc<T>,
        key: Key,
        now: Instant,
        make: impl FnOnce(Birth<'_>) -> Option<T::Object>,
        on_overflow: impl FnOnce(),
    ) -> Pinned<'_, T::Object> {
        let mut locked = self.lock();
        let pin = |row: Row<'_, _>, key| {
            let row = self.index.row(row.id).and_then(|row| row.pin(key));
            row.expect("no row is closed while we hold the lock")
        };
        if let Some(row) = self.index.find(key) {
            return pin(row, key);
        }
        let has_room = locked.make_room(table, now);
        let rows = locked.shared_rows(table);
        let shared = rows.and_then(|rows| self.index.find(key.shared(table.salt(), rows)));
        // A key takes its count along when it leaves a shared row. An object cannot be copied.
        let can_leave = |row: Row<'_, _>| {
            !row.is_pinned() && (row.object.is_none() || can_go(&**table, row, now, true))
        };
        if has_room && shared.is_none_or(can_leave) {
            return pin(
                locked.insert(table, Tenure::Own, key, now, shared, make),
                key,
            );
        }
        on_overflow();
        let rows = rows.unwrap_or_else(|| locked.reserve_shared_rows(table));
        let key = key.shared(table.salt(), rows);
        let Some(shared) = shared else {
            return pin(
                locked.insert(table, Tenure::Shared, key, now, None, make),
                key,
            );
        };
        if now < locked.guard.1 && shared.object.is_none() {
            make(Birth {
                words: &shared.words[..table.shape().words],
                is_copy: true,
                is_shared: true,
                forgotten_until: locked.guard.1,
            });
        }
        pin(shared, key)
    }

    /// The row that counts for `key`, if there is one: its own, or a shared one. It adds no row.
    pub(crate) fn find(&self, table: &Arc<T>, key: Key) -> Option<Pinned<'_, T::Object>> {
        let pin = |key| self.index.find(key)?.pin(key);
        let key = key.within(table.salt());
        pin(key).or_else(|| {
            let locked = self.lock_to_read();
            pin(key).or_else(|| pin(key.shared(table.salt(), locked.0.shared_rows(table)?)))
        })
    }

    /// A row on which the caller has left a pin.
    #[inline]
    pub(crate) fn row(&self, id: RowId) -> Row<'_, T::Object> {
        self.index.row(id).expect("a pinned row exists")
    }

    /// Takes back a pin that was left.
    #[inline]
    pub(crate) fn resume(&self, id: RowId) -> Pinned<'_, T::Object> {
        Pinned(self.row(id))
    }

    /// What `read` makes of the row of `key`, or `None` if there surely is none. It adds no row.
    #[inline(always)]
    pub(super) fn read<R>(
        &self,
        table: &T,
        key: Key,
        read: impl Fn(Row<'_, T::Object>) -> Option<R>,
    ) -> Option<R> {
        // Acquire pairs with the end of `Locked`. The second load follows the index's acquiring ones.
        let (key, version) = (key.within(table.salt()), self.ledger.version.load(Acquire));
        let found = self
            .index
            .find(key)
            .and_then(|row| read(row).filter(|_| row.has_tag_of(key)));
        if found.is_some() || (version % 2 == 0 && self.ledger.version.load(Relaxed) == version) {
            return found;
        }
        let _locked = self.lock_to_read();
        self.index.find(key).and_then(read)
    }

    /// What `visit` makes of the row that `key` has to itself, if it has one.
    pub(crate) fn visit<R>(
        &self,
        table: &T,
        key: Key,
        visit: impl Fn(Row<'_, T::Object>) -> R,
    ) -> Option<R> {
        let pin = |row: Row<'_, _>| row.pin(key.within(table.salt())).map(|row| visit(*row));
        self.read(table, key, pin)
    }

    /// How many keys have a row of their own.
    pub(crate) fn keys(&self) -> usize {
        self.lock_to_read().0.rows[Tenure::Own as usize]
    }

    #[cold]
    pub(super) fn lock_to_read(&self) -> MutexGuard<'_, (Occupancy<T>, Instant)> {
        // No user's code runs under it.
        self.ledger
            .occupancy
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn lock(&self) -> Locked<'_, T> {
        let guard = self.lock_to_read();
        self.ledger.version.fetch_add(1, Relaxed);
        Locked {
            store: self,
            guard,
            evicted: Vec::new(),
        }
    }
}

fn can_go<T: Table>(table: &T, row: Row<'_, T::Object>, now: Instant, is_pressed: bool) -> bool {
    let object = row.object.and_then(|slot| slot.load_full());
    table.is_idle(row.words, object.as_deref(), now - T::GRACE)
        || (is_pressed && table.is_dispensable(object.as_deref()))
}

/// A store whose lock is held.
pub(super) struct Locked<'a, T: Table> {
    store: &'a Store<T>,
    /// With the latest time from which an evicted row was idle.
    guard: MutexGuard<'a, (Occupancy<T>, Instant)>,
    /// Dropped after the guard, as that can run a user's code.
    evicted: Vec<Arc<T::Object>>,
}

impl<'a, T: Table> Locked<'a, T> {
    /// Evicts some idle rows, and says whether `table` has room for a key.
    pub(super) fn make_room(&mut self, table: &Arc<T>, now: Instant) -> bool {
        let (mut swept, mut held) = (0, 0);
        while ((swept < SWEEP_STEP && held < HELD_STEP)
            || (swept < SEARCH_STEP && !self.has_room(table)))
            && let Some((id, owner, tenure)) = self.next_to_sweep(now)
        {
            let row = self.store.index.row(id).expect("the row is in use");
            let object = row.object.and_then(|slot| slot.load_full());
            if object.is_some_and(|object| Arc::strong_count(&object) > 2) {
                held += 1;
                continue;
            }
            swept += 1;
            let is_pressed = tenure == Tenure::Own && row.object.is_some() && !self.has_room(table);
            let may_go = |object: Option<&_>| {
                owner.is_idle(row.words, object, now - T::GRACE)
                    || (is_pressed && owner.is_dispensable(object))
            };
            // The first look spares a busy row from being closed, which would send callers here.
            if can_go(&*owner, row, now, is_pressed) && self.evict(row, may_go) {
                self.guard.1 = self.guard.1.max(now - T::GRACE);
            }
        }
        self.has_room(table)
    }

    /// Removes a row if nobody holds it and, with everybody shut out, `may_go` agrees.
    pub(super) fn evict(
        &mut self,
        row: Row<'_, T::Object>,
        may_go: impl FnOnce(Option<&T::Object>) -> bool,
    ) -> bool {
        let Some(key) = row.close() else {
            return false;
        };
        // The swap turns every borrow of the object into a count.
        let mut object = row.object.and_then(|slot| slot.swap(None));
        let is_held = object
            .as_mut()
            .is_some_and(|object| Arc::get_mut(object).is_none());
        if is_held || !may_go(object.as_deref()) {
            if let Some(slot) = row.object {
                slot.store(object);
            }
            row.open(key);
            return false;
        }
        self.evicted.extend(object);
        self.store.index.remove(row);
        self.give_back(row.id);
        true
    }

    pub(super) fn insert(
        &mut self,
        table: &Arc<T>,
        tenure: Tenure,
        key: Key,
        now: Instant,
        original: Option<Row<'_, T::Object>>,
        make: impl FnOnce(Birth<'_>) -> Option<T::Object>,
    ) -> Row<'a, T::Object> {
        let index = &self.store.index;
        let id = self.take(&index.pages, table, tenure, now);
        let row = index.row(id).expect("the row's page exists");
        let words = &row.words[..table.shape().words];
        for (word, copied) in words.iter().zip(original.iter().flat_map(|row| row.words)) {
            word.store(copied.load(Relaxed), Relaxed);
        }
        let object = make(Birth {
            words,
            is_copy: original.is_some(),
            is_shared: tenure == Tenure::Shared,
            forgotten_until: self.guard.1,
        });
        if let Some(slot) = row.object {
            slot.store(object.map(Arc::new));
        }
        index.insert(row, key.hash(), self.rows.iter().sum());
        row.open(key);
        row
    }
}

impl<T: Table> Deref for Locked<'_, T> {
    type Target = Occupancy<T>;

    fn deref(&self) -> &Occupancy<T> {
        &self.guard.0
    }
}

impl<T: Table> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut Occupancy<T> {
        &mut self.guard.0
    }
}

impl<T: Table> Drop for Locked<'_, T> {
    fn drop(&mut self) {
        self.store.ledger.version.fetch_add(1, Release);
    }
}
