//! Typed values from a TOML table, with errors that know their line.

use std::fmt::Display;

use ::toml::de::{DeTable, DeValue};
use leapstat::{Duration, Pace, Window};

use super::quantity::Quantity;
use crate::rules::file::{Excerpt, Lines, ParseError};

pub(super) struct Table<'a> {
    /// The whole file.
    text: &'a str,
    start: usize,
    entries: &'a DeTable<'a>,
}

impl<'a> Table<'a> {
    pub(super) fn new(text: &'a str, start: usize, entries: &'a DeTable<'a>) -> Self {
        Self {
            text,
            start,
            entries,
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// Fails at the first key that is in none of the groups.
    pub(super) fn allow_only(
        &self,
        groups: &[&[&str]],
        message: impl FnOnce(Excerpt<'_>) -> String,
    ) -> Result<(), ParseError> {
        let is_allowed = |key: &str| groups.iter().any(|group| group.contains(&key));
        let strays = self.entries.keys().filter(|key| !is_allowed(key.get_ref()));
        match strays.min_by_key(|key| key.span().start) {
            Some(key) => Err(self.error_at(key.span().start, message(Excerpt(key.get_ref())))),
            None => Ok(()),
        }
    }

    /// The value of the one key that is set, among keys that exclude each other.
    pub(super) fn at_most_one<T>(
        &self,
        choices: impl IntoIterator<Item = (&'static str, Option<T>)>,
    ) -> Result<Option<T>, ParseError> {
        let given = |(key, value): (_, Option<T>)| Some((key, value?));
        let mut chosen: Vec<_> = choices.into_iter().filter_map(given).collect();
        chosen.sort_by_key(|(key, _)| self.offset(key));
        if let [(first, _), (second, _), ..] = chosen[..] {
            let message = format!("this rule already has `{first}`; start another `[[rule]]`");
            return Err(self.error(second, message));
        }
        Ok(chosen.pop().map(|(_, value)| value))
    }

    pub(super) fn tables(&self, key: &str) -> Result<Vec<Self>, ParseError> {
        let expected = format!("tables that each start with `[[{key}]]`");
        let tables = self.typed(key, &expected, |value| {
            let items = value.as_array()?.iter();
            items
                .map(|item| {
                    Some(Self::new(
                        self.text,
                        item.span().start,
                        item.get_ref().as_table()?,
                    ))
                })
                .collect()
        })?;
        Ok(tables.unwrap_or_default())
    }

    pub(super) fn flag(&self, key: &str) -> Result<bool, ParseError> {
        let flag = self.typed(key, "true or false, without quotes", DeValue::as_bool)?;
        Ok(flag.unwrap_or(false))
    }

    pub(super) fn count(&self, key: &str) -> Result<Option<u32>, ParseError> {
        let expected = "a whole number from 0 to 4294967295, without quotes";
        self.typed(key, expected, as_count)
    }

    /// One that must be there.
    pub(super) fn number(&self, key: &str) -> Result<f64, ParseError> {
        let expected = "a number from 0 to 4294967.295, without quotes";
        let number = self.typed(key, expected, |value| {
            let number = match value.as_integer() {
                Some(integer) => u32::from_str_radix(integer.as_str(), integer.radix())
                    .ok()?
                    .into(),
                None => value.as_float()?.as_str().parse().ok()?,
            };
            (0.0..=4_294_967.295).contains(&number).then_some(number)
        })?;
        number.ok_or_else(|| self.missing(format_args!("`{key}`")))
    }

    /// A name. One that looks like a pattern must be written `{ exactly = "..." }`.
    pub(super) fn name(&self, key: &str) -> Result<Option<String>, ParseError> {
        if self
            .value(key)
            .and_then(DeValue::as_str)
            .is_some_and(looks_like_pattern)
        {
            let message = "names are not patterns; use `default = true` or `each_origin = true`, \
                 or write `{ exactly = \"...\" }` for a name that does end in `*`";
            return Err(self.error(key, message));
        }
        self.typed(key, "a name in quotes", |value| {
            let name = match value.as_table() {
                Some(table) if table.len() == 1 => table.get("exactly")?.get_ref(),
                _ => value,
            };
            name.as_str().map(str::to_owned)
        })
    }

    /// A string that `T` is parsed from.
    pub(super) fn quantity<T: Quantity>(&self, key: &str) -> Result<Option<T>, ParseError> {
        let parse = |text| {
            T::parse(text).map_err(|fault| {
                let fault = fault.describe(T::EXPECTED);
                self.error(key, format!("{} {fault}", Excerpt(text)))
            })
        };
        let text = self.typed(key, T::EXPECTED, DeValue::as_str)?;
        text.map(parse).transpose()
    }

    pub(super) fn required<T: Quantity>(&self, key: &str) -> Result<T, ParseError> {
        let value = self.quantity(key)?;
        value.ok_or_else(|| self.missing(format_args!("`{key}`: {}", T::EXPECTED)))
    }

    pub(super) fn required_count(&self, key: &str) -> Result<u32, ParseError> {
        let value = self.count(key)?;
        value.ok_or_else(|| self.missing(format_args!("`{key}`")))
    }

    /// A window of the `length` that `key` gave, in as many buckets as `usual` unless the rule says.
    pub(super) fn window(
        &self,
        key: &str,
        length: Duration,
        usual: Window,
    ) -> Result<Window, ParseError> {
        let (key, buckets) = match self.count("buckets")? {
            Some(buckets) => ("buckets", buckets as usize),
            None => (key, usual.buckets()),
        };
        Window::try_new(length, buckets).map_err(|cause| {
            self.error(key, format_args!("{cause} ({length} in {buckets} buckets)"))
        })
    }

    /// For the kinds that are judged second by second, which `setting` selects.
    pub(super) fn per_second(&self, key: &str, setting: &str) -> Result<u32, ParseError> {
        let rate: Pace = self.required(key)?;
        if rate.period() == Duration::SECOND {
            return Ok(rate.limit());
        }
        let message = format!("with `{setting}`, this must be a whole number per second");
        Err(self.error(key, message))
    }

    /// An error on the line of `key`, or at the table's start if it has none.
    pub(super) fn error(&self, key: &str, message: impl Display) -> ParseError {
        self.error_at(self.offset(key), format!("`{key}`: {message}"))
    }

    pub(super) fn missing(&self, what: impl Display) -> ParseError {
        self.error_at(self.start, format!("this rule needs {what}"))
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&'a str>, ParseError> {
        self.typed(key, "a text in quotes", DeValue::as_str)
    }

    pub(super) fn typed<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>, ParseError> {
        let mismatch = || self.error(key, format!("expected {expected}"));
        let value = self.value(key);
        value
            .map(|value| convert(value).ok_or_else(mismatch))
            .transpose()
    }

    fn value(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.entries.get(key).map(|value| value.get_ref())
    }

    fn offset(&self, key: &str) -> usize {
        let entry = self.entries.get_key_value(key);
        entry.map_or(self.start, |(key, _)| key.span().start)
    }

    pub(super) fn error_at(&self, offset: usize, message: String) -> ParseError {
        ParseError::new(Lines::new(self.text.as_bytes()).at(offset), message)
    }
}

pub(super) fn as_count(value: &DeValue<'_>) -> Option<u32> {
    let integer = value.as_integer()?;
    u32::from_str_radix(integer.as_str(), integer.radix()).ok()
}

/// Whoever writes `*` or `/api/*` most likely expects it to match other names.
pub(super) fn looks_like_pattern(name: &str) -> bool {
    name.ends_with('*')
}

/// Keys for a message: `` `a`, `b` ``.
pub(super) fn list(keys: &[&str]) -> String {
    format!("`{}`", keys.join("`, `"))
}
