//! Which resources a rule is for: one by name, or with `regex` each one that matches.

use super::{Rejection, record::Record};
use crate::rules::{Pattern, Policy, RESOURCE, Rule, Scope};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Named(String),
    Matching(Pattern),
}

impl Target {
    pub(super) fn read(record: &Record) -> Result<Self, Rejection> {
        let resource = record.resource()?;
        if !record.is_regex()? {
            return Ok(Self::Named(resource.into()));
        }
        // It may well be valid in Java, whose patterns can look around and refer back.
        let unsupported = |cause| record.skip("regex", format_args!("the resource {cause}"));
        Ok(Self::Matching(
            Pattern::regex(resource).map_err(unsupported)?,
        ))
    }

    /// For a kind of rule that has a `controlBehavior`. Sentinel drops such a rule if it has both that
    /// and a regex, even where it would ignore the behaviour, so that rule has never limited anything.
    pub(super) fn read_with_behavior(record: &Record) -> Result<Self, Rejection> {
        if record.is_regex()? && record.number("controlBehavior")?.unwrap_or(0.0) != 0.0 {
            let reason = "Sentinel drops a `regex` rule that paces or warms up, \
                so this one has never been in force";
            return Err(record.skip("controlBehavior", reason).into());
        }
        Self::read(record)
    }

    /// The target that made `rule`, if one did.
    pub(super) fn of(rule: &Rule) -> Option<Self> {
        if let Scope::Resource(name) = rule.scope() {
            return Some(Self::Named(name.clone()));
        }
        let (_, patterns) = rule.when.iter().find(|(key, _)| key == RESOURCE)?;
        patterns.first().cloned().map(Self::Matching)
    }

    pub(super) fn rule(&self, policy: impl Into<Policy>) -> Rule {
        match self {
            Self::Named(name) => Rule::new(name, policy),
            Self::Matching(pattern) => Rule::by_default(policy)
                .when(RESOURCE, [pattern.clone()])
                .per(RESOURCE),
        }
    }
}

impl From<Target> for Pattern {
    fn from(target: Target) -> Self {
        match target {
            Target::Named(name) => name.into(),
            Target::Matching(pattern) => pattern,
        }
    }
}
