//! Finds or makes a sender's one bucket, without a lock.
//!
//! A slot has its sender and its bucket in one word, so taking tokens and evicting are one CAS
//! each, and neither can miss the other. A new sender needs two steps, as racing callers can pick
//! different slots for it:
//!
//! 1. It **claims** a slot that is vacant, or whose bucket is full.
//! 2. Any of its callers **settles** the claim. If the sender has no other slot, the claim becomes
//!    its bucket. Otherwise it is vacated.
//!
//! # Orderings
//!
//! - Each CAS releases and each load acquires, so the counter is read later than it was for any
//!   word that has been seen.
//! - The fence before settling pairs with itself: of two claims, at least one sees the other.

use super::{
    key::HASH_BITS,
    word::{Slot, Status},
};
use crate::{
    atomic::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence},
    persist::{Kind, Reader, Shape, State, Writer},
    tick::{TickPace, TickRefusal, pace::Time},
};

/// How many slots a sender may use.
const WAYS: usize = 8;

#[derive(Debug)]
pub(super) struct Slots<'a, F> {
    pub(super) pace: TickPace,
    pub(super) read: F,
    pub(super) words: &'a [AtomicU64],
}

/// A slot as it was loaded.
#[derive(Clone, Copy)]
struct Seen<'a> {
    word: &'a AtomicU64,
    slot: Slot,
}

impl<'a> Seen<'a> {
    #[inline]
    fn load(word: &'a AtomicU64) -> Self {
        let slot = Slot(word.load(Acquire));
        Self { word, slot }
    }

    /// Fails if the slot has changed since.
    #[inline]
    fn replace(self, slot: Slot) -> bool {
        self.word
            .compare_exchange(self.slot.0, slot.0, Release, Relaxed)
            .is_ok()
    }
}

impl<F: Fn() -> u64> Slots<'_, F> {
    pub(super) fn take(&self, hash: u32, weight: u32) -> Result<(), TickRefusal> {
        self.charge(hash, self.pace.cost_of(weight).ok_or(TickRefusal::NEVER)?)
    }

    fn charge(&self, hash: u32, cost: Time) -> Result<(), TickRefusal> {
        loop {
            let Some(seen) = self.find(hash) else {
                self.claim(hash).map_err(TickRefusal::for_full_table)?;
                continue;
            };
            if seen.slot.status() == Status::Claimed && self.has_rival(seen, hash) {
                seen.replace(seen.slot.vacated());
                continue;
            }
            let now = self.now();
            let taken = self.pace.take(self.debt(seen.slot, now), cost, now);
            if seen.replace(Slot::held(hash, taken?)) {
                return Ok(());
            }
        }
    }

    pub(super) fn in_use(&self) -> usize {
        let slots = self.words.iter().map(Seen::load);
        slots
            .map(|seen| usize::from(self.debt(seen.slot, self.now()) > 0))
            .fold(0, usize::wrapping_add)
    }

    fn now(&self) -> Time {
        self.pace.time_at((self.read)())
    }

    fn debt(&self, slot: Slot, now: Time) -> Time {
        match slot.status() {
            Status::Held => self.pace.debt(slot.full_at(), now),
            Status::Vacant | Status::Claimed => 0,
        }
    }

    /// Loads each slot that the sender may use.
    fn ways(&self, hash: u32) -> impl Iterator<Item = Seen<'_>> {
        let ways = self.words.len().min(WAYS);
        let starts = (self.words.len() - ways) as u32;
        let start = (u64::from(hash) * (u64::from(starts) + 1)) >> HASH_BITS;
        let words = self.words.iter().skip(start as usize).take(ways);
        words.map(Seen::load)
    }

    /// The sender's slot. A claim comes before a bucket, so that no caller leaves its claim behind.
    fn find(&self, hash: u32) -> Option<Seen<'_>> {
        self.ways(hash)
            .filter(|seen| seen.slot.is_for(hash))
            .reduce(|first, later| match later.slot.status() {
                Status::Claimed => later,
                Status::Vacant | Status::Held => first,
            })
    }

    /// Tries to claim the first free slot. It is an error only if there is none.
    fn claim(&self, hash: u32) -> Result<(), TickRefusal> {
        let mut soonest = None;
        for seen in self.ways(hash) {
            if seen.slot.is_for(hash) {
                return Ok(());
            }
            let wait = match (seen.slot.status(), self.debt(seen.slot, self.now())) {
                // Its caller is about to settle it.
                (Status::Claimed, _) => 1,
                (_, 0) => {
                    seen.replace(seen.slot.claimed_by(hash));
                    return Ok(());
                }
                (_, debt) => debt,
            };
            soonest = Some(wait.min(soonest.unwrap_or(wait)));
        }
        Err(soonest.map_or(TickRefusal::NEVER, |wait| self.pace.refuse_for(wait)))
    }

    fn has_rival(&self, claim: Seen<'_>, hash: u32) -> bool {
        fence(SeqCst);
        self.ways(hash)
            .any(|seen| seen.slot.is_for(hash) && !core::ptr::eq(seen.word, claim.word))
    }
}

/// Saved as the debt and the hash of each sender that has a debt. Then a zero.
impl<F: Fn() -> u64> State for Slots<'_, F> {
    fn describe(&self, shape: &mut Shape) {
        self.pace.describe(Kind::Senders, shape);
        shape.add(Kind::Senders, &[self.words.len() as u64]);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        for Seen { slot, .. } in self.words.iter().map(Seen::load) {
            if let debt @ 1.. = self.debt(slot, self.now()) {
                writer.put(debt.into());
                writer.put(slot.hash().into());
            }
        }
        writer.put(0);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        for word in self.words {
            let _ = word.fetch_update(Release, Relaxed, |slot| Some(Slot(slot).vacated().0));
        }
        // In the order of their slots, so each finds one free that is no later than it had.
        while let debt @ 1.. = reader.get() {
            let hash = reader.get_up_to((1 << HASH_BITS) - 1);
            let _ = self.charge(hash, self.pace.debt_left(debt, reader));
        }
    }
}
