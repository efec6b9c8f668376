//! Lines of fixed texts with values between them, as a server's format string describes them.

use std::str::FromStr;

use memchr::memchr2;

use super::{
    FormatError, apache,
    field::{self, Field},
    nginx,
    request::Request,
};
use crate::read::{LineError, cell::NO_BREAK_SPACES};

/// A line may have more fields after those of its template, unless that ends in a bare duration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Template {
    opening: String,
    slots: Vec<Slot>,
}

/// A value, and the text after it. Without that text, it ends with the line or where a path starts.
#[derive(Clone, Debug)]
struct Slot {
    /// As the format string has it.
    name: String,
    field: Option<Field>,
    closing: String,
}

/// An nginx `log_format` or Apache `LogFormat`: its string, or the whole directive.
impl FromStr for Template {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let text = text.trim();
        let directive = text.split_ascii_whitespace().next().unwrap_or_default();
        let is_directive = |name: &str| directive.eq_ignore_ascii_case(name);
        let is_raw = text.contains("escape=json") || text.contains("escape=none");
        let text = if is_directive("log_format") || is_directive("LogFormat") {
            quoted_parts(text)?
        } else {
            text.into()
        };
        let text = text.replace("\\\"", "\"").replace("\\t", "\t");
        let is_nginx = text.matches('$').count() > text.matches('%').count();
        let template = if is_nginx {
            nginx::template(&text, if is_raw { "" } else { "-" })?
        } else {
            apache::template(&text)?
        };
        field::require_call(template.fields())?;
        Ok(template)
    }
}

/// What is in quotes, joined as nginx joins it.
fn quoted_parts(directive: &str) -> Result<String, FormatError> {
    let (mut joined, mut rest) = (String::new(), directive);
    while let Some(open) = rest.find(['\'', '"']) {
        let (quote, inside) = rest[open..].split_at(1);
        let end = find_unescaped(inside, quote, 0);
        let end = end.ok_or_else(|| FormatError::Unfinished(rest[open..].into()))?;
        joined += &inside[..end];
        rest = &inside[end + 1..];
    }
    Ok(joined)
}

impl Template {
    pub(super) fn push_text(&mut self, text: &str) {
        let last = self.slots.last_mut().map(|slot| &mut slot.closing);
        last.unwrap_or(&mut self.opening).push_str(text);
    }

    pub(super) fn push_value(
        &mut self,
        name: &str,
        field: Option<Field>,
    ) -> Result<(), FormatError> {
        let can_merge = |field: &Option<Field>| {
            field
                .as_ref()
                .is_none_or(|it| matches!(it, Field::Key(_)) && !it.is_forwarded())
        };
        if let Some(last) = self.slots.last_mut().filter(|last| last.closing.is_empty()) {
            if can_merge(&last.field) && can_merge(&field) {
                last.field = None;
                return Ok(());
            }
            if !field.as_ref().is_some_and(Field::is_path) {
                return Err(FormatError::Joined(name.into()));
            }
        }
        self.slots.push(Slot {
            name: name.into(),
            field,
            closing: String::new(),
        });
        Ok(())
    }

    /// Takes back the last value, with the text after it, if `is_it` agrees.
    pub(super) fn pop_if(
        &mut self,
        is_it: impl Fn(&Field, &str) -> bool,
    ) -> Option<(Field, String)> {
        let is_it = |slot: &mut Slot| {
            slot.field
                .as_ref()
                .is_some_and(|it| is_it(it, &slot.closing))
        };
        let slot = self.slots.pop_if(is_it)?;
        Some((slot.field?, slot.closing))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.slots.iter().filter_map(|slot| slot.field.as_ref())
    }

    pub(super) fn has_no_break_space(&self) -> bool {
        let closings = self.slots.iter().map(|slot| &slot.closing);
        (closings.chain([&self.opening])).any(|text| text.contains(NO_BREAK_SPACES))
    }

    pub(super) fn split<'a>(
        &self,
        line: &'a str,
        request: &mut Request<'a, '_, '_>,
    ) -> Result<(), LineError> {
        let lacks = |text: &str, place: &str| LineError::NotTheFormat(format!("{text:?} {place}"));
        let rest = line.strip_prefix(self.opening.trim_ascii_start());
        let mut rest = rest.ok_or_else(|| lacks(&self.opening, "at its start"))?;
        for (position, slot) in self.slots.iter().enumerate() {
            let is_last = position + 1 == self.slots.len();
            let closing = if is_last {
                slot.closing.trim_ascii_end()
            } else {
                &slot.closing
            };
            let end = match closing {
                // Of two numbers at the end of a line, either could be the duration.
                "" if is_last
                    && matches!(slot.field, None | Some(Field::Key(_) | Field::Duration(_))) =>
                {
                    Some(rest.len())
                }
                "" if is_last => slot.end(rest, " ").or(Some(rest.len())),
                "" => rest.find('/'),
                _ => slot.end(rest, closing),
            };
            let end =
                end.ok_or_else(|| lacks(closing, &format!("after {}", slot.name.escape_debug())))?;
            if let Some(field) = &slot.field {
                request.set(field, rest[..end].into())?;
            }
            rest = &rest[end + closing.len()..];
        }
        Ok(())
    }
}

impl Slot {
    /// Where `closing` comes, unless that is at a space that belongs to the value.
    fn end(&self, text: &str, closing: &str) -> Option<usize> {
        let spaces = match &self.field {
            Some(Field::Time(_, spelling)) => spelling.spaces(),
            Some(Field::RequestLine) if closing == " " => 2,
            _ => 0,
        };
        let mut from =
            (0..spaces).try_fold(0, |from, _| Some(from + text[from..].find(' ')? + 1))?;
        loop {
            let end = find_unescaped(text, closing, from)?;
            // Lists are written `a, b`, and nginx's lists of upstreams also `a : b`.
            let (before, after) = text.split_at(end);
            let is_in_list =
                || before.ends_with(',') || before.ends_with(" :") || after.starts_with(" : ");
            if closing != " " || !is_in_list() {
                return Some(end);
            }
            from = end + 1;
        }
    }
}

/// The first `wanted` from `from` on that does not follow an escaping backslash.
fn find_unescaped(text: &str, wanted: &str, mut from: usize) -> Option<usize> {
    let (text, wanted) = (text.as_bytes(), wanted.as_bytes());
    loop {
        from += memchr2(*wanted.first()?, b'\\', text.get(from..)?)?;
        if text[from..].starts_with(wanted) {
            return Some(from);
        }
        from += if text[from] == b'\\' { 2 } else { 1 };
    }
}
