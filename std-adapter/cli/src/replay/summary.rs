//! What the report says about the decisions: in all, by resource and by origin.

use std::cmp::Reverse;

use leapstat_std::Duration;

use super::simulation::Decision;
use crate::traffic::{Call, Names, Traffic};

/// Numbers of calls, whatever their weight. They fit in a `u32`, as the numbers of rows do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(super) passed: u32,
    pub(super) waited: u32,
    pub(crate) refused: u32,
}

/// The calls of one name, or of all.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) tally: Tally,
    /// The most arrivals in one second of the clock.
    pub(super) peak: u32,
    latest_second: u64,
    in_latest_second: u32,
}

pub(super) struct Summary {
    pub(super) total: Usage,
    pub(super) longest_wait: Duration,
    /// How many of the calls that waited never started, because their callers left.
    pub(super) cancelled: u32,
    /// By the ids of their names.
    pub(super) resources: Vec<Usage>,
    pub(super) origins: Vec<Usage>,
}

impl Tally {
    pub(super) const LABELS: [&str; 3] = ["passed", "waited", "refused"];

    pub(super) fn add(&mut self, decision: Decision) {
        match decision {
            Decision::Pass => self.passed += 1,
            Decision::Wait(_) | Decision::Cancel(_) => self.waited += 1,
            Decision::Refuse(_) => self.refused += 1,
        }
    }

    /// In the order of [`LABELS`](Self::LABELS).
    pub(super) fn parts(self) -> [u32; 3] {
        [self.passed, self.waited, self.refused]
    }

    pub(crate) fn calls(self) -> u32 {
        self.passed + self.waited + self.refused
    }
}

impl Usage {
    fn add(&mut self, second: u64, decision: Decision) {
        if second != self.latest_second {
            (self.latest_second, self.in_latest_second) = (second, 0);
        }
        self.in_latest_second += 1;
        self.peak = self.peak.max(self.in_latest_second);
        self.tally.add(decision);
    }
}

impl Summary {
    pub(super) fn new(traffic: &Traffic) -> Self {
        Self {
            total: Usage::default(),
            longest_wait: Duration::ZERO,
            cancelled: 0,
            resources: vec![Usage::default(); traffic.resources.iter().len()],
            origins: vec![Usage::default(); traffic.origins.iter().len()],
        }
    }

    /// Takes the calls in order of time.
    pub(super) fn add(&mut self, call: &Call, decision: Decision) {
        let second = call.details.arrival.as_secs();
        self.total.add(second, decision);
        self.resources[call.resource.index()].add(second, decision);
        self.origins[call.origin.index()].add(second, decision);
        if let Decision::Wait(wait) | Decision::Cancel(wait) = decision {
            self.cancelled += u32::from(matches!(decision, Decision::Cancel(_)));
            self.longest_wait = self.longest_wait.max(wait);
        }
    }
}

/// Every name but the empty one, with the most calls first and ties in order of appearance.
pub(super) fn busiest<'a>(names: &'a Names, usages: &'a [Usage]) -> Vec<(&'a str, &'a Usage)> {
    let mut ranking: Vec<_> = names.iter().zip(usages).collect();
    ranking.retain(|(name, _)| !name.is_empty());
    ranking.sort_by_key(|(_, usage)| Reverse(usage.tally.calls()));
    ranking
}
