//! One place, which each context takes in one step and gives up in its next.

use core::cell::Cell;

use critical_section::Mutex;
use leapstat::{ConcurrencyLimit, Instant, limit::Permit, time::Frequency};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

pub static SCENARIO: Scenario = Scenario {
    name: "a concurrency limit has one holder at a time",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(400),
    step,
    verify: || {
        assert!(ADMITTED.shared_total() > 1_000 && REFUSED.shared_total() > 1_000);
        drop(take_place(Context::Main));
        drop(take_place(Context::Interrupt));
        assert_eq!(LIMIT.in_use(), 0);
    },
};

type Place = Permit<'static, ConcurrencyLimit>;

static LIMIT: ConcurrencyLimit = ConcurrencyLimit::new(1);
static HOLDER: Mutex<Cell<Option<(Context, Place)>>> = Mutex::new(Cell::new(None));
static ADMITTED: Tally = Tally::new();
static REFUSED: Tally = Tally::new();

fn step(context: Context, _: Instant) {
    if take_place(context).is_some() {
        return;
    }
    if let Ok(place) = LIMIT.try_acquire() {
        let other = critical_section::with(|section| {
            HOLDER.borrow(section).replace(Some((context, place)))
        });
        assert!(other.is_none(), "both contexts hold the one place");
        ADMITTED.add(context, 1);
    } else {
        REFUSED.add(context, 1);
    }
}

/// The place, if `context` holds it. The caller drops it, with interrupts enabled.
fn take_place(context: Context) -> Option<(Context, Place)> {
    critical_section::with(|section| {
        let mut holder = HOLDER.borrow(section).take();
        let own = holder.take_if(|(holder, _)| *holder == context);
        HOLDER.borrow(section).set(holder);
        own
    })
}
