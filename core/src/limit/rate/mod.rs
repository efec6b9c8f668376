//! An exact limit on the weight admitted per sliding window.

mod config;
mod ledger;
mod word;

pub use config::Rate;

use self::ledger::{Ledger, Standing};
use super::{
    Call, Check, Limit, Outcome, Reason, Refusal, Retry, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
};
use crate::{
    atomic::back_off,
    leap::{BucketLength, BucketNumber, WindowError, valid},
    time::{Duration, Instant},
};

/// Admits at most so much weight in any window of consecutive buckets.
///
/// ```
/// use leapstat::{Duration, Instant, Rate, RateLimit, Window};
///
/// static BURSTS: RateLimit = RateLimit::new(Rate::per_second(10));
///
/// // More than three buckets need room for them in the type.
/// const DAY: Window = Window::new(Duration::from_secs(86_400), 24);
/// static DAILY: RateLimit<24> = RateLimit::sized(Rate::over(1_000, DAY));
///
/// assert!(BURSTS.try_acquire(10, Instant::ZERO).is_ok());
/// assert!(BURSTS.try_acquire(1, Instant::from_millis(999)).is_err());
/// assert!(BURSTS.try_acquire(1, Instant::from_millis(1_000)).is_ok());
/// ```
///
/// A constant rate that does not fit does not compile:
///
/// ```compile_fail,E0080
/// # use leapstat::{Rate, RateLimit};
/// static CRAMPED: RateLimit<2> = RateLimit::sized(Rate::per_second(10).strict());
/// ```
///
/// # Priority
///
/// A [prioritized](Call::prioritized) call that finds the window full takes room in the earliest
/// future bucket that has it, and waits for that bucket. Nobody overtakes it: until the bucket
/// starts, ordinary calls are refused. That holds even if the borrower is cancelled, though its
/// quota is given back.
#[derive(Debug)]
pub struct RateLimit<const CAPACITY: usize = 3> {
    limit: Number,
    bucket: BucketLength,
    borrow_within: Duration,
    ledger: Ledger<CAPACITY>,
}

/// Which bucket of a [`RateLimit`] a call was counted in. Dropping it keeps the call counted.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct RateHold(BucketNumber);

/// Where a call fits.
enum Plan {
    /// In the newest bucket, after this wait.
    Here(Wait),
    /// In a newer bucket than that.
    Advance { to: BucketNumber, borrowed: bool },
    /// Not known, as another caller advanced the ledger while it was being read.
    Overtaken,
}

impl RateLimit {
    const_fn! {
        /// An unused limit that counts up to three buckets: enough for [`Rate::new`], strict or not.
        ///
        /// # Panics
        ///
        /// If `rate` counts more. In a `static`, that is a compile error.
        pub const fn new(rate: Rate) -> Self {
            Self::sized(rate)
        }
    }
}

impl<const CAPACITY: usize> RateLimit<CAPACITY> {
    const_fn! {
        /// An unused limit that counts up to `CAPACITY` buckets, which can be at most 255.
        ///
        /// # Panics
        ///
        /// Where [`try_sized`](Self::try_sized) fails. In a `static`, that is a compile error.
        pub const fn sized(rate: Rate) -> Self {
            Self::counting(valid!(Ledger::<CAPACITY>::fit(rate.counted_buckets())), rate)
        }
    }

    /// An unused limit for a rate that is known only at run time.
    ///
    /// # Errors
    ///
    /// If `rate` counts more than `CAPACITY` buckets. A strict rate counts one more than it has.
    pub fn try_sized(rate: Rate) -> Result<Self, WindowError> {
        Ledger::<CAPACITY>::fit(rate.counted_buckets()).map(|buckets| Self::counting(buckets, rate))
    }

    const_fn! {
        const fn counting(buckets: u8, rate: Rate) -> Self {
            Self {
                limit: Number::new(rate.limit()),
                bucket: rate.window().bucket(),
                borrow_within: rate.max_wait(),
                ledger: Ledger::new(buckets),
            }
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
    /// If no bucket that starts soon enough has room.
    pub fn reserve(&self, weight: u32, now: Instant) -> Result<Duration, Refusal> {
        let call = Call::at(now).weighing(weight).prioritized();
        self.acquire(&call).map(|(_, wait)| wait.duration())
    }

    /// The most weight that [`try_acquire`](Self::try_acquire) would admit at `now`.
    pub fn available(&self, now: Instant) -> u32 {
        loop {
            let standing = self.ledger.standing();
            if self.is_lent(&standing, now) {
                return 0;
            }
            let ahead = self.bucket.number_at(now).saturating_sub(standing.number());
            if let Some(used) = self.ledger.used_after(standing.cursor, ahead) {
                return self.limit().saturating_sub(used);
            }
        }
    }

    /// Whether a borrower has opened the newest bucket before its time.
    #[inline]
    fn is_lent(&self, standing: &Standing<'_>, now: Instant) -> bool {
        standing.is_borrowed() && self.bucket.until(standing.number(), now) > Duration::ZERO
    }

    #[inline]
    fn is_current(&self, standing: &Standing<'_>, now: Instant) -> bool {
        self.bucket.until(standing.number() + 1, now) > Duration::ZERO
    }

    /// Whether the newest bucket has not ended, and takes `call` without a wait.
    ///
    /// That holds for a late call too: another has seen the bucket start, so it has.
    #[inline]
    fn fits_at_once(&self, standing: &Standing<'_>, limit: u32, call: &Call) -> bool {
        self.is_current(standing, call.arrival())
            && standing.used() + u64::from(call.weight()) <= limit.into()
            && !self.is_lent(standing, call.arrival())
    }

    /// Attempts until the call is admitted or refused.
    #[cfg_attr(target_has_atomic = "64", inline(never))]
    #[cfg_attr(not(target_has_atomic = "64"), inline(always))]
    fn persist(&self, limit: u32, call: Call) -> Result<(RateHold, Wait), Refusal> {
        loop {
            if let Some(admitted) = self.attempt(&self.ledger.standing(), limit, &call)? {
                return Ok(admitted);
            }
        }
    }

    /// `None` if the ledger has changed since `standing`, or has had to.
    #[inline(always)]
    fn attempt(
        &self,
        standing: &Standing<'_>,
        limit: u32,
        call: &Call,
    ) -> Result<Option<(RateHold, Wait)>, Refusal> {
        let admit = |wait: Wait| {
            if standing.try_add(call.weight(), wait.is_borrowed()) {
                return Some((RateHold(standing.number()), wait));
            }
            back_off();
            None
        };
        // `plan` would say the same, but this shortcut spares a small chip a sixth of the work.
        if self.fits_at_once(standing, limit, call) {
            return Ok(admit(Wait::NONE));
        }
        match self.plan(standing, limit, call)? {
            Plan::Here(wait) => return Ok(admit(wait)),
            Plan::Advance { to, borrowed } => self.ledger.advance(standing, to, borrowed),
            Plan::Overtaken => back_off(),
        }
        Ok(None)
    }

    /// The decision, which writes nothing.
    #[inline(always)]
    fn plan(&self, standing: &Standing<'_>, limit: u32, call: &Call) -> Result<Plan, Refusal> {
        let refuse = |retry| Refusal::new(Reason::Rate, retry);
        let (newest, now) = (standing.number(), call.arrival());
        let room = limit
            .checked_sub(call.weight())
            .ok_or(refuse(Retry::Never))?;

        if self.fits_at_once(standing, limit, call) {
            return Ok(Plan::Here(Wait::NONE));
        }

        let Some(ahead) = self.ledger.buckets_until_room(standing, room) else {
            return Ok(Plan::Overtaken);
        };
        let mut earliest = newest + u64::from(ahead);
        if !self.is_current(standing, now) {
            earliest = earliest.max(self.bucket.number_at(now));
        }
        let wait = self.bucket.until(earliest, now);
        let borrowed = wait > Duration::ZERO;
        // A bucket past the horizon never starts, and enough of them would wrap round to zero.
        let may_borrow = call.is_prioritized()
            && wait < self.borrow_within
            && wait <= call.max_wait().min(Instant::MAX - now);
        if borrowed && !may_borrow {
            Err(refuse(Retry::After(wait)))
        } else if earliest == newest {
            Ok(Plan::Here(Wait::borrowed(wait)))
        } else {
            Ok(Plan::Advance {
                to: earliest,
                borrowed,
            })
        }
    }
}

impl<const CAPACITY: usize> Counted for RateLimit<CAPACITY> {
    #[inline]
    fn number(&self) -> &Number {
        &self.limit
    }

    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        while let Plan::Overtaken = self.plan(&self.ledger.standing(), limit, call)? {}
        Ok(())
    }

    #[inline(always)]
    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(RateHold, Wait), Refusal> {
        if let Some(standing) = self.ledger.glance()
            && let Some(admitted) = self.attempt(&standing, limit, call)?
        {
            return Ok(admitted);
        }
        self.persist(limit, *call)
    }
}

impl<const CAPACITY: usize> Check for RateLimit<CAPACITY> {
    type Hold = RateHold;

    judge_by_own_limit!();

    #[inline]
    fn release(&self, RateHold(number): RateHold, call: &Call, outcome: Outcome) {
        if outcome == Outcome::Cancelled {
            self.ledger.give_back(number, call.weight());
        }
    }
}
