//! Sentinel's `AuthorityRule`: a list of the origins that may call, or that may not.

use std::collections::{HashMap, hash_map::Entry};

use super::{Rejection, record::Record, target::Target};
use crate::rules::{ORIGIN, Pattern, Policy, Rule, WarningKind, file::Excerpt};

/// The rule of each resource so far. Sentinel heeds only the first.
#[derive(Default)]
pub(super) struct Lists(HashMap<String, Rule>);

impl Lists {
    pub(super) fn read(&mut self, record: &Record) -> Result<Vec<Rule>, Rejection> {
        let apps = record.text("limitApp")?.unwrap_or_default();
        let origins = Vec::from_iter(apps.split(',').filter(|origin| !origin.is_empty()));
        if origins.is_empty() {
            return Err(record.missing("limitApp").into());
        }
        let allows = record.whole("strategy", 0..=1)? != Some(1);
        let (deny, listed) = (Target::read(record)?.rule(Policy::Deny), origins.clone());
        let rule = if allows {
            deny.when(ORIGIN, [Pattern::prefix("")])
                .unless(ORIGIN, listed)
        } else {
            deny.when(ORIGIN, listed)
        };

        match self.0.entry(record.resource()?.into()) {
            Entry::Vacant(first) => {
                warn(record, &origins, allows);
                Ok(vec![first.insert(rule).clone()])
            }
            Entry::Occupied(first) => {
                if *first.get() != rule {
                    let message = "it is ignored, as in Sentinel: only the first authority rule \
                        of a resource counts";
                    record.warn(WarningKind::Ignored, message);
                }
                Ok(Vec::new())
            }
        }
    }
}

fn warn(record: &Record, origins: &[&str], allows: bool) {
    if allows {
        let message = "a call with no origin passes this allow list, as in Sentinel; \
            to deny it too, convert the rule to TOML and remove its `when` on `origin`";
        record.warn(WarningKind::OpenAllowList, message);
    }
    // Chinese keyboards type the wide ones.
    let is_odd =
        |origin: &&&str| origin.trim() != **origin || origin.contains([';', '，', '；', '、']);
    if let Some(origin) = origins.iter().find(is_odd) {
        let message = format!(
            "`limitApp`: {} is taken for one name, as in Sentinel; separate names by `,` alone",
            Excerpt(origin)
        );
        record.warn(WarningKind::UnlikelyName, message);
    }
}
