//! A bounded map from names to live state, which forgets what is idle.
//!
//! The index holds weak references, and a queue behind a lock holds the strong ones. A look-up
//! takes no lock: it upgrades. Eviction unwraps the queue's reference, which succeeds only if
//! nobody else has one, and from then on makes upgrades fail. So a value is never dropped with a
//! count that someone has added or is about to add.

use std::{
    collections::VecDeque,
    hash::{Hash, Hasher},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, TryLockError, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use leapstat::{Duration, Instant};

/// Longer names get no entry of their own, so that a cap on entries is also one on bytes.
pub(crate) const MAX_NAME_BYTES: usize = 256;

/// How many entries one miss may examine. More than one, so that eviction outpaces insertion.
const SWEEP_STEP: usize = 4;

/// How long a busy entry is left alone, which bounds the cost of sweeping under a flood of misses.
const SWEEP_INTERVAL: Duration = Duration::SECOND;

/// State that can be dropped when a fresh value would do as well.
pub(crate) trait Expire {
    fn is_idle(&self, now: Instant) -> bool;
}

/// A name, within whatever `space` stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key<'a> {
    pub(crate) space: u64,
    pub(crate) name: &'a str,
}

impl<'a> From<&'a str> for Key<'a> {
    #[inline]
    fn from(name: &'a str) -> Self {
        Self { space: 0, name }
    }
}

impl Hash for Key<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.name.as_bytes());
        hasher.write_u64(self.space);
    }
}

#[derive(Clone, PartialEq, Eq)]
struct OwnedKey {
    space: u64,
    name: Arc<str>,
}

impl OwnedKey {
    #[inline]
    fn borrowed(&self) -> Key<'_> {
        Key {
            space: self.space,
            name: &self.name,
        }
    }
}

impl Hash for OwnedKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.borrowed().hash(hasher);
    }
}

impl papaya::Equivalent<OwnedKey> for Key<'_> {
    #[inline]
    fn equivalent(&self, key: &OwnedKey) -> bool {
        *self == key.borrowed()
    }
}

struct Resident<V> {
    key: OwnedKey,
    value: Arc<V>,
    examined: Instant,
}

/// In the order in which they were last examined.
type Residents<V> = VecDeque<Resident<V>>;

pub(crate) struct Table<V> {
    index: papaya::HashMap<OwnedKey, Weak<V>, foldhash::fast::RandomState>,
    residents: Mutex<Residents<V>>,
    /// A copy of their number. Relaxed: it only decides whether the lock is worth waiting for.
    len: AtomicUsize,
    capacity: usize,
}

impl<V: Expire> Table<V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            index: papaya::HashMap::default(),
            residents: Mutex::default(),
            len: AtomicUsize::new(0),
            capacity,
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: Key<'_>) -> Option<Arc<V>> {
        let found = self.index.pin().get(&key)?.upgrade();
        found.or_else(|| self.get_after_sweep(key))
    }

    /// The entry is being evicted, and may yet be put back.
    #[cold]
    fn get_after_sweep(&self, key: Key<'_>) -> Option<Arc<V>> {
        self.find(&self.lock(), key)
    }

    /// The value for `key`, made now if it is missing. `None` if there is no room for it.
    #[inline]
    pub(crate) fn get_or_insert(
        &self,
        key: Key<'_>,
        now: Instant,
        make: impl FnOnce() -> V,
    ) -> Option<Arc<V>> {
        self.get(key).or_else(|| {
            self.make_room(key, now)
                .then(|| self.insert(key, now, make))?
        })
    }

    /// Evicts a few idle entries, and says whether `key` is likely to fit. It never waits.
    #[cold]
    pub(crate) fn make_room(&self, key: Key<'_>, now: Instant) -> bool {
        self.sweep(now);
        key.name.len() <= MAX_NAME_BYTES && self.len.load(Relaxed) < self.capacity
    }

    /// Adds an entry unless there is one already, or the table is full.
    #[cold]
    pub(crate) fn insert(
        &self,
        key: Key<'_>,
        now: Instant,
        make: impl FnOnce() -> V,
    ) -> Option<Arc<V>> {
        let mut residents = self.lock();
        self.find(&residents, key).or_else(|| {
            (residents.len() < self.capacity).then(|| self.add(&mut residents, key, now, make()))
        })
    }

    /// Adds an entry that is known to be missing, even to a full table.
    pub(crate) fn force(&self, key: Key<'_>, now: Instant, value: V) -> Arc<V> {
        self.add(&mut self.lock(), key, now, value)
    }

    pub(crate) fn values(&self) -> Vec<Arc<V>> {
        let residents = self.lock();
        residents.iter().map(|each| each.value.clone()).collect()
    }

    /// Examines the few entries that have gone longest without it, unless another caller is at work.
    pub(crate) fn sweep(&self, now: Instant) {
        let mut residents = match self.residents.try_lock() {
            Ok(residents) => residents,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return,
        };
        for _ in 0..SWEEP_STEP {
            let is_due = |first: &Resident<V>| now - first.examined >= SWEEP_INTERVAL;
            if !residents.front().is_some_and(is_due) {
                break;
            }
            let survivor = residents
                .pop_front()
                .and_then(|first| self.examine(first, now));
            residents.extend(survivor);
        }
        self.len.store(residents.len(), Relaxed);
    }

    fn examine(&self, mut resident: Resident<V>, now: Instant) -> Option<Resident<V>> {
        resident.examined = now;
        if Arc::strong_count(&resident.value) > 1 || !resident.value.is_idle(now) {
            return Some(resident);
        }
        resident.value = match Arc::try_unwrap(resident.value) {
            Err(in_use) => in_use,
            Ok(value) if value.is_idle(now) => {
                self.index.pin().remove(&resident.key);
                return None;
            }
            // A call came and went between the two looks.
            Ok(value) => self.publish(resident.key.clone(), value),
        };
        Some(resident)
    }

    fn add(&self, residents: &mut Residents<V>, key: Key<'_>, now: Instant, value: V) -> Arc<V> {
        let key = OwnedKey {
            space: key.space,
            name: key.name.into(),
        };
        let value = self.publish(key.clone(), value);
        residents.push_back(Resident {
            key,
            value: value.clone(),
            examined: now,
        });
        self.len.store(residents.len(), Relaxed);
        value
    }

    fn publish(&self, key: OwnedKey, value: V) -> Arc<V> {
        let value = Arc::new(value);
        self.index.pin().insert(key, Arc::downgrade(&value));
        value
    }

    /// With the lock held, every reference in the index is alive.
    fn find(&self, _locked: &Residents<V>, key: Key<'_>) -> Option<Arc<V>> {
        self.index.pin().get(&key)?.upgrade()
    }

    fn lock(&self) -> MutexGuard<'_, Residents<V>> {
        // Only `make` runs a user's code, and that is before anything has changed.
        self.residents
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests;
