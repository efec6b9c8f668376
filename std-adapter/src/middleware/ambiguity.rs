//! Finds the requests that a rule cannot judge, because they give several values for one of its keys.

use std::fmt::{self, Display, Formatter};

use leapstat::{Reason, Refusal, limit::Retry};

use super::{AMBIGUOUS, account::Subject, quota_headers::escaped};
use crate::{
    admission::{Plan, Step},
    rules::{Scope, is_sent_by_client},
};

/// A rule tests the value of a key that is [`AMBIGUOUS`].
///
/// Such requests can safely share a limit under `per`. But a condition could hold for one of the values
/// and not for another, so a client could escape the rule by adding a value.
pub(super) struct Ambiguity<'a> {
    key: &'a str,
    step: &'a Step,
}

impl<'a> Ambiguity<'a> {
    #[inline]
    pub(super) fn find(plan: &'a Plan, subject: Subject<'a>) -> Option<Self> {
        let mut ambiguous = (subject.keys.iter())
            .filter(|&&(key, value)| value == AMBIGUOUS && is_sent_by_client(key));
        ambiguous.find_map(|&(key, _)| {
            let mut steps = plan.steps.iter();
            let step = steps.find(|step| tests(step, key) && is_enforced_on(step, subject))?;
            Some(Self { key, step })
        })
    }

    pub(super) fn refusal(&self) -> Refusal {
        Refusal::new(Reason::Denied, Retry::Never).by_rule(self.step.position as usize)
    }
}

fn tests(Step { rule, .. }: &Step, key: &str) -> bool {
    let conditions = rule.when.iter().chain(&rule.unless).map(|(key, _)| key);
    let limit_by = rule.limit_by.iter().map(|(key, _)| key);
    conditions.chain(limit_by).any(|tested| tested == key)
}

/// Whether the rule is for this resource and origin, whatever its conditions say.
fn is_enforced_on(Step { rule, .. }: &Step, subject: Subject<'_>) -> bool {
    let is_in_scope = match rule.scope() {
        Scope::Resource(name) => name == subject.resource,
        Scope::Default => true,
        Scope::Inbound => subject.is_inbound,
    };
    let origin = rule.origins().name();
    is_in_scope && !rule.is_shadow() && origin.is_none_or(|name| name == subject.origin)
}

impl Display for Ambiguity<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the request has several values for {}",
            escaped(self.key)
        )
    }
}
