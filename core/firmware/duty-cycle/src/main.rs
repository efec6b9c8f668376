//! A radio that may transmit for 36 s in any hour, on a chip that is reset between uplinks.
//!
//! Each boot restores the limit from retained RAM, sends one frame if it may, saves, and sleeps.
//!
//! To port it, replace `hardware.rs`, `memory.x` and the two semihosting crates.

#![no_std]
#![no_main]

mod hardware;

use cortex_m_rt::entry;
use defmt::{unwrap, warn};
use defmt_semihosting as _;
use leapstat::{
    Clock, Duration, Persist, RateLimit,
    time::{Frequency, ResumableClock, TickClock, WrappingCounter},
};

const AIRTIME_MS_AN_HOUR: u32 = 36_000;
const REPORT_PERIOD: Duration = Duration::from_secs(10);

/// With 27 buckets, the radio can use 26/27 of its airtime.
static AIRTIME_MS: RateLimit<27> =
    RateLimit::in_any(AIRTIME_MS_AN_HOUR, Duration::from_secs(3_600));

/// The timer starts from zero at each boot, and no boot lasts long enough for it to wrap. Restoring
/// moves this clock on to where it was.
static CLOCK: ResumableClock<TickClock<WrappingCounter<32>>> = ResumableClock::new(TickClock::new(
    Frequency::hz(hardware::TIMER_HZ),
    WrappingCounter::polled(hardware::timer_ticks),
));

#[entry]
fn main() -> ! {
    let boot = hardware::start();
    if let Err(error) = AIRTIME_MS.restore(boot.retained, &CLOCK, boot.time_asleep) {
        warn!(
            "silent for an hour, as the last may have been used: {}",
            error
        );
        unwrap!(AIRTIME_MS.try_acquire(AIRTIME_MS_AN_HOUR, CLOCK.now()));
    }
    let mut save = || unwrap!(AIRTIME_MS.save(&CLOCK, boot.retained));

    let airtime_ms = hardware::prepare_frame();
    let pause = match AIRTIME_MS.try_acquire(airtime_ms, CLOCK.now()) {
        Ok(()) => {
            // Before the radio starts, so that a crash cannot leave airtime uncounted.
            save();
            hardware::transmit(airtime_ms);
            REPORT_PERIOD
        }
        Err(refusal) => refusal.retry_after().unwrap_or(REPORT_PERIOD),
    };
    // The time between the last save and a reset is lost, and the radio would wait it out again.
    save();
    hardware::sleep_and_reset(pause)
}
