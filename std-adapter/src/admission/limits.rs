//! The number that a call is judged by, when its keys choose that.

use foldhash::HashMap;

use super::facts::{Facts, KeyName};
use crate::rules::Rule;

pub(super) struct Limits {
    from: Option<KeyName>,
    /// Calls only look values up, so a weak hash is safe.
    by: Option<(KeyName, HashMap<Box<str>, u32>)>,
}

/// The value of a `limit_from` key is no number.
pub(super) struct NoNumber;

impl Limits {
    /// `None` if all calls have the rule's own number.
    pub(super) fn of(rule: &Rule) -> Option<Box<Self>> {
        let table = |limits: &[(String, u32)]| {
            HashMap::from_iter(
                limits
                    .iter()
                    .map(|(value, limit)| (value.as_str().into(), *limit)),
            )
        };
        let from = rule.limit_from.as_deref().map(KeyName::new);
        let by = (rule.limit_by.as_ref()).map(|(key, limits)| (KeyName::new(key), table(limits)));
        (from.is_some() || by.is_some()).then(|| Box::new(Self { from, by }))
    }

    /// The number that a call brings, if it does.
    #[inline(never)]
    pub(super) fn brought(&self, facts: &Facts<'_>) -> Result<Option<u32>, NoNumber> {
        match self.from.as_ref().map_or("", |key| facts.value(key)).trim() {
            "" => Ok(None),
            digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(Some(digits.parse().unwrap_or(u32::MAX)))
            }
            _ => Err(NoNumber),
        }
    }

    #[inline(never)]
    pub(super) fn choose(&self, facts: &Facts<'_>) -> Option<u32> {
        let listed = || {
            let (key, limits) = self.by.as_ref()?;
            limits.get(facts.value(key)).copied()
        };
        self.brought(facts).ok().flatten().or_else(listed)
    }
}
