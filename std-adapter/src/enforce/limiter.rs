//! Any one of the core's limits, chosen at run time.
//!
//! A limiter holds what has been counted, but not the number that it is judged by. That comes with
//! each call, from the rules that the call saw, so a reload changes all numbers in one step.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use leapstat::{
    Breaker, Call, Check, ConcurrencyLimit, Duration, Instant, Limit, Pacer, Rate, RateLimit,
    Refusal, WarmUp,
    limit::{BreakerHold, BreakerState, ConcurrencyHold, Outcome, PacerHold, RateHold, Wait},
};

use super::Owner;
use crate::{
    rules::{MAX_BREAKER_BUCKETS, MAX_RATE_BUCKETS, Policy},
    table::Expire,
};

/// The large kinds are boxed, since there can be one limiter for each origin.
pub(crate) enum Limiter {
    Rate(RateLimit),
    /// One more bucket than the most, for a strict rate.
    FineRate(Box<RateLimit<{ MAX_RATE_BUCKETS + 1 }>>),
    Concurrency(ConcurrencyLimit),
    Pacer(Pacer),
    WarmUp(Box<Fading<WarmUp>>),
    PacedWarmUp(Box<Fading<WarmUp<Pacer>>>),
    Breaker(Box<Fading<Breaker<Owner, MAX_BREAKER_BUCKETS>>>),
    #[cfg(feature = "fleet")]
    Fleet(std::sync::Arc<crate::fleet::FleetLimiter>),
}

/// What a call has taken from one rule.
#[derive(Debug)]
pub(crate) enum Hold {
    Nothing,
    Rate(RateHold),
    Concurrency(ConcurrencyHold),
    Pacer(PacerHold),
    Breaker(BreakerHold),
    #[cfg(feature = "fleet")]
    Fleet(RateHold, crate::fleet::Epoch),
}

/// A limit whose own number is never used, so that it can tell how much has been taken.
const UNLIMITED: u32 = u32::MAX;

impl Limiter {
    /// `None` for a policy that counts nothing. The rule must have been validated.
    pub(crate) fn new(policy: &Policy, owner: impl FnOnce() -> Owner) -> Option<Self> {
        Some(match *policy {
            Policy::Rate(rate) => Self::rate(rate),
            Policy::Concurrency(_) => Self::Concurrency(ConcurrencyLimit::new(UNLIMITED)),
            Policy::Pace(pace) => Self::Pacer(Pacer::new(pace.with_limit(UNLIMITED))),
            Policy::WarmUp(ramp) => {
                let (limit, period) = (ramp.limit(), ramp.period());
                match ramp.max_wait() {
                    None => Self::WarmUp(Fading::new(WarmUp::new(limit, period), period)),
                    Some(wait) => {
                        let paced = WarmUp::paced(limit, period, wait);
                        Self::PacedWarmUp(Fading::new(paced, period + wait))
                    }
                }
            }
            Policy::Breaker(policy) => Self::Breaker(Fading::new(
                Breaker::with_observer(policy, owner()),
                policy.window().length() + policy.open_time(),
            )),
            Policy::ResponseTime(_) | Policy::Related(..) | Policy::Fleet(_) => return None,
        })
    }

    pub(crate) fn rate(rate: Rate) -> Self {
        let rate = rate.with_limit(UNLIMITED);
        RateLimit::try_sized(rate).map_or_else(
            |_| Self::FineRate(Box::new(RateLimit::sized(rate))),
            Self::Rate,
        )
    }

    pub(crate) fn peek(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        match self {
            Self::Rate(rate) => rate.with_limit(limit).peek(call),
            Self::FineRate(rate) => rate.with_limit(limit).peek(call),
            Self::Concurrency(places) => places.with_limit(limit).peek(call),
            Self::Pacer(pacer) => pacer.with_limit(limit).peek(call),
            Self::WarmUp(ramp) => ramp.check.with_limit(limit).peek(call),
            Self::PacedWarmUp(ramp) => ramp.check.with_limit(limit).peek(call),
            Self::Breaker(breaker) => breaker.check.peek(call),
            #[cfg(feature = "fleet")]
            Self::Fleet(fleet) => fleet.peek(limit, call),
        }
    }

    /// The commonest kind is decided inline.
    #[inline(always)]
    pub(crate) fn acquire(&self, limit: u32, call: &Call) -> Result<(Hold, Wait), Refusal> {
        match self {
            Self::Rate(rate) => take(rate.with_limit(limit), call, Hold::Rate),
            _ => self.acquire_any(limit, call),
        }
    }

    #[inline(never)]
    fn acquire_any(&self, limit: u32, call: &Call) -> Result<(Hold, Wait), Refusal> {
        let now = call.arrival();
        match self {
            Self::Rate(rate) => take(rate.with_limit(limit), call, Hold::Rate),
            Self::FineRate(rate) => take(rate.with_limit(limit), call, Hold::Rate),
            Self::Concurrency(places) => take(places.with_limit(limit), call, Hold::Concurrency),
            Self::Pacer(pacer) => take(pacer.with_limit(limit), call, Hold::Pacer),
            Self::WarmUp(ramp) => take(ramp.used(now).with_limit(limit), call, Hold::Rate),
            Self::PacedWarmUp(ramp) => take(ramp.used(now).with_limit(limit), call, Hold::Pacer),
            Self::Breaker(breaker) => take(breaker.used(now), call, Hold::Breaker),
            #[cfg(feature = "fleet")]
            Self::Fleet(fleet) => fleet
                .acquire(limit, call)
                .map(|(hold, epoch)| (Hold::Fleet(hold, epoch), Wait::NONE)),
        }
    }

    #[inline(always)]
    pub(crate) fn release(&self, hold: Hold, call: &Call, outcome: Outcome) {
        let is_spent = matches!(hold, Hold::Rate(_) | Hold::Pacer(_));
        if !is_spent || outcome == Outcome::Cancelled {
            self.release_any(hold, call, outcome);
        }
    }

    #[inline(never)]
    fn release_any(&self, hold: Hold, call: &Call, outcome: Outcome) {
        match (self, hold) {
            (Self::Rate(rate), Hold::Rate(hold)) => rate.release(hold, call, outcome),
            (Self::FineRate(rate), Hold::Rate(hold)) => rate.release(hold, call, outcome),
            (Self::Concurrency(places), Hold::Concurrency(hold)) => {
                places.release(hold, call, outcome);
            }
            (Self::Pacer(pacer), Hold::Pacer(hold)) => pacer.release(hold, call, outcome),
            (Self::WarmUp(ramp), Hold::Rate(hold)) => ramp.check.release(hold, call, outcome),
            (Self::PacedWarmUp(ramp), Hold::Pacer(hold)) => ramp.check.release(hold, call, outcome),
            (Self::Breaker(breaker), Hold::Breaker(hold)) => {
                let end = match outcome {
                    Outcome::Finished(exit) => exit.time(),
                    _ => call.arrival(),
                };
                breaker.used(end).release(hold, call, outcome);
            }
            #[cfg(feature = "fleet")]
            (Self::Fleet(fleet), Hold::Fleet(hold, epoch)) => {
                fleet.release(hold, epoch, call, outcome);
            }
            (_, hold) => debug_assert!(false, "{hold:?} was taken from another limiter"),
        }
    }

    pub(crate) fn breaker_state(&self) -> Option<BreakerState> {
        match self {
            Self::Breaker(breaker) => Some(breaker.check.state()),
            _ => None,
        }
    }
}

#[inline(always)]
fn take<C: Check>(
    check: C,
    call: &Call,
    wrap: impl FnOnce(C::Hold) -> Hold,
) -> Result<(Hold, Wait), Refusal> {
    let (hold, wait) = check.acquire(call)?;
    Ok((wrap(hold), wait))
}

impl Expire for Limiter {
    fn is_idle(&self, now: Instant) -> bool {
        let prompt = Call::at(now).weighing(0).within(Duration::ZERO);
        match self {
            Self::Rate(rate) => rate.available(now) == UNLIMITED,
            Self::FineRate(rate) => rate.available(now) == UNLIMITED,
            Self::Concurrency(places) => places.in_use() == 0,
            Self::Pacer(pacer) => pacer.peek(&prompt).is_ok(),
            Self::WarmUp(ramp) => ramp.has_faded(now),
            Self::PacedWarmUp(ramp) => ramp.has_faded(now) && self.peek(UNLIMITED, &prompt).is_ok(),
            Self::Breaker(breaker) => breaker.has_faded(now),
            #[cfg(feature = "fleet")]
            Self::Fleet(_) => false,
        }
    }
}

/// A check whose state stops mattering some time after its last use.
pub(crate) struct Fading<C> {
    check: C,
    memory: Duration,
    /// Relaxed: a table reads it only once it holds the last reference, which orders it after us.
    last_second: AtomicU64,
}

impl<C> Fading<C> {
    fn new(check: C, memory: Duration) -> Box<Self> {
        Box::new(Self {
            check,
            memory,
            last_second: AtomicU64::new(0),
        })
    }

    #[inline]
    fn used(&self, now: Instant) -> &C {
        if self.last_second.load(Relaxed) < now.as_secs() {
            self.last_second.fetch_max(now.as_secs(), Relaxed);
        }
        &self.check
    }

    fn has_faded(&self, now: Instant) -> bool {
        now >= Instant::from_secs(self.last_second.load(Relaxed) + 1) + self.memory
    }
}
