//! One rule, bound to its live state.

use std::sync::Arc;

use leapstat::{
    Call, Check, Duration, Instant, Reason, Refusal,
    limit::{BreakerState, Outcome, Threshold, TrafficLimit, Wait},
};

use super::{Hold, Limiter, OriginLimiter, OriginLimiters};
use crate::{
    rules::{Origins, Rule, Scope},
    stats::StripedNode,
    table::Expire,
};

/// A rule, as it applies to one resource.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) rule: Arc<Rule>,
    /// The rule's position in the engine's list.
    pub(crate) index: usize,
    limit: u32,
    manner: Manner,
    is_spent_on_start: bool,
    pub(super) judge: Judge,
}

/// How a step treats a call that its limiter has no room for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    /// Lets it wait, where the limiter can.
    Patient,
    /// An inbound rule for certain origins: refuses it, for the limiter's own reason.
    Prompt,
    /// An inbound rule for all origins: refuses it as overload.
    Shedding,
}

#[derive(Clone)]
pub(super) enum Judge {
    Count(Arc<Limiter>),
    EachOrigin(Arc<OriginLimiters>),
    Watch(Arc<StripedNode>, Threshold),
}

impl Step {
    pub(super) fn new(index: usize, rule: &Arc<Rule>, judge: Judge) -> Self {
        let manner = match (rule.scope(), rule.origins()) {
            (Scope::Inbound, Origins::All) => Manner::Shedding,
            (Scope::Inbound, _) => Manner::Prompt,
            _ => Manner::Patient,
        };
        Self {
            rule: rule.clone(),
            index,
            limit: rule.policy().limit(),
            manner,
            is_spent_on_start: rule.policy().is_rate(),
            judge,
        }
    }

    /// The limiters to choose from, if it has one for each origin.
    #[inline(always)]
    pub(crate) fn origin_limiters(&self) -> Option<&OriginLimiters> {
        match &self.judge {
            Judge::EachOrigin(limiters) => Some(limiters),
            Judge::Count(_) | Judge::Watch(..) => None,
        }
    }

    /// Its check, for a call whose origin has the limiter `own`, if any.
    #[inline(always)]
    pub(crate) fn check<'a>(&'a self, own: Option<&'a OriginLimiter>) -> StepCheck<'a> {
        let judge = match &self.judge {
            Judge::Count(limiter) => Judging::Count(limiter, self.limit),
            Judge::EachOrigin(limiters) => {
                let limiter = own.map_or(limiters.overflow(), |own| &own.limiter);
                Judging::Count(limiter, self.limit)
            }
            Judge::Watch(node, threshold) => Judging::Watch(node, threshold),
        };
        StepCheck { step: self, judge }
    }

    /// `call`, as this step's limiter is to see it.
    #[inline(always)]
    fn present(&self, call: &Call) -> Call {
        call.within(match self.manner {
            Manner::Patient => call.max_wait(),
            Manner::Prompt | Manner::Shedding => Duration::ZERO,
        })
    }

    /// The limiter's `refusal`, as the caller is to see it.
    #[inline]
    fn sign(&self, refusal: Refusal) -> Refusal {
        let reason = match self.manner {
            Manner::Patient | Manner::Prompt => refusal.reason(),
            Manner::Shedding => Reason::Overload,
        };
        Refusal::new(reason, refusal.retry()).by_rule(self.index)
    }

    /// Whether it has no use for the end of a call that has started.
    #[inline(always)]
    pub(crate) fn is_spent_on_start(&self) -> bool {
        self.is_spent_on_start
    }

    pub(super) fn is_inbound(&self) -> bool {
        self.manner != Manner::Patient
    }

    pub(crate) fn breaker_state(&self) -> Option<BreakerState> {
        match &self.judge {
            Judge::Count(limiter) => limiter.breaker_state(),
            Judge::EachOrigin(_) | Judge::Watch(..) => None,
        }
    }

    /// Whether both are the same rule, in the same place, with the same state.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let shares_state = match (&self.judge, &other.judge) {
            (Judge::Count(ours), Judge::Count(theirs)) => Arc::ptr_eq(ours, theirs),
            (Judge::EachOrigin(ours), Judge::EachOrigin(theirs)) => Arc::ptr_eq(ours, theirs),
            (Judge::Watch(ours, _), Judge::Watch(theirs, _)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        };
        shares_state && self.index == other.index && self.rule == other.rule
    }
}

impl Expire for Step {
    fn is_idle(&self, now: Instant) -> bool {
        match &self.judge {
            Judge::Count(limiter) => limiter.is_idle(now),
            Judge::EachOrigin(limiters) => limiters.is_idle(now),
            Judge::Watch(..) => true,
        }
    }
}

/// A [`Step`], with the limiter that one call meets.
pub(crate) struct StepCheck<'a> {
    pub(crate) step: &'a Step,
    judge: Judging<'a>,
}

#[derive(Clone, Copy)]
enum Judging<'a> {
    Count(&'a Limiter, u32),
    Watch(&'a StripedNode, &'a Threshold),
}

impl Check for StepCheck<'_> {
    type Hold = Hold;

    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        let answer = match self.judge {
            Judging::Count(limiter, limit) => limiter.peek(limit, &self.step.present(call)),
            Judging::Watch(node, threshold) => TrafficLimit::new(node, *threshold).peek(call),
        };
        answer.map_err(|refusal| self.step.sign(refusal))
    }

    #[inline(always)]
    fn acquire(&self, call: &Call) -> Result<(Hold, Wait), Refusal> {
        match self.judge {
            Judging::Count(limiter, limit) => limiter
                .acquire(limit, &self.step.present(call))
                .map_err(|refusal| self.step.sign(refusal)),
            Judging::Watch(..) => self.peek(call).map(|()| (Hold::Nothing, Wait::NONE)),
        }
    }

    #[inline(always)]
    fn release(&self, hold: Hold, call: &Call, outcome: Outcome) {
        if let Judging::Count(limiter, _) = self.judge {
            limiter.release(hold, call, outcome);
        }
    }
}
