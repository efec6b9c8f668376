//! A rate that starts low and rises under sustained traffic.

mod detached;
mod warmth;

pub use detached::Warming;

use self::warmth::Warmth;
use super::{
    Call, Check, Limit, Notice, Outcome, Pace, Pacer, Rate, RateLimit, Refusal, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
};
use crate::{
    atomic::{AtomicU32, AtomicU64},
    leap::Window,
    persist::{Kind, State, by_parts},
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
    words: [AtomicU64; warmth::WORDS],
    hint: AtomicU32,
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
                words: repeat![AtomicU64::new(0); warmth::WORDS],
                hint: AtomicU32::new(0),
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
        self.warmth(self.limit()).limit(now)
    }
}

impl<L> WarmUp<L> {
    fn warmth(&self, limit: u32) -> Warmth<'_> {
        Warmth::new(limit, self.period_secs, &self.words, &self.hint)
    }
}

impl<L: Limit> Counted for WarmUp<L> {
    #[inline]
    fn number(&self) -> &Number {
        self.inner.number()
    }

    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        self.warmth(limit)
            .peek(call, |limit| self.inner.peek_up_to(limit, call))
    }

    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(L::Hold, Wait), Refusal> {
        self.warmth(limit).acquire(
            call,
            |limit| self.inner.acquire_up_to(limit, call),
            |limit| self.inner.peek_up_to(limit, call),
        )
    }
}

impl<L: Limit> Check for WarmUp<L> {
    type Hold = L::Hold;

    judge_by_own_limit!();

    fn notify(&self, hold: &mut L::Hold, call: &Call, notice: Notice) {
        self.inner.notify(hold, call, notice);
    }

    fn release(&self, hold: L::Hold, call: &Call, outcome: Outcome) {
        self.warmth(0).release(call, outcome);
        self.inner.release(hold, call, outcome);
    }
}

impl<L: State> State for WarmUp<L> {
    by_parts!(|self| [Kind::WarmUp], [self.warmth(0)], [&self.inner]);
}
