//! An exact limit on the weight admitted in a sliding window.

mod admission;
mod config;
mod debt;
mod detached;
mod grid;
mod history;
mod ledger;
mod persist;
mod word;

pub use config::Rate;
pub use detached::Meter;

use self::{
    grid::{Grid, TALLIES},
    ledger::Ledger,
};
use super::{
    Call, Check, Limit, Notice, Outcome, Refusal, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
};
use crate::{
    atomic::AtomicU64,
    leap::{Window, WindowError, valid},
    time::{Duration, Instant},
};

/// Admits at most so much weight in any span of time.
///
/// ```
/// use leapstat::{Instant, Rate, RateLimit};
///
/// static UPLINK: RateLimit = RateLimit::new(Rate::per_second(10));
///
/// assert!(UPLINK.try_acquire(10, Instant::from_millis(400)).is_ok());
/// assert!(UPLINK.try_acquire(1, Instant::from_millis(1_399)).is_err());
/// assert!(UPLINK.try_acquire(10, Instant::from_millis(1_400)).is_ok());
/// ```
///
/// It sums up its calls in five tallies, whatever the limit. Where those cannot tell whether a call
/// has left the window, it is taken to be still inside. So even traffic and bursts get the whole
/// limit, and other traffic nearly all. A call's time is rounded up by at most about a thousandth of
/// the window, or 100 µs if that is more.
///
/// A rate [over a window](Rate::over) has a tally for each bucket. More than five need room in the type:
///
/// ```
/// # use leapstat::{Duration, Rate, RateLimit, Window};
/// const DAY: Window = Window::new(Duration::from_secs(86_400), 24);
/// static DAILY: RateLimit<24> = RateLimit::sized(Rate::over(1_000, DAY));
/// ```
///
/// A constant rate that does not fit does not compile:
///
/// ```compile_fail,E0080
/// # use leapstat::{Rate, RateLimit};
/// static CRAMPED: RateLimit<2> = RateLimit::sized(Rate::per_second(10));
/// ```
///
/// # Priority
///
/// A [prioritized](Call::prioritized) call that finds the window full takes the earliest room that
/// will come, and waits for that. Nobody overtakes it: until then, ordinary calls are refused. That
/// holds even if the borrower is cancelled, though its quota is given back.
///
/// # Debt
///
/// Weight that a call [settles](crate::Entry::settle) on past the limit takes the room that comes
/// next, for as many windows as it needs, and no other call passes until then. A higher limit
/// repays that debt sooner, and a lower one no later. Over a window of buckets, the excess just leaves with its bucket.
#[derive(Debug)]
pub struct RateLimit<const CAPACITY: usize = TALLIES> {
    limit: Number,
    grid: Grid,
    cursor: AtomicU64,
    tallies: [AtomicU64; CAPACITY],
}

/// Where a call was counted in a [`RateLimit`]. Dropping it keeps the call counted.
// `anchor:46 | index:8 | unused:1 | generation:7`, of the tally that it was added to.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RateHold(u64);

impl RateLimit {
    const_fn! {
        /// An unused limit.
        ///
        /// # Panics
        ///
        /// If `rate` is over a window that counts more than five buckets. In a `static`, that is a
        /// compile error.
        pub const fn new(rate: Rate) -> Self {
            Self::sized(rate)
        }
    }
}

impl<const CAPACITY: usize> RateLimit<CAPACITY> {
    const_fn! {
        /// An unused limit with room for `CAPACITY` tallies, which can be from 2 to 255.
        ///
        /// # Panics
        ///
        /// Where [`try_sized`](Self::try_sized) fails. In a `static`, that is a compile error.
        pub const fn sized(rate: Rate) -> Self {
            Self::unused(&valid!(Self::fit(rate)))
        }
    }

    const_fn! {
        /// An unused limit of `limit` in any span of `length`, counted in buckets.
        ///
        /// It is [strict](Rate::strict), with the finest buckets that `CAPACITY` has room for. So
        /// quota comes back within a `CAPACITY`th of `length` whatever the traffic, and that much
        /// of the limit stays unused.
        ///
        /// ```
        /// use leapstat::{Duration, Instant, RateLimit};
        ///
        /// static AIRTIME_MS: RateLimit<61> = RateLimit::in_any(36_000, Duration::from_secs(3_600));
        ///
        /// assert!(AIRTIME_MS.try_acquire(36_000, Instant::from_secs(59)).is_ok());
        /// assert!(AIRTIME_MS.try_acquire(1, Instant::from_secs(3_659)).is_err());
        /// assert!(AIRTIME_MS.try_acquire(1, Instant::from_secs(3_660)).is_ok());
        /// ```
        ///
        /// # Panics
        ///
        /// If `length` does not make a [`Window`] of one bucket fewer than `CAPACITY`, once it is
        /// rounded up to divide evenly. In a `static`, that is a compile error.
        pub const fn in_any(limit: u32, length: Duration) -> Self {
            const { assert!(CAPACITY >= 2, "a strict limit counts at least two buckets") };
            let buckets = CAPACITY as u64 - 1;
            let length = length.as_micros().div_ceil(buckets).saturating_mul(buckets);
            let window = Window::new(Duration::from_micros(length), CAPACITY - 1);
            Self::sized(Rate::over(limit, window).strict())
        }
    }

    /// An unused limit for a rate that is known only at run time.
    ///
    /// # Errors
    ///
    /// If `rate` needs more than `CAPACITY` tallies: five, or one for each bucket that it counts.
    pub fn try_sized(rate: Rate) -> Result<Self, WindowError> {
        Self::fit(rate).map(|rate| Self::unused(&rate))
    }

    const fn fit(rate: Rate) -> Result<Rate, WindowError> {
        const {
            assert!(
                matches!(CAPACITY, 2..=255),
                "a rate limit has 2 to 255 tallies"
            );
        };
        if rate.tallies() <= CAPACITY {
            Ok(rate)
        } else {
            Err(WindowError::TooManyBuckets)
        }
    }

    const_fn! {
        /// `rate` must fit.
        pub(super) const fn unused(rate: &Rate) -> Self {
            Self {
                limit: Number::new(rate.limit()),
                grid: Grid::new(rate),
                cursor: AtomicU64::new(0),
                tallies: repeat![AtomicU64::new(0); CAPACITY],
            }
        }
    }

    #[inline(always)]
    fn ledger(&self) -> Ledger<'_> {
        Ledger {
            grid: &self.grid,
            cursor: &self.cursor,
            words: &self.tallies,
        }
    }

    /// Counts `weight` at `now`, if it fits.
    ///
    /// # Errors
    ///
    /// If it does not, with the time until it would.
    #[inline(always)]
    pub fn try_acquire(&self, weight: u32, now: Instant) -> Result<(), Refusal> {
        self.acquire(&Call::at(now).weighing(weight)).map(drop)
    }

    /// Counts `weight` with [priority](#priority), and returns how long to wait before starting.
    ///
    /// # Errors
    ///
    /// If no room comes soon enough.
    pub fn reserve(&self, weight: u32, now: Instant) -> Result<Duration, Refusal> {
        let call = Call::at(now).weighing(weight).prioritized();
        self.acquire(&call).map(|(_, wait)| wait.duration())
    }

    /// The most weight that [`try_acquire`](Self::try_acquire) would admit at `now`.
    pub fn available(&self, now: Instant) -> u32 {
        self.ledger().available(self.limit(), now)
    }
}

impl<const CAPACITY: usize> Counted for RateLimit<CAPACITY> {
    #[inline]
    fn number(&self) -> &Number {
        &self.limit
    }

    #[inline]
    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        self.ledger().peek(limit, call)
    }

    #[inline(always)]
    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(RateHold, Wait), Refusal> {
        self.ledger().acquire(limit, call)
    }
}

impl<const CAPACITY: usize> Check for RateLimit<CAPACITY> {
    type Hold = RateHold;

    judge_by_own_limit!();

    fn notify(&self, hold: &mut RateHold, call: &Call, notice: Notice) {
        self.ledger().notify(self.limit(), hold, call, notice);
    }

    #[inline]
    fn release(&self, hold: RateHold, call: &Call, outcome: Outcome) {
        self.ledger().release(hold, call, outcome);
    }
}
