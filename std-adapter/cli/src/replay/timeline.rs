//! Decisions over time, in bins of a round length.

use std::{fmt, iter};

use leapstat_std::Instant;

use super::{simulation::Decision, summary::Tally};
use crate::{text::utc, traffic::Traffic};

const SECOND: u64 = 1_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// A round number of milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Step(u64);

pub(super) struct Timeline {
    step: Step,
    /// In milliseconds, and a multiple of the step.
    start: u64,
    bins: Vec<Tally>,
}

impl Step {
    /// From the shortest up.
    fn all() -> impl Iterator<Item = Self> {
        let multiples = |unit: u64, counts: &'static [u64]| counts.iter().map(move |n| n * unit);
        multiples(1, &[10, 20, 50, 100, 200, 500])
            .chain(multiples(SECOND, &[1, 2, 5, 10, 15, 20, 30]))
            .chain(multiples(MINUTE, &[1, 2, 5, 10, 15, 20, 30]))
            .chain(multiples(HOUR, &[1, 2, 3, 6, 12]))
            .chain(iter::successors(Some(DAY), |days| days.checked_mul(2)))
            .map(Self)
    }
}

/// Such as `5 seconds`, to follow the words "calls per".
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (DAY, "day"),
            (HOUR, "hour"),
            (MINUTE, "minute"),
            (SECOND, "second"),
        ];
        match units.into_iter().find(|&(length, _)| length <= self.0) {
            Some((length, unit)) if length == self.0 => f.write_str(unit),
            Some((length, unit)) => write!(f, "{} {unit}s", self.0 / length),
            None => write!(f, "{} ms", self.0),
        }
    }
}

impl Timeline {
    pub(super) fn new(traffic: &Traffic, max_bins: usize) -> Self {
        let first = traffic.first_arrival().as_millis();
        let last = traffic.last_arrival().as_millis();
        let bins = |step: Step| last / step.0 - first / step.0 + 1;
        // Bins finer than the input's own times would show gaps that were never there.
        let mut arrivals = traffic.calls.iter().map(|call| call.details.arrival);
        let has_fractions = arrivals.any(|time| time.as_millis() % SECOND != 0);
        let step = Step::all()
            .find(|&step| (has_fractions || step.0 >= SECOND) && bins(step) <= max_bins as u64)
            .expect("the longest step spans all time");
        Self {
            step,
            start: first - first % step.0,
            bins: vec![Tally::default(); bins(step) as usize],
        }
    }

    pub(super) fn add(&mut self, arrival: Instant, decision: Decision) {
        let bin = (arrival.as_millis() - self.start) / self.step.0;
        self.bins[bin as usize].add(decision);
    }

    pub(super) fn step(&self) -> Step {
        self.step
    }

    pub(super) fn bins(&self) -> &[Tally] {
        &self.bins
    }

    /// The bins that start at round times, at least `gap` bins apart, each with its time in UTC.
    pub(super) fn ticks(&self, gap: usize) -> impl Iterator<Item = (usize, String)> {
        let Step(every) = Step::all()
            .find(|tick| tick.0 >= self.step.0 * gap as u64 && tick.0 % self.step.0 == 0)
            .expect("every step divides the longest");
        let format = match every {
            DAY.. => "%Y-%m-%d",
            _ if self.step.0 * self.bins.len() as u64 > DAY => "%b %d %H:%M",
            MINUTE.. => "%H:%M",
            SECOND.. => "%H:%M:%S",
            _ => "%H:%M:%S%.3f",
        };
        (0..self.bins.len()).filter_map(move |bin| {
            let start = self.start + bin as u64 * self.step.0;
            let label = || utc(Instant::from_millis(start)).format(format).to_string();
            start.is_multiple_of(every).then(|| (bin, label()))
        })
    }
}
