//! A call that has started.

use std::{fmt, mem, thread};

use leapstat::{
    Call, Clock, Instant, Observer,
    limit::{Exit, Outcome, Wait},
};

use crate::{admission::Holds, stats::Recorder};

/// A running call. End it with [`finish`](Self::finish) or [`fail`](Self::fail), on any thread.
///
/// One that is just dropped, as by `?`, has no verdict. It counts as work done for statistics and
/// limits, but it is no success to a breaker, and so cannot close one. One that a panic drops has failed.
///
/// `Entry<'static>` is the owned form, from [`Engine::enter`](crate::Engine::enter) or
/// [`CallBuilder::owned`](crate::CallBuilder::owned).
#[must_use = "dropping an entry ends the call at once"]
pub struct Entry<'r> {
    recorder: Recorder<'r>,
    holds: Holds,
    call: Call,
    wait: Wait,
    since: Instant,
    pub(crate) verdict: Verdict,
    is_settled: bool,
    /// It began in a destructor during a panic, which is then not its own.
    began_unwinding: bool,
}

/// How a call would end if it were dropped now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Unjudged,
    Abandoned,
    Dismissed,
    Success,
    Failure,
}

impl Verdict {
    #[inline]
    pub(crate) fn of(is_failure: bool) -> Self {
        if is_failure {
            Self::Failure
        } else {
            Self::Success
        }
    }

    /// Notes what has been seen since. A failure is final.
    #[inline]
    pub(crate) fn update(&mut self, verdict: Self) {
        if *self != Self::Failure {
            *self = verdict;
        }
    }

    /// Runs a user's code. If that panics the call has failed, even when the panic is caught and the
    /// call is dropped only later.
    #[inline]
    pub(crate) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let verdict = mem::replace(self, Self::Failure);
        let result = work();
        *self = verdict;
        result
    }
}

impl<'r> Entry<'r> {
    /// Records that `call` starts at `now`, after `wait`.
    #[inline(always)]
    pub(super) fn start(
        recorder: Recorder<'r>,
        holds: Holds,
        call: Call,
        wait: Wait,
        now: Instant,
    ) -> Self {
        recorder.on_pass(&call, wait, now);
        Self {
            recorder,
            holds,
            call,
            wait,
            since: now,
            verdict: Verdict::Unjudged,
            is_settled: false,
            began_unwinding: thread::panicking(),
        }
    }

    /// Ends the call now, as a success.
    #[inline]
    pub fn finish(mut self) {
        self.verdict = Verdict::Success;
    }

    /// Ends the call now, as an error.
    #[inline]
    pub fn fail(mut self) {
        self.verdict = Verdict::Failure;
    }

    /// Ends the call without a result, as when its request is cancelled.
    ///
    /// It releases what it held, and is neither a success nor a failure. A breaker may still find
    /// that it was slow, or that it [hung](leapstat::Breaker#calls-that-hang).
    #[inline]
    pub fn abandon(mut self) {
        self.verdict = Verdict::Abandoned;
    }

    /// Ends a call that says nothing about the resource, such as a malformed request.
    ///
    /// It is like [`abandon`](Self::abandon), but is never found slow or hung.
    #[inline]
    pub fn dismiss(mut self) {
        self.verdict = Verdict::Dismissed;
    }

    /// Replaces the weight that the call was admitted with, once its true weight is known.
    ///
    /// A lower one is refunded, if the call is still in the window. A higher one is always charged,
    /// and past the limit is a [debt](leapstat::RateLimit#debt). Only the first settlement counts, and
    /// statistics keep the weight that the call was admitted with.
    pub fn settle(&mut self, weight: u32) {
        if !mem::replace(&mut self.is_settled, true) {
            self.holds.settle(self.recorder.runtime(), weight);
        }
    }
}

impl Drop for Entry<'_> {
    #[inline]
    fn drop(&mut self) {
        let (runtime, since) = (self.recorder.runtime(), self.since);
        let now = runtime.clock.now();
        let outcome = match self.verdict {
            Verdict::Success => Outcome::Finished(Exit::success(since, now)),
            Verdict::Unjudged if self.began_unwinding || !thread::panicking() => {
                Outcome::Finished(Exit::unjudged(since, now))
            }
            Verdict::Unjudged | Verdict::Failure => Outcome::Finished(Exit::failure(since, now)),
            Verdict::Abandoned => Outcome::Abandoned(Some(Exit::unjudged(since, now))),
            Verdict::Dismissed => Outcome::Abandoned(None),
        };
        // Recorded first, so that a gauge never shows more calls than a limit has places.
        self.recorder.on_exit(&self.call, self.wait, outcome);
        self.holds.release(runtime, outcome);
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("resource", &self.recorder.subject().resource)
            .field("call", &self.call)
            .finish_non_exhaustive()
    }
}
