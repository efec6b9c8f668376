//! Access logs. Each format only splits a line into [`Field`]s, and a [`Request`] makes a call of them.

mod apache;
mod batch;
mod common;
mod field;
mod json;
mod nginx;
mod request;
mod servers;
mod template;
mod time;

use std::{borrow::Cow, io::BufRead};

use self::{
    batch::Parsed,
    field::Field,
    json::Json,
    request::{Reading, Request},
};
pub(crate) use self::{field::NamedField, servers::Server, template::Template};
use super::{Lines, ReadError, Record, Sink};

/// How many unreadable lines are tried in other formats. A log can open with many that are no requests.
const MAX_GUESSES: u32 = 200;

#[derive(Clone, Debug)]
pub(crate) struct LogFormat {
    layout: Layout,
    /// How many entries of `X-Forwarded-For` are trusted.
    proxies: usize,
}

#[derive(Clone, Debug)]
enum Layout {
    Common,
    Text(Template),
    Json(Json),
}

/// Why a description of a log's lines cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error("it has no time")]
    NoTime,
    #[error("it has neither a request line nor a path")]
    NoRequest,
    #[error(
        "it has no X-Forwarded-For, which --proxies needs; --log-format or --field can name one"
    )]
    NotForwarded,
    #[error("nothing separates {0:?} from what comes before it")]
    Joined(String),
    #[error("{0:?} is not complete")]
    Unfinished(String),
    #[error("{0:?} is not a known way to write a time or a duration")]
    UnknownTime(String),
    #[error("expected ROLE=NAME, where ROLE is one of: {}", field::ROLES)]
    UnknownRole,
}

impl LogFormat {
    pub(crate) fn common() -> Self {
        Self::new(Layout::Common)
    }

    pub(crate) fn text(template: Template) -> Self {
        Self::new(Layout::Text(template))
    }

    /// JSON lines with these fields, before those of a `server` that writes JSON.
    pub(crate) fn json(fields: &[NamedField], server: Option<Server>) -> Result<Self, FormatError> {
        Ok(Self::new(Layout::Json(Json::new(fields, server)?)))
    }

    /// A log that has `X-Forwarded-For` in place of the peer's address has its client in there.
    fn new(layout: Layout) -> Self {
        let has_peer = layout.has(|field| matches!(field, Field::Peer | Field::PeerWithPort));
        let proxies = usize::from(!has_peer && layout.has(Field::is_forwarded));
        Self { layout, proxies }
    }

    pub(crate) fn behind(self, proxies: usize) -> Result<Self, FormatError> {
        if proxies > 0 && !self.layout.has(Field::is_forwarded) {
            return Err(FormatError::NotForwarded);
        }
        Ok(Self { proxies, ..self })
    }

    fn decode<'a>(&self, line: &'a [u8]) -> Cow<'a, str> {
        match self.layout {
            Layout::Json(_) => json::text(line),
            _ => request::text(line),
        }
    }

    fn parse<'a>(&self, line: &'a str, reading: &mut Reading<'_>) -> Parsed<'a> {
        let mut request = Request::new(reading, !matches!(self.layout, Layout::Json(_)));
        match &self.layout {
            Layout::Common => common::split(line, &mut request)?,
            Layout::Text(template) => template.split(line, &mut request)?,
            Layout::Json(json) => {
                if !json.split(line, &mut request)? {
                    return Ok(None);
                }
            }
        }
        request.into_record(self.proxies).map(Some)
    }

    fn reads(&self, line: &str) -> bool {
        matches!(self.parse(line, &mut Reading::new(&[])), Ok(Some(_)))
    }
}

impl Layout {
    fn has(&self, is_it: impl Fn(&Field) -> bool) -> bool {
        match self {
            Self::Common => is_it(&Field::Peer),
            Self::Text(template) => template.fields().any(is_it),
            Self::Json(json) => json.fields().any(is_it),
        }
    }
}

pub(super) fn read(
    format: &LogFormat,
    lines: Lines<impl BufRead>,
    keys: &[String],
    sink: &mut Sink<impl FnMut(u32, Record<'_>)>,
) -> Result<(), ReadError> {
    let mut format = format.clone();
    let mut absent = Vec::new();
    if let Layout::Json(json) = &mut format.layout {
        json.add_headers(keys);
        absent = json.named();
    }
    let mut guesses = 0;
    batch::parse_all(&format, keys, lines, |number, text, parsed| {
        if let Some(text) = text {
            if let Layout::Json(json) = &format.layout {
                json.retain_absent(text, &mut absent);
            }
            if !matches!(parsed, Ok(Some(_))) && guesses < MAX_GUESSES {
                guesses += 1;
                let advice = &mut sink.omissions.unreadable.advice;
                *advice = Advice::on(text, &format).max(*advice);
            }
        }
        match parsed.transpose() {
            Some(parsed) => sink.push(number, parsed)?,
            None => sink.has_other_lines = true,
        }
        Ok(())
    })?;
    sink.omissions.absent_fields = absent.into_iter().map(|(_, path)| path).collect();
    Ok(())
}

/// What to try for lines that were not read, from the vaguest to the surest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(super) enum Advice {
    #[error(
        "For a format of your own, give --log-format your nginx log_format or Apache LogFormat. \
         For a request list, add --format csv."
    )]
    Describe,
    #[error("For JSON lines, name their fields with --field.")]
    NameFields,
    #[error("A JSON array needs one object on each line: jq -c '.[]' FILE")]
    SplitArray,
    #[error("It reads as the common log format; try --format log.")]
    Common,
    #[error("It reads as a log of {0:?}; try --format {name}.", name = .0.name())]
    Server(Server),
}

impl Advice {
    fn on(line: &str, tried: &LogFormat) -> Option<Self> {
        let mut servers = Server::ALL.into_iter();
        match (servers.find(|it| it.format().reads(line)), &tried.layout) {
            (Some(server), _) => Some(Self::Server(server)),
            _ if LogFormat::common().reads(line) => Some(Self::Common),
            _ if line == "[" || line.starts_with("[{") => Some(Self::SplitArray),
            (_, Layout::Common | Layout::Text(_)) if line.starts_with('{') => {
                Some(Self::NameFields)
            }
            (_, Layout::Common) => Some(Self::Describe),
            _ => None,
        }
    }
}
