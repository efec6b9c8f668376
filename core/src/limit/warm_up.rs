//! A rate that starts low and rises under sustained traffic.

use super::{
    Call, Check, Limit, Notice, Outcome, Pace, Pacer, Rate, RateLimit, Refusal, Retry, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
};
use crate::{
    atomic::{AtomicU64, Relaxed},
    leap::{LeapArray, Window},
    persist::{Kind, Reader, Shape, State, Writer},
    time::{Duration, Instant},
};

/// A per-second limit that starts at a third of its full value, reaches it after about one warm-up
/// period of saturated use, and cools again when traffic falls below that third.
///
/// `WarmUp` refuses what exceeds the current limit; `WarmUp<Pacer>` spaces calls evenly at it.
/// Unless the full limit is 0, the current one is at least 1. Priority does not borrow here.
///
/// ```
/// use leapstat::{Duration, Instant, WarmUp};
///
/// static CACHE_FILL: WarmUp = WarmUp::new(90, Duration::from_secs(10));
///
/// assert_eq!(CACHE_FILL.current_limit(Instant::ZERO), 30);
/// assert!(CACHE_FILL.reserve(30, Instant::ZERO).is_ok());
/// assert!(CACHE_FILL.reserve(1, Instant::ZERO).is_err());
/// ```
///
/// The period counts in whole seconds, and is cut short where limit × period would pass 2³¹ − 1.
#[derive(Debug)]
pub struct WarmUp<L = RateLimit> {
    inner: L,
    period_secs: u64,
    /// A [`Coldness`]. Relaxed: it publishes nothing beyond itself.
    coldness: AtomicU64,
    passes: LeapArray<(), 2>,
}

/// Unused tokens, as of the first check in some second: `second:33 | tokens:31`.
#[derive(Clone, Copy)]
struct Coldness(u64);

impl Coldness {
    const TOKEN_BITS: u32 = 31;
    const MAX_TOKENS: u64 = (1 << Self::TOKEN_BITS) - 1;

    const fn new(second: u64, tokens: u64) -> Self {
        Self(second << Self::TOKEN_BITS | tokens)
    }

    fn second(self) -> u64 {
        self.0 >> Self::TOKEN_BITS
    }

    fn tokens(self) -> u64 {
        self.0 & Self::MAX_TOKENS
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

impl WarmUp {
    const_fn! {
        /// A cold limit that rises to `limit` in any second.
        pub const fn new(limit: u32, period: Duration) -> Self {
            let rate = Rate::per_second(limit).with_max_wait(Duration::ZERO);
            Self::around(RateLimit::unused(&rate), period)
        }
    }

    const_fn! {
        /// A cold limit that rises to `limit` in each two buckets of 500 ms, as Sentinel's does.
        pub const fn in_buckets(limit: u32, period: Duration) -> Self {
            let rate = Rate::over(limit, const { Window::new(Duration::SECOND, 2) });
            Self::around(RateLimit::unused(&rate.with_max_wait(Duration::ZERO)), period)
        }
    }
}

impl WarmUp<Pacer> {
    const_fn! {
        /// A cold pacer that rises to `limit` a second, and queues a call for up to `max_wait`.
        pub const fn paced(limit: u32, period: Duration, max_wait: Duration) -> Self {
            Self::around(Pacer::new(Pace::per_second(limit).with_max_wait(max_wait)), period)
        }
    }
}

impl<L: Limit> WarmUp<L> {
    const_fn! {
        const fn around(inner: L, period: Duration) -> Self {
            Self {
                inner,
                period_secs: period.as_secs(),
                coldness: AtomicU64::new(Coldness::new(0, Coldness::MAX_TOKENS).0),
                passes: LeapArray::shaped(const { Window::new(Duration::from_secs(2), 2) }),
            }
        }
    }

    /// Admits `weight`, and returns how long to wait, which is zero unless it is paced.
    ///
    /// # Errors
    ///
    /// If the current limit has no room for it.
    pub fn reserve(&self, weight: u32, now: Instant) -> Result<Duration, Refusal> {
        self.acquire(&Call::at(now).weighing(weight))
            .map(|(_, wait)| wait.duration())
    }

    /// The limit that a call at `now` is judged by.
    pub fn current_limit(&self, now: Instant) -> u32 {
        self.look(Curve::new(self.limit(), self.period_secs), now)
    }

    fn look(&self, curve: Curve, now: Instant) -> u32 {
        let stored = Coldness(self.coldness.load(Relaxed));
        curve.limit(self.refilled(stored, curve, now).unwrap_or(stored).tokens())
    }

    /// What `stored` becomes at `now`, if that is in a later second.
    fn refilled(&self, stored: Coldness, curve: Curve, now: Instant) -> Option<Coldness> {
        let second = now.as_secs();
        let elapsed = second
            .checked_sub(stored.second())
            .filter(|&elapsed| elapsed > 0)?;
        let passes = self.passes.previous(now).map_or(0, |bucket| bucket.get(()));
        Some(Coldness::new(
            second,
            curve.refill(stored.tokens(), elapsed, passes),
        ))
    }

    /// The limit may have changed by the time of a retry, so the advice must not depend on it.
    fn advise(&self, refusal: Refusal, curve: Curve, call: &Call) -> Refusal {
        let cold = refusal.and(self.inner.peek_up_to(curve.limit(curve.coldest()), call));
        let fits_when_warm = curve.full >= u64::from(call.weight().max(1));
        if cold.retry() == Retry::Never && fits_when_warm {
            Refusal::new(refusal.reason(), Retry::Unknown)
        } else {
            cold
        }
    }
}

impl<L: Limit> Counted for WarmUp<L> {
    #[inline]
    fn number(&self) -> &Number {
        self.inner.number()
    }

    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        let curve = Curve::new(limit, self.period_secs);
        let answer = self
            .inner
            .peek_up_to(self.look(curve, call.arrival()), call);
        answer.map_err(|refusal| self.advise(refusal, curve, call))
    }

    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(L::Hold, Wait), Refusal> {
        let (curve, now) = (Curve::new(limit, self.period_secs), call.arrival());
        let _ = self.coldness.fetch_update(Relaxed, Relaxed, |stored| {
            self.refilled(Coldness(stored), curve, now)
                .map(|coldness| coldness.0)
        });
        self.inner
            .acquire_up_to(self.look(curve, now), call)
            .inspect(|_| self.passes.add((), call.weight().into(), now))
            .map_err(|refusal| self.advise(refusal, curve, call))
    }
}

impl<L: Limit> Check for WarmUp<L> {
    type Hold = L::Hold;

    judge_by_own_limit!();

    fn notify(&self, hold: &mut L::Hold, call: &Call, notice: Notice) {
        self.inner.notify(hold, call, notice);
    }

    fn release(&self, hold: L::Hold, call: &Call, outcome: Outcome) {
        if outcome == Outcome::Cancelled {
            self.passes
                .ring()
                .take_back(0, call.weight().into(), call.arrival());
        }
        self.inner.release(hold, call, outcome);
    }
}

/// Saved as its second, how many tokens it is from the coldest, its passes and its inner limit.
impl<L: State> State for WarmUp<L> {
    fn describe(&self, shape: &mut Shape) {
        shape.add(Kind::WarmUp, &[]);
        (&self.passes, &self.inner).describe(shape);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let coldness = Coldness(self.coldness.load(Relaxed));
        writer.put(coldness.second());
        writer.put(Coldness::MAX_TOKENS - coldness.tokens());
        (&self.passes, &self.inner).write_state(writer);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        let second = Instant::from_secs(reader.get()).as_secs();
        let tokens = Coldness::MAX_TOKENS.saturating_sub(reader.get());
        self.coldness
            .store(Coldness::new(second, tokens).0, Relaxed);
        (&self.passes, &self.inner).read_state(reader);
    }
}
