//! Runs one step over and over in main, while the timer interrupt runs the same step.

use core::cell::Cell;

use critical_section::Mutex;
use leapstat::time::{Clock, Frequency, Instant, TickClock, WrappingCounter};
use semihosting::{print, println};

use crate::tally::Tally;

/// Who is running a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Main,
    Interrupt,
}

pub struct Scenario {
    pub name: &'static str,
    /// What the hardware's counter is said to tick at. It is far faster, so time runs fast too.
    pub frequency: Frequency,
    /// No step starts at or after this time.
    pub end: Instant,
    pub step: fn(Context, Instant),
    /// Runs at the end, without interrupts.
    pub verify: fn(),
}

#[derive(Clone, Copy)]
struct Race {
    scenario: &'static Scenario,
    start: u64,
}

/// Only 16 bits of the counter, so that it wraps all through every scenario.
static COUNTER: WrappingCounter<16> = WrappingCounter::polled(board::ticks);
static RACE: Mutex<Cell<Option<Race>>> = Mutex::new(Cell::new(None));
static INTERRUPTS: Tally = Tally::new();

impl Race {
    fn current() -> Self {
        critical_section::with(|section| RACE.borrow(section).get()).expect("no race has started")
    }

    fn now(self) -> Instant {
        TickClock::new(self.scenario.frequency, || COUNTER.ticks() - self.start).now()
    }

    /// Takes a step, and says so, unless the race is over.
    fn step(self, context: Context) -> bool {
        let now = self.now();
        let is_running = now < self.scenario.end;
        if is_running {
            (self.scenario.step)(context, now);
        }
        is_running
    }
}

/// The time since the current scenario started.
pub struct RaceClock;

impl Clock for RaceClock {
    fn now(&self) -> Instant {
        Race::current().now()
    }
}

pub fn run(scenario: &'static Scenario) {
    print!("test {} ... ", scenario.name);
    let interrupts_before = INTERRUPTS.of(Context::Interrupt);
    let race = Race {
        scenario,
        start: COUNTER.ticks(),
    };
    critical_section::with(|section| RACE.borrow(section).set(Some(race)));

    board::interrupt_after(100);
    while race.step(Context::Main) {}
    board::stop_interrupts();

    let wraps = (COUNTER.ticks() >> 16) - (race.start >> 16);
    let interrupts = INTERRUPTS.of(Context::Interrupt) - interrupts_before;
    assert!(
        wraps > 0 && interrupts >= 1_000,
        "only {interrupts} interrupts and {wraps} wraps"
    );
    (scenario.verify)();
    println!("ok ({interrupts} interrupts, {wraps} counter wraps)");
}

/// The timer's handler.
pub fn preempt() {
    let start = board::ticks();
    Race::current().step(Context::Interrupt);
    let spent = board::ticks().wrapping_sub(start);

    // Main gets half of the time, in uneven pieces, and so is stopped all along its step.
    let scattered = INTERRUPTS
        .add(Context::Interrupt, 1)
        .wrapping_mul(0x9E37_79B9)
        >> 8;
    board::interrupt_after(20 + scattered % (2 * spent));
}
