//! What the limit does while no call succeeds.

use super::{
    control::Step,
    fixed::{Fixed, percent, whole},
    memory::Phase,
};

/// The highest limit in a stall, and the one with which it ends.
const AMPLE: Fixed = whole(20);

impl Step {
    /// Halves the limit whenever no call has succeeded for too long.
    pub(super) fn endure_silence(&mut self) {
        let memory = &mut self.memory;
        let longest = memory.base.span().max(memory.latency_before.cost) * whole(8);
        let (patience, stall) = match memory.phase {
            Phase::Held if memory.silence + self.fresh.elapsed > longest => {
                // A queue would go on draining, so these calls wait for something else.
                (memory.stuck, memory.silence) = (self.in_use, Fixed::ZERO);
                return self.open();
            }
            Phase::Silent | Phase::Stalled => (memory.patience, memory.phase),
            _ if !memory.base.is_known() => (whole(5_000_000), Phase::Silent),
            // Without a sign of overload, a shorter silence is only a pause.
            Phase::Open | Phase::Wary => (longest.max(whole(500_000)), Phase::Silent),
            _ => (longest.max(whole(50_000)), Phase::Stalled),
        };
        let has_ended = self.fresh.time > Fixed::ZERO;
        if has_ended {
            memory.scouting = Fixed::ZERO;
        }
        // It takes several steps, so that a time without calls is not enough.
        memory.silence = memory.silence + self.fresh.elapsed.min(patience / whole(4));
        if memory.silence > patience {
            if memory.phase == stall && !has_ended {
                // Calls that never end hold every place, so only a new one can show a recovery.
                memory.scouting = self.in_use + Fixed::ONE;
            }
            memory.silence = Fixed::ZERO;
            memory.patience = (patience * percent(150)).min(whole(10_000_000).max(longest));
            self.move_to(AMPLE.min(self.memory.limit / whole(2)), stall);
        }
    }

    pub(super) fn recover(&mut self) {
        let memory = &mut self.memory;
        (memory.scouting, memory.trust) = Default::default();
        memory.latency_before = self.fresh.latency();
        let were_failing = memory.window.time - self.fresh.time > memory.window.held / whole(4);
        if were_failing || memory.phase == Phase::Stalled {
            self.move_to(self.in_use + AMPLE, Phase::Steady);
        } else if self.in_use > AMPLE + AMPLE {
            // New calls would queue behind the backlog.
            self.move_to(AMPLE, Phase::Held);
        } else {
            self.open();
        }
    }
}
