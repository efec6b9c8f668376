//! Imports the flow, degrade and system rules of Alibaba Sentinel for Java, from their JSON.
//!
//! ```
//! use leapstat_std::{Rate, Rule, rules::sentinel::Importer};
//!
//! let flow = r#"[
//!     { "resource": "checkout", "count": 100 },
//!     { "resource": "db", "count": 5, "strategy": 2, "refResource": "report" }
//! ]"#;
//! let import = Importer::new().flow(flow)?;
//! assert!(import.clone().into_rules().is_err());
//!
//! let (rules, skipped) = import.into_supported();
//! assert_eq!(rules, [Rule::new("checkout", Rate::per_second(100))]);
//! assert_eq!((skipped[0].resource(), skipped[0].field()), (Some("db"), "strategy"));
//! # Ok::<(), leapstat_std::rules::ParseError>(())
//! ```

mod degrade;
mod flow;
mod import;
mod kind;
mod record;
mod system;

use std::{collections::HashSet, num::NonZeroU32};

pub use import::{Import, Skipped, Unsupported};

use self::{kind::Kind, record::Record};
use super::{ParseError, Rule, validate::Validator};

/// Reads Sentinel's rule files. To read one from disk, pass a method to
/// [`read_with`](super::read_with).
///
/// Each method takes a JSON array of rules. Blank text and `null` mean no rules, as in Sentinel.
/// It fails on bad JSON, on a rule of another kind or in the Go dialect, and on a rule that
/// Sentinel itself would ignore as invalid.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Importer {
    instances: Option<NonZeroU32>,
}

impl Importer {
    /// An importer for an engine without a fleet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Imports `clusterMode` rates as [fleet rules](super::FleetRate). A threshold that is an
    /// average per instance is multiplied by `instances`.
    pub fn with_fleet(mut self, instances: NonZeroU32) -> Self {
        self.instances = Some(instances);
        self
    }

    /// Imports flow rules: rates, concurrency limits, pacing and warm-up.
    ///
    /// # Errors
    ///
    /// If the text is not a list of valid flow rules.
    pub fn flow(&self, json: &str) -> Result<Import, ParseError> {
        import_each(json, Kind::Flow, |record| {
            flow::read(record, self.instances)
        })
    }

    /// Imports degrade rules, as breakers whose window is one bucket.
    ///
    /// # Errors
    ///
    /// If the text is not a list of valid degrade rules.
    pub fn degrade(&self, json: &str) -> Result<Import, ParseError> {
        import_each(json, Kind::Degrade, degrade::read)
    }

    /// Imports system rules, as at most three inbound rules: the lowest of each threshold.
    ///
    /// # Errors
    ///
    /// If the text is not a list of valid system rules.
    pub fn system(&self, json: &str) -> Result<Import, ParseError> {
        let mut lowest = system::Thresholds::default();
        let mut skipped = Vec::new();
        record::for_each(json, Kind::System, |record| {
            lowest.lower(record, &mut skipped)
        })?;
        Ok(Import {
            rules: lowest.into_rules(),
            skipped,
        })
    }
}

/// Why a record gives no rule.
enum Rejection {
    Invalid(ParseError),
    Unsupported(Skipped),
}

impl From<ParseError> for Rejection {
    fn from(error: ParseError) -> Self {
        Self::Invalid(error)
    }
}

impl From<Skipped> for Rejection {
    fn from(skipped: Skipped) -> Self {
        Self::Unsupported(skipped)
    }
}

fn import_each(
    json: &str,
    kind: Kind,
    read: impl Fn(&Record) -> Result<Rule, Rejection>,
) -> Result<Import, ParseError> {
    let (mut rules, mut skipped) = (Vec::new(), Vec::new());
    let (mut seen, mut validator) = (HashSet::new(), Validator::default());
    record::for_each(json, kind, |record| {
        if record.flag("regex")? == Some(true) {
            skipped.push(record.skip("regex", "resource names cannot be patterns"));
            return Ok(());
        }
        match read(record) {
            // As in Sentinel, a rule that is given twice counts once.
            Ok(rule) if !seen.insert(rule.clone()) => {}
            Ok(rule) => {
                validator
                    .accept(&rule)
                    .map_err(|cause| record.error(cause))?;
                rules.push(rule);
            }
            Err(Rejection::Unsupported(skip)) => skipped.push(skip),
            Err(Rejection::Invalid(error)) => return Err(error),
        }
        Ok(())
    })?;
    Ok(Import { rules, skipped })
}
