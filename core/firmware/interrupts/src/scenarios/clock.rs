//! Counters of each width, cut from the hardware's and checked against all 32 bits of it.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::time::{Frequency, Instant, TickCounter, WrappingCounter};

use crate::race::{Context, Scenario};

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
static BITS_16: WrappingCounter<16> = WrappingCounter::new(hardware);
static BITS_24: WrappingCounter<24> = WrappingCounter::new(hardware);
static BITS_32: WrappingCounter<32> = WrappingCounter::new(hardware);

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
