//! The rules of one resource, arranged so that a call finds those that apply to it at once.

use foldhash::HashMap;
use leapstat::Instant;
use smallvec::SmallVec;

use super::Step;
use crate::{rules::Origins, table::Expire};

/// Never changes. A reload builds another, which shares the state of the rules that stay.
pub(crate) struct RuleSet {
    /// Inbound rules, then flow rules, then breakers.
    steps: Box<[Step]>,
    /// For calls without an origin, for origins that no rule names, then for each named one.
    plans: SmallVec<[Plan; 2]>,
    named: HashMap<Box<str>, u32>,
}

/// The steps for one kind of origin.
struct Plan {
    steps: Box<[Step]>,
    /// How many of them, at the front, an outbound call skips.
    inbound: usize,
}

/// Which of a rule set's steps a call meets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlanId(u32);

/// Steps are checked in this order. An origin that is named in one group is "other" in the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Inbound,
    Flow,
    Breaker,
}

fn group(step: &Step) -> Group {
    if step.is_inbound() {
        Group::Inbound
    } else if step.rule.policy().is_breaker() {
        Group::Breaker
    } else {
        Group::Flow
    }
}

impl RuleSet {
    const ANONYMOUS: u32 = 0;
    const OTHER: u32 = 1;

    pub(crate) fn new(mut steps: Vec<Step>) -> Self {
        steps.sort_by_key(|step| (group(step), step.index));
        let (mut for_all, mut for_each) = (Vec::new(), Vec::new());
        let mut for_named: HashMap<&str, Vec<&Step>> = HashMap::default();
        for step in &steps {
            match step.rule.origins() {
                Origins::All => for_all.push(step),
                Origins::Each => for_each.push(step),
                Origins::Named(origin) => for_named.entry(origin).or_default().push(step),
            }
        }

        let for_origin = |own: &[&Step]| {
            let is_other = |each: &&&Step| own.iter().all(|step| group(step) != group(each));
            let each = for_each.iter().filter(is_other);
            Plan::new(for_all.iter().chain(own).chain(each).copied())
        };
        let mut plans = SmallVec::from([Plan::new(for_all.iter().copied()), for_origin(&[])]);
        let mut named = HashMap::default();
        for (origin, own) in for_named {
            named.insert(origin.into(), plans.len() as u32);
            plans.push(for_origin(&own));
        }
        Self {
            plans,
            named,
            steps: steps.into(),
        }
    }

    #[inline]
    pub(crate) fn plan_for(&self, origin: Option<&str>) -> PlanId {
        PlanId(origin.map_or(Self::ANONYMOUS, |origin| {
            self.named.get(origin).copied().unwrap_or(Self::OTHER)
        }))
    }

    #[inline]
    pub(crate) fn steps(&self, PlanId(plan): PlanId, is_inbound: bool) -> &[Step] {
        let plan = &self.plans[plan as usize];
        &plan.steps[if is_inbound { 0 } else { plan.inbound }..]
    }

    /// The steps that it shares with all other resources.
    pub(crate) fn inbound_steps(&self) -> &[Step] {
        &self.steps[..self.steps.partition_point(Step::is_inbound)]
    }

    /// The steps that are the resource's own.
    pub(crate) fn own_steps(&self) -> &[Step] {
        &self.steps[self.inbound_steps().len()..]
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let mut pairs = self.steps.iter().zip(&other.steps);
        self.steps.len() == other.steps.len() && pairs.all(|(ours, theirs)| ours.is_same(theirs))
    }
}

impl Plan {
    fn new<'a>(steps: impl Iterator<Item = &'a Step>) -> Self {
        let mut steps: Box<[Step]> = steps.cloned().collect();
        steps.sort_by_key(|step| (group(step), step.index));
        Self {
            inbound: steps.partition_point(Step::is_inbound),
            steps,
        }
    }
}

impl Expire for RuleSet {
    fn is_idle(&self, now: Instant) -> bool {
        self.own_steps().iter().all(|step| step.is_idle(now))
    }
}
