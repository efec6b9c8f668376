//! An admitted call: first perhaps waiting, then running.

use core::fmt;

use super::{
    Gate, Observer,
    progress::{Progress, Stage},
};
use crate::{
    limit::{Call, Check, Exit, Notice, Outcome, Refusal, Wait},
    time::{Duration, Instant},
};

/// A running call. End it with [`finish`](Self::finish) or [`fail`](Self::fail).
///
/// One that is just dropped, as by `?`, has no verdict. It counts as work done for statistics and
/// limits, but it is no success to a breaker, and so cannot close one.
#[must_use = "dropping an entry ends the call at once"]
pub struct Entry<G: Gate> {
    gate: G,
    call: Call,
    /// `None` only once it has been released.
    hold: Option<<G::Checks as Check>::Hold>,
    progress: Progress,
}

impl<G: Gate> Entry<G> {
    /// Starts `call` at once, at a gate of your own.
    ///
    /// # Errors
    ///
    /// If a check refuses it, or would have it wait.
    #[inline(always)]
    pub fn try_new(gate: G, call: Call) -> Result<Self, Refusal> {
        let call = call.within(Duration::ZERO);
        let answer = gate.checks().acquire(&call);
        // It has no wait. Saying so keeps the code for borrowers out of firmware without any.
        let (hold, wait) = record(
            &gate.observer(),
            &call,
            answer.map(|(hold, _)| (hold, Wait::NONE)),
        )?;
        Ok(Self::admitted(gate, call, hold, wait))
    }

    /// The entry of a call whose admission has been recorded. It is waiting if it has a wait.
    #[inline(always)]
    fn admitted(gate: G, call: Call, hold: <G::Checks as Check>::Hold, wait: Wait) -> Self {
        let stage = match wait.duration() {
            Duration::ZERO => Stage::Running,
            _ => Stage::Waiting,
        };
        Self {
            gate,
            call,
            hold: Some(hold),
            progress: Progress::new(wait, stage, call.arrival()),
        }
    }

    /// Ends the call now, as a success.
    #[inline]
    pub fn finish(mut self) {
        self.progress.set_stage(Stage::Succeeded);
    }

    /// Ends the call now, as an error.
    #[inline]
    pub fn fail(mut self) {
        self.progress.set_stage(Stage::Failed);
    }

    /// Ends the call without a result, as when its request is cancelled.
    ///
    /// It releases what it held, and is neither a success nor a failure. A breaker may still find
    /// that it was slow, or that it [hung](crate::Breaker#calls-that-hang).
    #[inline]
    pub fn abandon(mut self) {
        self.progress.set_stage(Stage::Abandoned);
    }

    /// Ends a call that says nothing about the resource, such as a malformed request.
    ///
    /// It is like [`abandon`](Self::abandon), but is never found slow or hung.
    #[inline]
    pub fn dismiss(mut self) {
        self.progress.set_stage(Stage::Dismissed);
    }

    /// Replaces the weight that the call was admitted with, once its true weight is known.
    ///
    /// A lower one is refunded, if the call is still in the window. A higher one is always charged,
    /// and past the limit is a [debt](crate::RateLimit#debt). Only the first settlement counts, and
    /// statistics keep the weight that the call was admitted with.
    pub fn settle(&mut self, weight: u32) {
        if self.progress.settle() {
            self.notify(Notice::Settled(weight, self.gate.now()));
        }
    }

    #[inline]
    fn notify(&mut self, notice: Notice) {
        if let Some(hold) = &mut self.hold {
            self.gate.checks().notify(hold, &self.call, notice);
        }
    }
}

/// Tells `observer` what the checks have answered.
#[inline(always)]
fn record<H>(
    observer: &impl Observer,
    call: &Call,
    answer: Result<(H, Wait), Refusal>,
) -> Result<(H, Wait), Refusal> {
    match answer {
        Ok((_, wait)) if wait.duration() == Duration::ZERO => {
            observer.on_pass(call, wait, call.arrival());
        }
        Ok((_, wait)) => observer.on_wait(call, wait),
        Err(refusal) => observer.on_block(call, refusal),
    }
    answer
}

impl<G: Gate> Drop for Entry<G> {
    #[inline]
    fn drop(&mut self) {
        let observer = self.gate.observer();
        let outcome = match self.progress.stage() {
            Stage::Waiting => Outcome::Cancelled,
            Stage::Dismissed => Outcome::Abandoned(None),
            stage => {
                let (since, now) = (self.progress.since(), self.gate.now());
                match stage {
                    Stage::Succeeded => Outcome::Finished(Exit::success(since, now)),
                    Stage::Abandoned => Outcome::Abandoned(Some(Exit::unjudged(since, now))),
                    Stage::Running if !self.gate.is_unwinding() => {
                        Outcome::Finished(Exit::unjudged(since, now))
                    }
                    _ => Outcome::Finished(Exit::failure(since, now)),
                }
            }
        };
        // Recorded first, so that a gauge never shows more calls than a limit has places.
        observer.on_exit(&self.call, self.progress.wait(), outcome);
        if let Some(hold) = self.hold.take() {
            self.gate.checks().release(hold, &self.call, outcome);
        }
    }
}

impl<G: Gate> fmt::Debug for Entry<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("call", &self.call)
            .field("stage", &self.progress.stage())
            .finish_non_exhaustive()
    }
}

/// An admitted call that must not start yet. Dropping it [cancels](Outcome::Cancelled) the call.
#[must_use = "dropping this cancels the call"]
pub struct Waiting<G: Gate>(Entry<G>);

impl<G: Gate> Waiting<G> {
    /// When the call may start.
    pub fn due(&self) -> Instant {
        self.0.call.arrival() + self.0.progress.wait().duration()
    }

    /// How much of the wait is left.
    pub fn remaining(&self) -> Duration {
        self.due() - self.0.gate.now()
    }

    /// Starts the call. It is up to you to have waited: this neither checks nor sleeps.
    pub fn start(mut self) -> Entry<G> {
        let since = self.0.gate.now().max(self.due());
        let (entry, wait) = (&self.0, self.0.progress.wait());
        entry.gate.observer().on_pass(&entry.call, wait, since);
        self.0.progress = Progress::new(wait, Stage::Running, since);
        self.0.notify(Notice::Started);
        self.0
    }
}

impl<G: Gate> fmt::Debug for Waiting<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiting")
            .field("due", &self.due())
            .finish_non_exhaustive()
    }
}

/// A call that every check has admitted.
///
/// ```
/// use leapstat::{ManualClock, Pace, Pacer, Slot};
///
/// let clock = ManualClock::new();
/// let slot = Slot::new(Pacer::new(Pace::per_second(10)), (), &clock);
/// for _ in 0..3 {
///     let entry = slot.reserve(slot.call())?.wait(|time| clock.advance(time));
///     entry.finish();
/// }
/// assert_eq!(slot.call().arrival().as_millis(), 200);
/// # Ok::<(), leapstat::Refusal>(())
/// ```
#[must_use = "dropping this ends the call at once"]
pub enum Admission<G: Gate> {
    /// It has started.
    Ready(Entry<G>),
    /// It must wait first.
    Wait(Waiting<G>),
}

impl<G: Gate> Admission<G> {
    /// Admits `call` at a gate of your own.
    ///
    /// # Errors
    ///
    /// If a check refuses it.
    #[inline(always)]
    pub fn try_new(gate: G, call: Call) -> Result<Self, Refusal> {
        let answer = gate.checks().acquire(&call);
        let (hold, wait) = record(&gate.observer(), &call, answer)?;
        let entry = Entry::admitted(gate, call, hold, wait);
        Ok(match entry.progress.stage() {
            Stage::Waiting => Self::Wait(Waiting(entry)),
            _ => Self::Ready(entry),
        })
    }

    /// Starts the call, first handing any wait to `sleep`.
    pub fn wait(self, sleep: impl FnOnce(Duration)) -> Entry<G> {
        match self {
            Self::Ready(entry) => entry,
            Self::Wait(waiting) => {
                sleep(waiting.remaining());
                waiting.start()
            }
        }
    }

    /// Starts the call, first awaiting any wait on the timer that `sleep` makes, of any runtime.
    ///
    /// Dropping the future while it sleeps cancels the call.
    pub async fn wait_async<F: IntoFuture>(self, sleep: impl FnOnce(Duration) -> F) -> Entry<G> {
        match self {
            Self::Ready(entry) => entry,
            Self::Wait(waiting) => {
                sleep(waiting.remaining()).await;
                waiting.start()
            }
        }
    }
}

impl<G: Gate> fmt::Debug for Admission<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(entry) => entry.fmt(f),
            Self::Wait(waiting) => waiting.fmt(f),
        }
    }
}
