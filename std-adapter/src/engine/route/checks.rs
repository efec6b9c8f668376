//! The rules that one call meets, as a single check.

use std::{borrow::Cow, fmt, sync::Arc};

use leapstat::{
    Call, Check, Refusal,
    limit::{Outcome, Wait},
};
use smallvec::SmallVec;

use super::OwnLimiters;
use crate::{
    enforce::{Hold, PlanId, Step},
    engine::state::{ResourceState, RulesInUse},
};

/// One for each step. A call that meets more rules than fit here allocates.
#[derive(Debug)]
pub struct Holds(SmallVec<[Hold; 6]>);

/// Combines steps as a tuple combines checks, for a list that is known only at run time.
pub struct Checks<'r> {
    resource: Cow<'r, Arc<ResourceState>>,
    rules: RulesInUse,
    plan: PlanId,
    own_limiters: OwnLimiters,
}

impl<'r> Checks<'r> {
    #[inline]
    pub(super) fn new(
        resource: Cow<'r, Arc<ResourceState>>,
        origin: Option<&str>,
        call: &Call,
    ) -> Self {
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

    #[inline]
    pub(super) fn resource(&self) -> &ResourceState {
        &self.resource
    }

    #[inline]
    fn steps(&self, call: &Call) -> impl Iterator<Item = impl Check<Hold = Hold>> {
        let rule_set = self.resource.rules(&self.rules);
        let mut own_limiters = self.own_limiters.iter();
        let steps = rule_set.steps(self.plan, call.is_inbound()).iter();
        steps.map(move |step| {
            let own = step.origin_limiters().and_then(|_| own_limiters.next());
            step.check(own.and_then(Option::as_deref))
        })
    }

    /// Undoes what the steps before a refusal took, and asks those after it when to retry.
    #[cold]
    fn refuse(&self, refusal: Refusal, taken: Holds, call: &Call) -> Refusal {
        let later = self.steps(call).skip(taken.0.len() + 1);
        self.release(taken, call, Outcome::Cancelled);
        later.fold(refusal, |refusal, step| refusal.and(step.peek(call)))
    }
}

impl Check for Checks<'_> {
    type Hold = Holds;

    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        let refusals = self.steps(call).filter_map(|step| step.peek(call).err());
        refusals
            .reduce(|first, later| first.and(Err(later)))
            .map_or(Ok(()), Err)
    }

    #[inline]
    fn acquire(&self, call: &Call) -> Result<(Holds, Wait), Refusal> {
        if call.is_prioritized() {
            self.peek(call)?;
        }
        let (mut holds, mut longest) = (Holds(SmallVec::new()), Wait::NONE);
        for step in self.steps(call) {
            match step.acquire(call) {
                Ok((hold, wait)) => {
                    holds.0.push(hold);
                    longest = longest.and(wait);
                }
                Err(refusal) => return Err(self.refuse(refusal, holds, call)),
            }
        }
        Ok((holds, longest))
    }

    #[inline]
    fn release(&self, holds: Holds, call: &Call, outcome: Outcome) {
        for (hold, step) in holds.0.into_iter().zip(self.steps(call)) {
            step.release(hold, call, outcome);
        }
    }
}

impl fmt::Debug for Checks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Route").field(&self.resource.name()).finish()
    }
}
