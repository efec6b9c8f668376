//! What an operator can learn about an engine, and do to it.

mod breakers;
#[cfg(feature = "console")]
pub mod console;
mod explain;
mod operator;
#[cfg(feature = "console")]
mod ranking;

pub use self::{
    breakers::BreakerStatus,
    explain::{Answer, Explanation, Finding},
    operator::{ControlError, CurrentLimit, RefusedKeys, RuleControl, RuleStats},
};
