//! An engine's settings.

use std::{fmt, sync::Arc};

use leapstat::{Clock, Observer, Refusal};

use super::{
    Arrival, Engine,
    custom::CustomCheck,
    percentiles::PercentileChoice,
    registry::Registry,
    shared::{ObserverFactory, Shared},
};
use crate::{
    clock::{EngineClock, SystemClock},
    enforce::{BreakerChange, BreakerListener},
    stats::{INBOUND, OVERFLOW, StripePool, StripedNode},
    table::Table,
};

/// The settings of an [`Engine`] that stay fixed for its life.
///
/// The caps bound its memory. State that has gone idle makes room for new names by itself. What
/// finds no room, and any name over 256 bytes, is counted and limited under [`OVERFLOW`].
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
    clock: Option<Arc<dyn Clock + Send + Sync>>,
    max_resources: usize,
    max_origin_nodes: usize,
    max_origin_limiters: usize,
    checks: Vec<CustomCheck>,
    observers: Vec<ObserverFactory>,
    keeps_percentiles: PercentileChoice,
    breaker_listeners: Vec<BreakerListener>,
    #[cfg(feature = "fleet")]
    fleet: Option<crate::fleet::Fleet>,
}

impl Default for EngineBuilder {
    fn default() -> Self {
        Self {
            clock: None,
            max_resources: 10_000,
            max_origin_nodes: 2_000,
            max_origin_limiters: crate::per_origin::DEFAULT_CAPACITY,
            checks: Vec::new(),
            observers: Vec::new(),
            keeps_percentiles: Box::new(|_| false),
            breaker_listeners: vec![
                #[cfg(feature = "tracing")]
                Box::new(crate::events::breaker_change),
            ],
            #[cfg(feature = "fleet")]
            fleet: None,
        }
    }
}

impl EngineBuilder {
    /// Uses `clock` instead of the [`SystemClock`].
    pub fn clock(mut self, clock: Arc<impl Clock + Send + Sync + 'static>) -> Self {
        self.clock = Some(clock);
        self
    }

    /// The most resources with statistics and limits of their own; 10,000 by default.
    ///
    /// One that a rule names always has them. The rest share one resource's default rules.
    pub fn max_resources(mut self, most: usize) -> Self {
        self.max_resources = most;
        self
    }

    /// The most pairs of resource and origin with statistics of their own; 2,000 by default.
    ///
    /// Limits do not depend on these, so 0 is a fine choice.
    pub fn max_origin_nodes(mut self, most: usize) -> Self {
        self.max_origin_nodes = most;
        self
    }

    /// The most limiters that rules for each origin have in all; 100,000 by default.
    ///
    /// The origins that find no room share one more limiter per rule. One that later gets its own
    /// starts it afresh.
    pub fn max_origin_limiters(mut self, most: usize) -> Self {
        self.max_origin_limiters = most;
        self
    }

    /// Asks `check` about every call, before any rule.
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
        self.keeps_percentiles = Box::new(wanted);
        self
    }

    /// Tells `listener` when a breaker changes state, on the thread of the call that changed it.
    pub fn on_breaker_change(
        mut self,
        listener: impl Fn(&BreakerChange<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.breaker_listeners.push(Box::new(listener));
        self
    }

    /// Shares [fleet rules](crate::rules::FleetRate) through `fleet`, from a thread that ends when
    /// the engine and all its resources have dropped.
    ///
    /// [`Engine::set_rules`] and that last drop then wait for the server, for at most twice its
    /// [timeout](crate::fleet::Fleet::timeout) and one interval. Calls never do.
    #[cfg(feature = "fleet")]
    pub fn fleet(mut self, fleet: crate::fleet::Fleet) -> Self {
        self.fleet = Some(fleet);
        self
    }

    /// An engine with no rules yet.
    pub fn build(self) -> Engine {
        let pool = Arc::new(StripePool::new());
        let node = |name: &str, origin| Arc::new(StripedNode::new(&pool, name.into(), origin));
        let system_clock = || EngineClock::System(SystemClock::new());
        let clock = self.clock.map_or_else(system_clock, EngineClock::Custom);
        let shared = Shared {
            #[cfg(feature = "fleet")]
            fleet: self
                .fleet
                .map(|fleet| crate::fleet::Link::start(fleet, clock.clone())),
            clock,
            inbound: node(INBOUND, None),
            origin_overflow: node(OVERFLOW, Some(OVERFLOW)),
            origin_nodes: Table::new(self.max_origin_nodes),
            origin_limiters: Table::new(self.max_origin_limiters),
            checks: self.checks.into(),
            observers: self.observers.into(),
            keeps_percentiles: self.keeps_percentiles,
            breaker_listeners: self.breaker_listeners.into(),
            pool,
        };
        Engine {
            registry: Arc::new(Registry::new(shared, self.max_resources)),
        }
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineBuilder")
            .field("max_resources", &self.max_resources)
            .field("max_origin_nodes", &self.max_origin_nodes)
            .field("max_origin_limiters", &self.max_origin_limiters)
            .finish_non_exhaustive()
    }
}
