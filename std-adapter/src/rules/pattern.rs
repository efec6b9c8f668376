//! What a key's value is compared with.

use std::{
    fmt::{self, Display, Formatter},
    net::IpAddr,
};

use ipnet::IpNet;

/// A test of a key's value, for [`Rule::when`](crate::Rule::when). A text converts into the pattern
/// that matches exactly that text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub(crate) Test);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Exactly(String),
    Prefix(String),
    Absent,
    Network(IpNet),
    #[cfg(feature = "regex")]
    Regex(Regex),
}

/// Text that is no network, or no regular expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

impl Pattern {
    pub(crate) fn exact_text(&self) -> Option<&str> {
        match &self.0 {
            Test::Exactly(text) => Some(text),
            _ => None,
        }
    }

    /// Matches the values that start with `prefix`.
    pub fn prefix(prefix: impl Into<String>) -> Self {
        Self(Test::Prefix(prefix.into()))
    }

    /// Matches the calls that have the key, or with `false` those that lack it.
    pub fn present(is_present: bool) -> Self {
        Self(if is_present {
            Test::Prefix(String::new())
        } else {
            Test::Absent
        })
    }

    /// Matches the addresses in a network such as `10.0.0.0/8`, or one address.
    ///
    /// An IPv6 client that is named by its /64 matches if any address in that does.
    ///
    /// # Errors
    ///
    /// If `network` is neither, or has bits after its prefix.
    pub fn network(network: &str) -> Result<Self, PatternError> {
        let example = r#"is not a network such as "10.0.0.0/8" or "2001:db8::/32""#;
        let network = parse_network(network.trim()).ok_or_else(|| PatternError(example.into()))?;
        if network != network.trunc() {
            let meant = network.trunc();
            return Err(PatternError(format!(
                "has bits after its prefix; did you mean \"{meant}\"?"
            )));
        }
        Ok(Self(Test::Network(network)))
    }

    /// Matches the values that `regex` matches as a whole, in time that is linear in their length.
    ///
    /// The syntax is that of [regex-lite](https://docs.rs/regex-lite), and `.` matches a line break.
    ///
    /// # Errors
    ///
    /// If it is not valid, or would take over 256 KiB.
    #[cfg(feature = "regex")]
    pub fn regex(regex: &str) -> Result<Self, PatternError> {
        let build = |text: &str| {
            let mut builder = regex_lite::RegexBuilder::new(text);
            let built = builder
                .dot_matches_new_line(true)
                .size_limit(256 << 10)
                .build();
            built.map_err(|error| PatternError(format!("is not a regular expression: {error}")))
        };
        // By itself first, so that it cannot close the group around it.
        build(regex)?;
        let whole = build(&format!(r"\A(?:{regex})\z"))?;
        Ok(Self(Test::Regex(Regex {
            source: regex.into(),
            whole,
        })))
    }
}

/// An address counts as the network of itself, and an IPv4 one as that however it is written.
pub(crate) fn parse_network(text: &str) -> Option<IpNet> {
    let network = text
        .parse::<IpAddr>()
        .map(IpNet::from)
        .or_else(|_| text.parse())
        .ok()?;
    match (
        network.addr().to_canonical(),
        network.prefix_len().checked_sub(96),
    ) {
        (mapped @ IpAddr::V4(_), Some(length)) => IpNet::new(mapped, length).ok(),
        _ => Some(network),
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(Test::Exactly(text))
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// In plain words, with its text quoted and escaped.
impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Test::Exactly(text) => write!(f, "is {text:?}"),
            Test::Prefix(prefix) if prefix.is_empty() => f.write_str("is given"),
            Test::Prefix(prefix) => write!(f, "starts with {prefix:?}"),
            Test::Absent => f.write_str("is missing"),
            Test::Network(network) => write!(f, "is in {network}"),
            #[cfg(feature = "regex")]
            Test::Regex(regex) => write!(f, "matches {:?}", regex.source),
        }
    }
}

/// Equal to another if its source is.
#[cfg(feature = "regex")]
#[derive(Clone, Debug)]
pub(crate) struct Regex {
    pub(crate) source: String,
    pub(crate) whole: regex_lite::Regex,
}

#[cfg(feature = "regex")]
impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

#[cfg(feature = "regex")]
impl Eq for Regex {}

#[cfg(feature = "regex")]
impl std::hash::Hash for Regex {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}
