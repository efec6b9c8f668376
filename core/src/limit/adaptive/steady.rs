//! Moves the limit, a window at a time, so that calls queue for a little.
//!
//! A backend's *base* is its latency when nothing queues. The limit rises while calls take less than
//! a set share longer than that, and falls while they take more. A longer time can also mean slower
//! work, which a [trial](super::trial) finds out.

use super::{
    control::Step,
    fixed::{Fixed, percent, whole},
    tally::Tally,
};

/// The queue, in bases, that keeps a backend with so many `calls` busy between arrivals.
pub(super) fn aim(calls: Fixed) -> Fixed {
    percent(30) + percent(150) / calls.max(Fixed::ONE)
}

impl Step {
    pub(super) fn steer(&mut self) {
        let memory = &mut self.memory;
        let (window, base, limit) = (&memory.window, memory.base, memory.limit);
        let (seen, busy) = (window.latency(), window.busy().min(limit));
        let (queue, aim) = (base.queue_in(window), aim(busy));
        // A long queue is plain from few calls, and cannot wait for more.
        let is_crowded = queue > percent(170) + aim * percent(140)
            && window.successes >= whole(17) + limit * percent(18);
        let enough = (whole(25) + limit * percent(50)) * (Fixed::ONE + base.spread() * percent(50));
        let span = seen.span().max(base.span());
        if !is_crowded && (window.successes < enough || window.elapsed < span * percent(65)) {
            return;
        }
        memory.latency_before = seen;
        let needed = percent(if window.is_pressed() { 50 } else { 65 });
        memory.slack = memory.slack + needed - (window.in_flight() + Fixed::ONE) / limit;
        if memory.slack > percent(55) {
            return self.open();
        }

        let doubt = base.doubt(window.successes);
        let is_quicker =
            seen.typical * doubt < base.typical * percent(93) && seen.cost < base.cost * doubt;
        // While places are free, quick calls rush in, and their pace is not the backend's.
        if window.is_pressed() || !base.is_skewed() {
            memory.gap_before = match is_crowded || is_quicker {
                true => window.gap(),
                false => memory.gap_before.mean(window.gap()),
            };
        }
        // A base that is too high hides a queue, and shows only in a limit that has moved.
        let drift = (limit + whole(2)) / (memory.tried_limit + whole(2));
        let has_drifted = !(percent(70)..percent(150)).contains(&drift);
        memory.until_trial = memory.until_trial - Fixed::ONE;
        let is_due =
            (memory.until_trial == Fixed::ZERO || has_drifted) && queue > aim * percent(80);
        if window.is_pressed() {
            if is_crowded || is_quicker || is_due {
                return self.lower();
            }
            // Where most calls go around the queue, it shows late.
            let pace = busy * percent(if base.is_skewed() { 15 } else { 50 });
            memory.limit = limit + pace * (Fixed::ONE + aim) / (Fixed::ONE + queue) - pace;
        }
        memory.window = Tally::default();
    }
}
