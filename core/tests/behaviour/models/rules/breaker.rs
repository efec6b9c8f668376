use std::mem;

use leapstat::{
    BreakerPolicy, Call, Instant, Ratio, Reason, Refusal,
    limit::{BreakerState, Exit, Outcome, Retry, Trigger},
};

use super::{
    super::{log::Log, script::Script},
    AT_ONCE, Answer, Model,
};

const GOOD: usize = 0;
const BAD: usize = 1;

#[derive(Clone, Copy, Debug)]
enum Phase {
    Closed,
    Open { until: Instant },
    Probing { id: u32, until: Instant },
    AwaitingProbe,
}

#[derive(Debug)]
pub(crate) struct BreakerModel {
    policy: BreakerPolicy,
    phase: Phase,
    finished: Log,
    /// Every call that was admitted as a probe, replaced or not.
    probes: Vec<u32>,
    changes: Vec<(BreakerState, BreakerState)>,
}

impl BreakerModel {
    pub(crate) fn any_policy(script: &mut Script<'_>) -> BreakerPolicy {
        let buckets = 1 + script.up_to(3) as usize;
        let window = script.window(buckets);
        let unit = window.bucket_length();
        let parts = script.pick(&[500_000, 0, 250_000, 333_333, 333_334, 999_999, 1_000_000]);
        let ratio = Ratio::per_million(parts);
        let trigger = match script.up_to(2) {
            0 => Trigger::ErrorRatio(ratio),
            1 => Trigger::ErrorCount(script.amount(3, 32) as u32),
            _ => Trigger::SlowRatio(ratio, script.duration(unit)),
        };
        BreakerPolicy::new(trigger)
            .with_window(window)
            .with_min_calls(script.amount(4, 32) as u32)
            .with_open_time(script.duration(unit))
            .with_probe_timeout(script.duration(unit))
    }

    pub(crate) fn new(policy: BreakerPolicy) -> Self {
        Self {
            policy,
            phase: Phase::Closed,
            finished: Log::new(policy.window().bucket_length(), policy.window().buckets()),
            probes: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(crate) fn state(&self) -> BreakerState {
        match self.phase {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::Probing { .. } | Phase::AwaitingProbe => BreakerState::HalfOpen,
        }
    }

    pub(crate) fn take_changes(&mut self) -> Vec<(BreakerState, BreakerState)> {
        mem::take(&mut self.changes)
    }

    fn enter(&mut self, phase: Phase) {
        let before = self.state();
        self.phase = phase;
        if self.state() != before {
            self.changes.push((before, self.state()));
        }
    }

    fn open(&mut self, now: Instant) {
        let until = now + self.policy.open_time();
        self.enter(Phase::Open { until });
    }

    fn is_bad(&self, exit: Exit) -> bool {
        match self.policy.trigger() {
            Trigger::SlowRatio(_, threshold) => exit.response_time() > threshold,
            _ => exit.is_failure(),
        }
    }

    fn trips(&self, now: Instant) -> bool {
        let [good, bad] =
            [GOOD, BAD].map(|kind| self.finished.sum(kind, self.finished.window(now)));
        let is_past = match self.policy.trigger() {
            Trigger::ErrorCount(count) => bad > count.into(),
            Trigger::ErrorRatio(Ratio::ALL) | Trigger::SlowRatio(Ratio::ALL, _) => {
                bad > 0 && good == 0
            }
            Trigger::ErrorRatio(ratio) | Trigger::SlowRatio(ratio, _) => {
                bad * 1_000_000 > (good + bad) * u64::from(ratio.as_per_million())
            }
            other => unreachable!("no model of {other:?}"),
        };
        is_past && good + bad >= self.policy.min_calls().into()
    }
}

impl Model for BreakerModel {
    fn judge(&self, call: &Call) -> Answer {
        let now = call.arrival();
        let retry = match self.phase {
            Phase::Open { until } if now < until => Retry::After(until - now),
            Phase::Probing { until, .. } if now < until => Retry::Unknown,
            _ => return Ok(AT_ONCE),
        };
        Err(Refusal::new(Reason::Breaker, retry))
    }

    fn admit(&mut self, id: u32, call: &Call) {
        if self.state() != BreakerState::Closed {
            let until = call.arrival() + self.policy.probe_timeout();
            self.probes.push(id);
            self.enter(Phase::Probing { id, until });
        }
    }

    fn end(&mut self, ended: u32, _: &Call, outcome: Outcome) {
        match (self.phase, outcome) {
            (Phase::Probing { id, .. }, _) if id != ended => {}
            (Phase::Probing { .. }, Outcome::Finished(exit)) if self.is_bad(exit) => {
                self.open(exit.time());
            }
            (Phase::Probing { .. }, Outcome::Finished(_)) => {
                self.finished.clear();
                self.enter(Phase::Closed);
            }
            (Phase::Probing { .. }, _) => self.enter(Phase::AwaitingProbe),
            (Phase::Closed, Outcome::Finished(exit)) if !self.probes.contains(&ended) => {
                let kind = if self.is_bad(exit) { BAD } else { GOOD };
                self.finished.add(kind, 1, exit.time());
                if self.trips(exit.time()) {
                    self.open(exit.time());
                }
            }
            _ => {}
        }
    }
}
