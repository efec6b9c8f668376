//! What the parts of a log's line can mean.

use std::str::FromStr;

use super::{
    FormatError,
    time::{Edge, Spelling, Unit},
};

pub(super) const FORWARDED: &str = "header:x-forwarded-for";
pub(super) const COOKIE: &str = "header:cookie";

pub(super) const ROLES: &str = "start, end (each also with _ms, _us or _ns), duration_s, \
    duration_ms, duration_us, duration_ns, client, request, method, uri, decoded_path, query, \
    host, status, header:NAME, key:NAME";

/// Where two fields of a line mean the same, the first that has a value counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Time(Edge, Spelling),
    Duration(Unit),
    /// An address, with or without a port, or a name.
    Peer,
    /// `ADDRESS:PORT`, even for IPv6 without brackets.
    PeerWithPort,
    /// `METHOD target HTTP/version`.
    RequestLine,
    Method,
    /// A path or a whole URL, with any query.
    Target,
    /// A path after the server has undone its percent-encoding.
    DecodedPath,
    /// That, and then `?` and the query as it was sent, or else the text `no_query`.
    DecodedPathAndQuery {
        no_query: &'static str,
    },
    Query,
    Host,
    /// The server's own name for itself, which stands in for a missing host.
    ServerName,
    Status,
    /// A status, where 460 says that the client left before the response.
    AlbStatus,
    /// On a line that has this, a status of 0 means that the connection was upgraded.
    SignOfUpgrade,
    /// The name of what wrote the line, which for a request starts with this.
    Logger(&'static str),
    /// The value of the key with this name.
    Key(String),
}

impl Field {
    pub(super) fn header(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "host" => Self::Host,
            name => Self::Key(format!("header:{name}")),
        }
    }

    pub(super) fn of_role(role: &str) -> Option<Self> {
        let time = |edge, unit| Some(Self::Time(edge, Spelling::Usual(Unit::named(unit)?)));
        match role.split_once([':', '_']) {
            Some(("header", name)) => Some(Self::header(name)),
            Some(("key", name)) => Some(Self::Key(name.into())),
            Some(("start", unit)) => time(Edge::Start, unit),
            Some(("end", unit)) => time(Edge::End, unit),
            Some(("duration", unit)) => Unit::named(unit).map(Self::Duration),
            Some(("decoded", "path")) => Some(Self::DecodedPath),
            Some(_) => None,
            None => match role {
                "start" => time(Edge::Start, "s"),
                "end" => time(Edge::End, "s"),
                "client" => Some(Self::Peer),
                "request" => Some(Self::RequestLine),
                "method" => Some(Self::Method),
                "uri" => Some(Self::Target),
                "query" => Some(Self::Query),
                "host" => Some(Self::Host),
                "status" => Some(Self::Status),
                _ => None,
            },
        }
    }

    pub(super) fn is_forwarded(&self) -> bool {
        matches!(self, Self::Key(name) if name == FORWARDED)
    }

    pub(super) fn is_request(&self) -> bool {
        matches!(self, Self::RequestLine) || self.is_path()
    }

    pub(super) fn is_path(&self) -> bool {
        matches!(
            self,
            Self::Target | Self::DecodedPath | Self::DecodedPathAndQuery { .. }
        )
    }

    pub(super) fn is_peer(&self) -> bool {
        matches!(self, Self::Peer | Self::PeerWithPort)
    }
}

/// Refuses fields that cannot make a call.
pub(super) fn require_call<'a>(
    mut fields: impl Iterator<Item = &'a Field> + Clone,
) -> Result<(), FormatError> {
    if !fields.clone().any(|field| matches!(field, Field::Time(..))) {
        return Err(FormatError::NoTime);
    }
    (fields.any(Field::is_request).then_some(())).ok_or(FormatError::NoRequest)
}

/// A field of a JSON line, from `ROLE=NAME`.
#[derive(Clone, Debug)]
pub(crate) struct NamedField {
    pub(super) field: Field,
    /// Dots lead into objects, or are part of a name.
    pub(super) path: String,
}

impl FromStr for NamedField {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let halves = text.split_once('=').filter(|(_, path)| !path.is_empty());
        let (role, path) = halves.ok_or(FormatError::UnknownRole)?;
        Ok(Self {
            field: Field::of_role(role).ok_or(FormatError::UnknownRole)?,
            path: path.into(),
        })
    }
}
