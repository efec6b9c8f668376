use std::ops::Range;

use leapstat::{
    Call, Duration, Instant, Pace, Reason, Refusal,
    limit::{Outcome, Retry},
};

use super::{super::script::Script, Adjustable, Answer, Model};

const TICKS_PER_MICRO: u128 = 4096;

#[derive(Clone, Debug)]
pub(crate) struct PacerModel {
    pace: Pace,
    /// Each call's id and turn, in ticks. The queue ends where the last turn does.
    turns: Vec<(u32, Range<u128>)>,
}

impl PacerModel {
    pub(crate) fn any_pace(script: &mut Script<'_>) -> Pace {
        let unit = Duration::from_micros(script.pick(&[1_000_000, 2, 1_000, 3_600_000_000]));
        Pace::new(script.limit(), script.duration(unit)).with_max_wait(script.duration(unit))
    }

    pub(crate) fn new(pace: Pace) -> Self {
        let turns = Vec::new();
        Self { pace, turns }
    }

    fn free(&self) -> u128 {
        self.turns.last().map_or(0, |(_, turn)| turn.end)
    }

    /// `None` if the turn would never end, or if it or the period would pass the horizon.
    fn turn(&self, call: &Call) -> Option<Range<u128>> {
        let ticks = |micros: u64| u128::from(micros) * TICKS_PER_MICRO;
        let horizon = ticks(Instant::MAX.as_micros() + 1);
        let (limit, period) = (self.pace.limit(), ticks(self.pace.period().as_micros()));
        if limit == 0 || period >= horizon {
            return None;
        }
        let start = self.free().max(ticks(call.arrival().as_micros()));
        let end = start + (period * u128::from(call.weight())).div_ceil(limit.into());
        (end < horizon).then_some(start..end)
    }
}

impl Model for PacerModel {
    fn judge(&self, call: &Call) -> Answer {
        let refuse = |retry| Refusal::new(Reason::Pacing, retry);
        let turn = self.turn(call).ok_or(refuse(Retry::Never))?;
        let wait = (turn.start / TICKS_PER_MICRO) as u64 - call.arrival().as_micros();
        match wait.saturating_sub(self.pace.max_wait().min(call.max_wait()).as_micros()) {
            0 => Ok((Duration::from_micros(wait), false)),
            excess => Err(refuse(Retry::After(Duration::from_micros(excess)))),
        }
    }

    fn admit(&mut self, id: u32, call: &Call) {
        self.turns.push((id, self.turn(call).unwrap()));
    }

    /// Only a turn at the end of the queue is handed back, which leaves an empty one there.
    fn end(&mut self, id: u32, _: &Call, outcome: Outcome) {
        let (_, turn) = self.turns.iter().rfind(|turn| turn.0 == id).unwrap();
        if outcome == Outcome::Cancelled && turn.end == self.free() {
            self.turns.push((id, turn.start..turn.start));
        }
    }
}

impl Adjustable for PacerModel {
    fn set_limit(&mut self, limit: u32) {
        self.pace = self.pace.with_limit(limit);
    }
}
