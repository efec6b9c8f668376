//! What rules can ask about a call, and the conditions that ask it.

use leapstat::stats::NodeView;

use super::matcher::Matcher;
use crate::{
    policy::Patience,
    rules::{MAX_NAME_BYTES, ORIGIN, Pattern, RESOURCE},
};

/// Names, each with its value.
pub(crate) type Keys<'a> = &'a [(&'a str, &'a str)];

/// Statistics that a rule can watch.
pub(crate) trait Nodes: Send + Sync {
    fn visit_nodes(&self, visit: &mut dyn FnMut(NodeView<'_>));
}

/// An empty value is a missing one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts<'a> {
    pub(crate) resource: &'a str,
    pub(crate) origin: &'a str,
    pub(crate) keys: Keys<'a>,
    pub(crate) amounts: &'a [(&'a str, u32)],
    /// The positions of the steps that it is not to meet, as another layer judges it by them.
    pub(crate) spared: &'a [u32],
    pub(crate) patience: Patience,
    /// The statistics that the call counts on.
    pub(crate) nodes: Option<&'a dyn Nodes>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum KeyName {
    Resource,
    Origin,
    Other(Box<str>),
}

impl KeyName {
    pub(super) fn new(name: &str) -> Self {
        match name {
            RESOURCE => Self::Resource,
            ORIGIN => Self::Origin,
            _ => Self::Other(name.into()),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Resource => RESOURCE,
            Self::Origin => ORIGIN,
            Self::Other(name) => name,
        }
    }
}

impl<'a> Facts<'a> {
    /// Its estimate of an amount, which is 0 if it has given none.
    #[inline(never)]
    pub(super) fn amount(&self, name: &str) -> u32 {
        let given = self.amounts.iter().find(|(given, _)| *given == name);
        given.map_or(0, |&(_, estimate)| estimate)
    }

    #[inline]
    pub(crate) fn value(&self, key: &KeyName) -> &'a str {
        match key {
            KeyName::Resource => self.resource,
            KeyName::Origin => self.origin,
            KeyName::Other(name) => value_of(self.keys, name),
        }
    }
}

/// The first value of `name` among `keys`, which is empty if there is none.
#[inline]
pub(super) fn value_of<'a>(keys: &[(&str, &'a str)], name: &str) -> &'a str {
    let given = keys.iter().find(|(given, _)| *given == name);
    given.map_or("", |&(_, value)| value)
}

/// As much of a call's `text` as is ever kept.
#[inline]
pub(super) fn cut(text: &str) -> &str {
    let end = (0..=text.len().min(MAX_NAME_BYTES)).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// A key whose value must match one of some patterns.
pub(super) struct Condition {
    pub(super) key: KeyName,
    pub(super) matcher: Matcher,
}

impl Condition {
    pub(super) fn new(key: &str, patterns: &[Pattern]) -> Self {
        let mut patterns = patterns.to_vec();
        // Servers answer HEAD with the handler for GET, so it must not be a way around a rule for that.
        if key == "method" && patterns.contains(&"GET".into()) {
            patterns.push("HEAD".into());
        }
        Self {
            key: KeyName::new(key),
            matcher: Matcher::new(&patterns),
        }
    }

    #[inline]
    pub(super) fn holds(&self, facts: &Facts<'_>) -> bool {
        self.matcher.matches(facts.value(&self.key))
    }
}
