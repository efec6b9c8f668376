//! Rules as plain data: which calls each one judges, and how.

mod policy;
mod rule;
mod validate;

pub use policy::{FleetRate, Policy, Ramp};
pub use rule::{Origins, Rule, Scope};
pub use validate::{InvalidRule, RuleError};

pub(crate) use validate::{MAX_BREAKER_BUCKETS, MAX_RATE_BUCKETS};
