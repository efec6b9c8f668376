//! How a call corrects what it was admitted with: by adding to it as it goes, and by settling it.

use leapstat::{Call, Clock, Duration, Instant, Refusal, limit::Notice};

use super::{Applied, Holds, Runtime, Step, holds::Taken};
use crate::rules::{Counts, Policy};

/// What a call has said of one amount, besides its estimate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Unknown,
    /// It has been charged this or its estimate, whichever is more.
    SoFar(u32),
    Settled,
}

/// Whether `step` counts the amount of this name, or without one the call's weight.
fn counts(step: &Step, amount: Option<&str>) -> bool {
    match step.rule.counts() {
        Counts::Weight => amount.is_none(),
        Counts::Amount(name) => amount == Some(name),
        Counts::Calls | Counts::Failures => false,
    }
}

impl Taken {
    /// Makes `total` the charge, as far as a refund reaches: only the estimate can be given back.
    fn charge(&mut self, rule: &Applied<'_>, total: u32, now: Instant) {
        let estimate = self.call.weight();
        let charged = match self.used {
            Use::Unknown => estimate,
            Use::SoFar(used) => used.max(estimate),
            Use::Settled => return,
        };
        // Once the call has left the window, its row may have gone, and a new one would not know its hold.
        let has_left = || matches!(rule.step.rule.policy(), Policy::Rate(rate) if now >= self.call.arrival() + rate.length());
        if total > charged || (total < charged && !self.is_carried_over && !has_left()) {
            // A limiter knows the estimate alone, and counts the difference to that.
            let notice = Notice::Settled(total.saturating_sub(charged - estimate), now);
            (rule.step.limiter).notify(&rule.state(), &mut self.hold, &self.call, notice);
            rule.nudge(now);
        }
    }

    pub(super) fn settle(&mut self, rule: &Applied<'_>, total: u32, now: Instant) {
        self.charge(rule, total, now);
        self.used = Use::Settled;
    }
}

impl Holds {
    /// Replaces the estimate of the `amount`, or without one the weight.
    pub(crate) fn settle(&mut self, runtime: &Runtime, amount: Option<&str>, total: u32) {
        let now = runtime.clock.now();
        self.visit(
            runtime,
            now,
            |step| counts(step, amount),
            |rule, taken| taken.settle(rule, total, now),
        );
    }

    /// Charges `more` of `amount`, unless its estimate covers that. Returns the refusal that 1 more
    /// would then get.
    pub(crate) fn add(
        &mut self,
        runtime: &Runtime,
        amount: &str,
        more: u32,
    ) -> Result<(), Refusal> {
        let (now, mut answer) = (runtime.clock.now(), Ok(()));
        self.visit(
            runtime,
            now,
            |step| counts(step, Some(amount)),
            |rule, taken| {
                let used = match taken.used {
                    Use::Unknown => more,
                    Use::SoFar(used) => used.saturating_add(more),
                    Use::Settled => return,
                };
                if used >= taken.call.weight() {
                    taken.charge(rule, used, now);
                    if !rule.step.is_shadow() {
                        let one = rule
                            .step
                            .limiter
                            .peek(&rule.state(), &Call::at(now).within(Duration::ZERO));
                        answer = answer.and(one.map_err(|refusal| rule.step.attribute(refusal)));
                    }
                }
                taken.used = Use::SoFar(used);
            },
        );
        answer
    }
}
