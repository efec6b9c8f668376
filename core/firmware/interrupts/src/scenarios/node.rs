//! One node behind a slot, whose every count must match the test's own.

use core::cell::Cell;

use critical_section::Mutex;
use leapstat::{
    Call, Clock, Duration, Instant, Metric, Node, Slot, Statistics,
    limit::{Inbound, Threshold, TrafficLimit},
    stats::{Counts, SecondCursor},
    time::Frequency,
};

use crate::{
    race::{Context, RaceClock, Scenario},
    tally::Tally,
};

pub static SCENARIO: Scenario = Scenario {
    name: "a node counts exactly through 3,000 resets",
    frequency: Frequency::hz(65_536),
    end: Instant::from_secs(1_000),
    step,
    verify,
};

static NODE: Node = Node::new();
/// Refuses an inbound call of the interrupt's while main has one in flight.
static SLOT: Slot<Inbound<TrafficLimit<&Node>>, &Node, RaceClock> = Slot::new(
    Inbound::new(TrafficLimit::new(&NODE, Threshold::InFlight(1))),
    &NODE,
    RaceClock,
);

static STEPS: Tally = Tally::new();
static PASSED: Tally = Tally::new();
static FAILED: Tally = Tally::new();
static BLOCKED: Tally = Tally::new();
static COMPARED: Tally = Tally::new();

static CURSOR: SecondCursor = SecondCursor::new();
static COLLECTED: Mutex<Cell<Option<Counts>>> = Mutex::new(Cell::new(None));

fn step(context: Context, now: Instant) {
    let step = STEPS.add(context, 1);
    let weight = 1 + step % 3;
    let call = Call::at(now).weighing(weight);
    match SLOT.enter_with(if step % 4 == 1 { call.inbound() } else { call }) {
        Ok(entry) => {
            PASSED.add(context, weight);
            if step % 5 == 1 {
                FAILED.add(context, weight);
                entry.fail();
            }
        }
        Err(_) => {
            BLOCKED.add(context, weight);
        }
    }
    if context == Context::Main && step % 8 == 1 {
        critical_section::with(|_| compare_windows());
        collect(now - Duration::SECOND);
    }
}

/// In the latter half of a second, the second window is exactly that bucket of the minute window.
fn compare_windows() {
    let now = RaceClock.now();
    if now.as_millis() % 1_000 >= 500 {
        assert_eq!(NODE.snapshot(now).counts(), NODE.second_at(now).counts());
        COMPARED.add(Context::Main, 1);
    }
}

/// Adds the seconds that ended by `time` to those collected, and returns them all.
fn collect(time: Instant) -> Counts {
    let seconds = CURSOR
        .claim(time)
        .map(|start| NODE.second_at(start).counts());
    let new = seconds.fold(Counts::default(), Counts::merge);
    critical_section::with(|section| {
        let collected = COLLECTED.borrow(section);
        let all = collected.get().unwrap_or_default().merge(new);
        collected.set(Some(all));
        all
    })
}

fn verify() {
    let now = RaceClock.now();
    let counts = collect(now + Duration::SECOND);
    assert_eq!(counts.get(Metric::Pass), PASSED.shared_total().into());
    assert_eq!(counts.get(Metric::Success), PASSED.shared_total().into());
    assert_eq!(counts.get(Metric::Exception), FAILED.shared_total().into());
    assert_eq!(
        counts.get(Metric::Block),
        BLOCKED.of(Context::Interrupt).into()
    );
    assert_eq!(NODE.snapshot(now).in_flight(), 0);
    assert!(counts.get(Metric::Block) > 0 && COMPARED.of(Context::Main) > 50);
}
