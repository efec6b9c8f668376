//! Notices that threads contend for a node, and then points them to a set of stripes.
//!
//! Relaxed throughout, for the reason given in [`stripe`](super::stripe).

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use leapstat::Instant;

use super::stripe::{SetId, StripePool};

/// A node counts as contended when it changes threads this often within one millisecond.
const CONTENDED_HANDOVERS: u32 = 64;

#[derive(Default)]
pub(super) struct Detour {
    /// One more than a [`SetId`], once the pool has lent one.
    set: AtomicU8,
    /// `millisecond:24 | handovers:8`. A lost update only delays striping.
    contention: AtomicU32,
}

impl Detour {
    #[inline]
    pub(super) fn set(&self) -> Option<SetId> {
        self.set.load(Relaxed).checked_sub(1).map(SetId)
    }

    /// Counts a change of threads, and borrows a set from `pool` if that is one too many.
    #[cold]
    pub(super) fn note_handover(&self, pool: &StripePool, now: Instant) {
        let millisecond = (now.as_millis() as u32) << u8::BITS;
        let so_far = self.contention.load(Relaxed).wrapping_sub(millisecond);
        let handovers = if so_far < CONTENDED_HANDOVERS {
            so_far + 1
        } else {
            1
        };
        self.contention.store(millisecond + handovers, Relaxed);

        if handovers == CONTENDED_HANDOVERS
            && let Some(set) = pool.lend()
            && let Err(_) = self.set.compare_exchange(0, set.0 + 1, Relaxed, Relaxed)
        {
            pool.take_back(set);
        }
    }
}
