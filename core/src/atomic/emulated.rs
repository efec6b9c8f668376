//! An atomic word for targets that lack one: each operation is one short critical section.
//!
//! Critical sections are totally ordered, which satisfies every memory ordering.

#![allow(missing_docs, reason = "the methods are those of an atomic")]

use core::{cell::Cell, fmt, ops::BitXor, sync::atomic::Ordering};

use critical_section::Mutex;

/// A fence between operations on emulated words, which are ordered without one.
///
/// Some chips, such as the MSP430, have no fence to compile to.
#[inline]
pub(crate) fn fence(_: Ordering) {}

// Public, as a sealed trait names it and it is the `Word` of a detached limit.
pub struct Emulated<T>(Mutex<Cell<T>>);

impl<T: Copy + Default + PartialEq + BitXor<Output = T>> Emulated<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(Cell::new(value)))
    }

    #[inline]
    fn with<R>(&self, operation: impl FnOnce(&Cell<T>) -> R) -> R {
        critical_section::with(|section| operation(self.0.borrow(section)))
    }

    #[inline]
    pub fn load(&self, _: Ordering) -> T {
        match size_of::<T>() > size_of::<usize>() {
            true => self.load_wide(),
            false => self.with(Cell::get),
        }
    }

    /// Not inlined, as a call takes a fifth of the flash that the section does.
    #[inline(never)]
    fn load_wide(&self) -> T {
        self.with(Cell::get)
    }

    /// Inlined, it would let the optimiser move the work of computing `value` into the section.
    #[inline(never)]
    pub fn store(&self, value: T, _: Ordering) {
        self.with(|word| word.set(value));
    }

    #[inline]
    pub fn compare_exchange(&self, expected: T, new: T, _: Ordering, _: Ordering) -> Result<T, T> {
        match self.replace_if(expected, new) {
            difference if difference == T::default() => Ok(expected),
            difference => Err(difference ^ expected),
        }
    }

    /// Returns the bits in which the word differed from `expected`, which leaves the caller less to
    /// compare. Not inlined, for the same reason as `store`.
    #[inline(never)]
    fn replace_if(&self, expected: T, new: T) -> T {
        self.with(|word| {
            let difference = word.get() ^ expected;
            if difference == T::default() {
                word.set(new);
            }
            difference
        })
    }

    /// `next` runs outside the critical section, so its length never adds to interrupt latency.
    pub fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        mut next: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        loop {
            let current = self.load(failure);
            let new = next(current).ok_or(current)?;
            if (self.compare_exchange(current, new, success, failure)).is_ok() {
                return Ok(current);
            }
        }
    }
}

macro_rules! fetch_add {
    ($word:ty) => {
        impl Emulated<$word> {
            #[inline]
            pub fn fetch_add(&self, amount: $word, _: Ordering) -> $word {
                self.with(|word| word.replace(word.get().wrapping_add(amount)))
            }
        }
    };
}

fetch_add!(u64);
#[cfg(not(target_has_atomic = "32"))]
fetch_add!(u32);

impl<T: Copy + fmt::Debug> fmt::Debug for Emulated<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        critical_section::with(|section| self.0.borrow(section).get()).fmt(f)
    }
}
