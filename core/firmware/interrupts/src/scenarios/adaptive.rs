//! Each context wants all three places, so an interrupt is refused whenever main holds one.

use leapstat::{AdaptiveLimit, Clock, Instant, time::Frequency};

use crate::{
    race::{Context, RaceClock, Scenario},
    tally::Tally,
};

const CEILING: u32 = 3;

pub static SCENARIO: Scenario = Scenario {
    name: "an adaptive limit keeps within its bounds, and loses no place",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(1_000),
    step,
    verify: || {
        assert!(ADMITTED.shared_total() > 1_000 && REFUSED.of(Context::Interrupt) > 100);
        assert_eq!(LIMIT.in_use(), 0);
    },
};

static LIMIT: AdaptiveLimit = AdaptiveLimit::between(1, CEILING);
static ADMITTED: Tally = Tally::new();
static ENDED: Tally = Tally::new();
static REFUSED: Tally = Tally::new();

fn step(context: Context, now: Instant) {
    let permits = [(); CEILING as usize].map(|()| {
        let permit = LIMIT.try_acquire(now);
        if permit.is_ok() { &ADMITTED } else { &REFUSED }.add(context, 1);
        permit
    });
    if context == Context::Interrupt {
        let held_by = |context| ADMITTED.of(context) - ENDED.of(context);
        assert!(held_by(Context::Main) + held_by(Context::Interrupt) <= CEILING);
    }
    assert!((1..=CEILING).contains(&LIMIT.limit()));
    for permit in permits.into_iter().flatten() {
        ENDED.add(context, 1);
        permit.succeed(RaceClock.now());
    }
}
