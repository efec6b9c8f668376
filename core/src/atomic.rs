//! The only place that chooses an atomic: the hardware's, an emulation, or loom's.
//!
//! `portable_atomic`'s own fallback is not used. Where there is a 32-bit CAS but no 64-bit one, it
//! is a table of spin locks, which deadlocks when an interrupt preempts their holder.

pub(crate) use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

#[cfg(loom)]
pub(crate) use loom::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};

#[cfg(all(not(loom), target_has_atomic = "64"))]
pub(crate) use core::sync::atomic::fence;
#[cfg(all(not(loom), target_has_atomic = "64"))]
pub(crate) use portable_atomic::AtomicU64;
#[cfg(all(not(loom), target_has_atomic = "32"))]
pub(crate) use portable_atomic::{AtomicU8, AtomicU32};

#[cfg(not(target_has_atomic = "64"))]
mod emulated;
#[cfg(not(target_has_atomic = "64"))]
pub(crate) use emulated::fence;
#[cfg(not(target_has_atomic = "32"))]
pub(crate) type AtomicU8 = emulated::Emulated<u8>;
#[cfg(not(target_has_atomic = "32"))]
pub(crate) type AtomicU32 = emulated::Emulated<u32>;
#[cfg(not(target_has_atomic = "64"))]
pub(crate) type AtomicU64 = emulated::Emulated<u64>;

/// Whether this is a small chip: one whose 64-bit atomics are emulated. It has no cache line to fight
/// over and little flash, so it goes without the shortcuts that make a large processor fast.
pub(crate) const IS_EMULATED: bool = !cfg!(target_has_atomic = "64");

/// Emits a `const fn`, except under loom, whose atomics have no const constructor.
macro_rules! const_fn {
    ($(#[$attribute:meta])* $visibility:vis const fn $($rest:tt)*) => {
        #[cfg(not(loom))]
        $(#[$attribute])* $visibility const fn $($rest)*
        #[cfg(loom)]
        $(#[$attribute])* $visibility fn $($rest)*
    };
}

/// An array of atomics, each built by the same expression.
macro_rules! repeat {
    ($element:expr; $length:expr) => {{
        #[cfg(not(loom))]
        let array = [const { $element }; $length];
        #[cfg(loom)]
        let array = core::array::from_fn(|_| $element);
        array
    }};
}

/// Pauses after a lost CAS, so that the winner keeps the cache line for a few more operations.
#[inline]
pub(crate) fn back_off() {
    // Enough for a CPU whose pause takes only ten cycles.
    const SPINS: u32 = if IS_EMULATED { 0 } else { 96 };
    (0..SPINS).for_each(|_| core::hint::spin_loop());
}
