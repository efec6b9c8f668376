//! How warm a limit is, and the lower limit that follows from that.

use crate::{
    atomic::{AtomicU32, AtomicU64, Relaxed},
    leap::{BucketLength, Ring},
    limit::{Call, Outcome, Refusal, Retry},
    persist::{Reader, Shape, State, Writer},
    time::Instant,
};

/// A [`Coldness`], and then a header and a count of passes for each of two seconds.
pub(super) const WORDS: usize = 5;

/// Unused tokens, as of the first check in some second: `second:33 | !tokens:31`. All zeros is the coldest.
#[derive(Clone, Copy)]
struct Coldness(u64);

impl Coldness {
    const TOKEN_BITS: u32 = 31;
    const MAX_TOKENS: u64 = (1 << Self::TOKEN_BITS) - 1;

    const fn new(second: u64, tokens: u64) -> Self {
        Self(second << Self::TOKEN_BITS | !tokens & Self::MAX_TOKENS)
    }

    fn second(self) -> u64 {
        self.0 >> Self::TOKEN_BITS
    }

    fn tokens(self) -> u64 {
        !self.0 & Self::MAX_TOKENS
    }
}

/// How tokens map to a limit: full up to `span` tokens, falling to a third at twice that.
#[derive(Clone, Copy)]
struct Curve {
    full: u64,
    span: u64,
}

impl Curve {
    fn new(full: u32, period_secs: u64) -> Self {
        let full = u64::from(full);
        let span = full.saturating_mul(period_secs).min(Coldness::MAX_TOKENS) / 2;
        Self { full, span }
    }

    fn coldest(self) -> u64 {
        self.span.wrapping_mul(2)
    }

    fn limit(self, tokens: u64) -> u32 {
        let excess = tokens.min(self.coldest()).saturating_sub(self.span);
        let slowness = excess.wrapping_mul(2).wrapping_add(self.span);
        let limit = self.full.wrapping_mul(self.span).checked_div(slowness);
        limit.unwrap_or(self.full).max(1).min(self.full) as u32
    }

    /// The tokens after `elapsed` more seconds, in the last of which `passes` were admitted.
    fn refill(self, tokens: u64, elapsed: u64, passes: u64) -> u64 {
        let cools = tokens <= self.span || passes < self.full / 3;
        let gain = if cools {
            self.full.saturating_mul(elapsed)
        } else {
            0
        };
        tokens
            .saturating_add(gain)
            .min(self.coldest())
            .saturating_sub(passes)
    }
}

pub(super) struct Warmth<'a> {
    curve: Curve,
    /// Relaxed: it publishes nothing beyond itself.
    coldness: &'a AtomicU64,
    passes: Ring<'a, [u64; 1], [AtomicU64; 2]>,
}

impl<'a> Warmth<'a> {
    #[inline]
    pub(super) fn new(
        full: u32,
        period_secs: u64,
        [coldness, passes @ ..]: &'a [AtomicU64; WORDS],
        hint: &'a AtomicU32,
    ) -> Self {
        Self {
            curve: Curve::new(full, period_secs),
            coldness,
            passes: Ring::new(BucketLength::SECOND, passes.as_chunks().0, hint),
        }
    }

    /// The limit that a call at `now` is judged by.
    pub(super) fn limit(&self, now: Instant) -> u32 {
        let stored = Coldness(self.coldness.load(Relaxed));
        self.curve
            .limit(self.refilled(stored, now).unwrap_or(stored).tokens())
    }

    /// When the first check of the latest second with any came.
    pub(super) fn last_use(&self) -> Instant {
        Instant::from_secs(Coldness(self.coldness.load(Relaxed)).second())
    }

    /// What `stored` becomes at `now`, if that is in a later second.
    fn refilled(&self, stored: Coldness, now: Instant) -> Option<Coldness> {
        let second = now.as_secs();
        let elapsed = second
            .checked_sub(stored.second())
            .filter(|&elapsed| elapsed > 0)?;
        let [passes] = self.passes.counts_of(second.wrapping_sub(1));
        let tokens = self.curve.refill(stored.tokens(), elapsed, passes);
        Some(Coldness::new(second, tokens))
    }

    /// What `call` is told, given the inner limit's `peek` at any number.
    pub(super) fn peek(
        &self,
        call: &Call,
        peek: impl Fn(u32) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        peek(self.limit(call.arrival())).map_err(|refusal| self.advise(refusal, call, peek))
    }

    /// Likewise, and counts the call if the inner limit's `acquire` admits it.
    pub(super) fn acquire<T>(
        &self,
        call: &Call,
        acquire: impl FnOnce(u32) -> Result<T, Refusal>,
        peek: impl Fn(u32) -> Result<(), Refusal>,
    ) -> Result<T, Refusal> {
        let now = call.arrival();
        let refilled = |stored| Some(self.refilled(Coldness(stored), now)?.0);
        let _ = self.coldness.fetch_update(Relaxed, Relaxed, refilled);
        acquire(self.limit(now))
            .inspect(|_| self.passes.add(0, call.weight().into(), now))
            .map_err(|refusal| self.advise(refusal, call, peek))
    }

    pub(super) fn release(&self, call: &Call, outcome: Outcome) {
        if outcome == Outcome::Cancelled {
            self.passes
                .take_back(0, call.weight().into(), call.arrival());
        }
    }

    /// The limit may have changed by the time of a retry, so the advice must not depend on it.
    fn advise(
        &self,
        refusal: Refusal,
        call: &Call,
        peek: impl Fn(u32) -> Result<(), Refusal>,
    ) -> Refusal {
        let cold = refusal.and(peek(self.curve.limit(self.curve.coldest())));
        let fits_when_warm = self.curve.full >= u64::from(call.weight().max(1));
        if cold.retry() == Retry::Never && fits_when_warm {
            Refusal::new(refusal.reason(), Retry::Unknown)
        } else {
            cold
        }
    }
}

/// Saved as its second, how many tokens it is from the coldest, and its passes.
impl State for Warmth<'_> {
    fn describe(&self, shape: &mut Shape) {
        self.passes.describe(shape);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let coldness = Coldness(self.coldness.load(Relaxed));
        writer.put(coldness.second());
        writer.put(Coldness::MAX_TOKENS - coldness.tokens());
        self.passes.write_state(writer);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        let second = Instant::from_secs(reader.get()).as_secs();
        let tokens = Coldness::MAX_TOKENS.saturating_sub(reader.get());
        self.coldness
            .store(Coldness::new(second, tokens).0, Relaxed);
        self.passes.read_state(reader);
    }
}
