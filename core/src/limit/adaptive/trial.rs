//! Measures the base under a lower limit.
//!
//! If calls were queueing, throughput holds, so the trial goes lower still. Once throughput falls
//! instead, nothing queues, and the latency is the base.

use super::{
    control::Step,
    fixed::{Fixed, percent, whole},
    memory::Phase,
    steady::aim,
};

impl Step {
    /// Takes away a share of the places in use, but for those of calls that do not end.
    pub(super) fn lower(&mut self) {
        let window = &self.memory.window;
        let calls = self.memory.limit.min(window.in_flight() + Fixed::ONE);
        let limit = calls - calls.min(window.busy() * percent(150)) * percent(30);
        self.memory.latency_before = window.latency();
        self.move_to(whole(limit.round()), Phase::Trial);
    }

    pub(super) fn judge_trial(&mut self) {
        let memory = &mut self.memory;
        let (window, base) = (&memory.window, memory.base);
        let (seen, is_held) = (window.latency(), memory.phase == Phase::Held);
        if window.successes < whole(18) || window.elapsed < seen.cost * percent(45) {
            return;
        }
        // The share of the throughput that is left.
        let kept = memory.gap_before / window.gap();
        let is_quicker = seen.typical < memory.latency_before.typical * percent(85);
        let spread = if base.is_skewed() { base } else { seen }.spread();
        let is_precise = window.successes > whole(30) + whole(11) * spread
            && window.elapsed > seen.span() * percent(70);
        if is_held && (kept < percent(65) || !window.is_pressed()) {
            let is_skewed = seen.is_skewed() || memory.latency_before.is_skewed();
            if is_skewed && window.is_pressed() && !is_precise {
                return;
            } else if is_skewed && window.is_pressed() && memory.rises > Fixed::ZERO {
                // Any limit loses the quick calls that go around a queue, so only a second, lower one
                // can tell. Without rises, there is no third.
                (memory.gap_before, memory.latency_before) = (window.gap(), seen);
                memory.rises = Fixed::ZERO;
                return self.move_to(self.memory.limit * percent(45), Phase::Held);
            } else if is_skewed || !is_quicker {
                // Refusing has not helped.
                (memory.base, memory.latency_before) = (seen, seen);
                memory.harmless = memory.calls_before;
                return self.open();
            }
        }

        let doubt = base.doubt(window.successes) + percent(10);
        let is_near = |ratio: Fixed| ratio < doubt && ratio * doubt > Fixed::ONE;
        let agrees = memory.trust > Fixed::ZERO
            && is_near(seen.typical / base.typical)
            && is_near(seen.cost / base.cost);
        // A base with a queue in it lets the queue grow, so a higher one needs a clearer fall.
        let slowness = (seen.typical / base.typical).min(percent(250));
        let fallen = percent(85) - (slowness - Fixed::ONE) * percent(13);
        let has_queue = kept > if agrees { percent(95) } else { fallen };
        if has_queue && agrees && window.elapsed < seen.cost {
            // Calls of one length end in waves, and this may be only the crest of one.
            return;
        }
        let is_even =
            seen.spread() < percent(35) && window.busy() > window.in_flight() * percent(50);
        if has_queue && memory.limit > self.floor && (is_precise || is_even) {
            memory.gap_before = memory.gap_before.mean(window.gap());
            memory.gap_before = memory.gap_before.min(window.gap() * percent(115));
            self.lower();
        } else if is_precise && has_queue && is_quicker && self.floor > Fixed::ONE {
            // Calls queue even at the floor, so their time there is taken as above the aim.
            (memory.base, memory.tried_limit) = (seen.mean(Default::default()), self.floor);
            memory.until_trial = whole(400);
            self.move_to(self.floor, Phase::Steady);
        } else if is_precise || (is_held && kept < percent(60)) {
            (memory.base, memory.trust) = match agrees {
                true => (base.mean(seen), whole(4).min(memory.trust + Fixed::ONE)),
                false => (seen, whole(is_precise.into())),
            };
            self.end_trial(kept.max(if is_held { percent(30) } else { percent(55) }));
        }
    }

    /// Sets the limit that wins back the throughput, of which the trial has `kept` a share.
    fn end_trial(&mut self, kept: Fixed) {
        let memory = &mut self.memory;
        // Trials grow rarer while they agree.
        memory.until_trial = memory.trust * memory.trust * memory.trust * whole(4);
        let busy = memory.window.busy().min(memory.limit);
        let needed = busy / kept.min(Fixed::ONE);
        let limit = memory.limit - busy + needed * (Fixed::ONE + aim(needed) * percent(80));
        (memory.tried_limit, memory.harmless) = (limit, Fixed::ZERO);
        self.move_to(limit, Phase::Steady);
    }
}
