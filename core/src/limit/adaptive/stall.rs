//! What the limit does while no call succeeds.

use super::{
    control::Step,
    fixed::{Fixed, percent, whole},
    memory::Phase,
    tally::Tally,
};
use crate::time::Instant;

/// The limit from which a stall starts if there was none, and to which it returns.
const AMPLE: Fixed = whole(20);

impl Step<'_> {
    /// Halves the limit whenever no call has succeeded for too long.
    pub(super) fn endure_silence(&mut self) {
        let has_ended = self.fresh.time > Fixed::ZERO;
        if self.memory.phase == Phase::Held && !has_ended {
            return;
        }
        let memory = &mut *self.memory;
        let (span, is_failing) = (
            memory.base.span(),
            memory.recent.time > memory.recent.held / whole(4),
        );
        if has_ended {
            memory.scouting = 0;
        }
        if memory.stall_at == Instant::ZERO {
            // Without a sign of overload, a shorter silence is only a pause.
            let least = whole(if memory.phase == Phase::Open {
                500_000
            } else {
                50_000
            });
            memory.patience = match span {
                Fixed::ZERO => whole(5_000_000),
                span => (span.max(memory.recent.latency().cost) * whole(8)).max(least),
            };
        } else if self.now > memory.stall_at {
            if memory.phase != Phase::Stalled {
                if memory.phase == Phase::Open {
                    memory.limit = memory.limit.min(if is_failing {
                        AMPLE
                    } else {
                        self.in_use.max(AMPLE)
                    });
                }
                (memory.limit_before, memory.recent) = (memory.limit, Tally::default());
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
        (memory.stuck, memory.scouting) = (self.in_use, 0);
        // Few calls have timed out, so they may only have been slow.
        if memory.recent.time - self.fresh.time <= memory.recent.held / whole(4) {
            (memory.base, memory.trust, memory.anchor) =
                (self.fresh.latency(), Fixed::ZERO, Fixed::ZERO);
            return self.open();
        }
        let fresh_start = memory.limit_before.min(AMPLE);
        let limit = memory.limit.max(fresh_start).max(self.in_use + whole(2));
        self.move_to(limit, Phase::Steady, Fixed::ZERO);
    }
}
