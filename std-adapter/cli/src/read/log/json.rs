//! One JSON object on each line. Only the named fields are looked at, and none is copied needlessly.

use std::{borrow::Cow, fmt, mem};

use serde::{
    Deserialize,
    de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    FormatError, Server,
    field::{self, Field, NamedField},
    request::Request,
};
use crate::read::{LineError, REDACTED};

#[derive(Clone, Debug)]
pub(super) struct Json {
    fields: Vec<Field>,
    /// The paths of the first `fields`, which the user has named.
    named: Vec<String>,
    root: Node,
    header_prefix: Option<&'static str>,
}

/// One step of the fields' paths.
#[derive(Clone, Debug, Default)]
struct Node {
    name: String,
    /// A header's name is in any letter case.
    is_header: bool,
    /// The positions of the fields whose paths end here.
    fields: Vec<usize>,
    children: Vec<Node>,
}

impl Json {
    /// `fields` count before the usual ones of a `server`.
    pub(super) fn new(fields: &[NamedField], server: Option<Server>) -> Result<Self, FormatError> {
        // So that `end_ms=ts` replaces `end=ts`, which could not read that value.
        let is_renamed = |usual: &NamedField| {
            let kind = mem::discriminant(&usual.field);
            (fields.iter()).any(|it| it.path == usual.path && mem::discriminant(&it.field) == kind)
                && !matches!(usual.field, Field::Key(_))
        };
        let usual = server.into_iter().flat_map(Server::json_fields);
        let usual = usual.filter(|it| !is_renamed(it));
        let mut json = Self {
            fields: Vec::new(),
            named: fields.iter().map(|it| it.path.clone()).collect(),
            root: Node::default(),
            header_prefix: server.and_then(Server::header_prefix),
        };
        for named in fields.iter().cloned().chain(usual) {
            json.add(named);
        }
        field::require_call(json.fields())?;
        Ok(json)
    }

    /// Also looks for the headers among `keys`, if it knows where they are.
    pub(super) fn add_headers(&mut self, keys: &[String]) {
        let headers = keys.iter().filter_map(|key| match key.split_once(':')? {
            ("header", name) => Some(name),
            ("cookie", _) => Some("cookie"),
            _ => None,
        });
        for name in headers {
            if let Some(prefix) = self.header_prefix {
                let (field, path) = (Field::header(name), [prefix, name].concat());
                self.add(NamedField { field, path });
            }
        }
    }

    fn add(&mut self, NamedField { field, path }: NamedField) {
        let node = path.split('.').fold(&mut self.root, |node, name| {
            let position = node.position_of(name).unwrap_or_else(|| {
                node.children.push(Node {
                    name: name.into(),
                    ..Node::default()
                });
                node.children.len() - 1
            });
            &mut node.children[position]
        });
        node.is_header |= matches!(&field, Field::Key(key) if key.starts_with("header:"));
        node.fields.push(self.fields.len());
        self.fields.push(field);
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter()
    }

    /// The paths that the user has named, with their positions.
    pub(super) fn named(&self) -> Vec<(usize, String)> {
        self.named.iter().cloned().enumerate().collect()
    }

    /// Keeps those of the [`named`](Self::named) paths that `line` does not have.
    pub(super) fn retain_absent(&self, line: &str, paths: &mut Vec<(usize, String)>) {
        if !paths.is_empty()
            && let Ok(values) = self.values(line)
        {
            paths.retain(|&(position, _)| values[position].is_none());
        }
    }

    /// One for each of the fields.
    fn values<'a>(&self, line: &'a str) -> serde_json::Result<Vec<Option<&'a RawValue>>> {
        let mut values = vec![None; self.fields.len()];
        let mut reader = serde_json::Deserializer::from_str(line);
        Object {
            node: &self.root,
            values: &mut values,
        }
        .deserialize(&mut reader)?;
        reader.end().map(|()| values)
    }

    /// Returns whether the line tells of a request.
    pub(super) fn split<'a>(
        &self,
        line: &'a str,
        request: &mut Request<'a, '_, '_>,
    ) -> Result<bool, LineError> {
        let not_json = |error: serde_json::Error| LineError::NotJson(error.column());
        if !line.starts_with('{') {
            return Err(LineError::NotJson(1));
        }
        let values = self.values(line).map_err(not_json)?;
        let found =
            || (self.fields().zip(&values)).filter_map(|(field, raw)| Some((field, (*raw)?)));
        let is_foreign = |(field, raw): (&Field, &RawValue)| match field {
            Field::Logger(prefix) => !raw.get().trim_start_matches('"').starts_with(prefix),
            _ => false,
        };
        if !found().any(|(field, _)| field.is_request()) || found().any(is_foreign) {
            return Ok(false);
        }
        for (field, raw) in found() {
            request.set(field, value(field, raw).map_err(not_json)?)?;
        }
        Ok(true)
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An array holds a header's lines, of which the layer takes the first that is not empty.
fn value<'a>(field: &Field, raw: &'a RawValue) -> serde_json::Result<Cow<'a, str>> {
    let raw = raw.get();
    Ok(match raw.as_bytes()[0] {
        b'"' if !raw.contains('\\') => raw[1..raw.len() - 1].into(),
        b'"' => serde_json::from_str::<Text<'_>>(raw)?.0,
        // Older versions of Caddy hide a secret header by logging none of its lines.
        b'[' if raw == "[]" && matches!(field, Field::Key(_)) => REDACTED.into(),
        b'[' => {
            let lines: Vec<Text<'_>> = serde_json::from_str(raw)?;
            let mut lines = lines.into_iter().map(|Text(line)| line);
            if field.is_forwarded() {
                lines
                    .reduce(|list, line| list + "," + line)
                    .unwrap_or_default()
            } else {
                lines.find(|line| !line.is_empty()).unwrap_or_default()
            }
        }
        b'n' => "".into(),
        _ => raw.into(),
    })
}

impl Node {
    fn position_of(&self, name: &str) -> Option<usize> {
        let is_it = |it: &Self| {
            it.name.len() == name.len()
                && (it.name == name || it.is_header && it.name.eq_ignore_ascii_case(name))
        };
        self.children.iter().position(is_it)
    }

    /// A name with dots in it takes several steps.
    fn descendant(&self, name: &str) -> Option<&Self> {
        self.child(name).or_else(|| {
            let has_dots = name.bytes().any(|byte| byte == b'.');
            has_dots.then(|| name.split('.').try_fold(self, Self::child))?
        })
    }

    fn child(&self, name: &str) -> Option<&Self> {
        self.position_of(name)
            .map(|position| &self.children[position])
    }
}

/// Fills in the `values` of the fields that are below `node`.
struct Object<'s, 'a> {
    node: &'s Node,
    values: &'s mut [Option<&'a RawValue>],
}

impl<'a> DeserializeSeed<'a> for Object<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Other lines of a log may use an object's name for something else, which holds no field.
macro_rules! visit_nothing {
    ($($method:ident($($value:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'a> Visitor<'a> for Object<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(name)) = map.next_key()? {
            match self.node.descendant(&name) {
                None => _ = map.next_value::<IgnoredAny>()?,
                Some(node) if node.fields.is_empty() => map.next_value_seed(Object {
                    node,
                    values: self.values,
                })?,
                Some(node) => {
                    let raw = map.next_value()?;
                    for &field in &node.fields {
                        self.values[field] = Some(raw);
                    }
                }
            }
        }
        Ok(())
    }

    visit_nothing!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}
