//! Main and the interrupt add to one counter through many laps of a ring, and one event is rare.

use leapstat::{Duration, Instant, LeapArray, time::Frequency};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

leapstat::events! { enum Step { Any, Rare } }

const END: Instant = Instant::from_secs(600);

pub static SCENARIO: Scenario = Scenario {
    name: "a leap array counts exactly through 600 resets",
    frequency: Frequency::hz(65_536),
    end: END,
    step,
    verify,
};

static STEPS: LeapArray<Step, 6> = LeapArray::new(Duration::from_secs(6));
static TAKEN: Tally = Tally::new();
static RARE: Tally = Tally::new();

/// Only main counts in these: the buckets that it has read, and what they held.
static BUCKETS_READ: Tally = Tally::new();
static ANY_READ: Tally = Tally::new();
static RARE_READ: Tally = Tally::new();

fn step(context: Context, now: Instant) {
    STEPS.add(Step::Any, 1, now);
    if TAKEN.add(context, 1) % 97 == 1 {
        RARE.add(context, 1);
        STEPS.add(Step::Rare, 1, now);
    }
    if context == Context::Main {
        read_until(now);
    }
}

/// Reads each bucket that has ended by `now`, once. No add is under way in one, as main is here.
fn read_until(now: Instant) {
    loop {
        let start = Instant::from_secs(BUCKETS_READ.of(Context::Main).into());
        if start + Duration::SECOND > now {
            return;
        }
        let bucket = STEPS.bucket_at(start, now).expect("main fell behind");
        ANY_READ.add(Context::Main, bucket.get(Step::Any) as u32);
        RARE_READ.add(Context::Main, bucket.get(Step::Rare) as u32);
        BUCKETS_READ.add(Context::Main, 1);
    }
}

fn verify() {
    read_until(END);
    assert_eq!(ANY_READ.of(Context::Main), TAKEN.shared_total());
    assert_eq!(RARE_READ.of(Context::Main), RARE.shared_total());
}
