//! Calls that settle on less or more than they took, all within one window.

use leapstat::{
    Duration, Instant, Rate, RateLimit, Slot, Window, limit::MonthlyLimit, time::Frequency,
};

use crate::{
    race::{RaceClock, Scenario},
    tally::Tally,
};

const SECONDS: u64 = 1_000;
const END: Instant = Instant::from_secs(SECONDS);
const LIMIT: u32 = 1 << 24;
const ESTIMATE: u32 = 3;

pub static SCENARIO: Scenario = Scenario {
    name: "limits count exactly what calls settle on",
    frequency: Frequency::hz(32_768),
    end: END,
    step: |context, _| {
        let weight = CALLS.add(context, 1) % (2 * ESTIMATE);
        let entry = QUOTAS.enter_with(QUOTAS.call().weighing(ESTIMATE));
        entry.expect("the limits are out of reach").settle(weight);
        SETTLED.add(context, weight);
    },
    verify: || {
        let (rate, in_buckets, monthly) = QUOTAS.checks();
        let left = LIMIT - SETTLED.shared_total();
        assert_eq!(
            [
                rate.available(END),
                in_buckets.available(END),
                monthly.available(END)
            ],
            [left; 3]
        );
    },
};

const WINDOW: Window = Window::new(Duration::from_secs(2 * SECONDS), 20);

static QUOTAS: Slot<(RateLimit, RateLimit<20>, MonthlyLimit), (), RaceClock> = Slot::new(
    (
        RateLimit::new(Rate::new(LIMIT, WINDOW.length())),
        RateLimit::sized(Rate::over(LIMIT, WINDOW)),
        MonthlyLimit::new(LIMIT),
    ),
    (),
    RaceClock,
);
static CALLS: Tally = Tally::new();
static SETTLED: Tally = Tally::new();
