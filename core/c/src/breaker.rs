//! The circuit breaker.

use core::{ffi::c_void, mem::MaybeUninit, num::NonZeroU32};

use leapstat::{
    Breaker, BreakerPolicy, Call, Check, Duration, Instant, Ratio, Window,
    limit::{BreakerHold, BreakerState, Outcome},
};

use crate::{
    entry::{Held, Running, leapstat_entry},
    saved::{restore, save},
    status::*,
    storage::{Opaque, leapstat_word},
};

/// A trigger: more than `threshold` percent of calls failed. A threshold of 100 need only be reached.
pub const LEAPSTAT_ERROR_PERCENT: u32 = 1;
/// A trigger: more than `threshold` calls failed.
pub const LEAPSTAT_ERROR_COUNT: u32 = 2;
/// A trigger: more than `threshold` percent of calls took longer than `slow_us`.
pub const LEAPSTAT_SLOW_PERCENT: u32 = 3;

/// When a breaker opens, and for how long. A field that has a default takes it when it is zero.
#[repr(C)]
pub struct leapstat_breaker_policy {
    /// `LEAPSTAT_ERROR_PERCENT`, `LEAPSTAT_ERROR_COUNT` or `LEAPSTAT_SLOW_PERCENT`.
    trigger: u32,
    threshold: u32,
    /// Above zero for `LEAPSTAT_SLOW_PERCENT`, and otherwise zero.
    slow_us: u32,
    /// The window that calls are counted in, in four buckets: 10 s by default.
    window_ms: u32,
    /// The fewest calls that can open it: 5 by default.
    min_calls: u32,
    /// How long it refuses everything before it lets a probe through: 10 s by default.
    open_ms: u32,
    /// When a probe that has not exited is replaced: 60 s by default.
    probe_timeout_ms: u32,
}

impl leapstat_breaker_policy {
    fn get(&self) -> Result<BreakerPolicy> {
        let ratio = Ratio::percent(self.threshold);
        let slow = Duration::from_micros(self.slow_us.into());
        let policy = match (self.trigger, self.threshold, self.slow_us) {
            (LEAPSTAT_ERROR_PERCENT, ..=100, 0) => BreakerPolicy::error_ratio(ratio),
            (LEAPSTAT_ERROR_COUNT, count, 0) => BreakerPolicy::error_count(count),
            (LEAPSTAT_SLOW_PERCENT, ..=100, 1..) => BreakerPolicy::slow_ratio(ratio, slow),
            _ => return Err(LEAPSTAT_BAD_SETTING),
        };
        let millis_or = |millis: u32, default| match millis {
            0 => default,
            _ => Duration::from_millis(millis.into()),
        };
        let length = millis_or(self.window_ms, policy.window().length());
        let window = Window::try_new(length, policy.window().buckets());
        let min_calls = NonZeroU32::new(self.min_calls).map_or(policy.min_calls(), u32::from);
        Ok(policy
            .with_window(window.or(Err(LEAPSTAT_BAD_SETTING))?)
            .with_min_calls(min_calls)
            .with_open_time(millis_or(self.open_ms, policy.open_time()))
            .with_probe_timeout(millis_or(self.probe_timeout_ms, policy.probe_timeout())))
    }
}

/// Stops calls to something that is failing or slow, and probes until it has recovered.
#[repr(C)]
pub struct leapstat_breaker {
    opaque: [leapstat_word; 24],
}

impl Opaque for leapstat_breaker {
    type Value = Breaker;
}

/// Whether a breaker lets calls through.
#[repr(i32)]
pub enum leapstat_breaker_state {
    /// Calls pass, and their outcomes are counted.
    LEAPSTAT_CLOSED,
    /// Calls are refused.
    LEAPSTAT_OPEN,
    /// One probe may pass, and its outcome decides.
    LEAPSTAT_HALF_OPEN,
}

impl Held for (&Breaker, BreakerHold) {
    fn end(self, arrival: Instant, outcome: Outcome) {
        self.0.release(self.1, &Call::at(arrival), outcome);
    }
}

/// Makes a closed breaker. It keeps no pointer to `policy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_breaker_init(
    breaker: *mut leapstat_breaker,
    policy: Option<&leapstat_breaker_policy>,
) -> leapstat_status {
    run(|| {
        let closed = Breaker::try_with_observer(non_null(policy)?.get()?, ());
        // SAFETY: the header's contract.
        unsafe { Opaque::init(breaker, closed.or(Err(LEAPSTAT_BAD_SETTING))?) }
    })
}

/// Admits a call, whose outcome is counted when `entry` exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_breaker_enter(
    breaker: *mut leapstat_breaker,
    now_us: u64,
    entry: Option<&mut MaybeUninit<leapstat_entry>>,
    retry_us: Option<&mut MaybeUninit<u64>>,
) -> leapstat_status {
    run(|| {
        let running = Running::clear(entry)?;
        // SAFETY: the header's contract.
        let (breaker, now) = unsafe { Opaque::count_at(breaker, now_us) }?;
        let answer = breaker.acquire(&Call::at(now));
        let (hold, _) = answer.map_err(|refusal| refuse(refusal, retry_us))?;
        running.start(now_us, now, (breaker, hold))
    })
}

/// Writes its state. An open breaker becomes half-open only when a call arrives to probe it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_breaker_read(
    breaker: *mut leapstat_breaker,
    state: Option<&mut MaybeUninit<leapstat_breaker_state>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let breaker = &unsafe { Opaque::get(breaker) }?.value;
        non_null(state)?.write(match breaker.state() {
            BreakerState::Closed => leapstat_breaker_state::LEAPSTAT_CLOSED,
            BreakerState::Open => leapstat_breaker_state::LEAPSTAT_OPEN,
            BreakerState::HalfOpen => leapstat_breaker_state::LEAPSTAT_HALF_OPEN,
        });
        Ok(())
    })
}

/// As `leapstat_rate_save`. It saves whether it is open, and the counts of its window.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_breaker_save(
    breaker: *mut leapstat_breaker,
    now_us: u64,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let (value, now) = Opaque::read_at(breaker, now_us)?;
        save(value, now, (bytes, size), length)
    })
}

/// As `leapstat_rate_restore`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_breaker_restore(
    breaker: *mut leapstat_breaker,
    now_us: u64,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let stored = Opaque::get(breaker)?;
        restore(
            &stored.value,
            &stored.timeline,
            now_us,
            (bytes, size),
            downtime_us,
        )
    })
}
