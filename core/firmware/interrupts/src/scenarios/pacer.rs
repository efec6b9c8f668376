//! A pacer whose queue never empties, so that its turns follow each other without a gap.

use leapstat::{Duration, Instant, Pace, Pacer, time::Frequency};

use crate::{race::Scenario, tally::Tally};

const SECONDS: u32 = 1_000;
const PER_SECOND: u32 = 4;
const MAX_WAIT_SECS: u32 = 2;

pub static SCENARIO: Scenario = Scenario {
    name: "a pacer gives each turn to one caller",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(SECONDS as u64),
    step: |context, now| {
        if let Ok(wait) = PACER.reserve(1, now) {
            let turn = (now + wait).as_millis() as u32 / (1_000 / PER_SECOND);
            TURNS.add(context, 1);
            SUM_OF_TURNS.add(context, turn);
        }
    },
    verify: || {
        let turns = TURNS.shared_total();
        // The last turn may come within reach only after the last step.
        let most = (SECONDS + MAX_WAIT_SECS) * PER_SECOND;
        assert!(
            (most - 1..=most).contains(&turns),
            "{turns} turns of {most}"
        );
        // Turns 0, 1, 2 and so on, each once.
        assert_eq!(SUM_OF_TURNS.shared_total(), turns * (turns - 1) / 2);
    },
};

static PACER: Pacer = Pacer::new(
    Pace::per_second(PER_SECOND).with_max_wait(Duration::from_secs(MAX_WAIT_SECS as u64)),
);
static TURNS: Tally = Tally::new();
static SUM_OF_TURNS: Tally = Tally::new();
