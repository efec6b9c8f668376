//! Notices that threads contend for a node, and then points them to a set of stripes.

use std::sync::atomic::{
    AtomicU8, AtomicU32,
    Ordering::{Acquire, Relaxed, Release},
};

use leapstat::Instant;

use super::stripe::{SetId, StripePool};

/// A node counts as contended when it changes threads this often within one period of 33 ms.
const CONTENDED_HANDOVERS: u32 = 64;

#[derive(Default)]
pub(super) struct Contention {
    /// One more than a [`SetId`], once the pool has lent one. Its store releases and its load
    /// acquires, which publishes the set's stripes.
    set: AtomicU8,
    /// `period:24 | handovers:8`. Relaxed: a lost update only delays striping.
    handovers: AtomicU32,
}

impl Contention {
    #[inline]
    pub(super) fn set(&self) -> Option<SetId> {
        self.set.load(Acquire).checked_sub(1).map(SetId)
    }

    /// Counts a change of threads, and borrows a set from `pool` if that is one too many.
    #[cold]
    pub(super) fn note_handover(&self, pool: &StripePool, now: Instant) {
        let period = ((now.as_micros() >> 15) as u32) << u8::BITS;
        let so_far = self.handovers.load(Relaxed).wrapping_sub(period);
        let handovers = if so_far < CONTENDED_HANDOVERS {
            so_far + 1
        } else {
            1
        };
        self.handovers.store(period + handovers, Relaxed);

        if handovers == CONTENDED_HANDOVERS
            && let Some(set) = pool.lend()
            && let Err(_) = self.set.compare_exchange(0, set.0 + 1, Release, Relaxed)
        {
            pool.take_back(set);
        }
    }
}
