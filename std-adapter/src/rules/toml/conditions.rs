//! Lists of keys, and conditions on them.

use std::{
    fmt::{self, Display},
    slice,
};

use ::toml::{Spanned, de::DeValue};
use ipnet::IpNet;

use super::{
    keys::{Escaped, KeyWriter},
    table::{Table, looks_like_pattern},
};
use crate::rules::{
    InvalidRule, Pattern, Test,
    file::{Excerpt, ParseError, RegexBudget},
    invalid::MAX_KEYS,
    spelling::METHODS,
};

const PATTERNS: &str = r#"a text, `{ prefix = ".." }`, `{ network = ".." }`, `{ regex = ".." }`, `{ present = false }`, or a list of these"#;

/// The items of a list, or the one value that stands for a list of itself.
fn items<'a>(value: &'a Spanned<DeValue<'a>>) -> &'a [Spanned<DeValue<'a>>] {
    value
        .get_ref()
        .as_array()
        .map_or(slice::from_ref(value), |items| items)
}

impl Table<'_> {
    /// The name of one key, or a list of them.
    pub(super) fn key_names(&self, key: &'static str) -> Result<Vec<&str>, ParseError> {
        if let Some(name) = self.text(key).ok().flatten()
            && let Some(advice) = advice_against_key(name)
        {
            let name = Excerpt(name);
            let message = format!("{advice}, or `[{name}]` if calls do have a key of that name");
            return Err(self.error(key, message));
        }
        let names = self.typed(
            key,
            "the name of a key in quotes, or a list of them",
            |value| {
                let Some(items) = value.as_array().filter(|items| !items.is_empty()) else {
                    return Some(vec![value.as_str()?]);
                };
                items.iter().map(|item| item.get_ref().as_str()).collect()
            },
        )?;
        let names = names.unwrap_or_default();
        // Here already, as a rule sorts its keys each time that it gains one.
        if names.len() > MAX_KEYS {
            return Err(self.error(key, InvalidRule::BadKeys(key)));
        }
        Ok(names)
    }

    pub(super) fn conditions(
        &self,
        key: &str,
        regexes: &mut RegexBudget,
    ) -> Result<Vec<(&str, Vec<Pattern>)>, ParseError> {
        let expected = r#"keys with their values, such as `{ plan = "free" }`"#;
        let entries = self.typed(key, expected, |value| {
            value.as_table().filter(|table| !table.is_empty())
        })?;
        let mut conditions = Vec::new();
        for (name, value) in entries.into_iter().flatten() {
            let read = |item: &Spanned<DeValue<'_>>| {
                pattern(name.get_ref(), item.get_ref(), regexes).map_err(|fault| {
                    let message = format!("`{key}`, key {}: {fault}", Excerpt(name.get_ref()));
                    self.error_at(item.span().start, message)
                })
            };
            let patterns = items(value).iter().map(read).collect::<Result<_, _>>()?;
            conditions.push((&**name.get_ref(), patterns));
        }
        Ok(conditions)
    }
}

fn pattern(key: &str, value: &DeValue<'_>, regexes: &mut RegexBudget) -> Result<Pattern, String> {
    if let Some(text) = value.as_str() {
        if text.is_empty() {
            let advice = "`{ present = false }` matches the calls that lack it";
            return Err(format!(
                "an empty value is a missing key, which matches nothing; {advice}"
            ));
        }
        return match advice_against_text(key, text) {
            None => Ok(text.into()),
            Some(advice) => Err(format!(
                "{} would match only that very text; {advice}, or `{{ exactly = \"..\" }}` if that is meant",
                Excerpt(text)
            )),
        };
    }
    let only = value
        .as_table()
        .filter(|table| table.len() == 1)
        .and_then(|table| table.iter().next());
    if let Some((kind, flag)) = only
        && let ("present", Some(is_present)) = (&**kind.get_ref(), flag.get_ref().as_bool())
    {
        return Ok(Pattern::present(is_present));
    }
    let only = only.and_then(|(kind, text)| Some((&**kind.get_ref(), text.get_ref().as_str()?)));
    let (text, parsed) = match only {
        Some(("exactly", text)) => return Ok(text.into()),
        Some(("prefix", text)) => return Ok(Pattern::prefix(text)),
        Some(("network", text)) => (text, Pattern::network(text)),
        Some(("regex", text)) => {
            regexes.spend()?;
            (text, Pattern::regex(text))
        }
        _ => return Err(format!("expected {PATTERNS}")),
    };
    parsed.map_err(|error| format!("{} {error}", Excerpt(text)))
}

/// What to write instead of a plain text that was probably meant otherwise. A condition that never
/// holds would switch its rule off unnoticed.
fn advice_against_text(key: &str, text: &str) -> Option<&'static str> {
    let is_method = |word: &str| {
        METHODS
            .iter()
            .any(|it| it.eq_ignore_ascii_case(word.trim()))
    };
    // An IPv6 client is named by its /64.
    let is_client = |network: IpNet| network.addr().is_ipv6() && network.prefix_len() == 64;
    if looks_like_pattern(text) {
        Some(r#"write `{ prefix = ".." }`"#)
    } else if text.parse().is_ok_and(|network| !is_client(network)) {
        Some(r#"write `{ network = ".." }`"#)
    } else if key == "method" && !METHODS.contains(&text) && text.split([',', '|']).all(is_method) {
        Some(r#"write methods in capitals, as in `["GET", "HEAD"]`"#)
    } else {
        None
    }
}

/// What to write instead of a name that is probably no key's. Its rule would judge no call.
fn advice_against_key(name: &str) -> Option<&'static str> {
    const PERIODS: [&str; 6] = ["second", "minute", "hour", "day", "week", "month"];
    if name.contains(',') {
        Some(r#"write several keys as a list, `["a", "b"]`"#)
    } else if PERIODS.iter().any(|it| it.eq_ignore_ascii_case(name)) {
        Some(r#"this names a key; write a period in the rate, as in "10 per minute""#)
    } else {
        None
    }
}

impl KeyWriter<'_, '_> {
    pub(super) fn key_names(&mut self, key: &str, names: &[String]) -> fmt::Result {
        match names {
            [] => Ok(()),
            [name] if advice_against_key(name).is_some() => {
                self.bare(key, format_args!("[{}]", quoted(name)))
            }
            _ => self.bare(key, one_or_list(names.iter().map(|name| quoted(name)))),
        }
    }

    pub(super) fn conditions(
        &mut self,
        key: &str,
        conditions: &[(String, Vec<Pattern>)],
    ) -> fmt::Result {
        let entry = |(name, patterns): &(String, Vec<Pattern>)| {
            let patterns = one_or_list(patterns.iter().map(|pattern| written(name, pattern)));
            format!("{} = {patterns}", entry_name(name))
        };
        match conditions {
            [] => Ok(()),
            _ => self.bare(
                key,
                format_args!(
                    "{{ {} }}",
                    Vec::from_iter(conditions.iter().map(entry)).join(", ")
                ),
            ),
        }
    }
}

fn written(key: &str, Pattern(test): &Pattern) -> String {
    let (kind, text) = match test {
        Test::Exactly(text) if advice_against_text(key, text).is_none() => return quoted(text),
        Test::Exactly(text) => ("exactly", quoted(text)),
        Test::Absent => ("present", false.to_string()),
        Test::Prefix(prefix) if prefix.is_empty() => ("present", true.to_string()),
        Test::Prefix(prefix) => ("prefix", quoted(prefix)),
        Test::Network(network) => ("network", quoted(&network.to_string())),
        Test::Regex(regex) => ("regex", quoted(&regex.source)),
    };
    format!("{{ {kind} = {text} }}")
}

/// The name of an entry in an inline table.
pub(super) fn entry_name(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.into() } else { quoted(name) }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", Escaped(text))
}

fn one_or_list(items: impl Iterator<Item = String>) -> impl Display {
    match &Vec::from_iter(items)[..] {
        [only] => only.clone(),
        items => format!("[{}]", items.join(", ")),
    }
}
