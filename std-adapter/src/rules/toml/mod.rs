//! The rule file format. Users keep these files, so what version 1 accepts never changes meaning.

mod conditions;
mod keys;
mod limits;
mod quantity;
mod read_policy;
mod table;
mod write;
mod write_policy;

use std::path::Path;

use ::toml::de::DeTable;
use leapstat::Duration;
pub use write::to_toml;

use self::table::{Table, list};
use super::{
    Counts, InvalidRule, Kind, Missing, Origins, Rule, Scope, Validator,
    file::{self, Lines, ParseError, ReadError, RegexBudget},
};

const VERSION: u32 = 1;

/// The keys that say which resources a rule is for, and which origins.
const SCOPES: [&str; 3] = ["resource", "default", "inbound"];
const ORIGINS: [&str; 2] = ["origin", "each_origin"];
/// The other keys that are not of one kind of rule.
const COMMON: [&str; 9] = [
    "name",
    "per",
    "missing",
    "when",
    "unless",
    "limit_by",
    "limit_from",
    "counts",
    "shadow",
];

const COUNTS: [(&str, Counts); 3] = [
    ("weight", Counts::Weight),
    ("calls", Counts::Calls),
    ("failures", Counts::Failures),
];

/// Followed by a name, it is a word for `counts` too.
const AMOUNT: &str = "amount:";

const MISSING: [(&str, Missing); 3] = [
    ("share", Missing::Share),
    ("skip", Missing::Skip),
    ("deny", Missing::Deny),
];

/// Reads rules from the text of a rule file, in their order.
///
/// ```
/// use leapstat_std::{Rate, Rule, rules};
///
/// let rules = rules::from_toml(
///     r#"
///     [[rule]]
///     resource = "checkout"
///     each_origin = true
///     rate = "10 a second"
///     "#,
/// )?;
/// assert_eq!(rules, [Rule::new("checkout", Rate::per_second(10)).for_each_origin()]);
/// # Ok::<(), rules::ParseError>(())
/// ```
///
/// # Errors
///
/// For bad syntax, an unknown or misplaced key, a bad value or an invalid rule, with its line.
/// Blank text is an error too, since a file that is being rewritten looks like that.
pub fn from_toml(text: &str) -> Result<Vec<Rule>, ParseError> {
    let text = file::content(text)?;
    parse(text, RegexBudget::default()).map_err(|error| error.naming_no_break_space(text))
}

/// Without the limits on a file, which a rule that was built in code need not keep.
#[cfg(feature = "persist")]
pub(crate) fn from_saved_toml(text: &str) -> Result<Vec<Rule>, ParseError> {
    parse(text, RegexBudget::UNLIMITED)
}

fn parse(text: &str, mut regexes: RegexBudget) -> Result<Vec<Rule>, ParseError> {
    if text.trim().is_empty() {
        let message = "the file is empty; for no rules at all, write `version = 1`";
        return Err(ParseError::new(1, message));
    }
    let document = DeTable::parse(text).map_err(|error| syntax_error(text, &error))?;
    let top = Table::new(text, 0, document.get_ref());
    check_version(&top)?;
    top.allow_only(&[&["version", "rule"]], |key| {
        format!("unknown key {key}; each rule starts with a line `[[rule]]`")
    })?;
    let mut validator = Validator::default();
    let read = |table| read_rule(table, &mut validator, &mut regexes);
    top.tables("rule")?.iter().map(read).collect()
}

/// Reads a rule file of at most [`MAX_FILE_BYTES`](super::MAX_FILE_BYTES), which is 4 MiB.
///
/// # Errors
///
/// If the file cannot be read, or as [`from_toml`]. The error names the file.
pub fn read_toml(path: impl AsRef<Path>) -> Result<Vec<Rule>, ReadError> {
    file::read_with(path, from_toml)
}

fn syntax_error(text: &str, error: &::toml::de::Error) -> ParseError {
    let offset = error.span().map_or(0, |span| span.start);
    let message = format!("not valid TOML: {}", error.message());
    ParseError::new(Lines::new(text.as_bytes()).at(offset), message)
}

fn check_version(top: &Table<'_>) -> Result<(), ParseError> {
    match top.count("version")? {
        None | Some(VERSION) => Ok(()),
        Some(other) => Err(top.error(
            "version",
            format!("the file has format {other}, and this release reads only format {VERSION}"),
        )),
    }
}

fn read_rule(
    table: &Table<'_>,
    validator: &mut Validator,
    regexes: &mut RegexBudget,
) -> Result<Rule, ParseError> {
    let known = [
        &SCOPES[..],
        &ORIGINS,
        &read_policy::LIMITS,
        &read_policy::SETTINGS,
        &COMMON,
    ];
    table.allow_only(&known, |key| {
        format!("unknown key {key}; a rule takes {}", list(&known.concat()))
    })?;

    let rule = Rule::scoped(read_scope(table)?, read_policy::read(table)?);
    let rule = match read_origins(table)? {
        Origins::All => rule,
        Origins::Named(origin) => rule.for_origin(origin),
        Origins::Each => rule.for_each_origin(),
    };
    let rule = read_common(table, rule, regexes)?;
    match validator.accept(&rule) {
        Ok(()) => Ok(rule),
        Err(cause) => Err(table.error(key_at_fault(table, &cause), cause)),
    }
}

fn read_common(
    table: &Table<'_>,
    mut rule: Rule,
    regexes: &mut RegexBudget,
) -> Result<Rule, ParseError> {
    rule = table.text("name")?.into_iter().fold(rule, Rule::named);
    rule = table.key_names("per")?.into_iter().fold(rule, Rule::per);
    for (key, patterns) in table.conditions("when", regexes)? {
        rule = rule.when(key, patterns);
    }
    for (key, patterns) in table.conditions("unless", regexes)? {
        rule = rule.unless(key, patterns);
    }
    if let Some(word) = table.text("missing")? {
        let unknown = || table.error("missing", r#"expected "share", "skip" or "deny""#);
        rule = rule.if_missing(meaning(MISSING, word).ok_or_else(unknown)?);
    }
    if let Some((key, limits)) = table.limits_by("limit_by")? {
        rule = rule.limit_by(key, limits);
    }
    rule = table
        .text("limit_from")?
        .into_iter()
        .fold(rule, Rule::limit_from);
    if let Some(word) = table.text("counts")? {
        let amount = || {
            let (_, name) = word
                .split_at_checked(AMOUNT.len())
                .filter(|(start, _)| start.eq_ignore_ascii_case(AMOUNT))?;
            Some(Counts::Amount(name.trim().into()))
        };
        let unknown = || {
            table.error(
                "counts",
                r#"expected "weight", "calls", "failures" or "amount:NAME""#,
            )
        };
        rule = rule.counting(meaning(COUNTS, word).or_else(amount).ok_or_else(unknown)?);
    }
    if rule.policy().kind() == Kind::Concurrency {
        rule = (table.quantity::<Duration>("max_wait")?.into_iter()).fold(rule, Rule::with_queue);
    }
    Ok(if table.flag("shadow")? {
        rule.shadow()
    } else {
        rule
    })
}

fn meaning<T>(words: [(&str, T); 3], word: &str) -> Option<T> {
    let found = words
        .into_iter()
        .find(|(known, _)| word.eq_ignore_ascii_case(known));
    found.map(|(_, meaning)| meaning)
}

fn read_scope(table: &Table<'_>) -> Result<Scope, ParseError> {
    let scopes = [
        table.name("resource")?.map(Scope::Resource),
        table.flag("default")?.then_some(Scope::Default),
        table.flag("inbound")?.then_some(Scope::Inbound),
    ];
    let scope = table.at_most_one(SCOPES.into_iter().zip(scopes))?;
    scope
        .ok_or_else(|| table.missing("`resource = \"name\"`, `default = true` or `inbound = true`"))
}

fn read_origins(table: &Table<'_>) -> Result<Origins, ParseError> {
    let origins = [
        table.name("origin")?.map(Origins::Named),
        table.flag("each_origin")?.then_some(Origins::Each),
    ];
    let origins = table.at_most_one(ORIGINS.into_iter().zip(origins))?;
    Ok(origins.unwrap_or(Origins::All))
}

fn key_at_fault(table: &Table<'_>, cause: &InvalidRule) -> &'static str {
    let naming = |name: &str| {
        let has_name = |key: &&str| {
            table
                .name(key)
                .is_ok_and(|own| own.as_deref() == Some(name))
        };
        ["resource", "related", "origin"].into_iter().find(has_name)
    };
    let key = match cause {
        InvalidRule::EmptyName => naming(""),
        InvalidRule::ReservedName(name) => naming(name),
        InvalidRule::TooManyBuckets(_) => Some("buckets"),
        InvalidRule::BadName | InvalidRule::NameTwice(_) => Some("name"),
        InvalidRule::BadKeys(list) | InvalidRule::EmptyCondition(list) => Some(*list),
        InvalidRule::NothingToCount | InvalidRule::BadAmount => Some("counts"),
        InvalidRule::NothingToMiss => Some("missing"),
        InvalidRule::NothingToChoose(setting) => Some(*setting),
        InvalidRule::BadLimits => Some("limit_by"),
        InvalidRule::LimitFromClient(_) => Some("limit_from"),
        InvalidRule::FloorAndCeiling => ["floor", "ceiling"].into_iter().find(|key| table.has(key)),
        InvalidRule::WarmUpPeriod => Some("warm_up"),
        InvalidRule::RelatedToItself => Some("related"),
        _ => read_policy::LIMITS
            .iter()
            .copied()
            .find(|key| table.has(key)),
    };
    key.unwrap_or("rule")
}
