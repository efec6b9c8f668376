//! A limit on the weight in any span of time.

use core::mem::MaybeUninit;

use leapstat::{Duration, Instant, Rate, RateLimit};

use crate::{
    status::*,
    storage::{Opaque, leapstat_word},
};

/// A limit on the weight in any span of time, as a duty cycle needs.
#[repr(C)]
pub struct leapstat_rate {
    opaque: [leapstat_word; 13],
}

impl Opaque for leapstat_rate {
    type Value = RateLimit;
}

/// Makes an unused limit of `limit` in any span of `window_ms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_rate_init(
    rate: *mut leapstat_rate,
    limit: u32,
    window_ms: u32,
) -> leapstat_status {
    run(|| {
        let settings = Rate::try_new(limit, Duration::from_millis(window_ms.into()));
        let limit = settings.and_then(RateLimit::try_sized);
        // SAFETY: the header's contract.
        unsafe { Opaque::init(rate, limit.or(Err(LEAPSTAT_BAD_SETTING))?) }
    })
}

/// Counts `weight`, if it fits. If it is refused, `retry_us` is the time until it would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_rate_take(
    rate: *mut leapstat_rate,
    weight: u32,
    now_us: u64,
    retry_us: Option<&mut MaybeUninit<u64>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let limit = unsafe { Opaque::get(rate) }?;
        let answer = limit.try_acquire(weight, Instant::from_micros(now_us));
        answer.map_err(|refusal| refuse(refusal, retry_us))
    })
}

/// Writes the most weight that would fit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_rate_available(
    rate: *mut leapstat_rate,
    now_us: u64,
    weight: Option<&mut MaybeUninit<u32>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let limit = unsafe { Opaque::get(rate) }?;
        non_null(weight)?.write(limit.available(Instant::from_micros(now_us)));
        Ok(())
    })
}
