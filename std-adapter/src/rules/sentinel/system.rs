//! Sentinel's `SystemRule`.

use leapstat::{Duration, Ratio};

use super::{
    kind::Kind,
    record::{Record, whole_calls},
};
use crate::rules::{LoadAverage, ParseError, Policy, Rule};

/// The lowest of each threshold so far.
#[derive(Default)]
pub(super) struct Thresholds {
    per_second: Option<f64>,
    in_flight: Option<f64>,
    response_millis: Option<f64>,
    load: Option<f64>,
    cpu: Option<f64>,
}

impl Thresholds {
    pub(super) fn lower(&mut self, record: &Record) -> Result<(), ParseError> {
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
            ("highestSystemLoad", &mut self.load),
            ("highestCpuUsage", &mut self.cpu),
        ] {
            *lowest = lowest
                .iter()
                .copied()
                .chain(threshold(field)?)
                .reduce(f64::min);
        }
        if self.cpu.is_some_and(|share| share > 1.0) {
            return Err(record.error("`highestCpuUsage` is a share from 0 to 1, such as 0.8"));
        }
        Ok(())
    }

    pub(super) fn into_rules(self) -> Vec<Rule> {
        let response_time = |millis: f64| Duration::from_millis(millis as u64);
        let share = |share: f64| Ratio::per_million((share * 1e6).round() as u32);
        let policies = [
            self.per_second
                .map(whole_calls)
                .map(super::per_second)
                .map(Policy::Rate),
            self.in_flight.map(whole_calls).map(Policy::Concurrency),
            self.response_millis
                .map(response_time)
                .map(Policy::ResponseTime),
            self.load.map(LoadAverage::new).map(Policy::Load),
            self.cpu.map(share).map(Policy::Cpu),
        ];
        policies.into_iter().flatten().map(Rule::inbound).collect()
    }
}
