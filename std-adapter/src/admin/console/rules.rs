//! Each rule in plain words, with what it has done and to whom.

use std::{cmp::Reverse, collections::HashSet};

use serde::{Deserialize, Serialize};

use super::{Console, alerts::Breaker, reply::Fault};
use crate::{
    Rule, RuleStats,
    admin::{
        operator::borrowed,
        ranking::{LiveRule, OwnedKeys},
    },
    rules::Missing,
};

const RULES_PER_PAGE: usize = 20;
/// The keys in each of a rule's two rankings. A search that finds only one rule shows more.
const KEYS_PER_RULE: usize = 3;
const KEYS_OF_ONE_RULE: usize = 20;
/// The keys that all rules together have refused most.
const WORST_KEYS: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RuleQuery {
    /// A part of a rule's label or words.
    search: String,
    /// The label of the only rule to show.
    rule: Option<String>,
    only_doubtful: bool,
    page: usize,
}

#[derive(Serialize)]
pub(super) struct RuleList {
    rules: usize,
    matches: usize,
    page: usize,
    pages: usize,
    rows: Vec<RuleRow>,
}

#[derive(Serialize)]
struct RuleRow {
    rule: String,
    words: String,
    is_shadow: bool,
    judged: u64,
    refused: u64,
    delayed: u64,
    missing_keys: u64,
    doubt: Option<&'static str>,
    /// If the rule has one breaker for all its calls.
    breaker: Option<Breaker>,
    most_refused: Vec<Hitter>,
    most_used: Vec<Hitter>,
}

/// A place in a ranking of keys.
#[derive(Serialize)]
pub(super) struct Hitter {
    rule: String,
    keys: OwnedKeys,
    count: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExampleQuery {
    rule: String,
    keys: OwnedKeys,
}

/// What `rule` does, without its name.
pub(super) fn words(rule: &Rule) -> String {
    let all = rule.to_string();
    let name = rule
        .name()
        .map(|name| format!("[{}] ", name.escape_debug()));
    all.strip_prefix(&name.unwrap_or_default())
        .unwrap_or(&all)
        .into()
}

pub(super) fn owned(keys: &[(&str, &str)]) -> OwnedKeys {
    Vec::from_iter(
        keys.iter()
            .map(|&(name, value)| (name.into(), value.into())),
    )
}

/// Why a rule seems not to work as it was meant.
fn doubt(rule: &Rule, stats: &RuleStats) -> Option<&'static str> {
    let (judged, missing) = (stats.judged(), stats.missing_keys());
    Some(match rule.missing() {
        _ if judged == 0 && missing == 0 => {
            "It has met no call. Check its resource and its conditions."
        }
        Missing::Skip if judged == 0 => "Every call has lacked its key, so it limits nothing.",
        Missing::Share if missing > judged / 2 => {
            "Most calls lack its key, and so share one limit."
        }
        Missing::Deny if missing > judged / 2 => "Most calls lack its key, and so are denied.",
        _ if stats.bad_limits() > 0 => "Some calls have brought a limit that is no number.",
        _ => return None,
    })
}

/// Calls that have no key to tell them apart are nobody in particular.
fn hitters(rule: &str, ranking: Vec<(OwnedKeys, u64)>, most: usize) -> Vec<Hitter> {
    let hitter = |(keys, count)| Hitter {
        rule: rule.into(),
        keys,
        count,
    };
    let named = ranking.into_iter().filter(|(keys, _)| !keys.is_empty());
    named.take(most).map(hitter).collect()
}

impl Console {
    pub(super) fn doubtful_rules(&self) -> usize {
        let rules = self.shared.engine.rules();
        rules
            .iter()
            .filter_map(|live| doubt(live.rule(), &live.stats()))
            .count()
    }

    pub(super) fn rule_list(&self, query: &RuleQuery) -> RuleList {
        let (all, search) = (
            self.shared.engine.rules(),
            query.search.trim().to_lowercase(),
        );
        let is_match = |live: &&LiveRule| {
            let (rule, stats) = (live.rule(), live.stats());
            let has = |text: &str| text.to_lowercase().contains(&search);
            query
                .rule
                .as_ref()
                .is_none_or(|label| label == stats.label())
                && (!query.only_doubtful || doubt(rule, &stats).is_some())
                && (has(stats.label()) || has(&words(rule)))
        };
        let matches = Vec::from_iter(all.iter().filter(is_match));
        let pages = matches.len().div_ceil(RULES_PER_PAGE).max(1);
        let page = query.page.min(pages - 1);
        let keys = if matches.len() == 1 {
            KEYS_OF_ONE_RULE
        } else {
            KEYS_PER_RULE
        };
        let shown = matches
            .iter()
            .skip(page * RULES_PER_PAGE)
            .take(RULES_PER_PAGE);
        RuleList {
            rules: all.len(),
            matches: matches.len(),
            page,
            pages,
            rows: shown.map(|live| self.rule_row(live, keys)).collect(),
        }
    }

    fn rule_row(&self, live: &LiveRule, keys: usize) -> RuleRow {
        let (rule, stats, now) = (live.rule(), live.stats(), self.engine().now());
        let breaker = self.engine().rule(stats.label()).breaker(&[]);
        RuleRow {
            rule: stats.label().into(),
            words: words(rule),
            is_shadow: stats.is_shadow(),
            judged: stats.judged(),
            refused: stats.refused(),
            delayed: stats.delayed(),
            missing_keys: stats.missing_keys(),
            doubt: doubt(rule, &stats),
            breaker: breaker.ok().as_ref().map(Into::into),
            most_refused: hitters(stats.label(), live.most_refused(now), keys),
            most_used: hitters(stats.label(), live.most_used(now), keys),
        }
    }

    /// Of all enforced rules together.
    pub(super) fn most_refused(&self) -> Vec<Hitter> {
        let (mut rules, now) = (self.shared.engine.rules(), self.engine().now());
        rules.retain(|live| !live.rule().is_shadow());
        rules.sort_by_cached_key(|live| Reverse(live.peak_refusals(now)));
        // More rules than places, as the worst of some have no keys.
        let rankings = (rules.iter().take(4 * WORST_KEYS))
            .flat_map(|live| hitters(live.stats().label(), live.most_refused(now), WORST_KEYS));
        let mut worst = Vec::from_iter(rankings);
        worst.sort_by_key(|hitter| Reverse(hitter.count));
        worst.truncate(WORST_KEYS);
        worst
    }

    /// All the keys of a recent call by one of a rule's hitters. If it has none, those that are known.
    pub(super) fn example(&self, query: &ExampleQuery) -> Result<OwnedKeys, Fault> {
        let live = LiveRule::of(self.engine().rule(&query.rule))?;
        let mut keys = live.example(&borrowed(&query.keys)).unwrap_or_else(|| {
            let own = live.rule().named_resources().next();
            let resource = own.map(|name| (crate::rules::RESOURCE.into(), name.into()));
            query.keys.iter().cloned().chain(resource).collect()
        });
        // Of a name that comes twice, the engine reads the first.
        let mut names = HashSet::new();
        keys.retain(|(name, value)| names.insert(name.clone()) && !value.is_empty());
        Ok(keys)
    }
}
