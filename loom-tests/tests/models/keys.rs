//! A key has one state at a time, however its look-up overlaps the making, moving and eviction of rows.
//!
//! A page has ten words here, so it holds three rows of one word of state, or two of three words.

use std::sync::Arc;

use harness::{Model, sync::atomic::Ordering::Relaxed};
use leapstat::{Instant, limit::detached::Word};

use crate::{
    at,
    store::{Key, Past, QuotaId, Store, Table, Trace},
};

const LIMIT: u64 = 2;
const SECONDS: u64 = 5;

/// Admits [`LIMIT`] calls until [`SECONDS`] after the first. Its word is `until:56 | calls:8`.
struct Quota {
    words: usize,
}

impl Quota {
    fn id(&self) -> QuotaId {
        QuotaId(self.words as u64)
    }
}

impl Table for Quota {
    fn salt(&self) -> Key {
        Key(0, (self.words as u64 - 1) << 40)
    }

    fn words(&self) -> usize {
        self.words
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        at(words[0].load(Relaxed) >> 8)
    }

    fn spent(&self, words: &[Word], _: Instant, visit: &mut dyn FnMut(QuotaId, Trace)) -> u64 {
        let word = words[0].load(Relaxed);
        let (weight, time, idle_from) = (
            (word & 0xFF) as u32,
            at((word >> 8).saturating_sub(SECONDS)),
            at(word >> 8),
        );
        if weight > 0 {
            visit(
                self.id(),
                Trace {
                    weight,
                    time,
                    idle_from,
                },
            );
        }
        weight.into()
    }

    fn start(&self, words: &[Word], past: &Past<'_, Self>, now: Instant) {
        if let Some(trace) = past.trace(self.id(), now) {
            words[0].store(
                trace.idle_from.as_secs() << 8 | u64::from(trace.weight),
                Relaxed,
            );
        }
    }
}

struct Keys {
    store: Store<Quota>,
    narrow: Arc<Quota>,
    wide: Arc<Quota>,
}

/// They start in one chain, and part as the index grows.
fn key(name: u64) -> Key {
    Key(name, name << 32)
}

impl Keys {
    /// `None` if there is no room. Otherwise the second until which the call counts, if it passes.
    fn try_call(&self, table: &Arc<Quota>, key: Key, second: u64) -> Option<Option<u64>> {
        let row = self.store.pin(table, key, at(second))?;
        let second = second.max(row.earliest.as_secs());
        let next = |word: u64| match word >> 8 <= second {
            true => Some((second + SECONDS) << 8 | 1),
            false => (word & 0xFF < LIMIT).then_some(word + 1),
        };
        Some(
            row.words[0]
                .fetch_update(Relaxed, Relaxed, next)
                .ok()
                .and_then(next)
                .map(|word| word >> 8),
        )
    }

    fn passes(&self, name: u64, second: u64) -> bool {
        self.try_call(&self.narrow, key(name), second)
            .flatten()
            .is_some()
    }

    /// How many more calls of a key pass.
    fn left(&self, name: u64, second: u64) -> usize {
        (0..LIMIT).filter(|_| self.passes(name, second)).count()
    }

    fn rows(&self) -> usize {
        self.store.usage(at(0)).0
    }
}

/// A store of so many pages, after one call for each name and second.
fn after<R: Send + 'static>(pages: usize, calls: &'static [(u64, u64)]) -> Model<Keys, R> {
    Model::new(move || {
        let [narrow, wide] = [1, 3].map(|words| Arc::new(Quota { words }));
        let keys = Keys {
            store: Store::with_capacity(2 * pages),
            narrow,
            wide,
        };
        assert!(
            calls
                .iter()
                .all(|&(name, second)| keys.passes(name, second))
        );
        keys
    })
}

fn call(name: u64, second: u64) -> impl Fn(&Keys) -> bool {
    move |keys| keys.passes(name, second)
}

#[test]
fn racing_first_calls_get_one_row() {
    after(1, &[])
        .caller(call(1, 0))
        .caller(call(1, 0))
        .check_threads(|keys, passed| {
            assert_eq!(
                (passed, keys.rows(), keys.left(1, 0)),
                (&[true; 2][..], 1, 0)
            );
        });
}

#[test]
fn a_key_keeps_its_row_while_its_chain_is_split() {
    after(2, &[(2, 0)])
        .caller(call(2, 0))
        .caller(call(1, 0))
        .check_threads(|keys, passed| {
            assert_eq!(
                (passed, keys.rows(), keys.left(2, 0)),
                (&[true; 2][..], 2, 0)
            );
        });
}

const FULL_PAGE: &[(u64, u64)] = &[(1, 0), (2, 0), (3, 0)];

#[test]
fn a_call_that_overlaps_the_eviction_of_its_idle_row_is_not_forgotten() {
    after(1, FULL_PAGE)
        .caller(call(1, 9))
        .caller(call(4, 9))
        .check_threads(|keys, passed| {
            assert_eq!(
                (passed, keys.left(1, 9), keys.left(4, 9)),
                (&[true; 2][..], 1, 1)
            );
        });
}

#[test]
fn a_row_that_goes_to_another_key_counts_for_that_one_alone() {
    // The hashes are equal, so only the tags tell the keys apart.
    let twin = |keys: &Keys| {
        keys.try_call(&keys.narrow, Key(1, 9 << 32), 9)
            .flatten()
            .is_some()
    };
    after(1, FULL_PAGE)
        .caller(call(1, 9))
        .caller(twin)
        .check_threads(move |keys, passed| {
            assert_eq!((passed, keys.left(1, 9)), (&[true; 2][..], 1));
            assert!(twin(keys) && !twin(keys));
        });
}

#[test]
fn a_call_that_overlaps_the_displacement_of_its_row_is_in_the_trace() {
    after(1, FULL_PAGE)
        .caller(call(1, 0))
        .caller(call(4, 0))
        .check_threads(|keys, passed| {
            assert_eq!((passed[0], keys.left(1, 0)), (true, 0));
        });
}

#[test]
fn a_call_that_overlaps_the_move_of_its_row_moves_with_it() {
    // The new table takes the first page, whose one busy row moves to the second.
    let wide = |keys: &Keys| keys.try_call(&keys.wide, key(9), 9).is_some();
    after(2, &[(1, 0), (2, 0), (3, 0), (4, 0), (1, 8), (4, 8)])
        .caller(call(1, 9))
        .caller(wide)
        .check_threads(|keys, passed| {
            assert_eq!((passed[0], keys.left(1, 9), keys.left(4, 9)), (true, 0, 1));
        });
}

#[test]
fn a_page_that_goes_to_a_table_of_another_width_takes_no_call_of_the_first() {
    let wide = |keys: &Keys| {
        keys.try_call(&keys.wide, key(2), 9)
            .map(|until| until.is_some())
    };
    after(1, FULL_PAGE)
        .caller(|keys| {
            keys.try_call(&keys.narrow, key(2), 9)
                .map(|until| until.is_some())
        })
        .caller(wide)
        .check_threads(move |keys, passed| {
            assert!(!passed.contains(&Some(false)));
            if passed[1].is_some() {
                assert_eq!([wide(keys), wide(keys)], [Some(true), Some(false)]);
            }
        });
}

#[test]
fn a_late_call_counts_in_its_old_window_or_after_it() {
    after(1, &[(1, 0), (1, 0), (2, 0), (3, 0)])
        .caller(|keys| keys.try_call(&keys.narrow, key(1), 1).flatten())
        .caller(|keys| keys.try_call(&keys.narrow, key(4), 9).flatten())
        .check_threads(|_, until| {
            assert!(matches!(until, [None | Some(10), Some(14)]), "{until:?}")
        });
}
