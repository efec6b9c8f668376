//! What every function returns, and how results reach C.

use core::mem::MaybeUninit;

use leapstat::{Duration, Refusal, limit::Retry, tick::TickRefusal};

pub(crate) use leapstat_status::*;

/// What nearly every function returns. Below zero is a mistake in the call.
#[repr(i32)]
pub enum leapstat_status {
    /// It is done, or the call is admitted.
    LEAPSTAT_OK = 0,
    /// The call is refused for now. The time to retry is zero if it depends on other calls.
    LEAPSTAT_REFUSED = 1,
    /// The call can never pass, as it outweighs the limit or the burst.
    LEAPSTAT_TOO_HEAVY = 2,
    /// There is nothing to report.
    LEAPSTAT_NONE = 3,
    /// The call is refused, as the table of senders has no room for this one.
    LEAPSTAT_TABLE_FULL = 4,
    /// The bytes are not saved state, as in erased flash or in RAM that has lost power.
    LEAPSTAT_NOT_SAVED = 5,
    /// The saved state is cut short, or fails its checksum.
    LEAPSTAT_DAMAGED = 6,
    /// The state was saved from another type or window, or by a later release.
    LEAPSTAT_MISMATCHED = 7,
    /// A pointer is null, in the arguments or in a limit's settings.
    LEAPSTAT_NULL_POINTER = -1,
    /// A setting or an argument is out of range.
    LEAPSTAT_BAD_SETTING = -2,
    /// The storage is still zeros: it has had no successful `_init`.
    LEAPSTAT_NOT_INITIALISED = -3,
    /// The entry was refused, or has exited already.
    LEAPSTAT_NOT_ENTERED = -4,
    /// `now_us` is about 9 s or more behind a time that was given before, as when a 32-bit count of
    /// microseconds has wrapped. `leapstat_clock` extends such a count.
    LEAPSTAT_CLOCK_WENT_BACK = -5,
    /// The state does not fit in the bytes that were given. They now hold no saved state.
    LEAPSTAT_BUFFER_TOO_SMALL = -6,
}

pub(crate) type Result<T = ()> = core::result::Result<T, leapstat_status>;

/// A pointer to where C wants a result.
pub(crate) type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Runs the body of a function, in which `?` returns a status.
#[inline(always)]
pub(crate) fn run(body: impl FnOnce() -> Result) -> leapstat_status {
    body().err().unwrap_or(LEAPSTAT_OK)
}

#[inline(always)]
pub(crate) fn non_null<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(LEAPSTAT_NULL_POINTER)
}

#[inline(always)]
pub(crate) fn require(is_in_range: bool) -> Result {
    is_in_range.then_some(()).ok_or(LEAPSTAT_BAD_SETTING)
}

pub(crate) fn refuse(refusal: Refusal, retry_us: Out<'_, u64>) -> leapstat_status {
    if let Some(retry_us) = retry_us {
        retry_us.write(refusal.retry_after().map_or(0, Duration::as_micros));
    }
    match refusal.retry() {
        Retry::Never => LEAPSTAT_TOO_HEAVY,
        _ => LEAPSTAT_REFUSED,
    }
}

#[inline(always)]
pub(crate) fn refuse_in_ticks(refusal: TickRefusal, retry_ticks: Out<'_, u32>) -> leapstat_status {
    if let Some(retry_ticks) = retry_ticks {
        retry_ticks.write(refusal.retry_after().unwrap_or(0));
    }
    match refusal.retry_after() {
        _ if refusal.is_table_full() => LEAPSTAT_TABLE_FULL,
        None => LEAPSTAT_TOO_HEAVY,
        Some(_) => LEAPSTAT_REFUSED,
    }
}
