use std::mem;

use leapstat::{
    BreakerPolicy, Call, Duration, Instant, Ratio, Reason, Refusal,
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
    Open {
        until: Instant,
    },
    /// A probe is known by the time when it is replaced. Zero has a free place.
    Probing {
        until: Instant,
    },
}

#[derive(Debug)]
pub(crate) struct BreakerModel {
    policy: BreakerPolicy,
    phase: Phase,
    finished: Log,
    /// Every call that was admitted as a probe, replaced or not.
    probes: Vec<u32>,
    /// Those since it was last open.
    latest_probes: Vec<u32>,
    /// The calls that were admitted since the last change of state.
    current: Vec<u32>,
    bad_in_a_row: u64,
    slowest_millis: u64,
    /// The calls that were admitted since the last good one.
    unanswered: Vec<u32>,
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
            latest_probes: Vec::new(),
            current: Vec::new(),
            bad_in_a_row: 0,
            slowest_millis: 0,
            unanswered: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(crate) fn state(&self) -> BreakerState {
        match self.phase {
            Phase::Closed => BreakerState::Closed,
            Phase::Open { .. } => BreakerState::Open,
            Phase::Probing { .. } => BreakerState::HalfOpen,
        }
    }

    pub(crate) fn take_changes(&mut self) -> Vec<(BreakerState, BreakerState)> {
        mem::take(&mut self.changes)
    }

    fn enter(&mut self, phase: Phase) {
        let before = self.state();
        self.phase = phase;
        if self.state() != before {
            self.current.clear();
            self.changes.push((before, self.state()));
        }
    }

    fn open(&mut self, now: Instant) {
        let until = now + self.policy.open_time();
        self.latest_probes.clear();
        self.enter(Phase::Open { until });
    }

    fn has_streak(&self) -> bool {
        self.policy.window().buckets() > 1
    }

    fn is_bad(&self, exit: Exit) -> bool {
        match self.policy.trigger() {
            Trigger::SlowRatio(_, threshold) => exit.response_time() > threshold,
            _ => exit.is_failure(),
        }
    }

    fn goes_by_time(&self) -> bool {
        matches!(self.policy.trigger(), Trigger::SlowRatio(..))
    }

    fn has_hung(&self, id: u32, waited: Duration) -> bool {
        let usual = Duration::from_millis(self.slowest_millis).min(self.policy.window().length());
        self.has_streak()
            && !self.goes_by_time()
            && self.unanswered.contains(&id)
            && waited > usual
            && waited >= Duration::from_millis(100)
    }

    fn note_good(&mut self, exit: Exit) {
        let faded = self.slowest_millis - self.slowest_millis.div_ceil(16);
        self.slowest_millis = faded
            .max(exit.response_time().as_millis())
            .min((1 << 20) - 1);
        self.bad_in_a_row = 0;
        self.unanswered.clear();
    }

    fn trips(&self, now: Instant) -> bool {
        let [good, bad] =
            [GOOD, BAD].map(|kind| self.finished.sum(kind, self.finished.window(now)));
        let bad = bad.max(self.bad_in_a_row);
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
            Phase::Probing { until } if now < until => Retry::Unknown,
            _ => return Ok(AT_ONCE),
        };
        Err(Refusal::new(Reason::Breaker, retry))
    }

    fn admit(&mut self, id: u32, call: &Call) {
        self.unanswered.push(id);
        self.current.push(id);
        if self.state() != BreakerState::Closed {
            self.latest_probes.push(id);
            let until = call.arrival() + self.policy.probe_timeout();
            self.probes.push(id);
            self.enter(Phase::Probing { until });
        }
    }

    fn end(&mut self, ended: u32, call: &Call, outcome: Outcome) {
        let (exit, is_finished) = match outcome {
            Outcome::Finished(exit) => (Some(exit), true),
            Outcome::Abandoned(exit) => (exit, false),
            _ => (None, false),
        };
        let bad = exit.filter(|&exit| self.is_bad(exit));
        let hung = exit.filter(|exit| !is_finished && self.has_hung(ended, exit.response_time()));
        let timely = exit.filter(|exit| is_finished && (self.goes_by_time() || exit.is_success()));
        let timely = timely.filter(|_| bad.is_none());
        let good = timely.filter(|exit| exit.is_success() || exit.is_failure());

        if let Some(exit) = good.filter(|_| self.latest_probes.contains(&ended)) {
            self.finished.clear();
            self.latest_probes.clear();
            self.note_good(exit);
            return self.enter(Phase::Closed);
        }
        match (self.phase, bad.or(hung), timely) {
            (Phase::Probing { until }, ..)
                if !self.latest_probes.contains(&ended)
                    || until != call.arrival() + self.policy.probe_timeout() => {}
            (Phase::Probing { .. }, Some(exit), _) => self.open(exit.time()),
            (Phase::Probing { .. }, ..) => self.enter(Phase::Probing {
                until: Instant::ZERO,
            }),
            (Phase::Closed, Some(exit), _) | (Phase::Closed, _, Some(exit))
                if !self.probes.contains(&ended)
                    && (self.current.contains(&ended) || !self.has_streak()) =>
            {
                if timely.is_some() {
                    self.finished.add(GOOD, 1, exit.time());
                    self.note_good(exit);
                } else {
                    self.bad_in_a_row += u64::from(self.has_streak());
                }
                if bad.is_some() {
                    self.finished.add(BAD, 1, exit.time());
                }
                if self.trips(exit.time()) {
                    self.open(exit.time());
                }
            }
            _ => {}
        }
    }
}
