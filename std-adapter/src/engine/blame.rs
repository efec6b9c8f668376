//! Tells an origin's own limit from one that all share.

use super::Engine;
use crate::rules::Origins;

impl Engine {
    /// Whether the rule at position `rule` limits the calls to `resource` from `origin` by themselves.
    ///
    /// It takes no lock. After a reload, it answers for the rule that has that position now.
    pub(crate) fn is_rule_for_origin(&self, resource: &str, origin: &str, rule: usize) -> bool {
        let resource = self.registry.resource(resource);
        let in_use = resource.current_rules();
        let rules = resource.rules(&in_use);
        let mut steps = rules.steps(rules.plan_for(Some(origin)), true).iter();
        steps.any(|step| step.index == rule && *step.rule.origins() != Origins::All)
    }
}
