//! A list whose items are made when first needed, and never move or go.

use std::{array, sync::OnceLock};

const BLOCK: usize = if cfg!(loom) { 4 } else { 128 };

type Block<T> = [OnceLock<Box<T>>; BLOCK];

/// Two levels, so that a large one takes little memory while it is empty.
pub(super) struct Shelf<T>(Box<[OnceLock<Box<Block<T>>>]>);

impl<T> Shelf<T> {
    pub(super) fn with_capacity(items: usize) -> Self {
        Self(
            (0..items.div_ceil(BLOCK))
                .map(|_| OnceLock::new())
                .collect(),
        )
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        Some(self.0.get(index / BLOCK)?.get()?[index % BLOCK].get()?)
    }

    /// `index` must be within the capacity.
    pub(super) fn fill(&self, index: usize, make: impl FnOnce() -> T) {
        let empty = || Box::new(array::from_fn(|_| OnceLock::new()));
        self.0[index / BLOCK].get_or_init(empty)[index % BLOCK].get_or_init(|| Box::new(make()));
    }
}
