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
    /// In units of 2⁻⁶⁴ µs, so that the high half of one multiplication is the elapsed time.
    tick_length: u64,
    /// The Unix time of tick 0, in microseconds, or 0 if the wall clock puts that before 1970.
    offset: u64,
}

/// Shared, so that all system clocks agree.
static CALIBRATED: LazyLock<SystemClock> = LazyLock::new(|| {
    const SAMPLE_BITS: u32 = 40;
    let counter = quanta::Clock::new();
    let tick = counter.raw();
    let since_epoch = Duration::from(UNIX_EPOCH.elapsed().unwrap_or_default());
    let sample = counter.delta_as_nanos(tick, tick + (1 << SAMPLE_BITS));
    let tick_length = (u128::from(sample) << (u64::BITS - SAMPLE_BITS)) / 1_000;
    let tick_length = tick_length.try_into().unwrap_or(u64::MAX);
    let offset = since_epoch
        .as_micros()
        .saturating_sub(elapsed_micros(tick, tick_length));
    SystemClock {
        counter,
        tick_length,
        offset,
    }
});

#[inline]
fn elapsed_micros(ticks: u64, tick_length: u64) -> u64 {
    ((u128::from(ticks) * u128::from(tick_length)) >> u64::BITS) as u64
}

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
        let micros = elapsed_micros(self.counter.raw(), self.tick_length);
        Instant::from_micros(micros.wrapping_add(self.offset))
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
