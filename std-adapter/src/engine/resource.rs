//! A kept handle to one resource.

use std::{fmt, sync::Arc};

use leapstat::{Duration, Refusal};

use super::{CallBuilder, Engine, Entry, Stats, call::Target};
use crate::{policy::Pause, stats::Record};

/// One resource of an [`Engine`]. It follows reloads, and keeps the resource's statistics from eviction.
#[derive(Clone)]
pub struct Resource {
    engine: Engine,
    name: Arc<str>,
    /// Without it, as the engine had no room, each call looks again.
    record: Option<Arc<Record>>,
}

impl Resource {
    pub(super) fn new(engine: &Engine, name: &str) -> Self {
        Self {
            record: engine.0.own_record(name, engine.now()),
            engine: engine.clone(),
            name: name.into(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts an ordinary call at once.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, or would have it wait.
    pub fn enter(&self) -> Result<Entry<'_>, Refusal> {
        self.call().enter()
    }

    /// Waits until an ordinary call may start, with the thread asleep. See [`CallBuilder::patient`].
    ///
    /// # Errors
    ///
    /// If a rule refuses it that no wait would satisfy, such as an open breaker.
    pub fn wait_blocking(&self) -> Result<Entry<'_>, Refusal> {
        self.call().patient().enter_blocking()
    }

    /// Waits until an ordinary call may start, on Tokio's timer. See [`CallBuilder::patient`].
    ///
    /// # Errors
    ///
    /// If a rule refuses it that no wait would satisfy, such as an open breaker.
    #[cfg(feature = "tokio")]
    pub async fn wait_async(&self) -> Result<Entry<'_>, Refusal> {
        self.call().patient().enter_async().await
    }

    /// Starts no call for this long, as when a server has answered with `Retry-After`.
    ///
    /// [Patient](CallBuilder::patient) calls wait, and others are refused. A longer pause that is in
    /// force stays so.
    pub fn pause(&self, time: impl Into<Duration>) {
        let now = self.engine.now();
        let extend = |words: &_| Pause::extend(words, now + time.into());
        (self.engine.runtime()).change_pause(&self.name, None, now, extend);
    }

    /// A call, to be described further and then entered.
    #[inline]
    pub fn call(&self) -> CallBuilder<'_, '_> {
        let target = self
            .record
            .as_ref()
            .map_or(Target::ByName, Target::Borrowed);
        CallBuilder::new(&self.engine, &self.name, target)
    }

    /// The statistics that its calls count on.
    pub fn stats(&self) -> Stats {
        let by_name = || self.engine.0.record_of(&self.name, Some(self.engine.now()));
        Stats::new(&self.engine, self.record.clone().unwrap_or_else(by_name))
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.name()).finish()
    }
}
