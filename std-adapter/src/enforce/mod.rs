//! Rules with their live state: from a list of [`Rule`](crate::Rule)s to the core's checks.

mod binder;
mod breaker;
mod limiter;
mod origin;
mod rule_set;
mod step;

pub use breaker::BreakerChange;

pub(crate) use binder::Binder;
pub(crate) use breaker::{BreakerListener, Owner};
pub(crate) use limiter::{Hold, Limiter};
pub(crate) use origin::{OriginLimiter, OriginLimiters};
pub(crate) use rule_set::{PlanId, RuleSet};
pub(crate) use step::{Step, StepCheck};
