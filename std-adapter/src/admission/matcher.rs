//! A list of patterns, arranged so that a long one is as quick as a short one.

use foldhash::HashSet;
use ipnet::IpNet;

use crate::rules::{Pattern, Test, parse_network};

#[derive(Default)]
pub(super) struct Matcher {
    accepts_absence: bool,
    /// Calls only look values up, so a weak hash is safe.
    exact: HashSet<Box<str>>,
    /// In order, and none starts with another.
    prefixes: Vec<Box<str>>,
    /// In order, and none overlaps another.
    networks: Vec<IpNet>,
    #[cfg(feature = "regex")]
    regexes: Vec<regex_lite::Regex>,
}

impl Matcher {
    pub(super) fn new(patterns: &[Pattern]) -> Self {
        let mut matcher = Self::default();
        for Pattern(test) in patterns {
            match test {
                Test::Exactly(text) => _ = matcher.exact.insert(text.as_str().into()),
                Test::Prefix(prefix) => matcher.prefixes.push(prefix.as_str().into()),
                Test::Absent => matcher.accepts_absence = true,
                Test::Network(network) => matcher.networks.push(*network),
                #[cfg(feature = "regex")]
                Test::Regex(regex) => matcher.regexes.push(regex.whole.clone()),
            }
        }
        matcher.prefixes.sort();
        matcher
            .prefixes
            .dedup_by(|longer, prefix| longer.starts_with(&**prefix));
        matcher.networks.sort();
        matcher
            .networks
            .dedup_by(|inner, network| network.contains(&*inner));
        matcher
    }

    /// All the values that match, unless some pattern stands for many.
    pub(super) fn exact_values(&self) -> Option<impl Iterator<Item = &str>> {
        #[cfg(feature = "regex")]
        if !self.regexes.is_empty() {
            return None;
        }
        let is_exact =
            self.prefixes.is_empty() && self.networks.is_empty() && !self.accepts_absence;
        is_exact.then(|| self.exact.iter().map(Box::as_ref))
    }

    /// The empty value is a missing one.
    pub(super) fn matches(&self, value: &str) -> bool {
        if value.is_empty() {
            return self.accepts_absence;
        }
        #[cfg(feature = "regex")]
        if self.regexes.iter().any(|regex| regex.is_match(value)) {
            return true;
        }
        let earlier = &self.prefixes[..self.prefixes.partition_point(|prefix| **prefix <= *value)];
        self.exact.contains(value)
            || earlier
                .last()
                .is_some_and(|prefix| value.starts_with(&**prefix))
            || (!self.networks.is_empty() && self.has_client(value))
    }

    fn has_client(&self, value: &str) -> bool {
        let is_one_client = |client: &IpNet| client.prefix_len() >= client.max_prefix_len().min(64);
        parse_network(value)
            .filter(is_one_client)
            .is_some_and(|client| {
                let earlier = self
                    .networks
                    .partition_point(|network| network.network() <= client.broadcast());
                self.networks[..earlier]
                    .last()
                    .is_some_and(|network| network.broadcast() >= client.network())
            })
    }
}
