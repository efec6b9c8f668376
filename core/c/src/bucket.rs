//! The small token bucket.

use core::{ffi::c_void, mem::MaybeUninit};

use leapstat::{
    Instant,
    tick::{BucketState, TickBucket},
};

use crate::{
    pace::{leapstat_counter, leapstat_pace},
    saved::{restore, save},
    status::*,
    storage::{holding, is_zeros},
    timeline::Timeline,
};

/// What changes in one bucket. Zeros are a full bucket.
#[repr(C)]
pub struct leapstat_bucket_state {
    opaque: [u32; 2],
}

const _: () = assert!(is_zeros(BucketState::new()));

/// A token bucket. It can be `const`, and so stay in flash.
///
/// On a chip with a 32-bit compare-and-swap it needs no critical section. So an NMI may call it, if
/// its counter needs none either. That rules out a `leapstat_clock`.
#[repr(C)]
pub struct leapstat_bucket {
    pace: leapstat_pace,
    counter: leapstat_counter,
    state: *mut leapstat_bucket_state,
}

impl leapstat_bucket {
    #[inline(always)]
    unsafe fn get(&self) -> Result<TickBucket<'_, impl Fn() -> u64>> {
        let (pace, counter) = (self.pace.get()?, non_null(self.counter)?);
        // SAFETY: the header's contract. Any bits are a state.
        let state = non_null(unsafe { holding::<BucketState, _>(self.state).as_ref() })?;
        Ok(TickBucket::new(pace, move || counter(), state))
    }
}

/// Takes `weight` tokens. If it is refused, `retry_ticks` is the time until there are that many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_bucket_take(
    bucket: Option<&leapstat_bucket>,
    weight: u32,
    retry_ticks: Option<&mut MaybeUninit<u32>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let answer = unsafe { non_null(bucket)?.get() }?.try_acquire(weight);
        answer.map_err(|refusal| refuse_in_ticks(refusal, retry_ticks))
    })
}

/// Takes `weight` tokens. If it passes, `suppressed` is how many calls of this function were
/// refused since the last one that did.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_bucket_take_counting(
    bucket: Option<&leapstat_bucket>,
    weight: u32,
    suppressed: Option<&mut MaybeUninit<u32>>,
) -> leapstat_status {
    run(|| {
        let suppressed = non_null(suppressed)?;
        // SAFETY: the header's contract.
        let answer = unsafe { non_null(bucket)?.get() }?.try_acquire_counting(weight);
        suppressed.write(answer.map_err(|refusal| refuse_in_ticks(refusal, None))?);
        Ok(())
    })
}

/// As `leapstat_rate_save`. It needs at most 33 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_bucket_save(
    bucket: Option<&leapstat_bucket>,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        save(
            &non_null(bucket)?.get()?,
            Instant::ZERO,
            (bytes, size),
            length,
        )
    })
}

/// As `leapstat_rate_restore`. Tokens come back for `downtime_us` only, whatever the counter says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_bucket_restore(
    bucket: Option<&leapstat_bucket>,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let limit = non_null(bucket)?.get()?;
        restore(&limit, &Timeline::new(), 0, (bytes, size), downtime_us)
    })
}
