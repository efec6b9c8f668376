//! One rule's JSON object, read as leniently as Sentinel's own JSON library reads it.
//!
//! Field names match in any letter case, with or without `_` and `-`. Numbers may be quoted,
//! `null` is unset, and unknown fields are ignored.

use std::{cell::RefCell, collections::BTreeMap, fmt::Display, ops::RangeInclusive};

use serde_json::{Map, Value};

use super::{Skipped, import::Place};
use crate::rules::{
    Warning, WarningKind,
    file::{Excerpt, ParseError},
};

/// The largest `int` in Java.
const MAX_INT: u32 = i32::MAX.unsigned_abs();

pub(super) struct Record {
    place: Place,
    /// The field of the rule that it lies in, unless it is the rule itself.
    within: Option<&'static str>,
    /// By [`folded`] name.
    fields: BTreeMap<String, Value>,
    warnings: RefCell<Vec<Warning>>,
}

fn folded(field: &str) -> String {
    field.replace(['_', '-'], "").to_ascii_lowercase()
}

impl Record {
    pub(super) fn new(place: Place, object: Map<String, Value>) -> Result<Self, ParseError> {
        let mut record = Self {
            place,
            within: None,
            fields: BTreeMap::new(),
            warnings: RefCell::default(),
        };
        for (field, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
            let name = folded(&field);
            if record
                .fields
                .get(&name)
                .is_some_and(|other| *other != value)
            {
                let field = Excerpt(&field);
                return Err(record.error(format_args!("{field} is given twice, in two spellings")));
            }
            record.fields.insert(name, value);
        }
        Ok(record)
    }

    /// The dashboard exports some kinds of rule in the field `rule` of a record of its own.
    pub(super) fn into_rule(self) -> Result<Self, ParseError> {
        let Some(Value::Object(inner)) = self.value("rule") else {
            return Ok(self);
        };
        let inner = Self::new(self.place.clone(), inner.clone())?;
        Ok(if inner.has("resource") { inner } else { self })
    }

    /// Reads its resource, which messages then name.
    pub(super) fn with_resource(mut self) -> Result<Self, ParseError> {
        self.place.resource = self.text("resource")?;
        Ok(self)
    }

    pub(super) fn place(&self) -> &Place {
        &self.place
    }

    pub(super) fn has(&self, field: &str) -> bool {
        self.value(field).is_some()
    }

    /// A scan is quicker than folding `field`, and telling a rule's kind asks for dozens of them.
    fn value(&self, field: &str) -> Option<&Value> {
        let mut fields = self.fields.iter();
        fields.find_map(|(name, value)| name.eq_ignore_ascii_case(field).then_some(value))
    }

    pub(super) fn resource(&self) -> Result<&str, ParseError> {
        let resource = self.place.resource.as_deref();
        resource.ok_or_else(|| self.missing("resource"))
    }

    pub(super) fn is_regex(&self) -> Result<bool, ParseError> {
        Ok(self.flag("regex")?.unwrap_or(false))
    }

    /// A text, or a number or flag as text.
    pub(super) fn scalar(&self, field: &str) -> Result<Option<String>, ParseError> {
        self.typed(field, "a value in quotes", |value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        })
    }

    /// Blank text is unset.
    pub(super) fn text(&self, field: &str) -> Result<Option<String>, ParseError> {
        let text = self.typed(field, "a name in quotes", Value::as_str)?;
        Ok(text
            .filter(|text| !text.trim().is_empty())
            .map(str::to_owned))
    }

    pub(super) fn flag(&self, field: &str) -> Result<Option<bool>, ParseError> {
        self.typed(field, "true or false", |value| match value {
            Value::String(text) => text.to_ascii_lowercase().parse().ok(),
            _ => value.as_bool(),
        })
    }

    pub(super) fn number(&self, field: &str) -> Result<Option<f64>, ParseError> {
        self.typed(field, "a number", as_number)
    }

    /// The threshold. Sentinel takes a missing one for 0, and refuses all.
    pub(super) fn count(&self) -> Result<f64, ParseError> {
        let at_least_zero = |value| as_number(value).filter(|&number| number >= 0.0);
        let count = self.typed("count", "a number, 0 or more", at_least_zero)?;
        count.ok_or_else(|| self.missing("count"))
    }

    pub(super) fn whole(
        &self,
        field: &str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, ParseError> {
        let (least, most) = range.into_inner();
        let expected = format!("a whole number from {least} to {most}");
        let fits = |number: &f64| (f64::from(least)..=f64::from(most)).contains(number);
        self.typed(field, expected, |value| {
            let whole = as_number(value).filter(|number| number.fract() == 0.0);
            whole.filter(fits).map(|number| number as u32)
        })
    }

    pub(super) fn positive(&self, field: &str) -> Result<Option<u32>, ParseError> {
        self.whole(field, 1..=MAX_INT)
    }

    pub(super) fn natural(&self, field: &str) -> Result<Option<u32>, ParseError> {
        self.whole(field, 0..=MAX_INT)
    }

    pub(super) fn nested(&self, field: &'static str) -> Result<Option<Self>, ParseError> {
        let object = self.typed(field, "an object", Value::as_object)?;
        object.map(|object| self.part(field, object)).transpose()
    }

    pub(super) fn list(&self, field: &'static str) -> Result<Vec<Self>, ParseError> {
        let objects: Option<Vec<_>> = self.typed(field, "a list of objects", |value| {
            value.as_array()?.iter().map(Value::as_object).collect()
        })?;
        let objects = objects.into_iter().flatten();
        objects.map(|object| self.part(field, object)).collect()
    }

    fn part(&self, field: &'static str, object: &Map<String, Value>) -> Result<Self, ParseError> {
        Ok(Self {
            within: Some(field),
            ..Self::new(self.place.clone(), object.clone())?
        })
    }

    pub(super) fn skip(&self, field: &'static str, reason: impl Display) -> Skipped {
        Skipped {
            place: self.place.clone(),
            field,
            reason: reason.to_string(),
        }
    }

    pub(super) fn warn(&self, kind: WarningKind, message: impl Display) {
        let (place, line) = (&self.place, self.place.line);
        let warning = Warning::new(
            kind,
            place.index,
            format!("line {line}: {place}: {message}"),
        );
        self.warnings.borrow_mut().push(warning);
    }

    /// Warns if the number `written` in `field` has become `whole`, and that is 0.
    pub(super) fn warn_of_zero(&self, field: &str, written: f64, whole: u32, outcome: &str) {
        if written > 0.0 && whole == 0 {
            let message = format!("`{field}`: {written:?} means 0, {outcome}");
            self.warn(WarningKind::RoundedToZero, message);
        }
    }

    pub(super) fn take_warnings(&self) -> Vec<Warning> {
        self.warnings.take()
    }

    pub(super) fn missing(&self, field: &str) -> ParseError {
        self.error(format_args!("`{field}` is missing"))
    }

    pub(super) fn error(&self, message: impl Display) -> ParseError {
        let within = self.within.map(|field| format!("in `{field}`, "));
        let within = within.unwrap_or_default();
        self.place.error(format_args!("{within}{message}"))
    }

    fn typed<'a, T>(
        &'a self,
        field: &str,
        expected: impl Display,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, ParseError> {
        let mismatch = || self.error(format_args!("`{field}`: expected {expected}"));
        self.value(field)
            .map(|value| convert(value).ok_or_else(mismatch))
            .transpose()
    }
}

fn as_number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_f64(),
    };
    number.filter(|number| number.is_finite())
}

/// Rounds down. A count beyond `u32` stands for "no limit", and so does the largest one.
pub(super) fn whole_calls(count: f64) -> u32 {
    count as u32
}
