//! Two Embassy tasks share a modem that takes five commands a second. Each awaits its turn.

#![no_std]
#![no_main]

use defmt::{info, unwrap, warn};
use defmt_semihosting as _;
use embassy_executor::Spawner;
use leapstat::{Clock, Pace, Pacer, Slot, time::EmbassyClock};
use systick_timer::SystickDriver;

static MODEM: Slot<Pacer, (), EmbassyClock> =
    Slot::new(Pacer::new(Pace::per_second(5)), (), EmbassyClock);

async fn send(command: &str) {
    match MODEM.reserve(MODEM.call()) {
        Ok(admission) => {
            // Other tasks run meanwhile. Dropping this future would cancel the call.
            let _entry = admission.wait_async(EmbassyClock::sleep).await;
            info!("sent {=str}", command);
        }
        Err(refusal) => warn!("dropped {=str}: {}", command, refusal),
    }
}

#[embassy_executor::task]
async fn watch_signal() {
    loop {
        send("AT+CSQ").await;
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    DRIVER.start(&mut unwrap!(cortex_m::Peripherals::take()).SYST);
    spawner.spawn(unwrap!(watch_signal()));
    for _ in 0..4 {
        send("AT+SEND").await;
    }
    semihosting::process::exit(0)
}

defmt::timestamp!("{=u64:ms}", EmbassyClock.now().as_millis());

// On a real board, the HAL brings the time driver. This one ticks each millisecond at 25 MHz.
embassy_time_driver::time_driver_impl!(static DRIVER: SystickDriver<4> = SystickDriver::new(25_000_000, 24_999));

#[cortex_m_rt::exception]
fn SysTick() {
    DRIVER.systick_interrupt();
}
