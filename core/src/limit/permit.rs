//! The guard for a check that is used alone.

use core::fmt;

use super::{Call, Check, Exit, Outcome, Refusal};
use crate::time::{Duration, Instant};

/// An admission by a check that is used without a clock or statistics.
///
/// Dropping it releases what it holds, and reports no result to a breaker.
#[must_use = "dropping a permit releases it at once"]
pub struct Permit<'a, C: Check> {
    check: &'a C,
    call: Call,
    hold: Option<C::Hold>,
}

impl<'a, C: Check> Permit<'a, C> {
    /// Admits a call that starts at once, or not at all.
    ///
    /// # Errors
    ///
    /// If `check` refuses it, or would have it wait.
    #[inline]
    pub fn try_new(check: &'a C, call: Call) -> Result<Self, Refusal> {
        let call = call.within(Duration::ZERO);
        let (hold, _) = check.acquire(&call)?;
        Ok(Self {
            check,
            call,
            hold: Some(hold),
        })
    }

    /// Reports that the work succeeded at `now`.
    #[inline]
    pub fn succeed(mut self, now: Instant) {
        self.end(Outcome::Finished(Exit::success(self.call.arrival(), now)));
    }

    /// Reports that the work failed at `now`.
    #[inline]
    pub fn fail(mut self, now: Instant) {
        self.end(Outcome::Finished(Exit::failure(self.call.arrival(), now)));
    }

    /// Reports that the work failed at `now`, as its backend [turned it away](Exit::bounced).
    #[inline]
    pub fn bounce(mut self, now: Instant) {
        self.end(Outcome::Finished(
            Exit::failure(self.call.arrival(), now).bounced(),
        ));
    }

    /// Gives back everything that it took, rate quota included, as the work was never started.
    #[inline]
    pub fn cancel(mut self) {
        self.end(Outcome::Cancelled);
    }

    #[inline(always)]
    fn end(&mut self, outcome: Outcome) {
        if let Some(hold) = self.hold.take() {
            self.check.release(hold, &self.call, outcome);
        }
    }
}

impl<C: Check> Drop for Permit<'_, C> {
    #[inline(always)]
    fn drop(&mut self) {
        self.end(Outcome::Abandoned(None));
    }
}

impl<C: Check> fmt::Debug for Permit<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit")
            .field("call", &self.call)
            .finish_non_exhaustive()
    }
}
