//! The last minute of all traffic, and of the resources that matter most.

use std::{
    cmp::Reverse,
    sync::{Arc, Mutex},
    time::UNIX_EPOCH,
};

use leapstat::{Duration, Instant, Metric, Statistics, stats::Counts};
use serde::{Deserialize, Serialize};

use super::Console;
use crate::{Engine, Stats, sync::lock};

/// The minute window, without the second that is still being counted.
const SECONDS: usize = 59;
const MAX_ROWS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TrafficQuery {
    search: String,
    order: Order,
    /// The resource to chart, instead of all traffic.
    resource: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    /// The most refused in up to half of the rows, and then the busiest.
    #[default]
    Notable,
    Passed,
    Refused,
    Failed,
    ResponseUs,
    InFlight,
}

#[derive(Serialize)]
pub(super) struct Traffic {
    /// When the last second of each series ended.
    unix_ms: u64,
    in_flight: u64,
    /// Of the resource that was asked for, or of all.
    chart: Chart,
    resources: usize,
    matches: usize,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Chart {
    passed: Vec<u64>,
    refused: Vec<u64>,
    failed: Vec<u64>,
    response_us: Vec<Option<u64>>,
    in_flight: u64,
}

#[derive(Serialize)]
struct Row {
    resource: Box<str>,
    totals: Totals,
    /// Passed and refused calls in each second.
    trend: [Vec<u64>; 2],
}

/// Of the minute window.
#[derive(Clone, Copy, Serialize)]
struct Totals {
    passed: u64,
    refused: u64,
    failed: u64,
    response_us: Option<u64>,
    in_flight: u64,
}

impl Totals {
    fn of(sum: Counts, in_flight: u64) -> Self {
        Self {
            passed: sum.get(Metric::Pass),
            refused: sum.get(Metric::Block),
            failed: sum.get(Metric::Exception),
            response_us: response_us(&sum),
            in_flight,
        }
    }
}

fn response_us(counts: &Counts) -> Option<u64> {
    counts.average_response_time().map(Duration::as_micros)
}

fn series(seconds: &[Counts], metric: Metric) -> Vec<u64> {
    seconds.iter().map(|counts| counts.get(metric)).collect()
}

/// Adds to `seconds` the whole seconds of `stats` that lead up to the one that is numbered `end`.
fn add_seconds(seconds: &mut [Counts], stats: &Stats, end: u64) {
    for (sum, number) in seconds.iter_mut().rev().zip((0..end).rev()) {
        *sum = sum.merge(stats.second_at(Instant::from_secs(number)).counts());
    }
}

/// One reading of all resources. It keeps no [`Stats`], as those would keep a resource from eviction.
struct Survey {
    /// The number of the second that it was taken in.
    end: u64,
    seconds: [Counts; SECONDS],
    in_flight: u64,
    resources: Vec<(Box<str>, Totals)>,
}

impl Survey {
    /// To read each second of each resource is most of the work, so it takes those that it can from the
    /// `last` survey.
    fn take(engine: &Engine, now: Instant, last: Option<&Self>) -> Self {
        let mut survey = Self {
            end: now.as_secs(),
            seconds: [Counts::default(); SECONDS],
            in_flight: 0,
            resources: Vec::new(),
        };
        let known = last.and_then(|last| {
            let age = usize::try_from(survey.end.checked_sub(last.end)?).ok()?;
            // Calls that were under way may have added to its last second since.
            last.seconds.get(age..SECONDS - 1)
        });
        let known = known.unwrap_or_default();
        let (old, new) = survey.seconds.split_at_mut(known.len());
        old.copy_from_slice(known);
        for stats in engine.all_stats() {
            let (minute, in_flight) = (stats.minute(now), stats.snapshot(now).in_flight());
            if !minute.is_empty() || in_flight > 0 {
                add_seconds(new, &stats, survey.end);
                survey.in_flight += in_flight;
                (survey.resources).push((stats.resource().into(), Totals::of(minute, in_flight)));
            }
        }
        survey
    }
}

/// All viewers share one survey a second.
#[derive(Default)]
pub(super) struct LastSurvey(Mutex<Option<Arc<Survey>>>);

impl LastSurvey {
    fn get(&self, engine: &Engine) -> Arc<Survey> {
        let (mut last, now) = (lock(&self.0), engine.now());
        match &*last {
            Some(survey) if survey.end == now.as_secs() => survey.clone(),
            older => {
                let survey = Arc::new(Survey::take(engine, now, older.as_deref()));
                last.insert(survey).clone()
            }
        }
    }
}

/// Moves the `most` greatest of `rows` to their front, in order.
fn bring_forward(rows: &mut [&(Box<str>, Totals)], most: usize, size: impl Fn(&Totals) -> u64) {
    let order = |a: &&(Box<str>, Totals), b: &&(Box<str>, Totals)| {
        (Reverse(size(&a.1)), &a.0).cmp(&(Reverse(size(&b.1)), &b.0))
    };
    let most = most.min(rows.len());
    if most < rows.len() {
        rows.select_nth_unstable_by(most, order);
    }
    rows[..most].sort_unstable_by(order);
}

impl Order {
    fn arrange(self, rows: &mut [&(Box<str>, Totals)]) {
        bring_forward(rows, MAX_ROWS, |totals| match self {
            Self::Passed => totals.passed,
            Self::Notable | Self::Refused => totals.refused,
            Self::Failed => totals.failed,
            Self::ResponseUs => totals.response_us.unwrap_or(0),
            Self::InFlight => totals.in_flight,
        });
        if self == Self::Notable {
            let refused = rows
                .iter()
                .take(MAX_ROWS / 2)
                .filter(|row| row.1.refused > 0)
                .count();
            let calls = |totals: &Totals| totals.passed.saturating_add(totals.refused);
            bring_forward(&mut rows[refused..], MAX_ROWS - refused, calls);
        }
    }
}

impl Console {
    pub(super) fn traffic(&self, query: &TrafficQuery) -> Traffic {
        let (engine, search) = (self.engine(), query.search.trim().to_lowercase());
        let survey = self.shared.survey.get(engine);
        let seconds_of = |resource| {
            let mut seconds = [Counts::default(); SECONDS];
            if let Some(stats) = engine.stats(resource) {
                add_seconds(&mut seconds, &stats, survey.end);
            }
            seconds
        };

        let is_match = |name: &str| search.is_empty() || name.to_lowercase().contains(&search);
        let mut matches =
            Vec::from_iter(survey.resources.iter().filter(|(name, _)| is_match(name)));
        query.order.arrange(&mut matches);
        let rows = matches.iter().take(MAX_ROWS).map(|(resource, totals)| {
            let seconds = seconds_of(resource);
            Row {
                resource: resource.clone(),
                totals: *totals,
                trend: [Metric::Pass, Metric::Block].map(|metric| series(&seconds, metric)),
            }
        });

        let (seconds, in_flight) = match query.resource.as_deref() {
            None => (survey.seconds, survey.in_flight),
            Some(resource) => {
                let own = survey
                    .resources
                    .iter()
                    .find(|(name, _)| **name == *resource);
                (
                    seconds_of(resource),
                    own.map_or(0, |(_, totals)| totals.in_flight),
                )
            }
        };
        let end = engine.system_time(Instant::from_secs(survey.end));
        Traffic {
            unix_ms: Duration::from(end.duration_since(UNIX_EPOCH).unwrap_or_default()).as_millis(),
            in_flight: survey.in_flight,
            chart: Chart {
                passed: series(&seconds, Metric::Pass),
                refused: series(&seconds, Metric::Block),
                failed: series(&seconds, Metric::Exception),
                response_us: seconds.iter().map(response_us).collect(),
                in_flight,
            },
            resources: survey.resources.len(),
            matches: matches.len(),
            rows: rows.collect(),
        }
    }
}
