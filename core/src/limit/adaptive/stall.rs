//! What the limit does while no call succeeds.

use super::{
    control::{INITIAL, Step},
    fixed::{Fixed, percent, whole},
    memory::Phase,
};
use crate::time::Instant;

impl Step<'_> {
    /// Halves the limit whenever no call has succeeded for too long.
    pub(super) fn endure_silence(&mut self) {
        let has_ended = self.fresh.time > Fixed::ZERO;
        let memory = &mut *self.memory;
        let span = memory.base.span();
        if has_ended {
            memory.scouting = 0;
        }
        if memory.stall_at == Instant::ZERO {
            memory.patience = match span {
                Fixed::ZERO => whole(5_000_000),
                span => (span.max(memory.recent.latency().cost) * whole(8)).max(whole(50_000)),
            };
        } else if self.now > memory.stall_at {
            if memory.phase != Phase::Stalled {
                memory.limit_before = memory.limit;
            } else if !has_ended {
                // Calls that never end hold every place, so only a new one can show a recovery.
                memory.scouting = self.in_use.round().saturating_add(1);
            }
            (memory.limit, memory.phase) = (memory.limit / whole(2), Phase::Stalled);
            memory.patience = (memory.patience * percent(150)).min(whole(10_000_000).max(span));
        } else {
            return;
        }
        self.memory.stall_at = self.after(self.memory.patience);
    }

    pub(super) fn recover(&mut self) {
        let memory = &mut *self.memory;
        let fresh_start = memory.limit_before.min(whole(INITIAL.into()));
        let limit = memory.limit.max(fresh_start).max(self.in_use + whole(2));
        (memory.stuck, memory.scouting) = (self.in_use, 0);
        self.move_to(limit, Phase::Steady, Fixed::ZERO);
    }
}
