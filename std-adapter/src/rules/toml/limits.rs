//! The table of `limit_by`.

use std::fmt;

use super::{
    conditions::entry_name,
    keys::KeyWriter,
    table::{Table, as_count},
};
use crate::rules::{
    file::{Excerpt, ParseError},
    rule::LimitsBy,
};

impl Table<'_> {
    pub(super) fn limits_by(&self, key: &str) -> Result<Option<LimitsBy>, ParseError> {
        let expected = "one key with a limit for each value, such as `{ plan = { pro = 500 } }`";
        let found = self.typed(key, expected, |value| {
            let (name, limits) = value
                .as_table()
                .filter(|keys| keys.len() == 1)?
                .iter()
                .next()?;
            Some((name.get_ref(), limits.get_ref().as_table()?))
        })?;
        let Some((name, entries)) = found else {
            return Ok(None);
        };
        let mut limits = Vec::new();
        for (value, limit) in entries {
            let no_number = || {
                let message = format!(
                    "`{key}`, value {}: expected a whole number from 0 to 4294967295, without quotes; \
                     the period is the rule's own",
                    Excerpt(value.get_ref())
                );
                self.error_at(limit.span().start, message)
            };
            limits.push((
                value.get_ref().to_string(),
                as_count(limit.get_ref()).ok_or_else(no_number)?,
            ));
        }
        Ok(Some((name.to_string(), limits)))
    }
}

impl KeyWriter<'_, '_> {
    pub(super) fn limits_by(&mut self, key: &str, (name, limits): &LimitsBy) -> fmt::Result {
        let entry = |(value, limit): &(String, u32)| format!("{} = {limit}", entry_name(value));
        let entries = Vec::from_iter(limits.iter().map(entry)).join(", ");
        self.bare(
            key,
            format_args!("{{ {} = {{ {entries} }} }}", entry_name(name)),
        )
    }
}
