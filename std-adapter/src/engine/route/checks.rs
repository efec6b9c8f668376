//! The rules that one call meets, as a single check.

use std::{fmt, sync::Arc};

use leapstat::{
    Call, Check, Duration, Refusal,
    limit::{Outcome, Wait},
};
use smallvec::SmallVec;

use super::OwnLimiters;
use crate::{
    enforce::{Hold, OriginLimiter, PlanId, Step},
    engine::state::{Held, ResourceState, RulesInUse},
};

/// What each step took, or nothing if there is nothing to give back or report.
///
/// A call that meets more rules than fit here allocates.
#[derive(Debug)]
pub struct Holds(Taken);

type Taken = SmallVec<[Hold; 8]>;

/// Combines steps as a tuple combines checks, for a list that is known only at run time.
pub struct Checks<'r> {
    resource: Held<'r>,
    rules: RulesInUse,
    plan: PlanId,
    own_limiters: OwnLimiters,
}

impl<'r> Checks<'r> {
    #[inline(always)]
    pub(super) fn new(resource: Held<'r>, origin: Option<&str>, call: &Call) -> Self {
        let rules = resource.current_rules();
        let rule_set = resource.rules(&rules);
        let plan = rule_set.plan_for(origin);
        let own_limiters = origin.map_or_else(OwnLimiters::new, |origin| {
            let steps = rule_set.steps(plan, call.is_inbound()).iter();
            steps
                .filter_map(Step::origin_limiters)
                .map(|each| each.get(&resource.shared.origin_limiters, origin, call.arrival()))
                .collect()
        });
        Self {
            resource,
            rules,
            plan,
            own_limiters,
        }
    }

    #[inline(always)]
    pub(super) fn resource(&self) -> &ResourceState {
        &self.resource
    }

    #[inline(always)]
    fn list(&self, call: &Call) -> List<'_> {
        let rule_set = self.resource.rules(&self.rules);
        List {
            steps: rule_set.steps(self.plan, call.is_inbound()),
            own_limiters: &self.own_limiters,
        }
    }
}

impl Check for Checks<'_> {
    type Hold = Holds;

    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        self.list(call).peek(call)
    }

    #[inline(always)]
    fn acquire(&self, call: &Call) -> Result<(Holds, Wait), Refusal> {
        let list = self.list(call);
        match list.steps {
            [] => Ok((Holds(Taken::new()), Wait::NONE)),
            // With no other rule to refuse it, a call that starts at once is never cancelled.
            [only] if only.is_spent_on_start() && call.max_wait() == Duration::ZERO => {
                only.check(list.own_limiters.first().and_then(Option::as_deref))
                    .acquire(call)?;
                Ok((Holds(Taken::new()), Wait::NONE))
            }
            _ => list.acquire(*call),
        }
    }

    #[inline(always)]
    fn release(&self, Holds(taken): Holds, call: &Call, outcome: Outcome) {
        if !taken.is_empty() {
            self.list(call).release(taken, call, outcome);
        }
    }
}

#[derive(Clone, Copy)]
struct List<'a> {
    steps: &'a [Step],
    own_limiters: &'a [Option<Arc<OriginLimiter>>],
}

impl List<'_> {
    #[inline(always)]
    fn checks(self) -> impl Iterator<Item = impl Check<Hold = Hold>> {
        let mut own_limiters = self.own_limiters.iter();
        self.steps.iter().map(move |step| {
            let own = step.origin_limiters().and_then(|_| own_limiters.next());
            step.check(own.and_then(Option::as_deref))
        })
    }

    fn peek(self, call: &Call) -> Result<(), Refusal> {
        let refusals = self.checks().filter_map(|check| check.peek(call).err());
        refusals
            .reduce(|first, later| first.and(Err(later)))
            .map_or(Ok(()), Err)
    }

    #[inline(never)]
    fn acquire(self, call: Call) -> Result<(Holds, Wait), Refusal> {
        if call.is_prioritized() {
            self.peek(&call)?;
        }
        let (mut taken, mut longest) = (Taken::new(), Wait::NONE);
        for check in self.checks() {
            match check.acquire(&call) {
                Ok((hold, wait)) => {
                    taken.push(hold);
                    longest = longest.and(wait);
                }
                Err(refusal) => return Err(self.refuse(refusal, taken, &call)),
            }
        }
        Ok((Holds(taken), longest))
    }

    /// Undoes what the steps before a refusal took, and asks those after it when to retry.
    #[cold]
    fn refuse(self, refusal: Refusal, taken: Taken, call: &Call) -> Refusal {
        let later = self.checks().skip(taken.len() + 1);
        self.release(taken, call, Outcome::Cancelled);
        later.fold(refusal, |refusal, check| refusal.and(check.peek(call)))
    }

    #[inline(never)]
    fn release(self, taken: Taken, call: &Call, outcome: Outcome) {
        for (hold, check) in taken.into_iter().zip(self.checks()) {
            check.release(hold, call, outcome);
        }
    }
}

impl fmt::Debug for Checks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Route").field(&self.resource.name()).finish()
    }
}
