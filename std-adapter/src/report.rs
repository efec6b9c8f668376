//! Snapshots of an engine as plain data, to serialize with [`serde`].
//!
//! ```
//! let engine = leapstat_std::Engine::new();
//! engine.enter("checkout")?.finish();
//!
//! let json = serde_json::to_value(engine.report())?;
//! assert_eq!(json["resources"][1]["resource"], "checkout");
//! assert_eq!(json["resources"][1]["minute"]["pass"], 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::{collections::BTreeMap, time::UNIX_EPOCH};

use leapstat::{
    Duration, Instant, Metric, Ratio, Statistics, percentile::Distribution, stats::Counts,
};
use serde::{Deserialize, Serialize};

use crate::{BreakerState, CurrentLimit, Engine, RuleStats, Stats};

/// All of an engine's statistics, as read at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// That time, in milliseconds since the Unix epoch.
    pub unix_ms: u64,
    /// All inbound calls together.
    pub inbound: NodeReport,
    /// Each resource, [`OVERFLOW`](crate::OVERFLOW) included, sorted by name.
    pub resources: Vec<NodeReport>,
    /// Each origin of each resource, in the same way.
    pub origins: Vec<NodeReport>,
    /// Each of the [rules](Engine::rules), in their order.
    #[serde(default)]
    pub rules: Vec<RuleReport>,
    /// How many calls are waiting to start, for each resource that has any.
    #[serde(default)]
    pub queued: BTreeMap<String, u64>,
    /// See [`Engine::adaptive_limits`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adaptive_limits: Vec<LimitReport>,
}

/// A copy of one [`CurrentLimit`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LimitReport {
    /// See [`CurrentLimit::rule`].
    pub rule: String,
    /// See [`CurrentLimit::resource`].
    pub resource: String,
    /// See [`CurrentLimit::limit`].
    pub limit: u32,
}

/// A copy of one [`RuleStats`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleReport {
    /// See [`RuleStats::label`].
    pub rule: String,
    /// See [`RuleStats::is_shadow`].
    pub shadow: bool,
    /// See [`RuleStats::judged`].
    #[serde(default)]
    pub judged: u64,
    /// See [`RuleStats::missing_keys`].
    #[serde(default)]
    pub missing_keys: u64,
    /// See [`RuleStats::bad_limits`].
    #[serde(default)]
    pub bad_limits: u64,
    /// See [`RuleStats::refused`].
    pub refused: u64,
    /// See [`RuleStats::delayed`].
    pub delayed: u64,
}

/// A copy of one [`Stats`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeReport {
    /// See [`Stats::resource`].
    pub resource: String,
    /// See [`Stats::origin`].
    pub origin: Option<String>,
    /// The calls that have started and not ended.
    pub in_flight: u64,
    /// The weight of the calls that have reserved room which a rate has yet to free.
    pub waiting: u64,
    /// The second window.
    pub second: WindowReport,
    /// The minute window.
    pub minute: WindowReport,
    /// See [`Stats::breakers`].
    pub breakers: Vec<BreakerReport>,
    /// Given if the resource [keeps them](crate::EngineBuilder::percentiles), and has had calls.
    pub percentiles: Option<PercentileReport>,
}

/// The totals of one window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WindowReport {
    /// See [`Metric::Pass`].
    pub pass: u64,
    /// See [`Metric::Block`].
    pub block: u64,
    /// See [`Metric::Success`].
    pub success: u64,
    /// See [`Metric::Exception`].
    pub exception: u64,
    /// See [`Metric::OccupiedPass`].
    pub occupied_pass: u64,
    /// The average response time in microseconds, if any call finished.
    pub average_response_us: Option<u64>,
    /// The shortest response time in microseconds, if any call finished.
    pub min_response_us: Option<u64>,
}

/// One breaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BreakerReport {
    /// Its position in [`Engine::rules`].
    pub rule: usize,
    /// Written as `closed`, `open` or `half_open`.
    #[serde(with = "StateName")]
    pub state: BreakerState,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "BreakerState", rename_all = "snake_case")]
enum StateName {
    Closed,
    Open,
    HalfOpen,
}

/// The last minute's response times, in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PercentileReport {
    /// The median.
    pub p50_us: u64,
    /// The 90th percentile.
    pub p90_us: u64,
    /// The 99th percentile.
    pub p99_us: u64,
}

impl Engine {
    /// A copy of all statistics. Calls go on meanwhile, so two counts can be from different moments.
    pub fn report(&self) -> Report {
        let now = self.now();
        let since_epoch = self.system_time(now).duration_since(UNIX_EPOCH);
        let rule = |stats: &RuleStats| RuleReport {
            rule: stats.label().into(),
            shadow: stats.is_shadow(),
            judged: stats.judged(),
            missing_keys: stats.missing_keys(),
            bad_limits: stats.bad_limits(),
            refused: stats.refused(),
            delayed: stats.delayed(),
        };
        let queued = |stats: Stats| (stats.resource().into(), stats.snapshot(now).queued());
        let limit = |limit: &CurrentLimit| LimitReport {
            rule: limit.rule().into(),
            resource: limit.resource().into(),
            limit: limit.limit(),
        };
        Report {
            adaptive_limits: self.adaptive_limits().iter().map(limit).collect(),
            queued: self
                .all_stats()
                .map(queued)
                .filter(|&(_, calls)| calls > 0)
                .collect(),
            rules: self.rule_stats().iter().map(rule).collect(),
            unix_ms: Duration::from(since_epoch.unwrap_or_default()).as_millis(),
            inbound: self.inbound_stats().report(now),
            resources: sorted_reports(self.all_stats(), now),
            origins: sorted_reports(self.all_origin_stats(), now),
        }
    }
}

fn sorted_reports(all: impl Iterator<Item = Stats>, now: Instant) -> Vec<NodeReport> {
    let mut reports: Vec<_> = all.map(|stats| stats.report(now)).collect();
    reports.sort_by(|a, b| (&a.resource, &a.origin).cmp(&(&b.resource, &b.origin)));
    reports
}

impl Stats {
    /// A copy of these statistics, with the windows that end at `now`.
    pub fn report(&self, now: Instant) -> NodeReport {
        let snapshot = self.snapshot(now);
        let breaker = |(rule, state)| BreakerReport { rule, state };
        NodeReport {
            resource: self.resource().into(),
            origin: self.origin().map(String::from),
            in_flight: snapshot.in_flight(),
            waiting: snapshot.waiting(),
            second: WindowReport::of(snapshot.counts()),
            minute: WindowReport::of(self.minute(now)),
            breakers: self.breakers().map(breaker).collect(),
            percentiles: self
                .percentiles(now)
                .as_ref()
                .and_then(PercentileReport::of),
        }
    }
}

impl WindowReport {
    fn of(counts: Counts) -> Self {
        Self {
            pass: counts.get(Metric::Pass),
            block: counts.get(Metric::Block),
            success: counts.get(Metric::Success),
            exception: counts.get(Metric::Exception),
            occupied_pass: counts.get(Metric::OccupiedPass),
            average_response_us: counts.average_response_time().map(Duration::as_micros),
            min_response_us: counts.min_response_time().map(Duration::as_micros),
        }
    }
}

impl PercentileReport {
    fn of(times: &Distribution) -> Option<Self> {
        let micros = |percent| Some(times.percentile(Ratio::percent(percent))?.as_micros());
        Some(Self {
            p50_us: micros(50)?,
            p90_us: micros(90)?,
            p99_us: micros(99)?,
        })
    }
}
