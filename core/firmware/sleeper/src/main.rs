//! A meter that sleeps for three hours at a time, and then sends all that its limits allow.
//!
//! Its 24-bit counter wraps every 537 s, so it wraps twenty times in each sleep. The overflow
//! interrupt wakes the chip for a moment to count each wrap, and no time is lost.
//!
//! It runs on the nRF51 of a BBC micro:bit. A real meter would count on the low-power RTC, which has
//! 24 bits too, but QEMU does not emulate that.

#![no_std]
#![no_main]

use cortex_m::{asm, peripheral::NVIC};
use cortex_m_rt::entry;
use leapstat::{
    Clock, Pace, Rate, RateLimit,
    tick::{BucketState, TickBucket, TickPace},
    time::{Frequency, TickClock, WrappingCounter},
};
use nrf51_pac::{Interrupt, TIMER0, TIMER1, interrupt, timer0};
use semihosting::{println, process};

const PRESCALER: u8 = 9;
const HZ: u32 = 16_000_000 >> PRESCALER;
/// The timer's channels. The first compares with zero, which makes its event the overflow flag.
const OVERFLOW: usize = 0;
const CAPTURE: usize = 1;

const WAKES: u32 = 8;
const SECONDS_ASLEEP: u32 = 3 * 3_600;
const UPLINK_MS: u32 = 1_500;

static COUNTER: WrappingCounter<24> = WrappingCounter::new(read_count, has_overflowed);
static CLOCK: TickClock = TickClock::new(Frequency::hz(HZ as u64), || COUNTER.ticks());

/// A duty cycle of 1%.
static AIRTIME_MS: RateLimit = RateLimit::new(Rate::per_hour(36_000));

const ALARM_PACE: TickPace = TickPace::new(Pace::per_hour(1).with_burst(2), HZ);
static ALARM_STATE: BucketState = BucketState::new();
static ALARMS: TickBucket = TickBucket::new(ALARM_PACE, || COUNTER.ticks(), &ALARM_STATE);

#[entry]
fn main() -> ! {
    start_timers();
    for wake in 1..=WAKES {
        sleep_until(wake * SECONDS_ASLEEP);
        let (mut uplinks, mut alarms) = (0, 0);
        while AIRTIME_MS.try_acquire(UPLINK_MS, CLOCK.now()).is_ok() {
            uplinks += 1;
        }
        while ALARMS.try_acquire(1).is_ok() {
            alarms += 1;
        }
        let seconds = CLOCK.now().as_secs();
        println!("at {seconds} s: sent {uplinks} uplinks and {alarms} alarms");
    }
    process::exit(0)
}

#[interrupt]
fn TIMER0() {
    COUNTER.on_overflow(|| timer().events_compare[OVERFLOW].reset());
}

fn has_overflowed() -> bool {
    timer().events_compare[OVERFLOW].read().bits() != 0
}

fn read_count() -> u32 {
    // SAFETY: 1 starts any task. An interrupt between the two steps only makes the capture newer.
    timer().tasks_capture[CAPTURE].write(|task| unsafe { task.bits(1) });
    timer().cc[CAPTURE].read().bits()
}

fn timer() -> &'static timer0::RegisterBlock {
    // SAFETY: its registers are volatile cells, which any context may share.
    unsafe { &*TIMER0::ptr() }
}

/// Stands in for whatever wakes the meter, and the limits never see it. Only in QEMU has it 32 bits.
fn alarm_clock() -> &'static timer0::RegisterBlock {
    // SAFETY: as for `timer`.
    unsafe { &*TIMER1::ptr() }
}

fn start_timers() {
    timer().bitmode.write(|mode| mode.bitmode()._24bit());
    alarm_clock().bitmode.write(|mode| mode.bitmode()._32bit());
    for timer in [timer(), alarm_clock()] {
        timer
            .intenset
            .write(|interrupts| interrupts.compare0().set());
        // SAFETY: the prescaler goes up to 9, and 1 starts any task.
        timer
            .prescaler
            .write(|it| unsafe { it.prescaler().bits(PRESCALER) });
        timer.tasks_start.write(|task| unsafe { task.bits(1) });
    }
    // SAFETY: no critical section has begun.
    unsafe { NVIC::unmask(Interrupt::TIMER0) };
}

fn sleep_until(second: u32) {
    // SAFETY: any count may be compared with, and no critical section has begun.
    unsafe {
        alarm_clock().cc[0].write(|count| count.bits(second * HZ));
        alarm_clock().events_compare[0].reset();
        NVIC::unpend(Interrupt::TIMER1);
        NVIC::unmask(Interrupt::TIMER1);
    }
    // With interrupts masked, so that the alarm cannot come between the check and the sleep.
    while cortex_m::interrupt::free(|_| {
        let is_early = alarm_clock().events_compare[0].read().bits() == 0;
        if is_early {
            asm::wfi();
        }
        is_early
    }) {}
}

#[interrupt]
fn TIMER1() {
    NVIC::mask(Interrupt::TIMER1);
}
