//! Rust values in storage that C has declared, with every size checked at compile time.
//!
//! Such storage changes while it is shared, so it is never borrowed as its C type.

use core::{mem::ManuallyDrop, ptr::NonNull, slice};

use leapstat::{Instant, limit::detached::Word};

use crate::{status::*, timeline::Timeline};

/// A unit of storage. Only the library reads or writes it.
#[repr(C, align(8))]
pub struct leapstat_word {
    opaque: u64,
}

/// Does not compile unless a `T` fits in an `S`.
#[inline(always)]
pub(crate) const fn holding<T, S>(storage: *mut S) -> *mut T {
    const { assert!(size_of::<T>() <= size_of::<S>() && align_of::<T>() <= align_of::<S>()) };
    storage.cast()
}

/// Whether C's zeroed storage is `value`. It does not compile if `value` has padding.
pub(crate) const fn is_zeros<T>(value: T) -> bool {
    let value = ManuallyDrop::new(value);
    // SAFETY: it is run only at compile time, where a read of padding is an error.
    let mut bytes =
        unsafe { slice::from_raw_parts((&raw const value).cast::<u8>(), size_of::<T>()) };
    while let [0, rest @ ..] = bytes {
        bytes = rest;
    }
    bytes.is_empty()
}

/// # Safety
///
/// `words` is null, or points to `count` words that live for `'a`.
pub(crate) unsafe fn words_at<'a>(words: *mut leapstat_word, count: usize) -> Result<&'a [Word]> {
    const { assert!(size_of::<Word>() == size_of::<leapstat_word>()) };
    let words = non_null(NonNull::new(holding::<Word, _>(words)))?;
    // SAFETY: the caller's promise. Any bits are a word.
    Ok(unsafe { slice::from_raw_parts(words.as_ptr(), count) })
}

/// Marks initialised storage. Stray bytes are unlikely to match it.
const READY: u32 = 0x4C53_7264;

/// What an `_init` function writes.
#[repr(C)]
pub(crate) struct Stored<T> {
    mark: u32,
    pub(crate) timeline: Timeline,
    pub(crate) value: T,
}

/// A C type that an `_init` function fills.
pub(crate) trait Opaque: Sized {
    type Value;

    /// # Safety
    ///
    /// `this` is null, or nothing else is using it.
    #[inline(always)]
    unsafe fn init(this: *mut Self, value: Self::Value) -> Result {
        let stored = non_null(NonNull::new(holding(this)))?;
        let (mark, timeline) = (READY, Timeline::new());
        // SAFETY: the caller's promise, and it fits.
        unsafe {
            stored.write(Stored {
                mark,
                timeline,
                value,
            })
        };
        Ok(())
    }

    /// # Safety
    ///
    /// `this` is null, or is zeros or initialised, and lives for `'a`.
    #[inline(always)]
    unsafe fn get<'a>(this: *mut Self) -> Result<&'a Stored<Self::Value>> {
        let stored = non_null(NonNull::new(holding::<Stored<Self::Value>, _>(this)))?.as_ptr();
        // SAFETY: the caller's promise. The value is borrowed only if `init` has written it.
        unsafe {
            match (*stored).mark {
                READY => Ok(&*stored),
                _ => Err(LEAPSTAT_NOT_INITIALISED),
            }
        }
    }

    /// The value, and the time at which to read it.
    ///
    /// # Safety
    ///
    /// As for `get`.
    #[inline(always)]
    unsafe fn read_at<'a>(this: *mut Self, now_us: u64) -> Result<(&'a Self::Value, Instant)> {
        // SAFETY: the caller's promise.
        let stored = unsafe { Self::get(this) }?;
        Ok((&stored.value, stored.timeline.check(now_us)?))
    }

    /// The value, and the time at which to count in it.
    ///
    /// # Safety
    ///
    /// As for `get`.
    #[inline(always)]
    unsafe fn count_at<'a>(this: *mut Self, now_us: u64) -> Result<(&'a Self::Value, Instant)> {
        // SAFETY: the caller's promise.
        let stored = unsafe { Self::get(this) }?;
        Ok((&stored.value, stored.timeline.advance(now_us)?))
    }
}
