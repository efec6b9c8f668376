//! Moves the limit, a step at a time, so that calls queue for a little.
//!
//! A backend's *base* is its latency when nothing queues. The limit rises while calls take less than
//! a set share longer than that, and falls while they take more. A longer time can also mean slower
//! work, which a [trial](super::trial) finds out.
//!
//! The thresholds were fitted on the simulated servers of the `overload` benchmark.

use super::{
    fixed::{Fixed, percent, whole},
    memory::{Memory, Phase},
    tally::Tally,
};
use crate::time::{Duration, Instant};

/// A queue of so many bases means that the limit is far too high or the base too low.
pub(super) const CROWDED: Fixed = percent(160);

pub(super) struct Step<'a> {
    pub(super) memory: &'a mut Memory,
    /// The calls since the last step.
    pub(super) fresh: Tally,
    pub(super) bounces: Fixed,
    pub(super) in_use: Fixed,
    pub(super) floor: Fixed,
    pub(super) now: Instant,
}

impl Memory {
    /// The time until the next step.
    pub(super) fn pause(&self) -> Duration {
        let steps = if self.phase == Phase::Open { 16 } else { 4 };
        Duration::from_micros((self.base.cost.round() / steps).clamp(100, 100_000))
    }

    /// The places of calls that end.
    pub(super) fn moving(&self) -> Fixed {
        (self.limit - self.stuck).max(Fixed::ONE)
    }

    /// So many successes show a queue.
    fn short_window(&self) -> Fixed {
        (whole(22) + self.moving() * percent(13)) * (Fixed::ONE + self.base.split() * percent(14))
    }

    /// So many give a precise cost.
    fn long_window(&self) -> Fixed {
        (whole(26) + self.moving() * percent(67)) * (Fixed::ONE + self.base.spread())
    }

    /// Like the cost, but with the calls that are still in flight.
    pub(super) fn held_per_success(&self) -> Fixed {
        (self.recent.held - self.stuck * self.recent.elapsed) / self.recent.successes
    }

    /// Places that were held, but not by calls that have ended, are stuck.
    pub(super) fn count_stuck(&mut self) {
        let busy = self.long.busy();
        let stuck = self.long.in_flight() - busy * self.base.doubt(self.long.successes);
        let is_chance = stuck < busy * percent(52) + Fixed::ONE;
        self.stuck = if is_chance { Fixed::ZERO } else { stuck };
    }

    /// The queue, in bases, that keeps a backend busy between arrivals. A small one needs more.
    pub(super) fn aim(&self) -> Fixed {
        let least = if self.trust < whole(2) {
            percent(45)
        } else {
            percent(38)
        };
        least + percent(91) / self.moving()
    }

    /// The limit that suits a backend with a success every `gap`, by Little's law.
    pub(super) fn limit_for(&self, gap: Fixed) -> Fixed {
        self.stuck + self.base.cost / gap * (Fixed::ONE + self.aim() * percent(79))
    }
}

impl Step<'_> {
    pub(super) fn run(&mut self) {
        self.memory.stuck = self.memory.stuck.min(self.in_use);
        self.count();
        self.heed_bounces();
        if self.memory.phase == Phase::Held {
            self.judge_hold();
        }
        if self.fresh.successes == Fixed::ZERO {
            return self.endure_silence();
        }
        match self.memory.phase {
            Phase::Open => self.watch(),
            Phase::Held => {}
            Phase::Stalled => self.recover(),
            Phase::Trial => self.judge_trial(),
            Phase::Steady => self.steer(),
        }
        (self.memory.stall_at, self.memory.last_success) = (Instant::ZERO, self.now);
    }

    pub(super) fn silence(&self) -> Fixed {
        whole((self.now - self.memory.last_success).as_micros())
    }

    /// A backend that turns calls away says itself that they are too many. The limit then rests a while.
    fn heed_bounces(&mut self) {
        let memory = &mut *self.memory;
        memory.bounces = memory.bounces + self.bounces - self.fresh.successes * percent(25);
        if memory.bounces > whole(8) {
            let reached = whole(memory.limit.min(self.in_use + whole(2)).round());
            let (limit, rest) = (
                reached * percent(98) - percent(70),
                memory.base.cost * whole(25),
            );
            (memory.bounces, memory.anchor, memory.trust) = (Fixed::ZERO, reached, whole(2));
            self.move_to(whole(limit.round()), Phase::Steady, rest);
            self.memory.leftovers = whole(120);
        }
    }

    pub(super) fn after(&self, micros: Fixed) -> Instant {
        self.now + Duration::from_micros(micros.round())
    }

    /// Sets a limit, and counts calls afresh once those in flight have gone and `pause` has passed.
    pub(super) fn move_to(&mut self, limit: Fixed, phase: Phase, pause: Fixed) {
        self.memory.count_from = self.after(pause);
        let memory = &mut *self.memory;
        (memory.limit, memory.phase) = (limit, phase);
        (memory.recent, memory.long) = Default::default();
        (memory.crowded_for, memory.slack_for) = Default::default();
        memory.leftovers = (self.in_use - memory.stuck) * whole((phase != Phase::Open).into());
        (memory.at_start, memory.least) = (self.in_use, self.in_use);
    }

    /// Adds the fresh calls to the windows, unless they were admitted under an earlier limit.
    fn count(&mut self) {
        let (memory, fresh) = (&mut *self.memory, &mut self.fresh);
        fresh.elapsed = whole((self.now - memory.last_step).as_micros());
        memory.last_step = self.now;
        // The place that a call has just left is taken again at once if others are being refused.
        let is_full = fresh.refusals > Fixed::ZERO && self.in_use < whole(memory.limit.round());
        fresh.held = (self.in_use + whole(is_full.into())) * fresh.elapsed;
        if matches!(memory.phase, Phase::Open | Phase::Held) {
            memory.recent.slide(fresh, Fixed::MAX);
            memory.least = memory.least.min(self.in_use);
        }
        if memory.leftovers > Fixed::ZERO {
            memory.leftovers = memory.leftovers - fresh.successes;
        } else if memory.phase == Phase::Held {
            memory.long.slide(fresh, Fixed::MAX);
        } else if memory.phase != Phase::Open && self.now >= memory.count_from {
            memory.recent.slide(fresh, memory.short_window());
            let is_trial = memory.phase == Phase::Trial;
            let window = if is_trial {
                Fixed::MAX
            } else {
                memory.long_window()
            };
            memory.long.slide(fresh, window);
            if memory.long.successes > whole(9) {
                let busy =
                    memory.long.busy() * percent(105) / memory.base.doubt(memory.long.successes);
                memory.stuck = memory.stuck.min(memory.long.in_flight() - busy);
            }
        }
    }

    fn steer(&mut self) {
        let memory = &mut *self.memory;
        let windows = self.fresh.successes / memory.long_window();
        memory.age = memory.age + windows.max(Fixed(1));
        if self.memory.recent.successes < whole(5) {
            return;
        }
        if self.memory.base.cost == Fixed::ZERO {
            self.memory.base = self.memory.recent.latency();
        }
        self.follow_quicker_work();

        let memory = &mut *self.memory;
        let lasting = memory.base.queue_in(&memory.long);
        let successes = self.fresh.successes;
        let vote = |sum: Fixed, is_for| {
            if is_for {
                sum + successes
            } else {
                sum - successes
            }
        };
        memory.slack_for = vote(
            memory.slack_for,
            memory.long.busy() < memory.moving() * percent(58),
        );
        let is_new = memory.trust < whole(2) && memory.anchor > Fixed::ZERO;
        let has_outgrown =
            is_new && memory.limit > memory.anchor * percent(170) && lasting < percent(15);
        if has_outgrown || memory.slack_for > memory.long_window() * whole(2) {
            (memory.trust, memory.gap_at_base) = (whole(3), Fixed(1));
            memory.anchor = if has_outgrown {
                Fixed::ZERO
            } else {
                memory.anchor
            };
            return self.open();
        }
        // Calls that have not ended show a queue sooner, but so does any growth.
        let held = memory.held_per_success() / memory.base.cost;
        let unseen =
            (held / memory.base.doubt(memory.recent.successes) - percent(195)) * percent(53);
        let queue = memory.base.queue_in(&memory.recent).max(unseen);
        memory.crowded_for = vote(memory.crowded_for, queue > CROWDED).min(memory.long_window());
        if memory.recent.is_pressed() && self.is_base_in_doubt(lasting) {
            return self.begin_trial();
        }
        self.correct(queue, lasting);
    }

    fn is_base_in_doubt(&self, queue: Fixed) -> bool {
        let memory = &*self.memory;
        let has_drifted = !(percent(66)..percent(200)).contains(&(memory.limit / memory.anchor));
        let is_due = memory.age >= memory.trial_at || has_drifted;
        let is_known = memory.long.successes >= memory.long_window() * percent(54);
        memory.crowded_for > memory.short_window() * percent(145)
            || (is_due && is_known && queue > percent(35) && memory.age > percent(170))
    }

    /// Each success moves the limit a little: hardly at all near the aim, so that chance does not.
    fn correct(&mut self, queue: Fixed, lasting: Fixed) {
        let memory = &mut *self.memory;
        let (aim, moving, is_pressed) = (memory.aim(), memory.moving(), memory.recent.is_pressed());
        // The wider the spread, the more quick calls end before the slow ones show a queue.
        let inertia =
            Fixed::ONE + memory.base.spread() * percent(32) + memory.base.split() * percent(490);
        // Until a first trial, nothing says that the backend is near its capacity.
        let is_untried = memory.anchor == Fixed::ZERO;
        let few = if is_untried { whole(25) } else { whole(55) };
        let pace = self.fresh.successes.min(moving) * moving / (moving + few) / inertia;
        if queue < aim {
            let room = Fixed::ONE - queue / aim;
            if is_pressed
                || (self.in_use + whole(3)) * (Fixed::ONE + room * percent(78)) > memory.limit
            {
                let lasting_room = Fixed::ONE - lasting / aim;
                memory.limit = memory.limit + pace * room * room * lasting_room * percent(70);
            }
        } else if is_pressed {
            let excess = ((queue - aim) / aim * percent(88)).min(Fixed::ONE);
            let lower = memory.limit - pace * excess * excess * percent(48);
            memory.limit = lower.max(memory.limit_for(memory.recent.gap()).min(memory.limit));
        }
    }

    /// A base that is too high would hide a queue. The places in use must agree, as the times of
    /// calls that have ended also fall while the limit grows.
    fn follow_quicker_work(&mut self) {
        let memory = &mut *self.memory;
        let (recent, base) = (&memory.recent, memory.base);
        let held = memory.held_per_success();
        let share = (recent.latency().typical / base.typical).max(held / base.cost);
        let doubt =
            Fixed::ONE + percent(210) * (base.spread().min(percent(140)) / recent.successes).sqrt();
        if share * doubt < percent(90) && recent.successes >= whole(14) {
            memory.base = base.times(share * doubt);
            memory.trial_at = memory.age;
            memory.trust = memory.trust.min(Fixed::ONE);
            memory.long = memory.recent;
        }
    }
}
