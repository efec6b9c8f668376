//! An engine's settings.

use std::{fmt, sync::Arc};

use leapstat::{Clock, Observer, Refusal};

use super::{Arrival, Engine, custom::CustomCheck, registry::Registry};
use crate::{
    admission::{BreakerChange, BreakerListener, Runtime},
    clock::EngineClock,
    stats::{NameTest, ObserverFactory, Recording},
    store::Hasher,
};

/// The settings of an [`Engine`] that stay fixed for its life.
///
/// The caps bound its memory. State that has gone idle makes room for new names by itself. What
/// finds no room for statistics, and any name over 256 bytes, is counted under
/// [`OVERFLOW`](crate::OVERFLOW).
///
/// ```
/// use std::sync::Arc;
/// use leapstat_std::{Engine, ManualClock};
///
/// let clock = Arc::new(ManualClock::new());
/// let engine = Engine::builder().clock(clock.clone()).max_resources(100).build();
/// ```
#[must_use]
pub struct EngineBuilder {
    clock: Option<EngineClock>,
    max_resources: usize,
    max_origin_nodes: usize,
    max_keys: usize,
    checks: Vec<CustomCheck>,
    observers: Vec<ObserverFactory>,
    keeps_percentiles: Option<NameTest>,
    breaker_listeners: Vec<BreakerListener>,
    #[cfg(feature = "fleet")]
    fleet: Option<crate::fleet::Fleet>,
    /// Builds the engine instead, around what was saved.
    #[cfg(feature = "persist")]
    pub(crate) restore: Option<Box<dyn FnOnce(Self, EngineClock) -> Engine + Send + Sync>>,
}

impl Default for EngineBuilder {
    fn default() -> Self {
        Self {
            clock: None,
            max_resources: 10_000,
            max_origin_nodes: 0,
            max_keys: 1_050_000,
            checks: Vec::new(),
            observers: Vec::new(),
            keeps_percentiles: None,
            breaker_listeners: vec![
                #[cfg(feature = "tracing")]
                Box::new(crate::events::breaker_change),
            ],
            #[cfg(feature = "fleet")]
            fleet: None,
            #[cfg(feature = "persist")]
            restore: None,
        }
    }
}

impl EngineBuilder {
    /// Uses `clock` instead of the [`SystemClock`](crate::SystemClock).
    pub fn clock(mut self, clock: Arc<impl Clock + Send + Sync + 'static>) -> Self {
        self.clock = Some(EngineClock::new(clock));
        self
    }

    /// The most resources with statistics of their own, at 4.5 KB each; 10,000 by default.
    ///
    /// One that a rule names always has them. Limits do not depend on this.
    pub fn max_resources(mut self, most: usize) -> Self {
        self.max_resources = most;
        self
    }

    /// Keeps [statistics by origin](Engine::origin_stats), for so many pairs of resource and origin at
    /// 4.5 KB each. By default there are none. Limits do not depend on them.
    pub fn max_origin_nodes(mut self, most: usize) -> Self {
        self.max_origin_nodes = most;
        self
    }

    /// The room for the state of all keys and origins, as a number of default rates at about 80 bytes
    /// each; 1,050,000 by default. Rules for the same calls share a part of that.
    ///
    /// When it is full, the rule with the most keys gives up those that have counted least. It remembers
    /// roughly what they have spent, so none exceeds its limit, but one can be refused early.
    /// [`Engine::key_usage`] shows when that happens.
    pub fn max_origin_limiters(mut self, most: usize) -> Self {
        self.max_keys = most;
        self
    }

    /// Asks `check` about every call, before any rule.
    ///
    /// A call that it refuses takes no room: new names count under [`OVERFLOW`](crate::OVERFLOW).
    ///
    /// ```
    /// use leapstat_std::{Engine, Reason, Refusal, Retry};
    ///
    /// let engine = Engine::builder()
    ///     .check(|arrival| match (arrival.resource(), arrival.origin()) {
    ///         ("admin", None) => Err(Refusal::new(Reason::Custom, Retry::Never)),
    ///         _ => Ok(()),
    ///     })
    ///     .build();
    /// assert!(engine.enter("admin").is_err());
    /// ```
    pub fn check(
        mut self,
        check: impl Fn(&Arrival<'_>) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.checks.push(Box::new(check));
        self
    }

    /// Asks `observer_for` whom to tell about the calls of each resource, when it first appears and
    /// when it returns after an eviction. That function must not use the engine.
    ///
    /// An observer that panics has no effect on the call.
    pub fn observe<O: Observer + Send + Sync + 'static>(
        mut self,
        observer_for: impl Fn(&str) -> Option<O> + Send + Sync + 'static,
    ) -> Self {
        let boxed = move |name: &str| Some(Box::new(observer_for(name)?) as _);
        self.observers.push(Box::new(boxed));
        self
    }

    /// Keeps [percentiles](super::Stats::percentiles) for the resources whose name `wanted`
    /// accepts, at 22 KB each. That function must not use the engine.
    ///
    /// ```
    /// use leapstat_std::{Engine, Ratio};
    ///
    /// let engine = Engine::builder().percentiles(|resource| resource == "search").build();
    /// engine.enter("search")?.finish();
    ///
    /// let times = engine.resource("search").stats().percentiles(engine.now()).unwrap();
    /// assert!(times.percentile(Ratio::percent(99)).is_some());
    /// # Ok::<(), leapstat_std::Refusal>(())
    /// ```
    pub fn percentiles(mut self, wanted: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.keeps_percentiles = Some(Box::new(wanted));
        self
    }

    /// Tells `listener` when a breaker changes state, on the thread of the call that changed it.
    ///
    /// One that panics has no effect on that call.
    pub fn on_breaker_change(
        mut self,
        listener: impl Fn(&BreakerChange<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.breaker_listeners.push(Box::new(listener));
        self
    }

    /// Shares [fleet rules](crate::rules::FleetRate) through `fleet`, from threads that end with the engine.
    ///
    /// The first [`set_rules`](Engine::set_rules) with such a rule waits for the server, for at most twice
    /// the fleet's [timeout](crate::fleet::Fleet::timeout) and one interval. A call waits for at most one
    /// timeout, and only if its key has no lease.
    #[cfg(feature = "fleet")]
    pub fn fleet(mut self, fleet: crate::fleet::Fleet) -> Self {
        self.fleet = Some(fleet);
        self
    }

    /// An engine with no rules yet, unless it is restored.
    pub fn build(mut self) -> Engine {
        let clock = self.clock.take().unwrap_or_default();
        #[cfg(feature = "persist")]
        if let Some(restore) = self.restore.take() {
            return restore(self, clock);
        }
        self.assemble(clock, Hasher::new())
    }

    pub(crate) fn assemble(self, clock: EngineClock, hasher: Hasher) -> Engine {
        #[cfg_attr(
            not(feature = "fleet"),
            expect(unused_mut, reason = "only a fleet changes it")
        )]
        let mut runtime = Runtime::new(clock, hasher, self.max_keys, self.breaker_listeners);
        #[cfg(feature = "fleet")]
        if let Some(fleet) = self.fleet {
            runtime.fleet = Some(Arc::new(crate::fleet::Link::start(
                fleet,
                runtime.clock.clone(),
            )));
        }
        let recording = Recording::new(runtime, self.observers, self.keeps_percentiles);
        Engine(Arc::new(Registry::new(
            recording,
            self.checks,
            self.max_resources,
            self.max_origin_nodes,
        )))
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder")
            .field("max_resources", &self.max_resources)
            .field("max_origin_nodes", &self.max_origin_nodes)
            .field("max_origin_limiters", &self.max_keys)
            .finish_non_exhaustive()
    }
}
