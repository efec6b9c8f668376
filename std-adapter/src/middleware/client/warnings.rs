//! Tells of the rules that need a key which the client's requests do not have.

use std::sync::{Arc, Once};

use arc_swap::ArcSwap;
use foldhash::HashMap;

use super::LimitMiddleware;
use crate::{
    admission::{Plan, Step},
    middleware::{
        survey::{amount_key, needed_keys},
        warnings::{consequence, needs, warning_of},
    },
    rules::{ORIGIN, Scope, Warning, WarningKind},
};

/// The survey of the rules in force, which a middleware's clones share.
pub(super) type SharedSurvey = Arc<ArcSwap<Survey>>;

/// The warnings about one plan's rules for named resources. Each waits for a request to its resource,
/// as the engine's other rules may be for calls that do have the keys.
#[derive(Default)]
pub(super) struct Survey {
    plan_number: u32,
    by_resource: HashMap<Box<str>, (Once, Vec<Warning>)>,
}

impl LimitMiddleware {
    /// Tells of the rules for `resource` that need a key which this middleware has no function for.
    pub(super) fn check_keys(&self, plan: &Plan, resource: &str) {
        if self.survey.load().plan_number != plan.number {
            self.survey.store(Arc::new(self.survey_of(plan)));
        }
        if let Some((once, warnings)) = self.survey.load().by_resource.get(resource) {
            once.call_once_force(|_| warnings.iter().for_each(|it| self.warnings.tell(it)));
        }
    }

    /// Tells at once of the default rules, which are for every resource.
    #[cold]
    fn survey_of(&self, plan: &Plan) -> Survey {
        let mut survey = Survey {
            plan_number: plan.number,
            ..Survey::default()
        };
        for step in &plan.steps {
            let needed = needed_keys(&step.rule);
            for key in needed.iter().filter(|key| self.keys.source(key).is_none()) {
                match step.rule.scope() {
                    Scope::Resource(name) => {
                        let entry = survey.by_resource.entry(name.as_str().into());
                        let (_, warnings) = entry.or_insert_with(|| (Once::new(), Vec::new()));
                        warnings.push(unsupplied(step, key));
                    }
                    Scope::Default => self.warnings.tell(&unsupplied(step, key)),
                    Scope::Inbound => {}
                }
            }
        }
        survey
    }

    /// Tells of the rules for `resource` that need `key`, whose function has never given a value.
    #[cold]
    pub(super) fn tell_barren(&self, plan: &Plan, resource: &str, key: &str) {
        let is_met = |step: &Step| match step.rule.scope() {
            Scope::Resource(name) => name == resource,
            Scope::Default => true,
            Scope::Inbound => false,
        };
        for step in plan
            .steps
            .iter()
            .filter(|step| is_met(step) && needs(&step.rule, key))
        {
            let fault = format!(
                "needs {key:?}, which no request has had yet{}",
                consequence(step, key)
            );
            self.warnings.tell_of(step, WarningKind::MissingKey, fault);
        }
    }
}

fn unsupplied(step: &Step, key: &str) -> Warning {
    let cure = match step.rule.amount() {
        Some(name) if amount_key(name) == key => {
            "drop `counts`, and give the middleware `weight(..)`".into()
        }
        _ if key == ORIGIN => "for a limit on each server, write `per = \"host\"`".into(),
        _ => format!("give the middleware `key({key:?}, ..)`"),
    };
    let result = consequence(step, key);
    let fault = format!("needs {key:?}, which the middleware cannot supply{result}; {cure}");
    warning_of(step, WarningKind::MissingKey, fault)
}
