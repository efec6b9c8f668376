//! Decides which bucket of a rate limit a call fits in, and admits it there.

use super::{RateHold, RateLimit, ledger::Standing};
use crate::{
    atomic::back_off,
    leap::BucketNumber,
    limit::{
        Call, Reason, Refusal, Retry, Wait,
        adjust::sealed::{Counted, Number},
    },
    time::{Duration, Instant},
};

/// Where a call fits.
enum Plan {
    /// In the newest bucket, after this wait.
    Here(Wait),
    /// In a newer bucket than that.
    Advance { to: BucketNumber, borrowed: bool },
    /// Not known, as another caller advanced the ledger while it was being read.
    Overtaken,
}

impl<const CAPACITY: usize> RateLimit<CAPACITY> {
    /// Whether a borrower has opened the newest bucket before its time.
    #[inline]
    pub(super) fn is_lent(&self, standing: &Standing<'_>, now: Instant) -> bool {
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
