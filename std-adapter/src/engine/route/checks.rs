//! The rules that one call meets, as a single check.

use std::{fmt, sync::Arc};

use leapstat::{
    Call, Check, Duration, Refusal,
    limit::{Outcome, Wait},
};
use smallvec::SmallVec;

use super::OwnLimiters;
use crate::{
    enforce::{Hold, OriginLimiter, PlanId, Step, StepCheck},
    engine::state::{Held, ResourceState, RulesInUse},
};

/// What the steps took: each one's if the call can still be cancelled, and otherwise only of those
/// that want to hear of its end.
///
/// More than fit inline are allocated. Room for a sixth would make every move of an entry a call to
/// `memcpy`, which costs more than a rate check.
#[derive(Debug, Default)]
pub struct Holds(SmallVec<[Hold; 5]>);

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
            [] => Ok((Holds::default(), Wait::NONE)),
            // With no other rule to refuse it, a call that starts at once is never cancelled.
            [only] if only.is_spent_on_start() && call.max_wait() == Duration::ZERO => {
                only.check(list.own_limiters.first().and_then(Option::as_deref))
                    .acquire(call)?;
                Ok((Holds::default(), Wait::NONE))
            }
            _ => list.acquire(*call),
        }
    }

    #[inline(always)]
    fn release(&self, holds: Holds, call: &Call, outcome: Outcome) {
        if !holds.0.is_empty() {
            self.list(call).release(holds, call, outcome);
        }
    }
}

#[derive(Clone, Copy)]
struct List<'a> {
    steps: &'a [Step],
    own_limiters: &'a [Option<Arc<OriginLimiter>>],
}

impl<'a> List<'a> {
    #[inline(always)]
    fn checks(self) -> impl Iterator<Item = StepCheck<'a>> {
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
        if self.steps.len() > 1 {
            self.peek(&call)?;
        }
        let (mut taken, mut longest) = (SmallVec::<[Hold; 16]>::new(), Wait::NONE);
        for check in self.checks() {
            match check.acquire(&call) {
                Ok((hold, wait)) => {
                    taken.push(hold);
                    longest = longest.and(wait);
                }
                Err(refusal) => return Err(self.refuse(refusal, taken.drain(..), &call)),
            }
        }
        let (mut holds, waits) = (Holds::default(), longest.duration() > Duration::ZERO);
        for (hold, step) in taken.drain(..).zip(self.steps) {
            if waits || !step.is_spent_on_start() {
                holds.0.push(hold);
            }
        }
        Ok((holds, longest))
    }

    /// Undoes what the steps before a refusal took, and asks those after it when to retry.
    #[cold]
    fn refuse(self, refusal: Refusal, taken: impl Iterator<Item = Hold>, call: &Call) -> Refusal {
        let mut checks = self.checks();
        for (hold, check) in taken.zip(&mut checks) {
            check.release(hold, call, Outcome::Cancelled);
        }
        checks
            .skip(1)
            .fold(refusal, |refusal, later| refusal.and(later.peek(call)))
    }

    #[inline(never)]
    fn release(self, Holds(holds): Holds, call: &Call, outcome: Outcome) {
        let has_all = holds.len() == self.steps.len();
        let holders = self
            .checks()
            .filter(|check| has_all || !check.step.is_spent_on_start());
        for (hold, check) in holds.into_iter().zip(holders) {
            check.release(hold, call, outcome);
        }
    }
}

impl fmt::Debug for Checks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Route").field(&self.resource.name()).finish()
    }
}
