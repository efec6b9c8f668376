//! A sensor node that samples a bus and reports over a radio, and protects itself from both.
//!
//! - Readings share a rate-limited uplink, on which an alarm may borrow from the next bucket.
//! - A breaker stops it from waiting on a bus that has hung.
//! - A chattering door contact is shed in its interrupt handler.
//!
//! To port it, replace `hardware.rs`, `memory.x` and the two semihosting crates.

#![no_std]
#![no_main]

mod hardware;

use cortex_m_rt::entry;
use defmt::{info, warn};
use defmt_semihosting as _;
use leapstat::{
    Breaker, BreakerPolicy, Clock, Duration, Instant, Node, Rate, RateLimit, Ratio, Slot,
    Statistics, Window,
    limit::BreakerState,
    time::{Frequency, TickClock, WrappingCounter},
};

use crate::hardware::Frame;

const SAMPLE_PERIOD: Duration = Duration::from_millis(100);
const SAMPLES_PER_LOG: u32 = 10;
const ALARM_CELSIUS: i16 = 60;

/// The main loop reads this far more often than its `poll_interval()` of 268 s.
static CLOCK: NodeClock = TickClock::new(
    Frequency::hz(hardware::TIMER_HZ),
    WrappingCounter::polled(hardware::timer_ticks),
);

type NodeClock = TickClock<WrappingCounter<24>>;
type LoggingBreaker = Breaker<fn(BreakerState, BreakerState)>;
/// A resource: its checks, and statistics without the minute window, which would take 4 KiB.
type Resource<Checks> = Slot<Checks, Node<2, 0>, &'static NodeClock>;

static UPLINK: Resource<RateLimit> = Slot::new(
    RateLimit::new(Rate::per_second(4).with_max_wait(Duration::SECOND)),
    Node::new(),
    &CLOCK,
);

static BUS: Resource<LoggingBreaker> = Slot::new(
    Breaker::with_observer(
        BreakerPolicy::error_ratio(Ratio::percent(30))
            .with_window(Window::new(Duration::SECOND, 4))
            .with_open_time(Duration::SECOND),
        |from, to| warn!("bus breaker: {} -> {}", from, to),
    ),
    Node::new(),
    &CLOCK,
);

static DOOR: Resource<RateLimit> =
    Slot::new(RateLimit::new(Rate::per_second(5)), Node::new(), &CLOCK);

defmt::timestamp!("{=u64:ms}", CLOCK.now().as_millis());

#[entry]
fn main() -> ! {
    hardware::start();
    let mut next_sample = CLOCK.now();
    while hardware::has_power() {
        for _ in 0..SAMPLES_PER_LOG {
            sleep_until(next_sample);
            next_sample = next_sample + SAMPLE_PERIOD;
            match sample() {
                Some(celsius) if celsius >= ALARM_CELSIUS => raise_alarm(celsius),
                Some(celsius) => report(celsius),
                None => {}
            }
        }
        log_windows();
    }
    semihosting::process::exit(0)
}

/// Reads the thermometer, unless the breaker is open.
fn sample() -> Option<i16> {
    let entry = BUS.enter().ok()?;
    let reading = hardware::read_thermometer();
    match reading {
        Ok(_) => entry.finish(),
        Err(_) => entry.fail(),
    }
    reading.ok()
}

/// A reading that finds the uplink full is dropped, as another comes soon.
fn report(celsius: i16) {
    if let Ok(_entry) = UPLINK.enter() {
        hardware::transmit(Frame::Reading(celsius));
    }
}

/// An alarm that finds the uplink full takes the first room that there will be, and waits for it.
fn raise_alarm(celsius: i16) {
    match UPLINK.reserve(UPLINK.call().prioritized()) {
        Ok(admission) => {
            let _entry = admission.wait(|wait| {
                info!("alarm borrows ahead, and waits {}", wait);
                sleep_until(CLOCK.now() + wait);
            });
            hardware::transmit(Frame::Alarm(celsius));
        }
        Err(refusal) => warn!("alarm not sent: {}", refusal),
    }
}

/// The door contact's interrupt. It can preempt main anywhere, also inside `CLOCK` or `DOOR`.
fn on_door_edge() {
    if let Ok(_entry) = DOOR.enter() {
        hardware::photograph_door();
    }
}

fn log_windows() {
    let now = CLOCK.now();
    info!("uplink {}", UPLINK.observer().snapshot(now).counts());
    info!("bus    {}", BUS.observer().snapshot(now).counts());
    info!("door   {}", DOOR.observer().snapshot(now).counts());
}

fn sleep_until(time: Instant) {
    while CLOCK.now() < time {
        cortex_m::asm::wfi();
    }
}
