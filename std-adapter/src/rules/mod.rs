//! Rules as plain data: which calls each one judges, and how.
//!
//! Build them in code from [`Rule`]. The `toml` feature reads and writes rule files, and the
//! `sentinel` feature imports Sentinel's JSON.

mod display;
#[cfg(any(feature = "sentinel", feature = "toml"))]
mod file;
mod policy;
mod rule;
#[cfg(feature = "sentinel")]
pub mod sentinel;
#[cfg(feature = "toml")]
mod toml;
mod validate;

#[cfg(any(feature = "sentinel", feature = "toml"))]
pub use file::{MAX_FILE_BYTES, ParseError, ReadError, read_with};
pub use policy::{FleetRate, Policy, Ramp};
pub use rule::{Origins, Rule, Scope};
pub use validate::{InvalidRule, RuleError};

#[cfg(feature = "toml")]
pub use self::toml::{from_toml, read_toml, to_toml};

pub(crate) use validate::{MAX_BREAKER_BUCKETS, MAX_RATE_BUCKETS, Validator};
