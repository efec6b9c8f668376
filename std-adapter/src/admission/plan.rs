//! The rules in force, arranged so that a call tries few that do not judge it.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{
    facts::{Facts, KeyName},
    state::StateId,
    step::{Stage, Step},
};
use crate::rules::{Origins, Policy, Scope};

/// The steps that one call meets.
pub(crate) type Selection<'a> = SmallVec<[&'a Step; 8]>;

/// It never changes. Calls only look names up in its maps, so a weak hash is safe.
#[derive(Default)]
pub(crate) struct Plan {
    /// In the order of the rules.
    pub(crate) steps: Box<[Arc<Step>]>,
    /// The inbound and default steps.
    common: Index,
    by_resource: HashMap<Box<str>, Index>,
    by_state: HashMap<StateId, usize>,
    /// Whether one step may stand in for another.
    has_replacements: bool,
    /// Whether an ordinary call can wait for some step.
    pub(crate) has_queues: bool,
    /// Whether some step reads the statistics of all inbound calls.
    pub(crate) watches_inbound: bool,
    /// The names of the keys that the rules mention.
    #[cfg_attr(
        not(feature = "tower"),
        expect(dead_code, reason = "only layers work keys out")
    )]
    pub(crate) key_names: Vec<Box<str>>,
}

/// A step, with the position of the condition that it is filed under.
type Filed = (Arc<Step>, Option<usize>);

#[derive(Default)]
struct Index {
    /// The steps that ask for no exact value, which each call must try.
    tried_by_all: Vec<Filed>,
    /// The others, by a key and the exact values that they match.
    by_value: Vec<(KeyName, HashMap<Box<str>, Vec<Filed>>)>,
    /// The breakers and adaptive limits that have one state for a whole resource, or for inbound calls.
    gauges: Vec<Arc<Step>>,
}

fn exact_conditions(
    step: &Step,
) -> impl Iterator<Item = (usize, &KeyName, impl Iterator<Item = &str>)> {
    let conditions = step.when.iter().enumerate();
    conditions.filter_map(|(position, it)| Some((position, &it.key, it.matcher.exact_values()?)))
}

impl Index {
    fn new(mut steps: Vec<&Arc<Step>>) -> Self {
        steps.sort_by_key(|step| step.rank());
        let mut variety: HashMap<&KeyName, HashSet<&str>> = HashMap::default();
        for (_, key, values) in steps.iter().flat_map(|step| exact_conditions(step)) {
            variety.entry(key).or_default().extend(values);
        }
        let mut index = Self::default();
        let mut by_value = HashMap::<KeyName, HashMap<Box<str>, Vec<Filed>>>::default();
        for &step in &steps {
            // The key with the most values tells the most steps apart.
            match exact_conditions(step).max_by_key(|(_, key, _)| variety[key].len()) {
                Some((position, key, values)) => {
                    let by_text = by_value.entry(key.clone()).or_default();
                    for value in values {
                        by_text
                            .entry(value.into())
                            .or_default()
                            .push((step.clone(), Some(position)));
                    }
                }
                None => index.tried_by_all.push((step.clone(), None)),
            }
            let is_whole = step.rule.per.is_empty() && *step.rule.origins() != Origins::Each;
            if is_whole && matches!(step.rule.policy(), Policy::Breaker(_) | Policy::Adaptive(_)) {
                index.gauges.push(step.clone());
            }
        }
        index.by_value.extend(by_value);
        index
    }

    /// Adds the steps that judge a call.
    #[inline(always)]
    fn select<'a>(&'a self, facts: &Facts<'_>, is_inbound: bool, steps: &mut Selection<'a>) {
        let (mut filed, mut by_value) = (&self.tried_by_all[..], self.by_value.iter());
        loop {
            for (step, known) in filed {
                if (is_inbound || !step.is_inbound()) && step.judges(facts, *known) {
                    steps.push(step);
                }
            }
            let Some((key, by_text)) = by_value.next() else {
                return;
            };
            filed = by_text.get(facts.value(key)).map_or(&[], Vec::as_slice);
        }
    }
}

impl Plan {
    pub(super) fn new(steps: Box<[Arc<Step>]>) -> Self {
        let (mut common, mut own) = (Vec::new(), HashMap::<&str, Vec<_>>::default());
        for step in &steps {
            match step.rule.scope() {
                Scope::Resource(name) => own.entry(name).or_default().push(step),
                Scope::Default | Scope::Inbound => common.push(step),
            }
        }
        let any = |test: fn(&Step) -> bool| steps.iter().any(|step| test(step));
        let key_names = BTreeSet::from_iter(steps.iter().flat_map(|step| step.rule.keys()));
        Self {
            has_replacements: (!own.is_empty() && any(|step| *step.rule.scope() == Scope::Default))
                || (any(|step| step.rule.origins().name().is_some())
                    && any(|step| *step.rule.origins() == Origins::Each)),
            has_queues: any(|step| step.queue.is_some_and(|queue| queue.is_for_all())),
            watches_inbound: any(|step| step.watched.is_some() && step.rule.watched().is_none()),
            key_names: key_names.into_iter().map(Box::from).collect(),
            common: Index::new(common),
            by_resource: own
                .into_iter()
                .map(|(name, own)| (name.into(), Index::new(own)))
                .collect(),
            by_state: steps
                .iter()
                .zip(0..)
                .map(|(step, at)| (step.state.id, at))
                .collect(),
            steps,
        }
    }

    /// The steps that a call meets, in the order in which they are asked.
    #[inline(always)]
    pub(super) fn select<'a>(
        &'a self,
        facts: &Facts<'_>,
        is_inbound: bool,
        steps: &mut Selection<'a>,
    ) {
        self.common.select(facts, is_inbound, steps);
        if let Some(own) = self.by_resource.get(facts.resource) {
            own.select(facts, is_inbound, steps);
        }
        if steps.len() > 1 {
            self.arrange(steps);
        }
    }

    pub(crate) fn selection(&self, facts: &Facts<'_>, is_inbound: bool) -> Selection<'_> {
        let mut steps = Selection::new();
        self.select(facts, is_inbound, &mut steps);
        steps
    }

    fn arrange(&self, steps: &mut Selection<'_>) {
        if self.has_replacements {
            for replaces in [Step::replaces_default, Step::lifts] {
                let all = steps.clone();
                steps.retain(|step| !all.iter().any(|other| replaces(other, step)));
            }
        }
        if !steps.is_sorted_by_key(|step| step.rank()) {
            steps.sort_unstable_by_key(|step| step.rank());
        }
        // Alone, so that a call that is denied takes no room among the keys.
        if steps[0].stage == Stage::Denial {
            steps.truncate(1);
        }
    }

    /// The step that has this state now, if any. It was at `position`, unless a reload has moved it.
    #[inline]
    pub(super) fn step_with(&self, state: StateId, position: u32) -> Option<&Step> {
        let unmoved = self
            .steps
            .get(position as usize)
            .filter(|step| step.state.id == state);
        Some(unmoved.or_else(|| self.steps.get(*self.by_state.get(&state)?))?)
    }

    /// The breakers and adaptive limits that have one state for all of `resource`, or with `None` for
    /// all inbound calls.
    pub(crate) fn gauges(&self, resource: Option<&str>) -> impl Iterator<Item = &Step> {
        let own = resource
            .and_then(|name| self.by_resource.get(name))
            .map_or(&[][..], |own| &own.gauges);
        let is_met = move |step: &&Arc<Step>| {
            step.is_inbound() == resource.is_none() && !self.is_replaced(step, resource)
        };
        own.iter()
            .chain(self.common.gauges.iter().filter(is_met))
            .map(Arc::as_ref)
    }

    fn is_replaced(&self, default: &Step, resource: Option<&str>) -> bool {
        let origin = default.rule.origins().name().unwrap_or_default();
        let (facts, mut own) = (
            Facts {
                origin,
                ..Facts::default()
            },
            Selection::new(),
        );
        if let Some(index) = resource.and_then(|name| self.by_resource.get(name)) {
            index.select(&facts, false, &mut own);
        }
        own.iter().any(|own| own.replaces_default(default))
    }
}
