//! Which fleet rules, on any instance, count on the same budgets.

use super::{Conditions, Counts, Origins, Pattern, Policy, Rule, Test};

impl Rule {
    /// What sets a fleet rule's budgets apart, besides its resource, named origin and window. It is
    /// `None` if there is nothing else to the rule.
    ///
    /// Keys on the fleet's server are made from this text, so it must never change.
    pub(crate) fn budget_mark(&self) -> Option<String> {
        let is_for_each = *self.origins() == Origins::Each;
        let has_keys = is_for_each || self.only_adds();
        let is_plain = !has_keys && !self.is_shadow() && *self.counts() == Counts::Weight;
        if is_plain || !matches!(self.policy(), Policy::Fleet(_)) {
            return None;
        }
        let mut mark = match self.counts() {
            Counts::Weight => "weight".into(),
            Counts::Calls => "calls".into(),
            Counts::Failures => "failures".into(),
            Counts::Amount(name) => field("amount", name),
        };
        mark.extend(is_for_each.then_some(" each_origin"));
        mark.extend(self.per.iter().map(|key| field("per", key)));
        if let Some(name) = self.name() {
            return Some(mark + &field("name", name));
        }
        mark.extend(self.is_shadow().then_some(" shadow"));
        Some(mark + &conditions("when", &self.when) + &conditions("unless", &self.unless))
    }
}

/// The length keeps `text` from passing for more fields.
fn field(label: &str, text: &str) -> String {
    format!(" {label}:{}:{text}", text.len())
}

fn conditions(label: &str, conditions: &Conditions) -> String {
    let condition = |(key, patterns): &(String, Vec<Pattern>)| {
        let mut patterns: Vec<_> = patterns.iter().map(pattern).collect();
        patterns.sort_unstable();
        field(label, key) + &patterns.concat()
    };
    conditions.iter().map(condition).collect()
}

fn pattern(Pattern(test): &Pattern) -> String {
    match test {
        Test::Exactly(text) => field("is", text),
        Test::Prefix(prefix) => field("prefix", prefix),
        Test::Absent => field("absent", ""),
        Test::Network(network) => field("network", &network.to_string()),
        #[cfg(feature = "regex")]
        Test::Regex(regex) => field("regex", &regex.source),
    }
}
