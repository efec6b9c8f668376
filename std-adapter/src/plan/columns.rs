//! Rules whose states lie side by side, in one row for each key.

use std::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use leapstat::{
    Duration, Instant,
    limit::{Outcome, detached::Word},
};

use crate::{
    keyed::{Birth, Key, MAX_WORDS, Shape, Table},
    kinds::{Footprint, Limiter, Object, Site, State},
};

/// Rules that came in one reload and meet the same calls. Their rows never change shape.
pub(crate) struct Columns {
    salt: Key,
    shape: Shape,
    columns: Vec<Column>,
    /// The longest of theirs.
    pub(super) memory: Duration,
}

struct Column {
    /// As it was at first. A reload can change nothing that its state depends on.
    limiter: Limiter,
    words: Range<usize>,
    /// The rule is gone. Relaxed: seeing that late only delays an eviction.
    is_retired: AtomicBool,
}

impl Columns {
    pub(super) fn new(salt: Key) -> Self {
        Self {
            salt,
            shape: Shape {
                words: 0,
                object_bytes: None,
                weight: 0,
            },
            columns: Vec::new(),
            memory: Duration::ZERO,
        }
    }

    /// Adds a column that counts as `weight` under the cap, if rows have room for it.
    pub(super) fn push(&mut self, limiter: &Limiter, weight: usize) -> Option<usize> {
        let start = self.shape.words;
        match (limiter.footprint(), self.shape.object_bytes) {
            (Footprint::Words(count), None) if start + count <= MAX_WORDS => {
                self.shape.words += count;
            }
            (Footprint::Object(bytes), _) if self.columns.is_empty() => {
                self.shape.object_bytes = Some(bytes + size_of::<([usize; 2], Object)>());
            }
            _ => return None,
        }
        self.shape.weight += weight;
        self.memory = self.memory.max(limiter.memory());
        self.columns.push(Column {
            limiter: limiter.clone(),
            words: start..self.shape.words,
            is_retired: false.into(),
        });
        Some(self.columns.len() - 1)
    }

    pub(super) fn retire(&self, column: usize) {
        self.columns[column].is_retired.store(true, Relaxed);
    }

    #[inline(always)]
    pub(super) fn state<'a>(
        &self,
        column: usize,
        row: &'a [Word],
        object: Option<&'a Object>,
    ) -> State<'a> {
        State {
            words: &row[self.columns[column].words.clone()],
            object,
            node: None,
        }
    }

    pub(super) fn start(&self, birth: &Birth<'_>, site: &Site<'_>) -> Option<Object> {
        let mut object = None;
        for (position, Column { limiter, words, .. }) in self.columns.iter().enumerate() {
            if !birth.is_copy || words.is_empty() {
                object = limiter.start(&birth.words[words.clone()], site);
            }
            let state = self.state(position, birth.words, object.as_ref());
            if let Some(call) = birth.catch_up() {
                let give_back =
                    |hold| limiter.give_back(state, hold, &call, Outcome::Abandoned(None));
                let _ = limiter.take(state, &call, give_back);
            }
        }
        object
    }
}

impl Table for Columns {
    type Object = Object;

    const GRACE: Duration = Duration::SECOND;

    fn shape(&self) -> Shape {
        self.shape
    }

    #[inline(always)]
    fn salt(&self) -> Key {
        self.salt
    }

    fn is_dispensable(&self, object: Option<&Object>) -> bool {
        // A row with an object has one column, and no words.
        object.is_some() && (self.columns[0].limiter).is_dispensable(self.state(0, &[], object))
    }

    fn is_idle(&self, row: &[Word], object: Option<&Object>, now: Instant) -> bool {
        self.columns.iter().enumerate().all(|(position, column)| {
            column.is_retired.load(Relaxed)
                || column
                    .limiter
                    .is_idle(self.state(position, row, object), now)
        })
    }
}
