//! A rate for each origin, without an engine.

use std::fmt;

use leapstat::{Call, Instant, Rate, Refusal};

use crate::{
    enforce::Limiter,
    rules::{InvalidRule, Rule},
    table::Table,
};

pub(crate) const DEFAULT_CAPACITY: usize = 100_000;

/// An exact rate for each origin separately, in bounded memory and with no statistics.
///
/// An origin is forgotten once its window is empty. Those that find no room, and those with names
/// over 256 bytes, share one more rate among them.
///
/// ```
/// use leapstat_std::{Clock, PerOriginRate, Rate, SystemClock};
///
/// let (logins, now) = (PerOriginRate::new(Rate::per_second(1))?, SystemClock::new().now());
/// assert!(logins.try_acquire("203.0.113.7", 1, now).is_ok());
/// assert!(logins.try_acquire("203.0.113.7", 1, now).is_err());
/// assert!(logins.try_acquire("203.0.113.8", 1, now).is_ok());
/// # Ok::<(), leapstat_std::rules::InvalidRule>(())
/// ```
pub struct PerOriginRate {
    rate: Rate,
    limiters: Table<Limiter>,
    overflow: Limiter,
}

impl PerOriginRate {
    /// `rate` for each of up to 100,000 origins at a time.
    ///
    /// # Errors
    ///
    /// If its window has more than 60 buckets.
    pub fn new(rate: Rate) -> Result<Self, InvalidRule> {
        Self::with_capacity(rate, DEFAULT_CAPACITY)
    }

    /// `rate` for each of up to `capacity` origins at a time.
    ///
    /// # Errors
    ///
    /// If its window has more than 60 buckets.
    pub fn with_capacity(rate: Rate, capacity: usize) -> Result<Self, InvalidRule> {
        Rule::by_default(rate).validate()?;
        Ok(Self {
            rate,
            limiters: Table::new(capacity),
            overflow: Limiter::rate(rate),
        })
    }

    /// Counts `weight` for `origin` at `now`, if it fits.
    ///
    /// # Errors
    ///
    /// If it does not, with the time until it would.
    #[inline]
    pub fn try_acquire(&self, origin: &str, weight: u32, now: Instant) -> Result<(), Refusal> {
        let make = || Limiter::rate(self.rate);
        let own = self.limiters.get_or_insert(origin.into(), now, make);
        let limiter = own.as_deref().unwrap_or(&self.overflow);
        let call = Call::at(now).weighing(weight);
        limiter.acquire(self.rate.limit(), &call).map(drop)
    }
}

impl fmt::Debug for PerOriginRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerOriginRate")
            .field("rate", &self.rate)
            .finish_non_exhaustive()
    }
}
