//! Sentinel's `SystemRule`.

use leapstat::{Duration, Rate};

use super::{
    Skipped,
    kind::Kind,
    record::{Record, whole_calls},
};
use crate::rules::{ParseError, Policy, Rule};

/// The lowest of each threshold so far.
#[derive(Default)]
pub(super) struct Thresholds {
    per_second: Option<f64>,
    in_flight: Option<f64>,
    response_millis: Option<f64>,
}

impl Thresholds {
    pub(super) fn lower(
        &mut self,
        record: &Record,
        skipped: &mut Vec<Skipped>,
    ) -> Result<(), ParseError> {
        let fields = Kind::System.own_fields();
        if !fields.iter().any(|field| record.has(field)) {
            let fields = fields.join("`, `");
            return Err(record.error(format_args!("a system rule needs one of `{fields}`")));
        }
        // A negative threshold is unset.
        let threshold = |field| Ok(record.number(field)?.filter(|&number| number >= 0.0));
        for (field, lowest) in [
            ("qps", &mut self.per_second),
            ("maxThread", &mut self.in_flight),
            ("avgRt", &mut self.response_millis),
        ] {
            *lowest = lowest
                .iter()
                .copied()
                .chain(threshold(field)?)
                .reduce(f64::min);
        }
        for (field, reason) in [
            (
                "highestSystemLoad",
                "a threshold on system load is not supported",
            ),
            (
                "highestCpuUsage",
                "a threshold on CPU usage is not supported",
            ),
        ] {
            if threshold(field)?.is_some() {
                skipped.push(record.skip(field, reason));
            }
        }
        Ok(())
    }

    pub(super) fn into_rules(self) -> Vec<Rule> {
        let response_time = |millis: f64| Duration::from_millis(millis as u64);
        let policies = [
            self.per_second
                .map(whole_calls)
                .map(Rate::per_second)
                .map(Policy::Rate),
            self.in_flight.map(whole_calls).map(Policy::Concurrency),
            self.response_millis
                .map(response_time)
                .map(Policy::ResponseTime),
        ];
        policies.into_iter().flatten().map(Rule::inbound).collect()
    }
}
