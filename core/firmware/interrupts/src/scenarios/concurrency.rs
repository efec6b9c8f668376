//! Two places, which each context tries to take in two steps and gives up in the next two.

use core::cell::RefCell;

use critical_section::Mutex;
use leapstat::{ConcurrencyLimit, Instant, limit::Permit, time::Frequency};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

const PLACES: usize = 2;

pub static SCENARIO: Scenario = Scenario {
    name: "a concurrency limit never has more holders than places",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(400),
    step,
    verify: || {
        assert!(ADMITTED.shared_total() > 1_000 && REFUSED.shared_total() > 1_000);
        drop(critical_section::with(|section| HOLDERS.take(section)));
        assert_eq!(LIMIT.in_use(), 0);
    },
};

type Holder = (Context, Permit<'static, ConcurrencyLimit>);

static LIMIT: ConcurrencyLimit = ConcurrencyLimit::new(PLACES as u32);
static HOLDERS: Mutex<RefCell<[Option<Holder>; PLACES]>> =
    Mutex::new(RefCell::new([const { None }; PLACES]));
static STEPS: Tally = Tally::new();
static ADMITTED: Tally = Tally::new();
static REFUSED: Tally = Tally::new();

fn step(context: Context, _: Instant) {
    if STEPS.add(context, 1) % 4 < 2 {
        take(context);
    } else {
        give_up(context);
    }
}

fn take(context: Context) {
    let Ok(permit) = LIMIT.try_acquire() else {
        REFUSED.add(context, 1);
        return;
    };
    ADMITTED.add(context, 1);
    critical_section::with(|section| {
        let mut holders = HOLDERS.borrow_ref_mut(section);
        let free = holders.iter_mut().find(|holder| holder.is_none());
        *free.expect("more holders than places") = Some((context, permit));
    });
}

fn give_up(context: Context) {
    let holder = critical_section::with(|section| {
        let mut holders = HOLDERS.borrow_ref_mut(section);
        holders
            .iter_mut()
            .find_map(|holder| holder.take_if(|(owner, _)| *owner == context))
    });
    // Outside the critical section, so that the release can be preempted.
    drop(holder);
}
