//! One rate for all instances of a service, through a Redis or Valkey server.
//!
//! The server keeps a *ledger* for each rule and key. An instance keeps an *account* for each ledger
//! that it is using, and makes *exchanges* with the server, many in one round trip. A call asks and
//! waits for the answer, unless the account has a *lease*: weight that it may admit without asking.
//! Only a busy key gets one.

mod account;
mod accounts;
mod cluster;
mod contact;
mod courier;
mod discovery;
mod endpoint;
mod exchange;
mod hub;
mod ledger;
mod link;
mod node;
mod question;
mod sentinel;
mod status;
mod steward;
mod sweeper;
mod tab;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use leapstat::Duration;

use self::discovery::Deployment;
pub use self::{
    endpoint::Endpoint,
    status::{FleetError, FleetStatus},
};
pub(crate) use self::{
    ledger::Ledgers,
    link::Link,
    question::OnRefusal,
    tab::{Authority, Bid, Claim, Tab},
};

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
    deployment: Arc<Deployment>,
    key_prefix: String,
    interval: Duration,
    timeout: Duration,
}

// Its servers never change, and a feature of the `redis` crate must not take these away.
impl UnwindSafe for Fleet {}
impl RefUnwindSafe for Fleet {}

impl Fleet {
    /// The server at `redis://[[user]:password@]host[:port][/database]`, or at a `rediss://` or
    /// `redis+unix://` URL, or that of a [client](Endpoint). Nothing connects until an engine has a fleet rule.
    ///
    /// # Errors
    ///
    /// If the URL is not of that form, or asks for TLS when `redis` was built without it.
    pub fn new(server: impl Endpoint) -> Result<Self, FleetError> {
        Ok(Self::of(Deployment::Single(endpoint::read(server)?)))
    }

    /// The Redis Cluster that has nodes at these URLs. One that answers is enough to find the others.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), or if there is no node.
    pub fn cluster(nodes: impl IntoIterator<Item: Endpoint>) -> Result<Self, FleetError> {
        Ok(Self::of(Deployment::Cluster(endpoint::read_all(nodes)?)))
    }

    /// The primary that the Redis Sentinels at these URLs point to, before and after a failover.
    ///
    /// The URL `primary` has the name by which they know it as its host, and the credentials and
    /// database to use there.
    ///
    /// ```
    /// use leapstat_std::fleet::Fleet;
    ///
    /// let sentinels = ["redis://10.0.0.1:26379", "redis://10.0.0.2:26379"];
    /// let fleet = Fleet::sentinel(sentinels, "redis://limits:secret@mymaster/2")?;
    /// # Ok::<(), leapstat_std::fleet::FleetError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), or if there is no sentinel.
    pub fn sentinel(
        sentinels: impl IntoIterator<Item: Endpoint>,
        primary: impl Endpoint,
    ) -> Result<Self, FleetError> {
        let primary = endpoint::read(primary)?;
        let nameless = || FleetError::Url("The primary's URL needs its name as the host".into());
        sentinel::name_of(&primary).ok_or_else(nameless)?;
        Ok(Self::of(Deployment::Sentinel(
            endpoint::read_all(sentinels)?,
            primary,
        )))
    }

    fn of(deployment: Deployment) -> Self {
        Self {
            deployment: Arc::new(deployment),
            key_prefix: "leapstat".into(),
            interval: Duration::from_millis(50),
            timeout: Duration::from_millis(250),
        }
    }

    /// Starts every key with `prefix` instead of `leapstat`.
    ///
    /// Instances share a budget only if they use the same one, so give each service its own.
    pub fn key_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.key_prefix = prefix.into();
        self
    }

    /// How soon to try a server again that has failed: 50 ms by default, and from 1 ms to a minute.
    ///
    /// Round trips are also at least a 25th of this apart. So a longer interval costs a busy server
    /// less, and has calls wait longer.
    pub fn interval(mut self, interval: impl Into<Duration>) -> Self {
        self.interval = clamp(interval.into());
        self
    }

    /// How long to wait for the server before falling back to the local limits: 250 ms by default,
    /// and from 1 ms to a minute.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.timeout = clamp(timeout.into());
        self
    }
}

fn clamp(setting: Duration) -> Duration {
    setting.clamp(Duration::from_millis(1), Duration::from_secs(60))
}

/// Leaves out the whole URL: a mistyped one can have its password in any part.
impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet")
            .field("key_prefix", &self.key_prefix)
            .field("interval", &self.interval)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
