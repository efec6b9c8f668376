//! The names, labels and help of the metrics.

use std::fmt;

use leapstat::{Duration, Reason};
use prometheus_client::{
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet},
    metrics::MetricType::{self, Counter, Gauge, Histogram},
};

use super::{
    reading::{Reading, ResourceReading},
    totals::Total,
};
use crate::{BreakerState, RuleStats};

const PLAIN_COUNTERS: [(&str, &str, Total); 5] = [
    (
        "leapstat_passed",
        "Calls that started, by weight.",
        Total::Passed,
    ),
    (
        "leapstat_failed",
        "Calls that finished with an error, by weight.",
        Total::Failed,
    ),
    (
        "leapstat_abandoned",
        "Calls given up after they started, by weight.",
        Total::Abandoned,
    ),
    (
        "leapstat_cancelled",
        "Calls given up or refused while they waited, by weight.",
        Total::Cancelled,
    ),
    (
        "leapstat_breaker_openings",
        "Times that a breaker opened.",
        Total::Openings,
    ),
];

const STATES: [(&str, BreakerState); 3] = [
    ("closed", BreakerState::Closed),
    ("open", BreakerState::Open),
    ("half_open", BreakerState::HalfOpen),
];

type Labels<'a> = &'a [(&'a str, &'a str)];

pub(super) fn all(reading: &Reading, encoder: DescriptorEncoder<'_>) -> fmt::Result {
    let mut families = Families { reading, encoder };
    families.counters()?;
    families.gauges()?;
    families.response_times()?;
    families.rules()?;
    families.limits()?;
    families.overflow()?;
    families.fleet()
}

struct Families<'a, 'e> {
    reading: &'a Reading,
    encoder: DescriptorEncoder<'e>,
}

impl Families<'_, '_> {
    fn counters(&mut self) -> fmt::Result {
        for (name, help, total) in PLAIN_COUNTERS {
            self.family(name, help, Counter, |family, resource, reading| {
                counter(family, &[resource], reading.totals.get(total))
            })?;
        }
        let help = "Calls that were refused, by weight.";
        self.family(
            "leapstat_refused",
            help,
            Counter,
            |family, resource, reading| {
                Reason::LABELS
                    .iter()
                    .copied()
                    .enumerate()
                    .try_for_each(|(position, reason)| {
                        let refused = reading.totals.get(Total::Refused(position));
                        counter(family, &[resource, ("reason", reason)], refused)
                    })
            },
        )
    }

    fn gauges(&mut self) -> fmt::Result {
        let help = "Calls that have started and not ended.";
        self.family(
            "leapstat_in_flight",
            help,
            Gauge,
            |family, resource, reading| {
                family
                    .encode_family(&[resource])?
                    .encode_gauge(&reading.in_flight)
            },
        )?;

        let help = "Calls that are waiting to start.";
        self.family(
            "leapstat_queued",
            help,
            Gauge,
            |family, resource, reading| {
                family
                    .encode_family(&[resource])?
                    .encode_gauge(&reading.queued)
            },
        )?;

        let help = "Breakers in each state.";
        self.family(
            "leapstat_breakers",
            help,
            Gauge,
            |family, resource, reading| {
                if reading.breakers.is_empty() {
                    return Ok(());
                }
                STATES.into_iter().try_for_each(|(label, state)| {
                    let count = reading.breakers.iter().filter(|&&it| it == state).count();
                    family
                        .encode_family(&[resource, ("state", label)])?
                        .encode_gauge(&count)
                })
            },
        )
    }

    fn response_times(&mut self) -> fmt::Result {
        let name = "leapstat_response_time_seconds";
        let help = "Response times of finished calls, waiting excluded.";
        self.family(name, help, Histogram, |family, resource, reading| {
            let totals = &reading.totals;
            let bounds = totals.bounds().iter().copied().map(seconds);
            let counts = (0..).map(|bucket| totals.get(Total::Finished(bucket)));
            let buckets: Vec<_> = bounds.chain([f64::INFINITY]).zip(counts).collect();
            let count = buckets.iter().map(|(_, count)| count).sum();
            let sum = seconds(Duration::from_micros(totals.get(Total::ResponseMicros)));
            family
                .encode_family(&[resource])?
                .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
        })?;

        let name = "leapstat_recent_response_time_seconds";
        let help = "Percentiles of the last minute's response times.";
        self.family(name, help, Gauge, |family, resource, reading| {
            reading.percentiles.iter().try_for_each(|&(label, time)| {
                family
                    .encode_family(&[resource, ("percentile", label)])?
                    .encode_gauge(&seconds(time))
            })
        })
    }

    fn rules(&mut self) -> fmt::Result {
        type Count = fn(&RuleStats) -> u64;
        // Each for the rules that are shadows, those that are not, or all.
        let families: [(&str, &str, Option<bool>, Count); 6] = [
            (
                "leapstat_rule_judged",
                "Calls that a rule judged.",
                None,
                RuleStats::judged,
            ),
            (
                "leapstat_rule_missing_keys",
                "Calls that lacked a key of a rule.",
                None,
                RuleStats::missing_keys,
            ),
            (
                "leapstat_rule_bad_limits",
                "Calls that brought a limit which was no number.",
                None,
                RuleStats::bad_limits,
            ),
            (
                "leapstat_rule_refused",
                "Calls that a rule refused.",
                Some(false),
                RuleStats::refused,
            ),
            (
                "leapstat_shadow_refused",
                "Calls that a shadow rule would have refused.",
                Some(true),
                RuleStats::refused,
            ),
            (
                "leapstat_shadow_delayed",
                "Calls that a shadow rule would have delayed.",
                Some(true),
                RuleStats::delayed,
            ),
        ];
        for (name, help, is_shadow, count) in families {
            let mut family = self.encoder.encode_descriptor(name, help, None, Counter)?;
            for rule in self
                .reading
                .rules
                .iter()
                .filter(|rule| is_shadow.is_none_or(|it| it == rule.is_shadow()))
            {
                counter(&mut family, &[("rule", rule.label())], count(rule))?;
            }
        }
        Ok(())
    }

    fn limits(&mut self) -> fmt::Result {
        if self.reading.limits.is_empty() {
            return Ok(());
        }
        let name = "leapstat_adaptive_limit";
        let help = "Calls that an adaptive rule now admits at once.";
        let mut family = self.encoder.encode_descriptor(name, help, None, Gauge)?;
        self.reading.limits.iter().try_for_each(|limit| {
            family
                .encode_family(&[("rule", limit.rule()), ("resource", limit.resource())])?
                .encode_gauge(&limit.limit())
        })
    }

    fn overflow(&mut self) -> fmt::Result {
        let help = "Keys that have limits to themselves.";
        self.encoder
            .encode_descriptor("leapstat_keys", help, None, Gauge)?
            .encode_gauge(&self.reading.keys.keys())?;

        let name = "leapstat_recent_overflow_calls";
        let help = "In the last minute: calls whose resource or origin found no room, and keys that lost theirs.";
        let mut family = self.encoder.encode_descriptor(name, help, None, Gauge)?;
        for (table, calls) in [
            ("resources", self.reading.resource_overflow),
            ("origins", self.reading.origin_overflow),
            ("keys", self.reading.keys.recent_overflows()),
        ] {
            family
                .encode_family(&[("table", table)])?
                .encode_gauge(&calls)?;
        }
        Ok(())
    }

    fn fleet(&mut self) -> fmt::Result {
        let Some(is_local) = self.reading.is_fleet_local else {
            return Ok(());
        };
        let help = "1 while fleet rules enforce their local limits, and 0 while they are shared.";
        self.encoder
            .encode_descriptor("leapstat_fleet_local", help, None, Gauge)?
            .encode_gauge(&u32::from(is_local))
    }

    /// Writes one metric. `series` is given each resource's label and reading.
    fn family(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        series: impl Fn(&mut MetricEncoder<'_>, (&str, &str), &ResourceReading) -> fmt::Result,
    ) -> fmt::Result {
        let mut family = self.encoder.encode_descriptor(name, help, None, kind)?;
        let mut resources = self.reading.resources.iter();
        resources.try_for_each(|(name, reading)| series(&mut family, ("resource", name), reading))
    }
}

fn counter(family: &mut MetricEncoder<'_>, labels: Labels<'_>, value: u64) -> fmt::Result {
    family
        .encode_family(&labels)?
        .encode_counter::<NoLabelSet, _, u64>(&value, None)
}

fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}
