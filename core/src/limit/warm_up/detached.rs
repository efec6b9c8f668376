//! A warm-up whose state lies in the caller's words.

use super::warmth::{self, Warmth};
use crate::{
    atomic::AtomicU32,
    limit::{
        Call, Notice, Outcome, Reason, Refusal, Wait,
        detached::{Detached, Scaled, Word, misfit},
    },
    time::{Duration, Instant},
};

/// The settings of a [`Detached`] warm-up.
#[derive(Clone, Copy, Debug)]
pub struct Warming<D> {
    /// A rate or a pace for a second, at the full limit.
    pub inner: D,
    /// That limit.
    pub limit: u32,
    /// How long warming up takes.
    pub period: Duration,
}

impl<D: Scaled> Warming<D> {
    /// Lends `work` the warmth, and the inner limit's words.
    fn with<R>(&self, words: &[Word], work: impl FnOnce(Warmth<'_>, &[Word]) -> R) -> Option<R> {
        let ((own, inner), hint) = (words.split_first_chunk()?, AtomicU32::new(0));
        let warmth = Warmth::new(self.limit, self.period.as_secs(), own, &hint);
        Some(work(warmth, inner))
    }
}

impl<D: Scaled> Detached for Warming<D> {
    type Hold = D::Hold;

    fn words(&self) -> usize {
        self.inner.words().saturating_add(warmth::WORDS)
    }

    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        let answer = self.with(words, |warmth, words| {
            warmth.peek(call, |limit| self.inner.scaled_to(limit).peek(words, call))
        });
        answer.unwrap_or(Err(misfit(Reason::Rate)))
    }

    fn acquire(&self, words: &[Word], call: &Call) -> Result<(D::Hold, Wait), Refusal> {
        let answer = self.with(words, |warmth, words| {
            warmth.acquire(
                call,
                |limit| self.inner.scaled_to(limit).acquire(words, call),
                |limit| self.inner.scaled_to(limit).peek(words, call),
            )
        });
        answer.unwrap_or(Err(misfit(Reason::Rate)))
    }

    fn notify(&self, words: &[Word], hold: &mut D::Hold, call: &Call, notice: Notice) {
        self.with(words, |_, words| {
            self.inner.notify(words, hold, call, notice);
        });
    }

    fn release(&self, words: &[Word], hold: D::Hold, call: &Call, outcome: Outcome) {
        self.with(words, |warmth, words| {
            warmth.release(call, outcome);
            self.inner.release(words, hold, call, outcome);
        });
    }

    fn available(&self, words: &[Word], now: Instant) -> u32 {
        let available = self.with(words, |warmth, words| {
            self.inner
                .scaled_to(warmth.limit(now))
                .available(words, now)
        });
        available.unwrap_or(0)
    }

    fn refill(&self, words: &[Word], now: Instant) {
        self.with(words, |_, words| self.inner.refill(words, now));
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        let idle = self.with(words, |warmth, words| {
            let cooled = warmth.last_use() + Duration::SECOND + self.period;
            cooled.max(self.inner.idle_from(words))
        });
        idle.unwrap_or(Instant::ZERO)
    }

    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {
        self.with(words, |_, words| self.inner.history(words, now, visit));
    }

    fn assume(&self, words: &[Word], weight: u32, time: Instant) {
        self.with(words, |_, words| self.inner.assume(words, weight, time));
    }
}

impl<D: Scaled> Scaled for Warming<D> {
    fn whole(&self, _: &[Word]) -> u32 {
        self.limit
    }

    fn scaled_to(&self, limit: u32) -> Self {
        Self {
            inner: self.inner.scaled_to(limit),
            limit,
            period: self.period,
        }
    }
}
