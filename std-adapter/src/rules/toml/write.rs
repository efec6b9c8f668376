//! From rules to the text of a rule file.

use std::fmt::{self, Display, Formatter};

use leapstat::Duration;

use super::{AMOUNT, COUNTS, MISSING, VERSION, keys::KeyWriter};
use crate::rules::{Origins, Rule, Scope};

/// Writes a rule file, without the settings that have their default value.
///
/// [`from_toml`](super::from_toml) gives back the same rules, if they are valid and fit in one
/// file. Characters that could disturb a terminal are written as escapes.
#[must_use]
pub fn to_toml(rules: &[Rule]) -> String {
    Document(rules).to_string()
}

struct Document<'a>(&'a [Rule]);

impl Display for Document<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}")?;
        self.0
            .iter()
            .try_for_each(|rule| write(rule, &mut KeyWriter(f)))
    }
}

fn write(rule: &Rule, keys: &mut KeyWriter<'_, '_>) -> fmt::Result {
    keys.0.write_str("\n[[rule]]\n")?;
    rule.name().map_or(Ok(()), |name| keys.text("name", name))?;
    match rule.scope() {
        Scope::Resource(name) => keys.name("resource", name)?,
        Scope::Default => keys.bare("default", true)?,
        Scope::Inbound => keys.bare("inbound", true)?,
    }
    match rule.origins() {
        Origins::All => {}
        Origins::Named(origin) => keys.name("origin", origin)?,
        Origins::Each => keys.bare("each_origin", true)?,
    }
    keys.conditions("when", &rule.when)?;
    keys.conditions("unless", &rule.unless)?;
    keys.key_names("per", &rule.per)?;
    if let Some((word, _)) = MISSING[1..]
        .iter()
        .find(|(_, missing)| *missing == rule.missing())
    {
        keys.quoted("missing", word)?;
    }
    if let Some(name) = rule.amount() {
        keys.text("counts", &format!("{AMOUNT}{name}"))?;
    }
    if let Some((word, _)) = COUNTS[1..]
        .iter()
        .find(|(_, counts)| counts == rule.counts())
    {
        keys.quoted("counts", word)?;
    }
    keys.policy(rule.policy())?;
    if let Some(limits) = &rule.limit_by {
        keys.limits_by("limit_by", limits)?;
    }
    if let Some(key) = &rule.limit_from {
        keys.text("limit_from", key)?;
    }
    keys.duration("max_wait", rule.queue(), Duration::ZERO)?;
    if rule.is_shadow() {
        keys.bare("shadow", true)?;
    }
    Ok(())
}
