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
    /// Their local limits, for this reason. The engine keeps trying the server.
    Local(FleetError),
}

#[cfg(feature = "tracing")]
impl FleetStatus {
    pub(super) fn trace(&self) {
        match self {
            Self::Unused => {}
            Self::Shared => tracing::info!(target: "leapstat", "fleet limits shared"),
            Self::Local(error) => {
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
}

impl FleetError {
    /// Drops the error's detail, which quotes the URL.
    pub(super) fn of_url(error: &RedisError) -> Self {
        let text = error.to_string();
        let summary = text.split(" - ").next().unwrap_or_default();
        Self::Url(summary.into())
    }

    /// Drops the server's own words, since it quotes a command that it does not know, even `AUTH`.
    pub(super) fn of_exchange(error: RedisError) -> Self {
        let in_pipeline = error.clone().into_server_errors();
        let first = in_pipeline.as_deref().and_then(<[_]>::first);
        match (error.kind(), first.map(|(_, e)| e.code()).or(error.code())) {
            (ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS")) => {
                Self::Authentication
            }
            (_, Some(code)) => Self::Server(code.escape_debug().collect()),
            _ if error.is_timeout() => Self::Timeout,
            (ErrorKind::Io | ErrorKind::InvalidClientConfig, _) => {
                Self::Connection(error.to_string())
            }
            _ => Self::Protocol,
        }
    }
}
