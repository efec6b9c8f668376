//! A call that is in line.

use std::{ops::ControlFlow, sync::Arc, task::Waker};

use leapstat::{Clock, Duration, Instant, Refusal, limit::Wait};

use super::Entry;
use crate::{
    admission::{Facts, Plan},
    policy::Patience,
    stats::Record,
    wait::{Alarm, Progress, Sleep, Terms, Waiter},
};

pub(crate) enum Turn<'r> {
    Now(Entry<'r>),
    Later(Box<Waiting<'r>>),
}

/// Dropping it cancels the call.
pub(crate) struct Waiting<'r> {
    /// `None` once it has started or been refused.
    entry: Option<Entry<'r>>,
    record: Arc<Record>,
    waiter: Waiter,
}

/// The least wait reported for a queued call, since observers take zero to mean that it did not wait.
const LEAST_WAIT: Duration = Duration::from_micros(1);

impl<'r> Waiting<'r> {
    /// Starts a call that may wait, or puts it in line.
    #[inline(never)]
    pub(super) fn arrive(
        mut entry: Entry<'r>,
        record: &Arc<Record>,
        plan: &Plan,
        facts: &Facts<'_>,
        terms: Terms,
    ) -> Result<Turn<'r>, Refusal> {
        let (runtime, call) = (&record.subject.recording.runtime, entry.visit.call);
        let (now, facts) = (call.arrival(), &waiting(*facts));
        let (mut waiter, wait) = match Waiter::arrive(runtime, plan, facts, call, terms) {
            Ok(arrived) => arrived,
            Err(refusal) => return Err(entry.refuse(plan, facts, refusal, now)),
        };
        match waiter.advance(
            runtime,
            plan,
            facts,
            &mut entry.visit.holds,
            now,
            Waker::noop(),
        ) {
            Progress::Start => {
                entry.start(Wait::NONE, now);
                Ok(Turn::Now(entry))
            }
            Progress::Refuse(refusal) => Err(entry.refuse(plan, facts, refusal, now)),
            Progress::Sleep(_) => {
                entry.queue(wait.and(Wait::queued(LEAST_WAIT)));
                Ok(Turn::Later(Box::new(Self {
                    entry: Some(entry),
                    record: record.clone(),
                    waiter,
                })))
            }
        }
    }

    /// Ends the wait, or says how long to sleep.
    pub(super) fn advance(
        &mut self,
        plan: &Plan,
        facts: Facts<'_>,
        alarm: Alarm<'_>,
    ) -> ControlFlow<Result<Entry<'r>, Refusal>, Sleep> {
        let runtime = &self.record.subject.recording.runtime;
        let facts = Facts {
            nodes: Some(&*self.record),
            ..waiting(facts)
        };
        let holds = &mut self
            .entry
            .as_mut()
            .expect("the wait has not ended")
            .visit
            .holds;
        let now = runtime.clock.now().max(alarm.slept_until);
        let refusal = match self
            .waiter
            .advance(runtime, plan, &facts, holds, now, alarm.waker)
        {
            Progress::Sleep(sleep) => return ControlFlow::Continue(sleep),
            Progress::Start => None,
            Progress::Refuse(refusal) => Some(refusal),
        };
        let (mut entry, now) = (
            self.entry.take().expect("the wait has not ended"),
            self.waiter.now,
        );
        ControlFlow::Break(match refusal {
            None => {
                entry.start(waited_until(&entry, now), now);
                Ok(entry)
            }
            Some(refusal) => Err(entry.refuse(plan, &facts, refusal, now)),
        })
    }
}

/// The facts of a call that can wait.
fn waiting(facts: Facts<'_>) -> Facts<'_> {
    Facts {
        patience: Patience::Waits,
        ..facts
    }
}

/// The wait to report for a call that starts at `now`. A borrower keeps the wait that it was given.
fn waited_until(entry: &Entry<'_>, now: Instant) -> Wait {
    match entry.visit.wait.is_borrowed() {
        true => entry.visit.wait,
        false => Wait::queued((now - entry.visit.call.arrival()).max(LEAST_WAIT)),
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(entry) = &mut self.entry {
            entry.cancel();
            let runtime = &self.record.subject.recording.runtime;
            self.waiter.leave(runtime, runtime.clock.now());
        }
    }
}
