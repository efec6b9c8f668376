//! A store with one rate for each key.

use std::sync::Arc;

use leapstat::{
    Call, Duration, Instant, Rate, Refusal,
    limit::detached::{Detached, Meter, Word},
};

use super::{Birth, Caps, Key, Shape, Store, Table};

pub(crate) struct Rates {
    pub(crate) rate: Arc<Meter>,
    pub(crate) store: Store<Meter>,
}

/// It is alone in its store, so it needs no salt.
impl Table for Meter {
    type Object = ();

    const GRACE: Duration = Duration::SECOND;

    fn shape(&self) -> Shape {
        Shape {
            words: self.words(),
            object_bytes: None,
            weight: 1,
        }
    }

    #[inline]
    fn salt(&self) -> Key {
        Key::default()
    }

    fn is_idle(&self, row: &[Word], _: Option<&()>, now: Instant) -> bool {
        Detached::is_idle(self, &row[..self.words()], now)
    }
}

impl Rates {
    pub(crate) fn new(rate: Rate, capacity: usize) -> Self {
        Self {
            rate: Arc::new(Meter::new(&rate)),
            store: Store::new(Caps::of(capacity)),
        }
    }

    #[inline]
    pub(crate) fn acquire(&self, key: Key, call: &Call) -> Result<(), Refusal> {
        let start = |birth: Birth<'_>| {
            if !birth.is_copy {
                self.rate.reset(birth.words);
            }
            if let Some(call) = birth.catch_up() {
                let _ = self.rate.acquire(birth.words, &call);
            }
            None
        };
        let row = self
            .store
            .pin(&self.rate, key, call.arrival(), start, || ());
        self.rate
            .acquire(&row.words[..self.rate.words()], call)
            .map(drop)
    }
}
