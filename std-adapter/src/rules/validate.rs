//! What an engine cannot enforce, wherever the rule came from.

use std::collections::HashSet;

use leapstat::{Duration, Window};

use super::{
    Counts, InvalidRule, Kind, Missing, Origins, Pattern, Policy, Rule, Scope,
    invalid::{MAX_KEYS, MAX_LABEL_BYTES, require},
    is_reserved,
    spelling::is_sent_by_client,
};

/// A list of rules was not put in force, because one of them is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the rule at index {index} is invalid: {cause}")]
pub struct RuleError {
    index: usize,
    cause: InvalidRule,
}

impl RuleError {
    pub(crate) fn new(index: usize, cause: InvalidRule) -> Self {
        Self { index, cause }
    }

    /// The rule's position in the list, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// What is wrong with it.
    pub fn cause(&self) -> &InvalidRule {
        &self.cause
    }
}

/// Validates the rules of one list in order: each by itself, and against those before it.
#[derive(Default)]
pub(crate) struct Validator {
    fleet_budgets: HashSet<(Scope, Origins, Window, Option<String>)>,
    names: HashSet<String>,
}

impl Validator {
    pub(crate) fn accept(&mut self, rule: &Rule) -> Result<(), InvalidRule> {
        rule.validate()?;
        if let Some(name) = rule.name() {
            require(
                self.names.insert(name.into()),
                InvalidRule::NameTwice(name.into()),
            )?;
        }
        let Policy::Fleet(fleet) = rule.policy() else {
            return Ok(());
        };
        let budget = (
            rule.scope().clone(),
            rule.origins().clone(),
            fleet.rate().window(),
            rule.budget_mark(),
        );
        require(self.fleet_budgets.insert(budget), InvalidRule::FleetTwice)
    }
}

fn is_label(name: &str) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&name.len())
}

/// `keys` are in order.
fn validate_keys(list: &'static str, keys: &[&String]) -> Result<(), InvalidRule> {
    let are_good = keys.iter().all(|key| is_label(key)) && keys.is_sorted_by(|a, b| a < b);
    require(
        are_good && keys.len() <= MAX_KEYS,
        InvalidRule::BadKeys(list),
    )
}

impl Rule {
    pub(crate) fn validate(&self) -> Result<(), InvalidRule> {
        if let Origins::Named(origin) = self.origins() {
            require(!origin.is_empty(), InvalidRule::EmptyName)?;
        }
        for name in self.resources() {
            require(!name.is_empty(), InvalidRule::EmptyName)?;
            require(!is_reserved(name), InvalidRule::ReservedName(name.into()))?;
        }
        let is_good = |name: &str| is_label(name) && !name.starts_with('#');
        require(self.name().is_none_or(is_good), InvalidRule::BadName)?;
        validate_keys("per", &Vec::from_iter(&self.per))?;
        for (list, conditions) in [("when", &self.when), ("unless", &self.unless)] {
            validate_keys(list, &Vec::from_iter(conditions.iter().map(|(key, _)| key)))?;
            let can_match =
                |patterns: &[Pattern]| !patterns.is_empty() && !patterns.contains(&"".into());
            let can_match = conditions.iter().all(|(_, patterns)| can_match(patterns));
            require(can_match, InvalidRule::EmptyCondition(list))?;
        }
        let kind = self.policy().kind();
        let can_count = *self.counts() == Counts::Weight || kind == Kind::Rate;
        require(can_count, InvalidRule::NothingToCount)?;
        let can_queue = self.queue() == Duration::ZERO || kind == Kind::Concurrency;
        require(can_queue, InvalidRule::NothingToQueueFor)?;
        require(
            self.amount()
                .is_none_or(|name| is_label(name) && name.trim() == name),
            InvalidRule::BadAmount,
        )?;
        let has_keys = !self.per.is_empty() || *self.origins() == Origins::Each;
        require(
            has_keys || self.missing() == Missing::Share,
            InvalidRule::NothingToMiss,
        )?;
        self.validate_limits()?;
        self.policy().validate(self.scope(), self.origins())
    }

    fn validate_limits(&self) -> Result<(), InvalidRule> {
        let by = self.limit_by.as_ref().map(|(key, _)| key);
        for (setting, key) in [("limit_by", by), ("limit_from", self.limit_from.as_ref())] {
            let has_number = self.policy().limit().is_some();
            require(
                key.is_none() || has_number,
                InvalidRule::NothingToChoose(setting),
            )?;
            validate_keys(setting, key.as_slice())?;
        }
        if let Some((_, limits)) = &self.limit_by {
            let has_values = limits.first().is_some_and(|(value, _)| !value.is_empty());
            require(
                has_values && limits.is_sorted_by(|a, b| a.0 < b.0),
                InvalidRule::BadLimits,
            )?;
        }
        match &self.limit_from {
            Some(key) if is_sent_by_client(&key.to_ascii_lowercase()) => {
                Err(InvalidRule::LimitFromClient(key.clone()))
            }
            _ => Ok(()),
        }
    }

    /// The resource that it limits and the one that it watches, where it names them.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &str> {
        let limited = match self.scope() {
            Scope::Resource(name) => Some(name.as_str()),
            Scope::Default | Scope::Inbound => None,
        };
        limited.into_iter().chain(self.watched())
    }

    pub(crate) fn watched(&self) -> Option<&str> {
        match self.policy() {
            Policy::Related(name, _) => Some(name),
            _ => None,
        }
    }
}
