//! What is valid in a list of rules, but seldom meant.

use std::fmt::{self, Display, Formatter};

use leapstat::Pace;

use super::{ORIGIN, Policy, RESOURCE, Rule};

/// A rule that is valid, but probably does not do what its author expects.
///
/// It prints as one line, in which the rules' text is quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    index: usize,
    message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// A reload forgets what has been spent of this quota.
    FreshQuota,
    /// Its burst is 0, so it has no token for any call.
    EmptyBucket,
    /// A fraction in a Sentinel rule becomes 0.
    RoundedToZero,
    /// Calls without an origin pass this allow list of Sentinel's.
    OpenAllowList,
    /// The name of a key or an origin looks mistyped, so that no call would match it.
    UnlikelyName,
    /// A Sentinel rule or one of its fields seems to matter, and has no effect.
    Ignored,
}

impl Warning {
    pub(super) fn new(kind: WarningKind, index: usize, message: String) -> Self {
        Self {
            kind,
            index,
            message,
        }
    }

    /// What it is about.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The rule's position in its list or Sentinel file, from 0. Messages count from 1.
    pub fn index(&self) -> usize {
        self.index
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What is valid in `rules`, but seldom meant. See also [`reload_warnings`](super::reload_warnings).
///
/// It warns of a burst of 0, and of a well-known key in the wrong letter case.
///
/// ```
/// use leapstat_std::{Rate, Rule, rules};
///
/// let rule = Rule::new("report", Rate::per_day(20)).when("Method", ["POST"]);
/// assert_eq!(rules::warnings(&[rule])[0].kind(), rules::WarningKind::UnlikelyName);
/// ```
#[must_use]
pub fn warnings(rules: &[Rule]) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(rules.iter().enumerate().filter_map(empty_bucket));
    warnings.extend(rules.iter().enumerate().filter_map(miscased_key));
    warnings.sort_by_key(Warning::index);
    warnings
}

/// Elsewhere a burst is often what comes on top of the rate, and 0 the usual setting.
fn empty_bucket((index, rule): (usize, &Rule)) -> Option<Warning> {
    let is_empty = |pace: &Pace| pace.limit() > 0 && pace.burst() == Some(0);
    matches!(rule.policy(), Policy::Pace(pace) if is_empty(pace)).then(|| {
        let message = format!(
            "rule {} ({rule}) refuses every call: `burst` is all that the bucket holds, so it \
             must be at least 1",
            index + 1
        );
        Warning::new(WarningKind::EmptyBucket, index, message)
    })
}

/// The engine and the layer supply their keys in lower case, up to any colon.
fn miscased_key((index, rule): (usize, &Rule)) -> Option<Warning> {
    const SUPPLIED: [&str; 8] = [
        RESOURCE, ORIGIN, "method", "path", "host", "header:", "query:", "cookie:",
    ];
    rule.keys().find_map(|key| {
        let start = key.split_inclusive(':').next()?;
        let is_meant = |known: &&str| start != *known && start.eq_ignore_ascii_case(known);
        let meant = SUPPLIED.into_iter().find(is_meant)?;
        let message = format!(
            "rule {} ({rule}) names the key {key:?}, which calls lack unless you add it; \
             write `{meant}` in lower case",
            index + 1
        );
        Some(Warning::new(WarningKind::UnlikelyName, index, message))
    })
}
