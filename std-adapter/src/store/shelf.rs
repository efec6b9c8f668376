//! A list whose items are made when first needed, and never move or go.

use std::{iter, sync::OnceLock};

/// It makes them in blocks of `BLOCK`.
pub(super) struct Shelf<T, const BLOCK: usize>(Box<[OnceLock<Box<[T; BLOCK]>>]>);

impl<T, const BLOCK: usize> Shelf<T, BLOCK> {
    pub(super) fn with_capacity(items: usize) -> Self {
        Self(
            iter::repeat_with(OnceLock::new)
                .take(items.div_ceil(BLOCK))
                .collect(),
        )
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        Some(&self.0.get(index / BLOCK)?.get()?[index % BLOCK])
    }

    /// `index` must be within the capacity.
    pub(super) fn get_or_make(&self, index: usize, make: impl FnMut() -> T) -> &T {
        // Through a slice, as a block is too large for the stack.
        let block = || Box::<[T]>::from_iter(iter::repeat_with(make).take(BLOCK)).try_into();
        let block =
            self.0[index / BLOCK].get_or_init(|| block().ok().expect("it is a whole block"));
        &block[index % BLOCK]
    }
}
