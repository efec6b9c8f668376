//! Refuses nothing until there is evidence that it would help.
//!
//! A burst, a pause or a slower dependency each put more calls in flight, but that number then levels
//! off, or more calls end with it. Only under overload does it keep growing while no more end. The limit
//! then holds it down, and a [trial](super::trial) shows whether that has helped.

use super::{
    control::Step,
    fixed::{Fixed, percent, whole},
    memory::{Memory, Phase},
    tally::Tally,
};

/// The trust in a base that refusing calls in vain has shown. No guess replaces it.
pub(super) const LEARNT_IN_VAIN: Fixed = Fixed(1);

impl Memory {
    /// A base that is too high would hide a flood, so while `calls` surge it is guessed low.
    fn guess_base(&mut self, calls: Fixed, fresh: &Tally, is_surging: bool) {
        // No call takes longer on average than it would take to serve all that are in flight.
        let longest = |tally: &Tally| {
            let doubt =
                Fixed::ONE + whole(5) / tally.successes + percent(120) / tally.successes.sqrt();
            (calls + calls.sqrt() + whole(3)) * tally.gap() * doubt
        };
        let latest = if fresh.successes < whole(16) {
            &self.recent
        } else {
            fresh
        };
        // The first calls to end are the quick ones, unless all take the same time.
        let (seen, is_first) = (self.recent.latency(), self.base.cost == Fixed::ZERO);
        let bias = Fixed::ONE + seen.spread() * whole(if is_first { 2 } else { 50 });
        let guess = longest(&self.recent)
            .min(longest(latest))
            .min(seen.cost * bias);
        if is_first
            || (is_surging && guess * percent(150) < self.base.cost && self.trust != LEARNT_IN_VAIN)
        {
            (self.base, self.trust) = (seen.times(guess / seen.cost), Fixed::ZERO);
        }
    }

    /// Takes the base from a stretch that ends with about as many calls `in_use` as it began. Once it is
    /// known, it rises only with the throughput, or a queue that grows slowly would pass for it.
    fn measure_base(&mut self, in_use: Fixed) {
        let (calls, long, seen) = (in_use - self.stuck, self.long, self.long.latency());
        if long.successes < whole(40) * (Fixed::ONE + self.base.spread()) + calls * whole(2) {
            return;
        }
        let change = (in_use - self.at_start).max(self.at_start - in_use);
        if change < long.successes * percent(8) + calls.sqrt() {
            let is_busier = long.gap() * percent(150) < self.gap_at_base;
            if self.trust < whole(3) || seen.cost < self.base.cost * percent(75) || is_busier {
                (self.base, self.gap_at_base) = (seen, long.gap());
                self.trust = self.trust + Fixed::ONE;
            }
            if seen.cost < self.base.cost * percent(150) {
                self.count_stuck();
            }
        }
        (self.long, self.at_start) = (Tally::default(), in_use);
    }

    /// Whether the window that ends with so many `calls` in flight shows a queue that keeps growing.
    fn has_growing_queue(&mut self, calls: Fixed, is_surging: bool) -> bool {
        let (tally, least) = (self.recent, self.least - self.stuck);
        let (seen, gap, time) = (tally.latency(), tally.gap(), self.held_per_success());
        let doubt =
            Fixed::ONE + percent(59) * ((whole(2) + seen.spread()) / tally.successes).sqrt();
        let [longer, more] = match self.trust {
            Fixed::ZERO => [percent(115), percent(241)],
            _ => [Fixed::ONE, percent(147)],
        };
        // Most calls pile up, for the second window in a row, and ever more for each that ends.
        let is_even = seen.spread() < percent(15) && self.time_before < Fixed::MAX;
        let is_worse = time / doubt > self.time_before * longer
            || (is_even && seen.cost > self.base.cost * percent(170));
        let is_flooded = is_surging && least > tally.successes * percent(112) && is_worse;
        // Or they have grown in number and in length since the mark, and no more of them end.
        let is_slow = seen.cost > self.base.cost * percent(137);
        let is_busier = self.mark == Fixed::ZERO || gap * percent(110) * doubt < self.gap_before;
        let has_crept = is_slow
            && !is_busier
            && least > self.mark * percent(110)
            && calls > self.mark * more
            && time > self.time_at_mark * doubt;
        if is_busier || calls <= self.mark || !is_slow {
            (self.mark, self.gap_before, self.time_at_mark) = (calls.max(Fixed::ONE), gap, time);
        }
        let has_grown = calls - least > tally.successes / whole(2);
        self.time_before = if has_grown { time } else { Fixed::MAX };
        let harmless = self.base.cost / gap * percent(418) + whole(10) + self.base.spread();
        // At the ceiling, they cannot grow.
        calls > harmless && (is_flooded || has_crept || (is_slow && tally.is_pressed()))
    }
}

impl Step<'_> {
    pub(super) fn open(&mut self) {
        self.move_to(Fixed::MAX, Phase::Open, Fixed::ZERO);
        (self.memory.mark, self.memory.time_before) = (Fixed::ZERO, Fixed::MAX);
    }

    /// Judges a window at a time. Each is long enough for its first calls to end, if nothing queues.
    pub(super) fn watch(&mut self) {
        let (silence, memory) = (self.silence(), &mut *self.memory);
        // A pause says nothing of the backend's capacity. The last term is for the time between steps.
        let usual = memory.base.cost * percent(150) + memory.gap_before * whole(8) + whole(200);
        if memory.mark > Fixed::ZERO && silence > usual {
            return self.open();
        }
        let (tally, calls) = (memory.recent, self.in_use - memory.stuck);
        if tally.successes < whole(6) {
            return;
        }
        let is_surging = self.in_use - memory.least > tally.successes * percent(48) + whole(14);
        memory.guess_base(calls, &self.fresh, is_surging);
        let anchor = memory.anchor;
        // A backend that has been overloaded before is not given as long again.
        if is_surging && anchor > Fixed::ONE && calls > anchor * percent(219) + whole(8) {
            return self.hold(anchor * percent(120));
        }
        let enough = if is_surging {
            whole(10)
        } else {
            whole(16).max(calls * percent(31))
        };
        if tally.successes < enough || tally.elapsed < memory.base.cost {
            return;
        }
        if memory.has_growing_queue(calls, is_surging) {
            let limit = memory.stuck + (memory.base.cost / tally.gap() * whole(2)).max(whole(14));
            let least = calls * percent(if memory.trust == Fixed::ZERO { 13 } else { 0 });
            return self.hold(limit.max(least));
        }
        (memory.recent, memory.least) = (Tally::default(), self.in_use);
        memory.long.slide(&tally, Fixed::MAX);
        memory.measure_base(self.in_use);
    }

    fn hold(&mut self, limit: Fixed) {
        let memory = &mut *self.memory;
        (memory.gap_before, memory.trust) = (memory.recent.gap(), Fixed::ZERO);
        memory.patience =
            memory.gap_before * (Fixed::ONE + memory.recent.latency().spread()) * whole(15);
        // The trial needs room above the floor.
        self.move_to(
            limit.max(self.floor * percent(170)),
            Phase::Held,
            Fixed::ZERO,
        );
    }

    /// While a real queue drains, calls end as often as before. If few do, they were only slow.
    pub(super) fn judge_hold(&mut self) {
        if self.fresh.time > Fixed::ZERO {
            // Also one that times out has been in a queue.
            self.memory.last_success = self.now;
        }
        let (silence, memory) = (self.silence(), &mut *self.memory);
        let (recent, tally, base) = (memory.recent, memory.long, memory.base);
        let is_silent = silence > memory.patience.max(base.cost * percent(110));
        let is_window = recent.successes >= whole(12) && recent.elapsed > base.cost * percent(110);
        let has_fallen = is_window
            && recent.gap() > memory.gap_before * percent(130) + memory.patience / whole(20);
        let slowness = if is_silent {
            percent(250)
        } else {
            memory.held_per_success() / base.cost * percent(75)
        };
        if is_window {
            memory.recent = Tally::default();
        }
        // A backend that thrashes ends fewer too, so that counts only against the very first guess.
        if is_silent || (has_fallen && memory.gap_at_base == Fixed::ZERO) {
            (memory.base, memory.gap_at_base) = (base.times(slowness), Fixed(1));
            (memory.trust, memory.anchor) = (LEARNT_IN_VAIN, Fixed::ZERO);
            self.open();
        } else if tally.successes >= whole(22).max(memory.moving() * percent(89)) {
            let has_helped = tally.gap() * percent(61) < memory.gap_before
                && memory.limit < memory.at_start * percent(67);
            (memory.gap_before, memory.anchor) = (tally.gap(), whole(has_helped.into()));
            self.lower(tally.latency());
        }
    }
}
