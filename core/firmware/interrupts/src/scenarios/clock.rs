//! Counters of each width, cut from the hardware's and checked against all 32 bits of it, and
//! a counter whose wraps only its overflow flag or a report of a sleep can show.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::time::{Frequency, Instant, WrappingCounter};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

pub static SCENARIO: Scenario = Scenario {
    name: "16-, 24- and 32-bit counters extend across wraps",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(200),
    step,
    verify: || assert!(BITS_32.ticks() > u32::MAX.into(), "32 bits never wrapped"),
};

/// The counters start this many ticks before all three wrap together.
const LEAD: u32 = 40_000;

static START: AtomicU32 = AtomicU32::new(0);
static BITS_16: WrappingCounter<16> = WrappingCounter::polled(hardware);
static BITS_24: WrappingCounter<24> = WrappingCounter::polled(hardware);
static BITS_32: WrappingCounter<32> = WrappingCounter::polled(hardware);

fn elapsed() -> u32 {
    board::ticks() - START.load(Relaxed)
}

fn hardware() -> u32 {
    elapsed().wrapping_sub(LEAD)
}

fn step(_: Context, _: Instant) {
    critical_section::with(|_| {
        if START.load(Relaxed) == 0 {
            START.store(board::ticks(), Relaxed);
        }
    });
    check(&BITS_16);
    check(&BITS_24);
    check(&BITS_32);
}

fn check<const BITS: u32>(counter: &WrappingCounter<BITS>) {
    let truth = || (1 << BITS) - u64::from(LEAD) + u64::from(elapsed());
    let (before, ticks, after) = (truth(), counter.ticks(), truth());
    assert!(
        (before..=after).contains(&ticks),
        "{BITS} bits read {ticks}, not {before} to {after}"
    );
}

pub static OVERFLOWS: Scenario = Scenario {
    name: "a counter takes overflows and sleeps from either context",
    end: Instant::from_secs(400),
    step: sleep_and_wake,
    verify: || {
        assert!(HANDLED.shared_total() > 100 && SLEEPS.of(Context::Main) > 100);
        check_sleeper();
    },
    ..SCENARIO
};

const WRAP: u64 = 1 << 16;
const SLEEP: u64 = 3 * WRAP;

/// Its count is the same after every wrap.
static SLEEPER: WrappingCounter<16> = WrappingCounter::new(
    || 7,
    || WRAPS.of(Context::Interrupt) > CLEARED.of(Context::Main) + CLEARED.of(Context::Interrupt),
);
static WRAPS: Tally = Tally::new();
static CLEARED: Tally = Tally::new();
/// Wraps whose handler has returned. Main handles the odd ones, and the interrupt the even ones.
static HANDLED: Tally = Tally::new();
/// Sleeps that main has begun to report, and those that it has reported.
static REPORTING: Tally = Tally::new();
static SLEEPS: Tally = Tally::new();

fn sleep_and_wake(context: Context, _: Instant) {
    let is_handled = |wraps| wraps <= HANDLED.of(Context::Main) + HANDLED.of(Context::Interrupt);
    if context == Context::Interrupt && is_handled(WRAPS.of(context)) {
        WRAPS.add(context, 1);
    }
    check_sleeper();

    let wraps = WRAPS.of(Context::Interrupt);
    if (wraps % 2 == 1) == (context == Context::Main) && !is_handled(wraps) {
        SLEEPER.on_overflow(|| _ = CLEARED.add(context, 1));
        if context == Context::Main {
            // No wrap comes until this one is handled, so the counter stands still meanwhile.
            let start = SLEEPER.ticks();
            REPORTING.add(context, 1);
            SLEEPER.slept(start, SLEEP);
            SLEEPS.add(context, 1);
        }
        HANDLED.add(context, 1);
    }
}

fn check_sleeper() {
    let truth = |sleeps: &Tally| {
        7 + WRAP * u64::from(WRAPS.of(Context::Interrupt))
            + SLEEP * u64::from(sleeps.of(Context::Main))
    };
    let (before, ticks, after) = (truth(&SLEEPS), SLEEPER.ticks(), truth(&REPORTING));
    assert!(
        (before..=after).contains(&ticks),
        "it read {ticks}, not {before} to {after}"
    );
}
