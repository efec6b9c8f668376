//! A store of objects, which callers hold by reference instead of by a pin.

use std::{
    marker::PhantomData,
    ops::Deref,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use leapstat::{Duration, Instant, limit::detached::Word};

use super::{Caps, Key, Row, Shape, Store, Table, occupancy::Tenure, sync::Guard};

/// What can be dropped when a new one would do as well.
pub(crate) trait Expire {
    fn is_idle(&self, now: Instant) -> bool;
}

/// An object that cannot be evicted. To hold one writes to no memory that threads share.
pub(crate) struct Loaded<V>(Guard<Option<Arc<V>>>);

impl<V> Loaded<V> {
    #[inline(always)]
    fn arc(&self) -> &Arc<V> {
        self.0.as_ref().expect("it is made only of an object")
    }

    #[inline]
    pub(crate) fn to_arc(&self) -> Arc<V> {
        self.arc().clone()
    }
}

impl<V> From<Arc<V>> for Loaded<V> {
    #[inline]
    fn from(object: Arc<V>) -> Self {
        Self(Guard::from_inner(Some(object)))
    }
}

impl<V> Clone for Loaded<V> {
    fn clone(&self) -> Self {
        self.to_arc().into()
    }
}

impl<V> Deref for Loaded<V> {
    type Target = V;

    #[inline(always)]
    fn deref(&self) -> &V {
        self.arc()
    }
}

/// An `Option<Loaded<V>>` that is a word smaller.
pub(crate) struct MaybeLoaded<V>(Guard<Option<Arc<V>>>);

impl<V> MaybeLoaded<V> {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&V> {
        self.0.as_deref()
    }
}

impl<V> From<Option<Loaded<V>>> for MaybeLoaded<V> {
    #[inline(always)]
    fn from(object: Option<Loaded<V>>) -> Self {
        Self(object.map_or_else(|| Guard::from_inner(None), |object| object.0))
    }
}

struct Objects<V>(PhantomData<fn(V)>);

impl<V: Expire> Table for Objects<V> {
    type Object = V;

    const GRACE: Duration = Duration::ZERO;

    fn shape(&self) -> Shape {
        Shape {
            words: 0,
            object_bytes: Some(0),
            weight: 1,
        }
    }

    #[inline(always)]
    fn salt(&self) -> Key {
        Key::default()
    }

    fn is_idle(&self, _: &[Word], object: Option<&V>, now: Instant) -> bool {
        object.is_none_or(|object| object.is_idle(now))
    }
}

pub(crate) struct Directory<V: Expire> {
    store: Store<Objects<V>>,
    table: Arc<Objects<V>>,
    /// Until then, in microseconds, a new key would take the lock in vain. Relaxed: it is a hint.
    full_until: Word,
}

#[inline(always)]
fn load<V>(row: Row<'_, V>) -> Option<Loaded<V>> {
    Some(row.object?.load())
        .filter(|object| object.is_some())
        .map(Loaded)
}

impl<V: Expire> Directory<V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            store: Store::new(Caps::of(capacity)),
            table: Arc::new(Objects(PhantomData)),
            full_until: Word::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: Key) -> Option<Loaded<V>> {
        self.store.read(&self.table, key, load)
    }

    /// The object of a key that [`get`](Self::get) did not find, made now if there is room.
    #[inline(always)]
    pub(crate) fn add(
        &self,
        key: Key,
        now: Instant,
        make: impl FnOnce() -> V,
    ) -> Option<Loaded<V>> {
        if now.as_micros() < self.full_until.load(Relaxed) {
            return None;
        }
        self.insert(key, now, false, make)
    }

    /// The object of `key`, made now if it is missing, even past the cap.
    pub(crate) fn force(&self, key: Key, now: Instant, make: impl FnOnce() -> V) -> Loaded<V> {
        let object = self.get(key).or_else(|| self.insert(key, now, true, make));
        object.expect("it was made")
    }

    #[cold]
    fn insert(
        &self,
        key: Key,
        now: Instant,
        must: bool,
        make: impl FnOnce() -> V,
    ) -> Option<Loaded<V>> {
        let mut locked = self.store.lock();
        if let Some(row) = self.store.index.find(key) {
            return load(row);
        }
        let has_room = locked.make_room(&self.table, now);
        let until = if has_room {
            Instant::ZERO
        } else {
            locked.next_sweep()
        };
        self.full_until.store(until.as_micros(), Relaxed);
        let insert = || locked.insert(&self.table, Tenure::Own, key, now, None, |_| Some(make()));
        (has_room || must).then(insert).and_then(load)
    }

    /// Gives an object, which the caller holds and so keeps in its row, a successor.
    pub(crate) fn replace(&self, key: Key, _held: &Arc<V>, successor: Arc<V>) {
        let replace = |row: Row<'_, V>| row.object.map(|slot| slot.store(Some(successor.clone())));
        self.store.read(&self.table, key, replace);
    }

    /// Evicts the object of `key` if the directory is past its cap, and `may_go` agrees. Returns
    /// whether it has stayed against the cap.
    pub(crate) fn shed(&self, key: Key, may_go: impl FnOnce(&V) -> bool) -> bool {
        let mut locked = self.store.lock();
        let row = self.store.index.find(key).filter(|_| locked.is_over_cap());
        row.is_some_and(|row| !locked.evict(row, |object| object.is_none_or(may_go)))
    }

    /// Every object that is there throughout. It holds the lock for one page at a time.
    pub(crate) fn all(&self) -> Vec<Arc<V>> {
        let objects_of = |page| {
            let locked = self.store.lock_to_read();
            let rows = locked
                .0
                .rows_of(page)?
                .filter_map(|id| self.store.index.row(id));
            Some(Vec::from_iter(
                rows.filter_map(|row| row.object?.load_full()),
            ))
        };
        (0..).map_while(objects_of).flatten().collect()
    }
}
