//! A rate without buckets under more demand than it admits, with every span audited.

use core::cell::RefCell;

use critical_section::Mutex;
use leapstat::{
    Call, Check, Clock, Duration, Instant, Rate, RateLimit, limit::Outcome, time::Frequency,
};

use crate::{
    race::{RaceClock, Scenario},
    tally::Tally,
};

const LIMIT: u32 = 7;
const WINDOWS: u32 = 1_000;

pub static SCENARIO: Scenario = Scenario {
    name: "no span holds more than the limit of a rate, through 1,000 windows",
    frequency: Frequency::hz(131_072),
    end: Instant::from_secs(WINDOWS as u64),
    step: |context, now| {
        let number = CALLS.add(context, 1);
        let call = Call::at(now);
        let call = if number.is_multiple_of(5) {
            call.prioritized()
        } else {
            call
        };
        let Ok((hold, wait)) = RATE.acquire(&call) else {
            return;
        };
        if number.is_multiple_of(7) {
            return RATE.release(hold, &call, Outcome::Cancelled);
        }
        // A call that is interrupted counts at some time before it returns.
        let start = now + wait.duration();
        let latest = if wait.is_borrowed() {
            start
        } else {
            RaceClock.now()
        };
        audit(start, latest);
        KEPT.add(context, 1);
    },
    verify: || assert!(KEPT.shared_total() > LIMIT * WINDOWS * 3 / 4),
};

static RATE: RateLimit = RateLimit::new(Rate::per_second(LIMIT));
static CALLS: Tally = Tally::new();
static KEPT: Tally = Tally::new();

/// The earliest and the latest time of the last calls, the newest first. Those of main can be noted late.
type Log = [Option<(Instant, Instant)>; LIMIT as usize + 1];

static LOG: Mutex<RefCell<Log>> = Mutex::new(RefCell::new([None; LIMIT as usize + 1]));

/// One call more than the limit cannot all lie within a second.
fn audit(earliest: Instant, latest: Instant) {
    let log = critical_section::with(|section| {
        let mut log = LOG.borrow_ref_mut(section);
        log.rotate_right(1);
        log[0] = Some((earliest, latest));
        *log
    });
    if log.iter().all(Option::is_some) {
        let first = log.iter().flatten().map(|&(earliest, _)| earliest).min();
        let last = log.iter().flatten().map(|&(_, latest)| latest).max();
        assert!(
            first.map(|first| first + Duration::SECOND) <= last,
            "{log:?}"
        );
    }
}
