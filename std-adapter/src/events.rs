//! What the engine tells `tracing`. Names are fields, never part of a message.

use leapstat::limit::BreakerState;
use tracing::{info, warn};

use crate::{admission::BreakerChange, rules::RuleError};

const TARGET: &str = "leapstat";

pub(crate) fn breaker_change(change: &BreakerChange<'_>) {
    let (resource, origin, from) = (change.resource(), change.origin(), change.from());
    match change.to() {
        BreakerState::Open => warn!(target: TARGET, resource, origin, ?from, "breaker opened"),
        BreakerState::HalfOpen => {
            info!(target: TARGET, resource, origin, ?from, "breaker half-open");
        }
        BreakerState::Closed => info!(target: TARGET, resource, origin, ?from, "breaker closed"),
    }
}

pub(crate) fn reload(rules: usize, result: &Result<(), RuleError>) {
    match result {
        Ok(()) => info!(target: TARGET, rules, "rules loaded"),
        Err(error) => {
            let error = error.to_string();
            warn!(target: TARGET, error, "rules refused; the old ones stay in force");
        }
    }
}

/// Returns whether anything listens.
#[cfg(feature = "tower")]
pub(crate) fn warning(warning: &crate::rules::Warning) -> bool {
    warn!(target: TARGET, warning = warning.to_string(), "a rule cannot work as it seems to be meant");
    tracing::enabled!(target: TARGET, tracing::Level::WARN)
}
