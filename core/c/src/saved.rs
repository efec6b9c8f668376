//! Saving and restoring, which are the same for every type.

use core::{ffi::c_void, ptr::NonNull, slice};

use leapstat::{Clock, Duration, Instant, Persist, persist::RestoreError, time::ResumableClock};

use crate::{status::*, timeline::Timeline};

/// The time that the caller has passed.
struct Given(Instant);

impl Clock for Given {
    fn now(&self) -> Instant {
        self.0
    }
}

/// # Safety
///
/// `bytes` is null, or points to `size` bytes that nothing else is using.
pub(crate) unsafe fn save(
    state: &impl Persist,
    now: Instant,
    (bytes, size): (*mut c_void, usize),
    length: Out<'_, usize>,
) -> Result {
    let bytes = non_null(NonNull::new(bytes))?.as_ptr().cast();
    // SAFETY: the caller's promise.
    let saved = state.save(&Given(now), unsafe {
        slice::from_raw_parts_mut(bytes, size)
    });
    if let Some(length) = length {
        length.write(saved.unwrap_or_else(|error| error.needed()));
    }
    saved.map(drop).or(Err(LEAPSTAT_BUFFER_TOO_SMALL))
}

/// Restores `state`, and moves `timeline` on from `now_us` to where the saved one would be.
///
/// # Safety
///
/// `bytes` is null, or points to `size` bytes that nothing is changing.
pub(crate) unsafe fn restore(
    state: &impl Persist,
    timeline: &Timeline,
    now_us: u64,
    (bytes, size): (*const c_void, usize),
    downtime_us: u64,
) -> Result {
    let bytes = non_null(NonNull::new(bytes.cast_mut()))?.as_ptr().cast();
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice::from_raw_parts(bytes, size) };
    let clock = ResumableClock::new(Given(Instant::from_micros(now_us)));
    match state.restore(bytes, &clock, Duration::from_micros(downtime_us)) {
        Ok(()) => timeline.resume(now_us, clock.now()),
        Err(RestoreError::Foreign) => return Err(LEAPSTAT_NOT_SAVED),
        Err(RestoreError::Damaged) => return Err(LEAPSTAT_DAMAGED),
        Err(_) => return Err(LEAPSTAT_MISMATCHED),
    }
    Ok(())
}
