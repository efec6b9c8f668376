//! Rate limits, circuit breakers and sliding-window statistics for servers.
//!
//! This crate adds named resources, a system clock and integrations to the lock-free [`leapstat`]
//! core, which makes every decision. Start at [`Engine`] and [`Rule`].

#![forbid(unsafe_code)]

mod admin;
mod admission;
mod clock;
mod engine;
#[cfg(feature = "tracing")]
mod events;
#[cfg(feature = "fleet")]
pub mod fleet;
#[cfg(feature = "http-keys")]
#[doc(hidden)]
pub mod http_keys;
mod lines;
#[cfg(feature = "metric-log")]
mod metric_log;
#[cfg(feature = "tower")]
pub mod middleware;
mod per_origin;
#[cfg(feature = "persist")]
mod persist;
mod policy;
#[cfg(feature = "prometheus")]
pub mod prometheus;
#[cfg(feature = "serde")]
pub mod report;
#[cfg(feature = "http-keys")]
#[doc(hidden)]
pub mod routes;
pub mod rules;
mod stats;
mod store;
mod striped;
mod sync;
#[cfg(feature = "system")]
mod system;
mod wait;
#[cfg(feature = "watch")]
mod watch;

pub use leapstat;
#[doc(no_inline)]
pub use leapstat::{
    BreakerPolicy, Call, Clock, Duration, Instant, ManualClock, Metric, Observer, Pace, Rate,
    RateLimit, Ratio, Reason, Refusal, Statistics, Window,
    limit::{BreakerState, Outcome, Retry, Threshold, Wait},
};

#[cfg(feature = "console")]
pub use crate::admin::console;
#[cfg(feature = "metric-log")]
pub use crate::metric_log::MetricLog;
#[cfg(feature = "persist")]
pub use crate::persist::{SavedState, SavedStateError};
#[doc(no_inline)]
pub use crate::rules::{Policy, Rule};
#[cfg(feature = "system")]
pub use crate::system::SystemWatcher;
#[cfg(feature = "watch")]
pub use crate::watch::{Reload, RuleWatcher, WatchError};
pub use crate::{
    admin::{
        Answer, BreakerStatus, ControlError, CurrentLimit, Explanation, Finding, RefusedKeys,
        RuleControl, RuleStats,
    },
    admission::BreakerChange,
    clock::SystemClock,
    engine::{
        Arrival, CallBuilder, CallError, Engine, EngineBuilder, Entry, Guard, KeyUsage, Quota,
        Resource, Stats,
    },
    per_origin::PerOriginRate,
    rules::scope::{INBOUND, OVERFLOW},
};
