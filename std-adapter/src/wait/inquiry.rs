//! A call's wait for the answers of a fleet's server.

use std::task::{Poll, Waker};

use leapstat::{Call, Duration, Instant, Refusal};

use crate::admission::{Applied, Holds, Runtime};

/// It must end by [`finish`](Self::finish) or [`cancel`](Self::cancel).
pub(super) struct Inquiry {
    /// What the call has taken from its fleet rules, or has asked them for.
    holds: Holds,
    /// The caller waits no longer.
    latest: Instant,
    /// The server is then taken to be away.
    timeout: Instant,
}

impl Inquiry {
    pub(super) fn new(latest: Instant) -> Self {
        Self {
            holds: Holds::default(),
            latest,
            timeout: Instant::MAX,
        }
    }

    pub(super) fn has_asked(&self, rule: &Applied<'_>) -> bool {
        self.holds
            .states()
            .any(|(state, _)| state == rule.step.state.id)
    }

    /// Asks those of `rules` that it has not, all in one round trip. Returns when to look again, unless
    /// all have admitted the call.
    pub(super) fn advance<'r, 'a: 'r>(
        &mut self,
        runtime: &Runtime,
        rules: impl Iterator<Item = &'r Applied<'a>>,
        call: &Call,
        waker: &Waker,
    ) -> Result<Option<Instant>, Refusal> {
        let now = call.arrival();
        for rule in rules {
            if !self.has_asked(rule) {
                let timeout = self.holds.take(rule, call)?.duration();
                if timeout > Duration::ZERO {
                    self.timeout = now + timeout;
                }
            }
        }
        match self.holds.hear(runtime, now, waker, now >= self.timeout) {
            (Poll::Ready(answer), _) => answer.map(|()| None),
            (Poll::Pending, unanswered) if now >= self.latest => Err(unanswered),
            (Poll::Pending, _) => Ok(Some(self.timeout.min(self.latest))),
        }
    }

    pub(super) fn finish(&mut self, holds: &mut Holds) {
        holds.absorb(std::mem::take(&mut self.holds));
    }

    /// Gives all back. A grant is only good for a call that starts at once.
    pub(super) fn cancel(&mut self, runtime: &Runtime) {
        if self.holds.states().next().is_some() {
            self.holds.cancel(runtime);
        }
        self.timeout = Instant::MAX;
    }
}
