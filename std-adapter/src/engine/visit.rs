//! All that is kept of one call from its arrival to its end, in a box that later calls reuse.

use std::{
    cell::RefCell,
    ops::{Deref, DerefMut},
    sync::Arc,
    thread,
};

use leapstat::{
    Call, Instant,
    limit::{Exit, Outcome, Wait},
};

use super::entry::Verdict;
use crate::{
    admission::Holds,
    stats::{Others, Stripe},
};

/// How many boxes a thread keeps for its next calls.
const MAX_SPARE: usize = 1_024;

pub(super) struct Visit {
    pub(super) call: Call,
    pub(super) stage: Stage,
    /// While it waits, what its observers were told to expect.
    pub(super) wait: Wait,
    pub(super) since: Instant,
    pub(super) verdict: Verdict,
    pub(super) is_bounced: bool,
    /// It began in a destructor during a panic, which is then not its own.
    pub(super) began_unwinding: bool,
    /// Its resource's, unless its entry borrows that.
    pub(super) stripe: Option<Arc<Stripe>>,
    pub(super) others: Option<Others>,
    pub(super) holds: Holds,
}

impl Visit {
    /// What comes of the call if it ends at `now`.
    #[inline(always)]
    pub(super) fn outcome(&self, now: Instant) -> Outcome {
        let exit = match self.verdict {
            Verdict::Success | Verdict::Rejection => Exit::success(self.since, now),
            Verdict::Unjudged if self.began_unwinding || !thread::panicking() => {
                Exit::unjudged(self.since, now)
            }
            Verdict::Unjudged | Verdict::Failure => Exit::failure(self.since, now),
            Verdict::Abandoned => return Outcome::Abandoned(Some(Exit::unjudged(self.since, now))),
            Verdict::Dismissed => return Outcome::Abandoned(None),
        };
        Outcome::Finished(if self.is_bounced {
            exit.bounced()
        } else {
            exit
        })
    }
}

/// What the statistics have been told of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Nothing, or all that there is to tell.
    Outside,
    Waiting,
    Running,
}

thread_local! {
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    static SPARE: RefCell<Vec<Box<Visit>>> = const { RefCell::new(Vec::new()) };
}

/// It has its box until it is [recycled](Self::recycle).
pub(super) struct VisitBox(Option<Box<Visit>>);

impl VisitBox {
    /// For a call that has taken and recorded nothing.
    #[inline(always)]
    pub(super) fn new(call: Call) -> Self {
        // A thread that is being torn down may have dropped its boxes already.
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut visit = spare.ok().flatten().unwrap_or_else(empty);
        visit.call = call;
        Self(Some(visit))
    }

    /// Its holds must have been released.
    #[inline(always)]
    pub(super) fn recycle(&mut self) {
        let Some(mut visit) = self.0.take() else {
            return;
        };
        (visit.stage, visit.stripe) = (Stage::Outside, None);
        if visit.others.is_some() {
            visit.others = None;
        }
        let _ = SPARE.try_with(
            #[inline(always)]
            |spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MAX_SPARE {
                    spare.push(visit);
                }
            },
        );
    }
}

#[cold]
fn empty() -> Box<Visit> {
    Box::new(Visit {
        call: Call::at(Instant::ZERO),
        stage: Stage::Outside,
        wait: Wait::NONE,
        since: Instant::ZERO,
        verdict: Verdict::Unjudged,
        is_bounced: false,
        began_unwinding: false,
        stripe: None,
        others: None,
        holds: Holds::default(),
    })
}

impl Deref for VisitBox {
    type Target = Visit;

    #[inline(always)]
    fn deref(&self) -> &Visit {
        self.0.as_ref().expect("the call has not ended")
    }
}

impl DerefMut for VisitBox {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Visit {
        self.0.as_mut().expect("the call has not ended")
    }
}
