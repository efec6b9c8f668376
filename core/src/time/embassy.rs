//! Embassy's time driver as a clock.

use embassy_time::{TICK_HZ, Timer};

use super::{Clock, Duration, Frequency, Instant};

/// The clock of [`embassy_time`], at whatever tick rate its driver has.
///
/// To await a call's turn, pass [`EmbassyClock::sleep`] to
/// [`Admission::wait_async`](crate::Admission::wait_async).
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct EmbassyClock;

impl EmbassyClock {
    /// Completes once `duration` has passed, rounded up to a whole tick.
    #[inline]
    pub fn sleep(duration: Duration) -> impl Future<Output = ()> {
        // Not `Timer::after`, which panics on overflow.
        let duration = embassy_time::Duration::try_from_micros(duration.as_micros())
            .unwrap_or(embassy_time::Duration::MAX);
        Timer::at(embassy_time::Instant::now().saturating_add(duration))
    }
}

impl Clock for EmbassyClock {
    #[inline]
    fn now(&self) -> Instant {
        let ticks = embassy_time::Instant::now().as_ticks();
        Instant::ZERO + const { Frequency::hz(TICK_HZ) }.duration_of(ticks)
    }
}
