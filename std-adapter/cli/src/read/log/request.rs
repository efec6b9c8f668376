//! Makes a call of a line's fields, as the layer would have made it of the request.

use std::{
    borrow::Cow,
    net::{IpAddr, SocketAddr},
};

use leapstat_std::{Duration, Instant, http_keys};
use memchr::{memchr, memchr2, memchr3, memrchr};

use super::{
    field::{FORWARDED, Field},
    time::{Edge, TimeParser},
};
use crate::read::{Details, Ending, Flaw, Record, cell::Problem};

/// The resource of a request line that is not HTTP.
const NOT_HTTP: &str = "-";

/// What the lines of one log share.
pub(super) struct Reading<'k> {
    /// The names of the keys that are asked for.
    keys: &'k [String],
    times: TimeParser,
}

pub(super) struct Request<'a, 'r, 'k> {
    reading: &'r mut Reading<'k>,
    /// Whether its texts still have the log's backslashes in them.
    is_escaped: bool,
    start: Option<Instant>,
    end: Option<Instant>,
    duration: Option<Duration>,
    /// Whether the format has a client, even if this line has none.
    has_client: bool,
    peer: Text<'a>,
    forwarded: Text<'a>,
    method: Text<'a>,
    target: Text<'a>,
    query: Text<'a>,
    host: Text<'a>,
    server_name: Text<'a>,
    status: Option<u16>,
    keys: Vec<Text<'a>>,
}

/// Empty for none.
type Text<'a> = Cow<'a, str>;

impl<'k> Reading<'k> {
    pub(super) fn new(keys: &'k [String]) -> Self {
        let times = TimeParser::default();
        Self { keys, times }
    }
}

impl<'a, 'r, 'k> Request<'a, 'r, 'k> {
    #[inline]
    pub(super) fn new(reading: &'r mut Reading<'k>, is_escaped: bool) -> Self {
        Self {
            keys: vec![Text::default(); reading.keys.len()],
            reading,
            is_escaped,
            start: None,
            end: None,
            duration: None,
            has_client: false,
            peer: Text::default(),
            forwarded: Text::default(),
            method: Text::default(),
            target: Text::default(),
            query: Text::default(),
            host: Text::default(),
            server_name: Text::default(),
            status: None,
        }
    }

    pub(super) fn needs_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Of two times for one edge the later counts, since the other has lost its fraction.
    #[inline(always)]
    pub(super) fn set(&mut self, field: &Field, value: Text<'a>) -> Result<(), Flaw> {
        self.has_client |= field.is_forwarded();
        if matches!(&*value, "" | "-") && !matches!(field, Field::Time(..)) {
            return Ok(());
        }
        let flaw = |name, problem| Flaw::value(name, value.as_bytes(), problem);
        match field {
            Field::Time(edge, spelling) => {
                let time = self.reading.times.parse(&value, spelling);
                let time = Some(time.map_err(|problem| flaw("the time", problem))?);
                match edge {
                    Edge::Start => self.start = self.start.max(time),
                    Edge::End => self.end = self.end.max(time),
                }
            }
            Field::Duration(unit) => {
                let duration = unit.duration(&value);
                let duration = duration.map_err(|problem| flaw("the duration", problem))?;
                self.duration = self.duration.max(Some(duration));
            }
            Field::Status => {
                // A tool that has passed the log on may have made it a float.
                let digits = value.strip_suffix(".0").unwrap_or(&value);
                let status = digits.parse().ok().filter(|&status| status < 1_000);
                let status = status.ok_or_else(|| flaw("the status", Problem::NotAStatus))?;
                self.status.get_or_insert(status);
            }
            Field::Peer | Field::PeerWithPort if !self.peer.is_empty() => {}
            Field::Peer | Field::PeerWithPort
                if memchr3(b' ', b'\t', b',', value.as_bytes()).is_some() =>
            {
                return Err(flaw("the client", Problem::NotOneClient));
            }
            Field::Peer => self.peer = value,
            Field::PeerWithPort => self.peer = part(&value, without_port),
            Field::RequestLine => {
                let (method, target) = match &value {
                    Cow::Borrowed(line) => request_line(line).map(Text::from),
                    Cow::Owned(line) => request_line(line).map(|part| part.to_owned().into()),
                }
                .into();
                fill(&mut self.method, method);
                fill(&mut self.target, target);
            }
            Field::Method => fill(&mut self.method, value),
            Field::Target => fill(&mut self.target, value),
            Field::Query => fill(&mut self.query, value),
            Field::Host => fill(&mut self.host, value),
            Field::ServerName => fill(&mut self.server_name, value),
            Field::Logger(_) => {}
            Field::Key(name) => self.set_key(name, value),
        }
        Ok(())
    }

    fn set_key(&mut self, name: &str, value: Text<'a>) {
        for (wanted, slot) in self.reading.keys.iter().zip(&mut self.keys) {
            if wanted == name || name.starts_with("header:") && wanted.eq_ignore_ascii_case(name) {
                fill(slot, value.clone());
            }
        }
        if name == FORWARDED {
            fill(&mut self.forwarded, value);
        }
    }

    pub(super) fn into_record(mut self, proxies: usize) -> Result<Record<'a>, Flaw> {
        let (arrival, duration) = match (self.start, self.end, self.duration) {
            (Some(start), _, Some(duration)) => (start, duration),
            (Some(start), end, None) => (start, end.map_or(Duration::ZERO, |end| end - start)),
            (None, Some(end), duration) => {
                let duration = duration.unwrap_or_default();
                let start = end.as_micros().checked_sub(duration.as_micros());
                (
                    Instant::from_micros(start.ok_or(Flaw::StartsTooEarly)?),
                    duration,
                )
            }
            (None, None, _) => return Err(Flaw::NoTime),
        };
        let mut keys = std::mem::take(&mut self.keys);
        for (name, value) in self.reading.keys.iter().zip(&mut keys) {
            *value = self.key(name, value).into();
        }
        let path = part(&self.target, |target| Target::of(target).path);
        Ok(Record {
            resource: if path.is_empty() {
                NOT_HTTP.into()
            } else {
                path
            },
            origin: self.origin(proxies),
            keys,
            amounts: Vec::new(),
            details: Details {
                arrival,
                duration,
                weight: 1,
                final_weight: None,
                is_inbound: true,
                is_prioritized: false,
                ending: self.status.map_or(Ending::Success, Ending::of_status),
            },
        })
    }

    /// A peer that is logged by name keeps that.
    fn origin(&self, proxies: usize) -> Text<'a> {
        let forwarded = http_keys::forwarded([self.forwarded.as_bytes()], proxies);
        // Without a colon it is a name, or an IPv4 address that would be written back just so.
        if forwarded.is_none()
            && !self.peer.is_empty()
            && memchr(b':', self.peer.as_bytes()).is_none()
        {
            return self.peer.clone();
        }
        match forwarded.or_else(|| address(&self.peer)) {
            Some(address) => http_keys::client(address).into(),
            None if self.peer.is_empty() && self.has_client => http_keys::UNKNOWN_PEER.into(),
            None => self.peer.clone(),
        }
    }

    /// `logged` is what a field of that very name held.
    fn key(&self, name: &str, logged: &str) -> String {
        let target = Target::of(&self.target);
        let first = |texts: &[&str]| {
            let text = texts.iter().find(|text| !text.is_empty()).unwrap_or(&"");
            if self.is_escaped {
                unescape(text)
            } else {
                (*text).into()
            }
        };
        match name.split_once(':').unwrap_or((name, "")) {
            ("query", name) => {
                let query = first(&[target.query, self.query.trim_start_matches('?')]);
                http_keys::query(&query, name).map_or_else(|| first(&[logged]), String::from)
            }
            _ if !logged.is_empty() => first(&[logged]),
            ("method", "") => first(&[&self.method]),
            ("path", "") => http_keys::path(&first(&[target.path])).into(),
            ("host", "") => http_keys::host(&first(&[target.host, &self.host, &self.server_name])),
            ("header", name) if name.eq_ignore_ascii_case("host") => first(&[&self.host]),
            _ => String::new(),
        }
    }
}

/// The parts of `/path?query` or `scheme://host/path?query`.
struct Target<'a> {
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Target<'a> {
    fn of(target: &'a str) -> Self {
        let before = |at: Option<usize>| target.split_at(at.unwrap_or(target.len()));
        let (place, rest) = before(memchr2(b'?', b'#', target.as_bytes()));
        let query = rest.strip_prefix('?').unwrap_or_default();
        let query = &query[..memchr(b'#', query.as_bytes()).unwrap_or(query.len())];
        let url = (!place.starts_with('/')).then(|| place.split_once("://"));
        let (host, path) = match url.flatten() {
            Some((_, rest)) => rest.find('/').map_or((rest, "/"), |at| rest.split_at(at)),
            None => ("", place.trim_ascii()),
        };
        Self { host, path, query }
    }
}

/// The method and the target, which are empty if the line is not HTTP. HTTP/0.9 has no version.
fn request_line(line: &str) -> [&str; 2] {
    let Some(first) = memchr(b' ', line.as_bytes()) else {
        return [""; 2];
    };
    let (method, rest) = (&line[..first], &line[first + 1..]);
    let is_method = || !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase());
    match memrchr(b' ', rest.as_bytes()) {
        Some(last) if rest[last + 1..].starts_with("HTTP/") => [method, rest[..last].trim_ascii()],
        None if rest.starts_with('/') && is_method() => [method, rest],
        _ => [""; 2],
    }
}

/// With or without a port.
pub(super) fn address(text: &str) -> Option<IpAddr> {
    let with_port = |_| text.parse().map(|socket: SocketAddr| socket.ip());
    text.parse().or_else(with_port).ok()
}

fn without_port(text: &str) -> &str {
    let address = text.rsplit_once(':').map_or(text, |(address, _)| address);
    address.trim_matches(['[', ']'])
}

fn fill<'a>(slot: &mut Text<'a>, value: Text<'a>) {
    if slot.is_empty() {
        *slot = value;
    }
}

/// It borrows from the line if `text` does.
fn part<'a>(text: &Text<'a>, cut: impl Fn(&str) -> &str) -> Text<'a> {
    match text {
        Cow::Borrowed(text) => cut(text).into(),
        Cow::Owned(text) => cut(text).to_owned().into(),
    }
}

/// Bytes that are not UTF-8 become `\xNN`, as servers write them, so that names stay distinct.
pub(super) fn text(bytes: &[u8]) -> Text<'_> {
    let escaped = |_| {
        let chunks = bytes.utf8_chunks();
        let pieces = chunks.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()));
        Cow::Owned(pieces.collect())
    };
    str::from_utf8(bytes).map_or_else(escaped, Cow::Borrowed)
}

/// Undoes the `\xNN`, `\"`, `\\` and `\t` of nginx and Apache.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let [first, tail @ ..] = rest {
        let (byte, after) = match (first, tail) {
            (b'\\', [byte @ (b'"' | b'\\'), after @ ..]) => (*byte, after),
            (b'\\', [b't', after @ ..]) => (b'\t', after),
            (b'\\', [b'x', high, low, after @ ..]) => match (digit(*high), digit(*low)) {
                (Some(high), Some(low)) => (high << 4 | low, after),
                _ => (*first, tail),
            },
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = after;
    }
    String::from_utf8_lossy(&bytes).into()
}
