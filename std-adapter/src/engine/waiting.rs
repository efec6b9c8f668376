//! A call that is in line.

use std::{ops::ControlFlow, sync::Arc, task::Waker};

use leapstat::{
    Call, Clock, Duration, Instant, Observer, Refusal,
    limit::{Outcome, Wait},
};

use super::Entry;
use crate::{
    admission::{Facts, Plan},
    stats::{Record, Recorder},
    wait::{Alarm, Progress, Sleep, Waiter},
};

pub(crate) enum Turn<'r> {
    Now(Entry<'r>),
    Later(Box<Waiting<'r>>),
}

/// Dropping it cancels the call.
pub(crate) struct Waiting<'r> {
    /// `None` once it has started or been refused.
    recorder: Option<Recorder<'r>>,
    record: Arc<Record>,
    waiter: Waiter,
    call: Call,
    /// What its observers were told to expect.
    wait: Wait,
}

/// An observer tells a call that waits by its having a wait.
const LEAST_WAIT: Duration = Duration::from_micros(1);

impl<'r> Waiting<'r> {
    /// Starts a call that may wait, or puts it in line.
    #[inline(never)]
    pub(super) fn arrive(
        recorder: Recorder<'r>,
        record: &Arc<Record>,
        plan: &Plan,
        facts: &Facts<'_>,
        call: Call,
        is_patient: bool,
    ) -> Result<Turn<'r>, Refusal> {
        let (runtime, now) = (recorder.runtime(), call.arrival());
        let arrived = Waiter::arrive(runtime, plan, facts, call, is_patient);
        let (mut waiter, wait) =
            arrived.map_err(|refusal| refuse(&recorder, plan, facts, &call, refusal))?;
        match waiter.advance(runtime, plan, facts, now, Waker::noop()) {
            Progress::Start(holds) => Ok(Turn::Now(Entry::start(
                recorder,
                holds,
                call,
                Wait::NONE,
                now,
            ))),
            Progress::Refuse(refusal) => Err(refuse(&recorder, plan, facts, &call, refusal)),
            Progress::Sleep(_) => {
                let (wait, record) = (wait.and(Wait::queued(LEAST_WAIT)), record.clone());
                recorder.on_wait(&call, wait);
                let recorder = Some(recorder);
                Ok(Turn::Later(Box::new(Self {
                    recorder,
                    record,
                    waiter,
                    call,
                    wait,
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
        let runtime = self
            .recorder
            .as_ref()
            .expect("the wait has not ended")
            .runtime();
        let facts = Facts {
            nodes: Some(&*self.record),
            ..facts
        };
        let now = runtime.clock.now().max(alarm.slept_until);
        let answer = match self.waiter.advance(runtime, plan, &facts, now, alarm.waker) {
            Progress::Sleep(sleep) => return ControlFlow::Continue(sleep),
            Progress::Start(holds) => Ok(holds),
            Progress::Refuse(refusal) => Err(refusal),
        };
        let (recorder, now) = (
            self.recorder.take().expect("the wait has not ended"),
            self.waiter.now,
        );
        ControlFlow::Break(match answer {
            Ok(holds) => Ok(Entry::start(
                recorder,
                holds,
                self.call,
                self.waited_until(now),
                now,
            )),
            Err(refusal) => {
                recorder.on_exit(&self.call, self.wait, Outcome::Cancelled);
                Err(refuse(
                    &recorder,
                    plan,
                    &facts,
                    &self.call.arriving(now),
                    refusal,
                ))
            }
        })
    }

    /// A borrower is known by the wait that it was given.
    fn waited_until(&self, now: Instant) -> Wait {
        match self.wait.is_borrowed() {
            true => self.wait,
            false => Wait::queued((now - self.call.arrival()).max(LEAST_WAIT)),
        }
    }
}

/// Counts a call's last answer, in its statistics and against the rule that gave it.
#[inline(never)]
pub(super) fn refuse(
    recorder: &Recorder<'_>,
    plan: &Plan,
    facts: &Facts<'_>,
    call: &Call,
    refusal: Refusal,
) -> Refusal {
    recorder.on_block(call, refusal);
    if let Some(step) = plan.steps.get(refusal.rule()) {
        step.note_refusal(facts, call.arrival());
    }
    refusal
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(recorder) = &self.recorder {
            recorder.on_exit(&self.call, self.wait, Outcome::Cancelled);
            self.waiter
                .leave(recorder.runtime(), recorder.runtime().clock.now());
        }
    }
}
