//! Which rules keep their state through a reload, and which quotas start afresh.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
};

use leapstat::Duration;

use super::{Policy, Rule, Warning, WarningKind};
use crate::kinds::Limiter;

/// Pairs the rules of a new list with those of an old one, each at most once.
pub(crate) struct Pairing<'a> {
    new: &'a [Rule],
    /// For each new rule, the position of its old one.
    pub(crate) partners: Vec<Option<usize>>,
    /// The old rules without a partner, with their positions, in order.
    pub(crate) left: Vec<(usize, &'a Rule)>,
}

impl<'a> Pairing<'a> {
    /// Pairs each rule with an old one whose state it can take over: one of its name, or one that is
    /// the same, or one that differs only in its limit.
    pub(crate) fn by_state(old: impl IntoIterator<Item = &'a Rule>, new: &'a [Rule]) -> Self {
        let mut pairing = Self {
            new,
            partners: vec![None; new.len()],
            left: old.into_iter().enumerate().collect(),
        };
        let judged = |rule: &'a Rule| (shape(rule), &rule.when, &rule.unless);
        pairing.pair(|rule| Some((rule.name()?, shape(rule))));
        pairing.pair(|rule| Some((judged(rule), rule.policy(), rule.is_shadow())));
        pairing.pair(|rule| Some(judged(rule)));
        pairing
    }

    /// Pairs the rules that are still single and have the same `likeness`, in their order.
    fn pair<L: Hash + Eq>(&mut self, likeness: impl Fn(&'a Rule) -> Option<L>) {
        let mut alike: HashMap<_, VecDeque<_>> = HashMap::new();
        for (position, rule) in self.left.drain(..) {
            let rules = alike.entry(likeness(rule)).or_default();
            rules.push_back((position, rule));
        }
        for (partner, rule) in self.partners.iter_mut().zip(self.new) {
            if partner.is_none()
                && let likeness @ Some(_) = likeness(rule)
                && let Some((position, _)) = alike.get_mut(&likeness).and_then(VecDeque::pop_front)
            {
                *partner = Some(position);
            }
        }
        self.left.extend(alike.into_values().flatten());
        self.left.sort_by_key(|&(position, _)| position);
    }
}

/// What two rules must have in common for one's state to serve the other.
fn shape(rule: &Rule) -> impl Hash + Eq {
    // A shadow breaker has no listeners, so it cannot become a real one.
    let is_mute = rule.is_shadow() && rule.is_breaker();
    (
        (rule.scope(), rule.origins(), &rule.per),
        (rule.only_adds(), rule.counts(), is_mute),
        Limiter::from(rule.policy()).identity(),
        rule.budget_mark(),
    )
}

/// Warns of each quota over more than a second that starts afresh when the rules `new` replace
/// `old`, so that everyone can spend it again.
///
/// ```
/// use leapstat_std::{Engine, Rate, Rule, rules};
///
/// let daily = |rate| [Rule::new("report", rate).for_each_origin()];
/// let engine = Engine::with_rules(daily(Rate::per_day(20)))?;
///
/// let higher = daily(Rate::per_day(30));
/// assert!(rules::reload_warnings(&engine.rules(), &higher).is_empty());
/// let hourly = daily(Rate::per_hour(20));
/// assert_eq!(rules::reload_warnings(&engine.rules(), &hourly).len(), 1);
/// # Ok::<(), rules::RuleError>(())
/// ```
#[must_use]
pub fn reload_warnings<'a>(old: &'a [Rule], new: &'a [Rule]) -> Vec<Warning> {
    let mut pairing = Pairing::by_state(old, new);
    let keepers = pairing.partners.clone();
    // Of the rest, find the rules that are edits of old ones, and not new limits.
    let quota = |rule: &'a Rule| rule.period().map(|_| rule);
    let callers = |rule: &'a Rule| (rule.scope(), rule.origins(), &rule.per);
    pairing.pair(|rule| quota(rule)?.name());
    pairing.pair(|rule| Some((callers(quota(rule)?), rule.period(), &rule.when)));
    pairing.pair(|rule| Some((callers(quota(rule)?), rule.period())));
    pairing.pair(|rule| Some((quota(rule)?.scope(), rule.policy())));
    pairing.pair(|rule| Some((callers(quota(rule)?), &rule.when)));
    pairing.pair(|rule| Some((quota(rule)?.policy(), &rule.per, &rule.when)));

    let warning = |(index, rule): (usize, &Rule)| {
        let before = &old[pairing.partners[index]?];
        let is_kept = match (budget(before), budget(rule)) {
            (None, None) => keepers[index].is_some(),
            (old, new) => old == new,
        };
        if is_kept || before.period() <= Some(Duration::SECOND) {
            return None;
        }
        let number = index + 1;
        let message = format!(
            "rule {number} ({rule}) gives everyone a fresh quota, as it forgets what was spent \
             under the old one ({before}). A rule keeps its counts when only its limit changes, or \
             the conditions of one with a `name`"
        );
        Some(Warning::new(WarningKind::FreshQuota, index, message))
    };
    new.iter().enumerate().filter_map(warning).collect()
}

/// What a fleet rule's counts go by on its server, where they outlast the rule.
fn budget(rule: &Rule) -> Option<impl Eq> {
    let Policy::Fleet(fleet) = rule.policy() else {
        return None;
    };
    let window = fleet.rate().window();
    Some((rule.scope(), rule.origins(), window, rule.budget_mark()))
}
