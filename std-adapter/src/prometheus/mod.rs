//! Metrics for Prometheus, through [`prometheus_client`].
//!
//! ```
//! use leapstat_std::{Engine, prometheus::Options};
//!
//! let (engine, exporter) = Engine::builder().build_with_prometheus(Options::new());
//! engine.enter("checkout")?.finish();
//!
//! assert!(exporter.text().contains(r#"leapstat_passed_total{resource="checkout"} 1"#));
//! # Ok::<(), leapstat_std::Refusal>(())
//! ```

mod encode;
mod ledger;
mod reading;
mod totals;

use std::{fmt, sync::Arc};

use leapstat::Duration;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, prometheus_text},
    registry::Registry,
};

use self::{ledger::Ledger, reading::Reading};
use crate::{BreakerState, Engine, EngineBuilder};

/// The settings of an [`Exporter`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    max_resources: usize,
    bounds: Arc<[Duration]>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        const BOUNDS_IN_MICROS: [u64; 14] = [
            500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
            2_500_000, 5_000_000, 10_000_000,
        ];
        Self {
            max_resources: 1_000,
            bounds: BOUNDS_IN_MICROS.map(Duration::from_micros).into(),
        }
    }

    /// The most resources that ever get series of their own; 1,000 by default.
    ///
    /// Those that appear later are added to the series of [`OVERFLOW`](crate::OVERFLOW).
    pub fn max_resources(mut self, most: usize) -> Self {
        self.max_resources = most;
        self
    }

    /// The upper bounds of the response-time histogram's buckets, in any order. By default there
    /// are 14, from 0.5 ms to 10 s.
    pub fn histogram_bounds(
        mut self,
        bounds: impl IntoIterator<Item = impl Into<Duration>>,
    ) -> Self {
        let mut bounds: Vec<Duration> = bounds.into_iter().map(Into::into).collect();
        bounds.sort_unstable();
        bounds.dedup();
        self.bounds = bounds.into();
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl EngineBuilder {
    /// An engine with no rules yet, and the exporter of its metrics.
    pub fn build_with_prometheus(self, options: Options) -> (Engine, Exporter) {
        let ledger = Arc::new(Ledger::new(options));
        let (for_calls, for_breakers) = (ledger.clone(), ledger.clone());
        let engine = self
            .observe(move |resource| Some(for_calls.totals(resource)))
            .on_breaker_change(move |change| {
                if change.to() == BreakerState::Open {
                    for_breakers.totals(change.resource()).count_opening();
                }
            })
            .build();
        (engine.clone(), Exporter { engine, ledger })
    }
}

/// The metrics of one engine. A resource's counters never go down, whatever is reloaded or evicted.
/// Those of a rule start again when its state does.
///
/// Serve its [`text`](Self::text), or add it to a [`Registry`] of yours as a [`Collector`].
#[derive(Clone)]
pub struct Exporter {
    engine: Engine,
    ledger: Arc<Ledger>,
}

impl Exporter {
    /// The content type of [`text`](Self::text).
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    /// All metrics, in Prometheus's text format.
    pub fn text(&self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self.clone()));
        prometheus_text::encode(&mut text, &registry).expect("a string accepts any text");
        text
    }
}

impl Collector for Exporter {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        encode::all(&Reading::take(&self.engine, &self.ledger), encoder)
    }
}

impl fmt::Debug for Exporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exporter").finish_non_exhaustive()
    }
}
