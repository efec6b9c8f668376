//! The system clock, and an engine's choice between it and another.

use std::{
    fmt,
    sync::{Arc, LazyLock},
    time::{SystemTime, UNIX_EPOCH},
};

use leapstat::{Clock, Duration, Instant};

/// Monotonic time from the CPU's counter, or from the operating system where that is unreliable.
///
/// It starts at the Unix time of its first use in the process, so buckets begin on the wall clock's
/// seconds. From then on, changes of wall time do not move it. It needs no thread. The first one in
/// a process takes up to 200 ms to calibrate.
///
/// ```
/// use leapstat_std::{Clock, Rate, RateLimit, SystemClock};
///
/// static LOG_LINES: RateLimit = RateLimit::new(Rate::per_second(100));
///
/// let clock = SystemClock::new();
/// assert!(LOG_LINES.try_acquire(1, clock.now()).is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct SystemClock {
    counter: quanta::Clock,
    first_tick: u64,
    /// In units of 2⁻⁶⁴ µs, so that the high half of one multiplication is the elapsed time.
    tick_length: u64,
    start: Instant,
}

/// Shared, so that all system clocks agree.
static CALIBRATED: LazyLock<SystemClock> = LazyLock::new(|| {
    const SAMPLE_BITS: u32 = 40;
    let counter = quanta::Clock::new();
    let first_tick = counter.raw();
    let sample = counter.delta_as_nanos(first_tick, first_tick + (1 << SAMPLE_BITS));
    let tick_length = (u128::from(sample) << (u64::BITS - SAMPLE_BITS)) / 1_000;
    let since_epoch = UNIX_EPOCH.elapsed().unwrap_or_default();
    SystemClock {
        counter,
        first_tick,
        tick_length: tick_length.try_into().unwrap_or(u64::MAX),
        start: Instant::ZERO + since_epoch.into(),
    }
});

impl SystemClock {
    /// The process's clock.
    pub fn new() -> Self {
        CALIBRATED.clone()
    }

    /// What the wall clock, as it is set now, says of `instant`.
    pub fn system_time(&self, instant: Instant) -> SystemTime {
        let (now, wall) = (self.now(), SystemTime::now());
        wall + (instant - now).into() - std::time::Duration::from(now - instant)
    }
}

impl Default for SystemClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> Instant {
        // Another core's counter can be a little behind the one that gave the first tick.
        let ticks = self.counter.raw().saturating_sub(self.first_tick);
        let micros = (u128::from(ticks) * u128::from(self.tick_length)) >> u64::BITS;
        self.start + Duration::from_micros(micros as u64)
    }
}

/// Keeps the clock out of the engine's type, without a virtual call for the usual one.
#[derive(Clone)]
pub(crate) enum EngineClock {
    System(SystemClock),
    Custom(Arc<dyn Clock + Send + Sync>),
}

impl EngineClock {
    pub(crate) fn system_time(&self, instant: Instant) -> SystemTime {
        match self {
            Self::System(clock) => clock.system_time(instant),
            Self::Custom(_) => UNIX_EPOCH + (instant - Instant::ZERO).into(),
        }
    }
}

impl Clock for EngineClock {
    #[inline]
    fn now(&self) -> Instant {
        match self {
            Self::System(clock) => clock.now(),
            Self::Custom(clock) => clock.now(),
        }
    }
}

impl fmt::Debug for EngineClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Clock").field(&self.now()).finish()
    }
}
