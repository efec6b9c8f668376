//! The minimum, maximum and mean of signed values.

use core::{ffi::c_void, mem::MaybeUninit};

use leapstat::{Duration, Samples};

use crate::{
    saved::{restore, save},
    status::*,
    storage::{Opaque, leapstat_word},
};

/// Signed values, such as a sensor's, over a sliding window of five buckets.
#[repr(C)]
pub struct leapstat_samples {
    opaque: [leapstat_word; 34],
}

impl Opaque for leapstat_samples {
    /// Five buckets divide any whole number of milliseconds.
    type Value = Samples<5>;
}

/// The values in one window of a `leapstat_samples`.
#[repr(C)]
pub struct leapstat_summary {
    count: u64,
    min: i32,
    max: i32,
    /// Rounded to the nearest whole number.
    mean: i32,
    /// Zero, as is `mean`, if one bucket's values add up to 2^47, which is too much to hold.
    has_mean: u32,
}

/// Makes an empty window that is `window_ms` long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_samples_init(
    samples: *mut leapstat_samples,
    window_ms: u32,
) -> leapstat_status {
    run(|| {
        let empty = Samples::try_new(Duration::from_millis(window_ms.into()));
        // SAFETY: the header's contract.
        unsafe { Opaque::init(samples, empty.or(Err(LEAPSTAT_BAD_SETTING))?) }
    })
}

/// Records a value that was measured at `now_us`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_samples_record(
    samples: *mut leapstat_samples,
    value: i32,
    now_us: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let (samples, now) = unsafe { Opaque::count_at(samples, now_us) }?;
        samples.record(value, now);
        Ok(())
    })
}

/// Sums up the window that ends at `now_us`. It returns `LEAPSTAT_NONE` if that has no value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_samples_read(
    samples: *mut leapstat_samples,
    now_us: u64,
    summary: Option<&mut MaybeUninit<leapstat_summary>>,
) -> leapstat_status {
    run(|| {
        let summary = non_null(summary)?;
        // SAFETY: the header's contract.
        let (samples, now) = unsafe { Opaque::read_at(samples, now_us) }?;
        let window = samples.summary(now).ok_or(LEAPSTAT_NONE)?;
        let mean = window.mean();
        summary.write(leapstat_summary {
            count: window.count(),
            min: window.min(),
            max: window.max(),
            mean: mean.unwrap_or(0),
            has_mean: mean.is_some().into(),
        });
        Ok(())
    })
}

/// As `leapstat_rate_save`. It needs more bytes for each bucket that has a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_samples_save(
    samples: *mut leapstat_samples,
    now_us: u64,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let (value, now) = Opaque::read_at(samples, now_us)?;
        save(value, now, (bytes, size), length)
    })
}

/// As `leapstat_rate_restore`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_samples_restore(
    samples: *mut leapstat_samples,
    now_us: u64,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let stored = Opaque::get(samples)?;
        restore(
            &stored.value,
            &stored.timeline,
            now_us,
            (bytes, size),
            downtime_us,
        )
    })
}
