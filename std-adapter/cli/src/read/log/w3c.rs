//! The W3C extended format, as IIS and CloudFront write it. A line `#Fields:` names the columns of
//! the lines after it, and a line's time is when its request ended.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::{
    FormatError,
    field::Field,
    request::Request,
    time::{Edge, Spelling, Unit},
};
use crate::read::LineError;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct W3c {
    /// Empty before the first `#Fields:`.
    columns: Vec<Column>,
    is_cloudfront: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Column {
    Date,
    Time,
    TimeTaken,
    Other(Field),
}

/// The names in `line`, if it is a `#Fields:` directive.
pub(super) fn field_names(line: &str) -> Option<&str> {
    let (directive, names) = line.strip_prefix('#')?.split_once(':')?;
    (directive.trim().eq_ignore_ascii_case("fields")).then_some(names)
}

impl W3c {
    pub(super) fn new(names: &str) -> Result<Self, FormatError> {
        let names = names.to_ascii_lowercase();
        let names = names.split_whitespace();
        let is_cloudfront = (names.clone()).any(|name| {
            name.starts_with("x-edge-") || matches!(name, "x-host-header" | "cs-protocol")
        });
        let columns: Vec<_> = names.map(|name| column(name, is_cloudfront)).collect();
        let w3c = Self {
            columns,
            is_cloudfront,
        };
        if !w3c.columns.contains(&Column::Date) || !w3c.columns.contains(&Column::Time) {
            return Err(FormatError::NoDateAndTime);
        }
        if !w3c.fields().any(Field::is_request) {
            return Err(FormatError::NoRequest);
        }
        Ok(w3c)
    }

    pub(super) fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().filter_map(|column| match column {
            Column::Other(field) => Some(field),
            _ => None,
        })
    }

    pub(super) fn split<'a>(
        &self,
        line: &'a str,
        request: &mut Request<'a, '_, '_>,
    ) -> Result<(), LineError> {
        let values = line.split_ascii_whitespace();
        match (self.columns.len(), values.clone().count()) {
            (0, _) => {
                return Err(LineError::NotTheFormat(
                    "a line `#Fields:` before it".into(),
                ));
            }
            (named, found) if named != found => {
                let counts = format!("the {named} values that `#Fields:` names, but found {found}");
                return Err(LineError::NotTheFormat(counts));
            }
            _ => {}
        }
        let (mut date, mut time) = ("", "");
        for (column, value) in self.columns.iter().zip(values) {
            match column {
                Column::Date => date = value,
                Column::Time => time = value,
                Column::TimeTaken => {
                    // The standard says seconds, but IIS writes whole milliseconds.
                    let is_seconds = self.is_cloudfront || value.contains('.');
                    let unit = if is_seconds {
                        Unit::Seconds
                    } else {
                        Unit::Millis
                    };
                    request.set(&Field::Duration(unit), value.into())?;
                }
                Column::Other(field) => request.set(field, self.decode(field, value))?,
            }
        }
        let end = Field::Time(Edge::End, Spelling::Usual(Unit::Seconds));
        request.set(&end, format!("{date} {time}Z").into())
    }

    /// CloudFront percent-encodes every value, even a URL. IIS writes a header's spaces as `+`.
    fn decode<'a>(&self, field: &Field, value: &'a str) -> Cow<'a, str> {
        match field {
            _ if self.is_cloudfront => percent_decode_str(value).decode_utf8_lossy(),
            Field::Key(_) if value.contains('+') => value.replace('+', " ").into(),
            _ => value.into(),
        }
    }
}

/// A column without a meaning of its own is the key of that name.
fn column(name: &str, is_cloudfront: bool) -> Column {
    Column::Other(match name {
        "date" => return Column::Date,
        "time" => return Column::Time,
        "time-taken" => return Column::TimeTaken,
        "c-ip" => Field::Peer,
        "cs-method" => Field::Method,
        "cs-uri" => Field::Target,
        "cs-uri-stem" if is_cloudfront => Field::Target,
        "cs-uri-stem" => Field::DecodedPath,
        "cs-uri-query" => Field::Query,
        "sc-status" => Field::Status,
        "cs-host" | "x-host-header" => Field::Host,
        // It is the distribution's own name, whatever the client asked for.
        "cs(host)" if is_cloudfront => Field::ServerName,
        "x-forwarded-for" => Field::header(name),
        _ => match name.strip_prefix("cs(").and_then(|it| it.strip_suffix(')')) {
            Some(header) => Field::header(header),
            None => Field::Key(name.into()),
        },
    })
}
