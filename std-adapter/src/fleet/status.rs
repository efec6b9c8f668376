//! Whether an engine is sharing its limits, and why not.

use redis::{ErrorKind, RedisError};

/// Which limits an engine's fleet rules are enforcing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FleetStatus {
    /// The engine has no fleet rule.
    Unused,
    /// The limits of the whole fleet.
    Shared,
    /// Their local limits, for this reason. Unless it has left, the engine keeps trying the server.
    Local(FleetError),
    /// The local limits for the keys on some nodes of a cluster, for this reason, and the fleet's for
    /// the others.
    Partial(FleetError),
    /// The limits of the whole fleet, but the counts are not safe: a server that runs short of memory
    /// would drop them. Its `maxmemory-policy` is one of `allkeys-*`, or is one of `volatile-*` and the
    /// user may not `SCAN`.
    Evictable,
}

impl FleetStatus {
    /// That of two servers together.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Local(error), Self::Local(_)) => Self::Local(error),
            (Self::Local(error) | Self::Partial(error), _)
            | (_, Self::Local(error) | Self::Partial(error)) => Self::Partial(error),
            (Self::Evictable, _) => Self::Evictable,
            (_, other) => other,
        }
    }
}

#[cfg(feature = "tracing")]
impl FleetStatus {
    pub(super) fn trace(&self) {
        match self {
            Self::Unused => {}
            Self::Shared => tracing::info!(target: "leapstat", "fleet limits shared"),
            Self::Evictable => {
                tracing::warn!(target: "leapstat", "fleet limits shared, by a server that can evict their counts");
            }
            Self::Local(error) | Self::Partial(error) => {
                let error = error.to_string();
                tracing::warn!(target: "leapstat", error, "fleet limits fell back to local ones");
            }
        }
    }
}

/// Why the fleet's server cannot be used. It never holds any of the URL.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FleetError {
    /// The URL is not valid, for this reason.
    #[error("the URL of the fleet's server is not valid: {0}")]
    Url(String),
    /// The connection could not be made, or broke, for this reason.
    #[error("cannot reach the fleet's server: {0}")]
    Connection(String),
    /// No answer has come in time.
    #[error("the fleet's server has not answered in time")]
    Timeout,
    /// The server wants another user name or password.
    #[error("the fleet's server wants another user name or password")]
    Authentication,
    /// The server answered with this error code, such as `OOM`, `READONLY` or `NOPERM`.
    #[error("the fleet's server answered with the error {0}")]
    Server(String),
    /// The answer was not one that Redis would give.
    #[error("the fleet's server does not answer as Redis does")]
    Protocol,
    /// The engine has [left](crate::Engine::leave_fleet) the fleet.
    #[error("this instance has left the fleet")]
    Left,
}

impl FleetError {
    pub(super) fn of_url(error: RedisError) -> Self {
        Self::Url(summary(&error))
    }

    /// Drops the server's own words, since it quotes a command that it does not know, even `AUTH`.
    pub(super) fn of_exchange(error: RedisError) -> Self {
        let detail = error.detail().unwrap_or_default();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
        match (error.kind(), error.code()) {
            (ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS")) => {
                Self::Authentication
            }
            // Scripts, `SELECT` and a cluster's start-up pass these on under another code, or none.
            _ if says(&["NOAUTH", "WRONGPASS", "AuthenticationFailed"]) => Self::Authentication,
            _ if says(&[
                "no permissions",
                "The user executing the script",
                "ACL failure",
            ]) =>
            {
                Self::Server("NOPERM".into())
            }
            (_, Some(code)) => Self::Server(code.escape_debug().collect()),
            _ if error.is_timeout() => Self::Timeout,
            (ErrorKind::Parse | ErrorKind::UnexpectedReturnType, _) => Self::Protocol,
            _ => Self::Connection(summary(&error)),
        }
    }
}

/// The error without its detail, which can quote a URL, an address or the server.
fn summary(error: &RedisError) -> String {
    let text = error.to_string();
    text.split(" - ").next().unwrap_or_default().into()
}
