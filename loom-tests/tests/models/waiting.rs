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
    lines::{Crowd, LineId, LineRef, Lines, Standing, Ticket},
};

struct Line(Lines, Arc<Crowd>);

impl Line {
    fn new() -> Self {
        Self(Lines::new(), Crowd::new())
    }

    fn id(&self) -> LineRef<'_> {
        LineRef(LineId(1), &self.1)
    }
}

/// Loom does not see it, so it orders nothing.
#[derive(Default)]
struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// Joins the line, and says whether the call is first.
fn join(line: &Line, bell: &Arc<Bell>) -> bool {
    let standing = line.0.join(
        line.id(),
        line.0.ticket(),
        1,
        &Waker::from(bell.clone()),
        at(0),
    );
    matches!(standing, Standing::First(_))
}

#[test]
fn a_waiter_sees_the_freed_place_or_is_woken() {
    let call = Call::at(at(0));
    let full = move || {
        let limit = ConcurrencyLimit::new(1);
        let hold = std::sync::Mutex::new(limit.acquire(&call).ok());
        (limit, hold, Line::new(), Arc::<Bell>::default())
    };
    Model::new(full)
        .caller(move |(limit, _, line, bell)| join(line, bell) && limit.peek(&call).is_ok())
        .caller(move |(limit, hold, line, _)| {
            let (hold, _) = hold.lock().unwrap().take().unwrap();
            limit.release(hold, &call, Outcome::Abandoned(None));
            line.0.nudge(line.id(), at(0));
            false
        })
        .check_threads(|(.., bell), saw| assert!(saw[0] || bell.0.load(Relaxed)));
}

#[test]
fn the_next_in_line_is_first_or_is_woken() {
    let one_waiting = || {
        let line = Line::new();
        let ticket = line.0.ticket();
        line.0.join(line.id(), ticket, 1, Waker::noop(), at(0));
        (line, ticket, Arc::<Bell>::default())
    };
    Model::new(one_waiting)
        .caller(|(line, _, bell)| join(line, bell))
        .caller(|(line, ticket, _)| {
            line.0.leave(line.id(), *ticket, at(0), at(0));
            false
        })
        .check_threads(|(line, _, bell), first| {
            assert!(first[0] != bell.0.load(Relaxed));
            assert_eq!(
                line.0
                    .ahead(line.id(), Ticket::LAST, at(0))
                    .map(|ahead| ahead.weight),
                Some(1)
            );
        });
}
