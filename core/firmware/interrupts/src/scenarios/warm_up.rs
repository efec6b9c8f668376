//! A limit that warms and cools in turn. It must admit what it would without interrupts.

use leapstat::{Duration, Instant, WarmUp, time::Frequency};

use crate::{race::Scenario, tally::Tally};

const SECONDS: u64 = 400;
const LIMIT: u32 = 6;

pub static SCENARIO: Scenario = Scenario {
    name: "a warm-up admits the same as without interrupts",
    frequency: Frequency::hz(131_072),
    end: Instant::from_secs(SECONDS),
    step: |context, now| {
        ADMITTED.add(context, press(&SHARED, now).into());
    },
    verify: || {
        let alone = cold();
        let times =
            (0..SECONDS).flat_map(|second| [Instant::from_secs(second); 2 * LIMIT as usize]);
        let expected = times.filter(|&now| press(&alone, now)).count();
        assert_eq!(ADMITTED.shared_total() as usize, expected);
    },
};

static SHARED: WarmUp = cold();
static ADMITTED: Tally = Tally::new();

const fn cold() -> WarmUp {
    WarmUp::new(LIMIT, Duration::from_secs(3))
}

/// Calls in seven seconds out of ten, and says whether it was admitted.
///
/// It rests late in each second. A call that is overtaken by the next second does not count towards
/// warming, which errs on the cold side and would make the total depend on the interleaving.
fn press(limit: &WarmUp, now: Instant) -> bool {
    now.as_secs() % 10 < 7 && now.as_millis() % 1_000 < 750 && limit.reserve(1, now).is_ok()
}
