//! The only place where the adapter's own protocols choose between real primitives and loom's.

use std::sync::PoisonError;
#[cfg(not(loom))]
pub(crate) use std::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicU32, fence},
};

#[cfg(loom)]
pub(crate) use harness::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicU32, fence},
};

/// For data that no panic leaves half changed, as no user's code runs under the lock.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
