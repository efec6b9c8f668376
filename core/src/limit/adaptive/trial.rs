//! Measures the base under a lower limit.
//!
//! If calls were queueing, they get quicker and throughput holds, so the trial goes lower still. Once
//! throughput falls instead, nothing queues, and the latency is the base.

use super::{
    control::{CROWDED, Step},
    fixed::{Fixed, percent, whole},
    memory::Phase,
    open::LEARNT_IN_VAIN,
    tally::Latency,
};

/// With this much trust, a trial that agrees with the base need not go lower.
const CONFIRMED: Fixed = whole(2);
/// The base is the mean of about so many trials.
const MOST_TRUST: Fixed = whole(3);
/// The most long windows from one trial to the next.
const LONGEST_INTERVAL: Fixed = whole(300);

impl Step<'_> {
    pub(super) fn begin_trial(&mut self) {
        let memory = &mut *self.memory;
        let is_crowded = memory.base.queue_in(&memory.recent) > CROWDED;
        let tally = if is_crowded {
            memory.recent
        } else {
            memory.long
        };
        memory.gap_before = tally.gap();
        self.lower(tally.latency());
    }

    pub(super) fn lower(&mut self, seen: Latency) {
        let memory = &mut *self.memory;
        let moving = memory.moving();
        (memory.limit_before, memory.typical_before) = (moving, seen.typical);
        let is_far = memory.trust == Fixed::ZERO && seen.typical > memory.base.typical * whole(3);
        let level = whole(
            (moving * percent(if is_far { 42 } else { 60 }))
                .round()
                .max(1),
        );
        let limit = (memory.stuck + level).max(self.floor);
        let pause = memory.base.span() * percent(56);
        self.move_to(limit, Phase::Trial, pause);
    }

    pub(super) fn judge_trial(&mut self) {
        let memory = &mut *self.memory;
        let (tally, base) = (memory.long, memory.base);
        let (seen, queue) = (tally.latency(), base.queue_in(&tally));
        let spread = seen.spread().max(base.spread());
        if tally.successes < whole(22) + whole(3) * spread + whole(9) * base.split()
            || tally.elapsed < seen.cost * percent(42)
        {
            return;
        }
        let ample = whole(35) + whole(13) * spread + whole(45) * seen.split().max(base.split());
        let is_precise = tally.successes >= ample && tally.elapsed >= seen.span() * percent(104);
        let lowered = memory.moving() / memory.limit_before;
        let kept = memory.gap_before / tally.gap();
        let has_queue = tally.is_pressed()
            && (kept > percent(82) || seen.typical / memory.typical_before < lowered);
        let can_fall = memory.limit > self.floor.max(memory.stuck + Fixed::ONE);
        let is_evident = queue > percent(100) || seen.spread() < percent(51);
        let agrees = {
            let doubt = base.doubt(tally.successes) + percent(17);
            seen.typical < base.typical * doubt
                && seen.typical * doubt > base.typical
                && queue < percent(21)
                && seen.cost * base.doubt(tally.successes) * percent(145) > base.cost
        };
        // Chance can lower the throughput too, and a base with a queue in it lets the queue grow.
        let has_fallen = kept * (Fixed::ONE + percent(119) / tally.successes.sqrt()) < percent(85);
        // The hold alone is weak evidence, if calls take far longer than was thought.
        let is_unproven = memory.anchor == Fixed::ZERO
            || (memory.anchor == Fixed::ONE && seen.cost > base.cost * whole(5));
        let is_in_vain = !tally.is_pressed()
            || (has_fallen && seen.typical > memory.typical_before * percent(80));
        let is_settled = has_fallen || !tally.is_pressed() || (agrees && memory.trust >= CONFIRMED);
        if has_queue
            && can_fall
            && (is_precise || is_evident)
            && !(agrees && memory.trust >= CONFIRMED)
        {
            if is_precise {
                memory.count_stuck();
            }
            self.memory.gap_before = (self.memory.gap_before + tally.gap()) / whole(2);
            self.memory.anchor = self.memory.anchor.max(whole(2));
            self.lower(seen);
        } else if is_unproven && !has_queue && is_in_vain {
            // Calls from before the trial make this too high.
            (memory.base, memory.trust, memory.anchor) =
                (seen.times(percent(75)), LEARNT_IN_VAIN, Fixed::ZERO);
            self.open();
        } else if is_precise && (is_settled || tally.successes > ample * percent(215)) {
            let is_on_floor =
                has_queue && !can_fall && lowered < percent(80) && self.floor > Fixed::ONE;
            memory.count_stuck();
            if is_on_floor && !agrees {
                self.rest_on_floor(seen);
            } else {
                self.end_trial(seen, agrees);
            }
        }
    }

    /// Calls queue even at the floor, so their time there is taken as a little above the aim.
    fn rest_on_floor(&mut self, seen: Latency) {
        let memory = &mut *self.memory;
        (memory.base, memory.trust) = (seen.times(percent(50)), Fixed::ONE);
        (memory.anchor, memory.trial_at) = (self.floor, memory.age + LONGEST_INTERVAL);
        self.move_to(self.floor, Phase::Steady, Fixed::ZERO);
    }

    /// Trials grow rarer while each `agrees` with the base.
    fn end_trial(&mut self, seen: Latency, agrees: bool) {
        let memory = &mut *self.memory;
        (memory.trust, memory.trial_interval) = if agrees {
            let trust = memory.trust + Fixed::ONE;
            let interval = (percent(225) * memory.trial_interval).max(whole(21) * trust);
            (trust.min(MOST_TRUST), interval.min(LONGEST_INTERVAL))
        } else {
            (Fixed::ONE, whole(3))
        };
        memory.base = memory.base.toward(seen, Fixed::ONE / memory.trust);
        memory.trial_at = memory.age + memory.trial_interval;
        let limit = memory.limit_for(memory.gap_before.min(memory.long.gap()));
        // Prioritized calls can have kept more in flight than the limit.
        let reached = memory.limit_before.max(memory.long.busy());
        let limit = limit.min(memory.stuck + reached * percent(205));
        memory.anchor = limit.max(memory.limit);
        let (limit, pause) = (memory.anchor, memory.base.span() * percent(25));
        self.move_to(limit, Phase::Steady, pause);
    }
}
