//! Gives rules their state: fresh, or carried over a reload.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use leapstat::limit::Threshold;

use super::{Limiter, OriginLimiters, Owner, Step, step::Judge};
use crate::{
    rules::{Origins, Policy, Rule},
    stats::StripedNode,
};

/// Binds the rules of one resource, or the inbound rules.
pub(crate) struct Binder<'a> {
    pub(crate) owner: Owner,
    /// The statistics that a response-time rule is judged by.
    pub(crate) node: &'a Arc<StripedNode>,
    /// The statistics of every resource that a rule names.
    pub(crate) named: &'a HashMap<Box<str>, Arc<StripedNode>>,
    #[cfg(feature = "fleet")]
    pub(crate) fleet: Option<&'a crate::fleet::Link>,
}

impl Binder<'_> {
    /// Binds `rules`. Each takes over the state of an `old` step that is the same, or failing that
    /// of one that differs only in its limit.
    pub(crate) fn bind(&self, rules: &[(usize, &Arc<Rule>)], old: &[Step]) -> Vec<Step> {
        let mut unclaimed: Vec<&Step> = old.iter().collect();
        let mut heirs: Vec<Option<&Step>> = vec![None; rules.len()];
        for likeness in [Policy::clone, |policy: &Policy| policy.with_limit(0)] {
            let key = |rule: &Rule| (rule.origins().clone(), likeness(rule.policy()));
            let mut alike: HashMap<_, VecDeque<&Step>> = HashMap::default();
            for step in unclaimed {
                alike.entry(key(&step.rule)).or_default().push_back(step);
            }
            for (heir, (_, rule)) in heirs.iter_mut().zip(rules) {
                *heir = heir.or_else(|| alike.get_mut(&key(rule))?.pop_front());
            }
            unclaimed = alike.into_values().flatten().collect();
        }
        unclaimed.into_iter().for_each(|step| step.judge.retire());

        let bind = |(&(index, rule), old): (&(usize, &Arc<Rule>), Option<&Step>)| {
            let judge = old.map_or_else(|| self.judge(rule), |old| old.judge.clone());
            #[cfg(feature = "fleet")]
            if let (Some(fleet), Policy::Fleet(rate)) = (judge.fleet(), rule.policy()) {
                fleet.set_limits(*rate);
            }
            Step::new(index, rule, judge)
        };
        rules.iter().zip(heirs).map(bind).collect()
    }

    fn judge(&self, rule: &Rule) -> Judge {
        let count = |owner: Owner| Limiter::new(rule.policy(), || owner).map(Arc::new);
        let judge = match (rule.policy(), rule.origins()) {
            (Policy::ResponseTime(most), _) => Some(Judge::Watch(
                self.node.clone(),
                Threshold::ResponseTime(*most),
            )),
            (Policy::Related(name, threshold), _) => {
                let node = self.named.get(name.as_str());
                node.map(|node| Judge::Watch(node.clone(), *threshold))
            }
            #[cfg(feature = "fleet")]
            (Policy::Fleet(rate), origins) => self.fleet.map(|fleet| {
                let limiter = fleet.limiter(&self.owner.resource, origins, *rate);
                Judge::Count(Arc::new(Limiter::Fleet(limiter)))
            }),
            (policy, Origins::Each) => OriginLimiters::new(policy, &self.owner)
                .map(Arc::new)
                .map(Judge::EachOrigin),
            (_, Origins::Named(origin)) => count(self.owner.with_origin(origin)).map(Judge::Count),
            (_, Origins::All) => count(self.owner.clone()).map(Judge::Count),
        };
        judge.expect("the rule was validated")
    }
}

impl Judge {
    /// Frees what others keep for a rule that is gone. Old rule sets can outlive it by far.
    fn retire(&self) {
        if let Self::EachOrigin(limiters) = self {
            limiters.retire();
        }
        #[cfg(feature = "fleet")]
        if let Some(fleet) = self.fleet() {
            fleet.retire();
        }
    }

    #[cfg(feature = "fleet")]
    fn fleet(&self) -> Option<&crate::fleet::FleetLimiter> {
        let Self::Count(limiter) = self else {
            return None;
        };
        match &**limiter {
            Limiter::Fleet(fleet) => Some(fleet),
            _ => None,
        }
    }
}
