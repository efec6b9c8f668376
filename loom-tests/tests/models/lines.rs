//! A call that waits for a place is woken, however its joining overlaps the release.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Wake, Waker},
};

use harness::Model;
use leapstat::{Call, Check, ConcurrencyLimit, limit::Outcome};

use crate::{
    at,
    keyed::{LineId, Lines, Standing},
};

const LINE: LineId = LineId(0);

/// Loom does not see it, so it orders nothing.
#[derive(Default)]
struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Joins the line, and says whether the call is first.
fn join(lines: &Lines, bell: &Arc<Bell>) -> bool {
    let standing = lines.join(LINE, lines.ticket(), 1, &Waker::from(bell.clone()), at(0));
    matches!(standing, Standing::First(_))
}

#[test]
fn a_waiter_sees_the_freed_place_or_is_woken() {
    let call = Call::at(at(0));
    let full = move || {
        let limit = ConcurrencyLimit::new(1);
        let hold = std::sync::Mutex::new(limit.acquire(&call).ok());
        (limit, hold, Lines::new(), Arc::<Bell>::default())
    };
    Model::new(full)
        .caller(move |(limit, _, lines, bell)| join(lines, bell) && limit.peek(&call).is_ok())
        .caller(move |(limit, hold, lines, _)| {
            let (hold, _) = hold.lock().unwrap().take().unwrap();
            limit.release(hold, &call, Outcome::Abandoned(None));
            lines.nudge(LINE);
            false
        })
        .check_threads(|(.., bell), saw| assert!(saw[0] || bell.0.load(Relaxed)));
}

#[test]
fn the_next_in_line_is_first_or_is_woken() {
    let one_waiting = || {
        let lines = Lines::new();
        let ticket = lines.ticket();
        lines.join(LINE, ticket, 1, Waker::noop(), at(0));
        (lines, ticket, Arc::<Bell>::default())
    };
    Model::new(one_waiting)
        .caller(|(lines, _, bell)| join(lines, bell))
        .caller(|(lines, ticket, _)| {
            lines.leave(LINE, *ticket, at(0));
            false
        })
        .check_threads(|(lines, _, bell), first| {
            assert!(first[0] != bell.0.load(Relaxed));
            assert_eq!(lines.ahead(LINE, None), Some(1));
        });
}
