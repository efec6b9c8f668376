//! Main and a non-maskable interrupt share a small bucket, on the MPS2.
//!
//! The control is a rate limit, whose critical sections do not hold off an NMI. It must admit too
//! much, which shows that the NMI does land inside single operations.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::{
    Instant, Pace, Rate, RateLimit,
    tick::{BucketState, TickBucket, TickPace},
};
use semihosting::{println, process};

const BURST: u32 = 8;
const ROUNDS: u32 = 25_000;
const TOKENS: u32 = BURST * ROUNDS;

/// One tick fills the bucket. The NMI empties it before each tick, so no token goes unused.
static TICKS: AtomicU32 = AtomicU32::new(0);
static STATE: BucketState = BucketState::new();
static BUCKET: TickBucket = TickBucket::new(
    TickPace::ignoring_wraps(Pace::per_second(BURST).with_burst(BURST), 1, 8),
    || TICKS.load(Relaxed).into(),
    &STATE,
);
static CONTROL: RateLimit = RateLimit::new(Rate::per_second(TOKENS));

static ADMITTED: AtomicU32 = AtomicU32::new(0);
static REFUSED: AtomicU32 = AtomicU32::new(0);
static REPORTED: AtomicU32 = AtomicU32::new(0);
static CONTROL_ADMITTED: AtomicU32 = AtomicU32::new(0);

fn take() -> bool {
    let answer = BUCKET.try_acquire_counting(1);
    REPORTED.fetch_add(answer.unwrap_or(0), Relaxed);
    if answer.is_ok() { &ADMITTED } else { &REFUSED }.fetch_add(1, Relaxed);
    answer.is_ok()
}

fn take_from_control() -> bool {
    let is_admitted = CONTROL.try_acquire(1, Instant::ZERO).is_ok();
    CONTROL_ADMITTED.fetch_add(is_admitted.into(), Relaxed);
    is_admitted
}

#[unsafe(export_name = "NonMaskableInt")]
extern "C" fn preempt() {
    while take() {}
    take_from_control();
    let round = TICKS.load(Relaxed) + 1;
    if round < ROUNDS {
        TICKS.store(round, Relaxed);
        // In uneven pieces, so that main is stopped all along its calls.
        board::nmi_after(20 + (round.wrapping_mul(0x9E37_79B9) >> 19));
    } else {
        board::stop_nmis();
    }
}

fn main() -> ! {
    board::nmi_after(100);
    let mut by_main = 0;
    while TICKS.load(Relaxed) < ROUNDS - 1 {
        by_main += u32::from(take());
        take_from_control();
    }
    board::stop_nmis();
    while take() {}
    while take_from_control() {}

    let (admitted, control) = (ADMITTED.load(Relaxed), CONTROL_ADMITTED.load(Relaxed));
    println!(
        "the bucket admitted {admitted} of {TOKENS}, {by_main} to main; the control {control}"
    );
    assert!(by_main > TOKENS / 10 && by_main < TOKENS / 10 * 9);
    assert!(control > TOKENS);
    assert_eq!(admitted, TOKENS);

    TICKS.fetch_add(1, Relaxed);
    assert!(take());
    assert_eq!(REPORTED.load(Relaxed), REFUSED.load(Relaxed));
    println!("test result: ok");
    process::exit(0)
}

board::main!(main);
