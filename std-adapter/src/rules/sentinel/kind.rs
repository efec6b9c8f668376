//! Tells Sentinel's kinds of rule apart. They share field names, with different meanings.

use super::record::Record;
use crate::rules::ParseError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Flow,
    Degrade,
    System,
}

/// Rules that no method imports, and the fields that give them away.
const FOREIGN: [(&str, &[&str]); 3] = [
    (
        "the Go dialect of Sentinel, whose codes mean other things than Java's",
        &[
            "threshold",
            "tokenCalculateStrategy",
            "relationStrategy",
            "retryTimeoutMs",
            "triggerCount",
        ],
    ),
    (
        "a hot-parameter rule",
        &[
            "paramIdx",
            "paramFlowItemList",
            "durationInSec",
            "burstCount",
        ],
    ),
    (
        "a gateway rule",
        &[
            "resourceMode",
            "intervalSec",
            "intervalUnit",
            "burst",
            "paramItem",
        ],
    ),
];

impl Kind {
    /// Fails if `record` has a field that belongs to another kind of rule.
    pub(super) fn check(self, record: &Record) -> Result<(), ParseError> {
        let find = |fields: &[&'static str]| fields.iter().copied().find(|field| record.has(field));
        for (owner, fields) in FOREIGN {
            if let Some(field) = find(fields) {
                let message = format!("`{field}` belongs to {owner}; that cannot be imported");
                return Err(record.error(message));
            }
        }
        let all = [Self::Flow, Self::Degrade, Self::System];
        for other in all.into_iter().filter(|&other| other != self) {
            if let Some(field) = find(other.own_fields()) {
                let (theirs, ours) = (other.name(), self.name());
                return Err(record.error(format_args!(
                    "`{field}` belongs to a {theirs} rule, but the file was given as {ours} rules"
                )));
            }
        }
        Ok(())
    }

    /// The fields that no other of the three has.
    pub(super) fn own_fields(self) -> &'static [&'static str] {
        match self {
            Self::Flow => &[
                "controlBehavior",
                "strategy",
                "refResource",
                "warmUpPeriodSec",
                "maxQueueingTimeMs",
                "clusterMode",
            ],
            Self::Degrade => &[
                "timeWindow",
                "minRequestAmount",
                "statIntervalMs",
                "slowRatioThreshold",
            ],
            Self::System => &[
                "qps",
                "maxThread",
                "avgRt",
                "highestSystemLoad",
                "highestCpuUsage",
            ],
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Degrade => "degrade",
            Self::System => "system",
        }
    }
}
