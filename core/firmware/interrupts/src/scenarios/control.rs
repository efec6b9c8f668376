//! The control. If a load and a store lost nothing here, the other scenarios would prove nothing.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::time::{Frequency, Instant};
use semihosting::print;

use crate::{race::Scenario, tally::Tally};

pub static SCENARIO: Scenario = Scenario {
    name: "a racy counter loses updates",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(200),
    step: |context, _| {
        RACY.store(RACY.load(Relaxed) + 1, Relaxed);
        ADDED.add(context, 1);
    },
    verify: || {
        let lost = ADDED.shared_total() - RACY.load(Relaxed);
        assert!(lost > 0, "no interrupt fell between a load and its store");
        print!("lost {lost}, ");
    },
};

static RACY: AtomicU32 = AtomicU32::new(0);
static ADDED: Tally = Tally::new();
