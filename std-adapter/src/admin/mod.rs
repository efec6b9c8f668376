//! What an operator can learn about an engine, and do to it.

mod operator;

pub use self::operator::{ControlError, CurrentLimit, RefusedKeys, RuleControl, RuleStats};
