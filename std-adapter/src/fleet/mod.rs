//! One rate for all instances of a service, through a Redis or Valkey server.
//!
//! Each instance holds a *lease*: weight that it may admit without asking. A background thread
//! regularly makes an *exchange* with the server, in which it reports what was spent and has the
//! lease resized. Calls touch only the lease.

mod account;
mod lease;
mod limiter;
mod link;
mod server;
mod status;
#[cfg(test)]
mod tests;
mod worker;

use std::fmt;

use leapstat::Duration;
pub use status::{FleetError, FleetStatus};

use self::server::Server;
pub(crate) use self::{lease::Epoch, limiter::FleetLimiter, link::Link};

/// The server through which an engine shares its [`FleetRate`](crate::rules::FleetRate) rules.
///
/// ```no_run
/// use leapstat_std::{Engine, Rate, Rule, fleet::Fleet, rules::FleetRate};
///
/// let fleet = Fleet::new("redis://127.0.0.1:6379")?.key_prefix("shop");
/// let engine = Engine::builder().fleet(fleet).build();
///
/// // 1,000 a second in all, or 300 for each instance while the server is away.
/// let rate = FleetRate::new(Rate::per_second(1_000), 300);
/// engine.set_rules([Rule::new("checkout", rate)])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Fleet {
    client: redis::Client,
    key_prefix: String,
    timing: Timing,
}

impl Fleet {
    /// The server at `redis://[[user]:password@]host[:port][/database]`, or at a `rediss://` or
    /// `redis+unix://` URL. Nothing connects until an engine has a fleet rule.
    ///
    /// # Errors
    ///
    /// If the URL is not of that form, or asks for TLS when `redis` was built without it.
    pub fn new(url: &str) -> Result<Self, FleetError> {
        Ok(Self {
            client: Server::client(url)?,
            key_prefix: "leapstat".into(),
            timing: Timing::DEFAULT,
        })
    }

    /// Starts every key with `prefix` instead of `leapstat`.
    ///
    /// Instances share a budget only if they use the same one, so give each service its own.
    pub fn key_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.key_prefix = prefix.into();
        self
    }

    /// How often to renew each lease: 50 ms by default, and from 1 ms to a minute.
    ///
    /// A longer interval costs the server less, and moves quota between instances more slowly.
    pub fn interval(mut self, interval: impl Into<Duration>) -> Self {
        self.timing.interval = Timing::clamp(interval.into());
        self
    }

    /// How long to wait for the server before falling back to the local limits: 250 ms by default,
    /// and from 1 ms to a minute.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.timing.timeout = Timing::clamp(timeout.into());
        self
    }
}

/// Leaves out the whole URL: a mistyped one can have its password in any part.
impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet")
            .field("key_prefix", &self.key_prefix)
            .field("interval", &self.timing.interval)
            .field("timeout", &self.timing.timeout)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Timing {
    interval: Duration,
    timeout: Duration,
}

impl Timing {
    const DEFAULT: Self = Self {
        interval: Duration::from_millis(50),
        timeout: Duration::from_millis(250),
    };

    fn clamp(setting: Duration) -> Duration {
        setting.clamp(Duration::from_millis(1), Duration::from_secs(60))
    }

    /// How long a lease lasts from its request: through its own answer, the pause, and the next.
    fn term(self) -> Duration {
        self.timeout + self.interval + self.timeout
    }
}
