//! Sentinel's rules for all the rest: `limitApp` `other`, and the breaker for `*`.
//!
//! Sentinel leaves a named origin out of all `other` rules, and the engine only out of those of the same
//! kind. Nor does the engine replace a rule that has conditions. So a fallback lists what it leaves out.

use std::collections::{HashMap, HashSet};

use super::target::Target;
use crate::rules::{Kind, ORIGIN, Origins, Pattern, Period, RESOURCE, Rule};

/// Each gets a copy of the list, which must not multiply a file's size without bound.
const MAX_FALLBACKS: usize = 16;

#[derive(Default)]
struct Group {
    /// Their positions.
    fallbacks: Vec<usize>,
    /// What the other rules are for.
    named: Vec<Pattern>,
    has_conditions: bool,
    /// The kinds of limit among all these rules, each with its period.
    measures: HashSet<(Kind, Option<Period>, Option<String>)>,
}

/// Spells out the exceptions of the fallbacks among `rules`.
///
/// # Errors
///
/// With the position of a fallback too many, and the fault in words.
#[expect(clippy::mutable_key_type, reason = "a regex is hashed by its source")]
pub(super) fn list_exceptions(rules: &mut [Rule]) -> Result<(), (usize, String)> {
    let mut groups: HashMap<_, Group> = HashMap::new();
    for (position, rule) in rules.iter().enumerate() {
        let target = Target::of(rule);
        let (key, among, named) = match (rule.policy().kind() == Kind::Breaker, rule.origins()) {
            (true, _) => (RESOURCE, None, target.map(Pattern::from)),
            (false, Origins::All) => continue,
            (false, origins) => (ORIGIN, target, origins.name().map(Pattern::from)),
        };
        let group = groups.entry((key, among)).or_default();
        group.has_conditions |= rule.only_adds();
        let (policy, watched) = (rule.policy(), rule.watched().map(String::from));
        group
            .measures
            .insert((policy.kind(), policy.period(), watched));
        match named {
            Some(named) => group.named.push(named),
            None => group.fallbacks.push(position),
        }
    }
    groups.retain(|_, group| {
        (group.has_conditions || group.measures.len() > 1) && !group.named.is_empty()
    });

    let excess = |group: &Group| group.fallbacks.get(MAX_FALLBACKS).copied();
    if let Some(position) = groups.values().filter_map(excess).min() {
        let fault = format!(
            "beside a call chain, `regex` or another kind of limit, at most {MAX_FALLBACKS} rules can be for `other` \
             origins of one resource, or for `*`"
        );
        return Err((position, fault));
    }
    for ((key, _), group) in groups {
        let mut seen = HashSet::new();
        let named = Vec::from_iter(group.named.iter().filter(|named| seen.insert(*named)));
        for position in group.fallbacks {
            let named = named.iter().copied().cloned();
            rules[position] = rules[position].clone().unless(key, named);
        }
    }
    Ok(())
}
