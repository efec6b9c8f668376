//! Rules in plain words.

use std::fmt::{self, Display, Formatter};

use leapstat::Duration;

use super::{Conditions, Counts, Missing, Origins, Rule, Scope};

/// Of a list of values.
const MOST_SHOWN: usize = 5;

/// One line, for people. Names are quoted and escaped, so it is safe in a log or on a terminal.
///
/// ```
/// use leapstat_std::{Policy, Rule};
///
/// let rule = Rule::new("search", Policy::Concurrency(4)).for_each_origin();
/// assert_eq!(rule.to_string(), r#""search" from each origin: at most 4 at once"#);
/// ```
impl Display for Rule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.name() {
            write!(f, "[{}] ", name.escape_debug())?;
        }
        match self.scope() {
            Scope::Resource(name) => write!(f, "{name:?}")?,
            Scope::Default => f.write_str("each resource")?,
            Scope::Inbound => f.write_str("all inbound calls")?,
        }
        match self.origins() {
            Origins::All => {}
            Origins::Named(origin) => write!(f, " from {origin:?}")?,
            Origins::Each => f.write_str(" from each origin")?,
        }
        for (position, key) in self.per.iter().enumerate() {
            write!(
                f,
                "{} {key:?}",
                if position == 0 { ", per" } else { " and" }
            )?;
        }
        describe(f, "when", &self.when)?;
        describe(f, "unless", &self.unless)?;
        if *self.scope() == Scope::Default && !self.only_adds() {
            f.write_str(", by default")?;
        }
        write!(f, ": {}", self.policy())?;
        if self.queue() > Duration::ZERO {
            write!(f, "; a call waits up to {}", self.queue())?;
        }
        if let Some((key, limits)) = &self.limit_by {
            write!(f, "; by {key:?}, the limit is")?;
            for (position, (value, limit)) in limits.iter().take(MOST_SHOWN).enumerate() {
                write!(
                    f,
                    "{} {limit} for {value:?}",
                    if position == 0 { "" } else { "," }
                )?;
            }
            if limits.len() > MOST_SHOWN {
                write!(f, ", and others for {} more", limits.len() - MOST_SHOWN)?;
            }
        }
        if let Some(key) = &self.limit_from {
            write!(f, "; a call with {key:?} has that as its limit")?;
        }
        match self.counts() {
            Counts::Weight => Ok(()),
            Counts::Calls => f.write_str("; it counts calls, whatever their weight"),
            Counts::Failures => f.write_str("; it counts only calls that fail or have not ended"),
            Counts::Amount(name) => write!(f, "; it counts the amount {name:?}"),
        }?;
        f.write_str(match self.missing() {
            Missing::Share => "",
            Missing::Skip => "; calls without the key pass",
            Missing::Deny => "; calls without the key are denied",
        })?;
        f.write_str(if self.is_shadow() {
            " (shadow: not enforced)"
        } else {
            ""
        })
    }
}

fn describe(f: &mut Formatter<'_>, word: &str, conditions: &Conditions) -> fmt::Result {
    for (position, (key, patterns)) in conditions.iter().enumerate() {
        match position {
            0 => write!(f, ", {word} ")?,
            _ => f.write_str(" and ")?,
        }
        // Brackets, where "a or b and c" could be read two ways.
        let is_nested = conditions.len() > 1 && patterns.len() > 1;
        let (open, close) = if is_nested { ("(", ")") } else { ("", "") };
        write!(f, "{open}{key:?}")?;
        for (position, pattern) in patterns.iter().take(MOST_SHOWN).enumerate() {
            write!(f, "{} {pattern}", if position == 0 { "" } else { " or" })?;
        }
        if patterns.len() > MOST_SHOWN {
            write!(f, " or matches any of {} more", patterns.len() - MOST_SHOWN)?;
        }
        f.write_str(close)?;
    }
    Ok(())
}
