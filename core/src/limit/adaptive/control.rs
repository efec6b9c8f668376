//! One step of the controller: it counts the latest calls, and hands them to the present phase.
//!
//! The thresholds of all phases were fitted on the simulated servers of the `overload` benchmark.

use super::{
    fixed::{Fixed, percent, whole},
    memory::{Memory, Phase},
    tally::Tally,
};

pub(super) struct Step {
    pub(super) memory: Memory,
    /// The calls since the last step.
    pub(super) fresh: Tally,
    pub(super) bounces: Fixed,
    pub(super) in_use: Fixed,
    pub(super) floor: Fixed,
}

impl Step {
    pub(super) fn run(&mut self) {
        self.count();
        self.heed_bounces();
        let is_silent = self.fresh.successes == Fixed::ZERO;
        if is_silent {
            self.endure_silence();
        } else {
            self.memory.silence = Fixed::ZERO;
        }
        match self.memory.phase {
            Phase::Open | Phase::Wary => self.watch(),
            _ if is_silent => {}
            Phase::Silent | Phase::Stalled => self.recover(),
            _ if self.memory.leftovers > Fixed::ZERO => self.drain(),
            Phase::Held | Phase::Trial => self.judge_trial(),
            Phase::Steady => self.steer(),
        }
    }

    /// Sets a limit, under which calls count once those in flight have gone.
    pub(super) fn move_to(&mut self, limit: Fixed, phase: Phase) {
        let memory = &mut self.memory;
        (memory.limit, memory.phase) = (limit, phase);
        (memory.window, memory.leftovers) = (Tally::default(), self.in_use);
    }

    fn count(&mut self) {
        let (memory, fresh) = (&mut self.memory, &mut self.fresh);
        // The place that a call has just left is taken again at once if others are being refused.
        let is_full = fresh.is_pressed() && self.in_use < whole(memory.limit.round());
        fresh.held = (self.in_use + whole(is_full.into())) * fresh.elapsed;
        // Quick calls rush in while new places fill, and stay out while old ones empty.
        let has_filled = fresh.is_pressed() && !memory.window.is_pressed();
        let is_steering = memory.phase == Phase::Steady && memory.leftovers == Fixed::ZERO;
        let is_over = self.in_use > memory.limit + Fixed::ONE;
        if is_steering && memory.base.is_skewed() && (has_filled || is_over) {
            memory.window = Tally::default();
        }
        memory.window.add(fresh);
        memory.served = memory.served + fresh.successes;
        memory.stuck = memory.stuck.min(self.in_use);
    }

    /// Waits for the calls of an earlier limit to end, and in a trial also for the slow ones among them.
    fn drain(&mut self) {
        let memory = &mut self.memory;
        let (ended, seen) = (memory.window.successes, memory.window.latency());
        let is_held = memory.phase == Phase::Held;
        // The first half of a backlog shows the full queue, and the backend at its capacity. If times
        // vary much or far fewer calls end, it is only the slow calls that are left.
        let had_queue = memory.latency_before.spread() < percent(150)
            && memory.window.gap() < memory.gap_before * percent(250);
        let is_midway = (percent(30)..percent(50)).contains(&(ended / memory.leftovers));
        if is_held && had_queue && is_midway && ended > whole(7) {
            (memory.latency_before, memory.gap_before) = (seen, memory.window.gap());
        }
        let mut longest = seen.cost * percent(120);
        if is_held && memory.latency_before.is_skewed() {
            longest = longest.max(memory.latency_before.span() * percent(80));
        }
        let has_settled = memory.window.elapsed > longest;
        if ended >= memory.leftovers && (has_settled || memory.phase == Phase::Steady) {
            (memory.window, memory.leftovers) = Default::default();
        }
    }

    /// A backend that turns calls away says itself that they are too many. The limit then rests a while.
    fn heed_bounces(&mut self) {
        let memory = &mut self.memory;
        memory.bounces = memory.bounces + self.bounces - self.fresh.successes * percent(25);
        if memory.bounces > whole(8) {
            let reached = whole(memory.limit.min(self.in_use + whole(3)).round());
            let limit = whole((reached * percent(98) - percent(70)).round());
            (memory.bounces, memory.tried_limit) = (Fixed::ZERO, reached);
            self.move_to(limit, Phase::Steady);
            self.memory.leftovers = whole(120).max(limit * whole(25));
        }
    }
}
