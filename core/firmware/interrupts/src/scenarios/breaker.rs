//! A breaker around something that fails half of the time, in spells.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::{
    Breaker, BreakerPolicy, Duration, Instant, Window,
    limit::BreakerState::{self, Closed, HalfOpen, Open},
    time::Frequency,
};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

const CYCLES: u32 = 250;
const SPELL_SECS: u32 = 2;
const OPEN_MILLIS: u32 = 200;

pub static SCENARIO: Scenario = Scenario {
    name: "a breaker opens in every bad spell, and sends one probe at a time",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs((CYCLES * 2 * SPELL_SECS) as u64),
    step,
    verify,
};

static BREAKER: Breaker<fn(BreakerState, BreakerState)> = Breaker::with_observer(
    BreakerPolicy::error_count(1)
        .with_min_calls(1)
        .with_window(Window::new(Duration::from_secs(2), 4))
        .with_open_time(Duration::from_millis(OPEN_MILLIS as u64)),
    count_change,
);

/// How often it went from each state to each other.
static CHANGES: [[AtomicU32; 3]; 3] = [const { [const { AtomicU32::new(0) }; 3] }; 3];
static PROBES: Tally = Tally::new();
/// In milliseconds. Only a probe writes it.
static NEXT_PROBE: AtomicU32 = AtomicU32::new(0);

fn count_change(from: BreakerState, to: BreakerState) {
    critical_section::with(|_| {
        CHANGES[from as usize][to as usize].store(changes(from, to) + 1, Relaxed);
    });
}

fn changes(from: BreakerState, to: BreakerState) -> u32 {
    CHANGES[from as usize][to as usize].load(Relaxed)
}

fn step(context: Context, now: Instant) {
    let Ok(permit) = BREAKER.try_acquire(now) else {
        return;
    };
    // The interrupt ends its calls before main resumes, and is refused while main's probe is out.
    // So a caller who is admitted and finds the breaker half-open is the probe.
    let millis = now.as_millis() as u32;
    if BREAKER.state() == HalfOpen {
        assert!(
            millis >= NEXT_PROBE.load(Relaxed),
            "a second probe at {millis} ms"
        );
        NEXT_PROBE.store(millis + OPEN_MILLIS, Relaxed);
        PROBES.add(context, 1);
    }
    if millis / 1_000 % (2 * SPELL_SECS) < SPELL_SECS {
        permit.fail(now);
    } else {
        permit.succeed(now);
    }
}

fn verify() {
    assert_eq!(BREAKER.state(), Closed);
    assert_eq!(
        (changes(Closed, Open), changes(HalfOpen, Closed)),
        (CYCLES, CYCLES)
    );
    assert_eq!(changes(Open, HalfOpen), PROBES.shared_total());
    assert_eq!(changes(Open, HalfOpen), changes(HalfOpen, Open) + CYCLES);
}
