//! Names the sender that is refused the most, by Boyer and Moore's majority vote, and counts the
//! refusals for a full table, for which no sender is to blame.
//!
//! Everything is relaxed. A name is written a byte at a time, so it can be read torn, and is
//! therefore believed only if it has the leader's hash.

use super::key::{Sender, hash, sealed::Bytes};
use crate::{
    atomic::{AtomicU32, Relaxed},
    persist::{Reader, Shape, State, Writer},
};

/// The greatest lead, which is how many refusals it takes to outvote a flood that has ended.
const MAX_LEAD: u32 = (1 << LEAD_BITS) - 1;
const LEAD_BITS: u32 = 8;

#[derive(Debug)]
pub(super) struct Talker<K: Sender> {
    /// A [`Poll`].
    poll: AtomicU32,
    table_full: AtomicU32,
    name: <K::Bytes as Bytes>::Cells,
}

/// The low bits of the leader's hash, and by how many votes it leads: `hash:24 | lead:8`. Zero is
/// no leader.
#[derive(Clone, Copy)]
struct Poll(u32);

impl Poll {
    fn new(hash: u32, lead: u32) -> Self {
        Self(hash << LEAD_BITS | lead)
    }

    fn lead(self) -> u32 {
        self.0 & MAX_LEAD
    }

    fn is_led_by(self, hash: u32) -> bool {
        self.0 == Self::new(hash, self.lead()).0 && self.lead() > 0
    }

    /// `None` if the vote changes nothing.
    fn after_vote_for(self, hash: u32) -> Option<Self> {
        match (self.is_led_by(hash), self.lead()) {
            (true, MAX_LEAD..) => None,
            (true, lead) => Some(Self::new(hash, lead + 1)),
            (false, 0 | 1) => Some(Self::new(hash, 1)),
            (false, _) => Some(Self(self.0.wrapping_sub(1))),
        }
    }
}

impl<K: Sender> Talker<K> {
    const_fn! {
        pub(super) const fn new() -> Self {
            Self {
                poll: AtomicU32::new(0),
                table_full: AtomicU32::new(0),
                #[cfg(not(loom))]
                name: K::Bytes::CELLS,
                #[cfg(loom)]
                name: K::Bytes::cells(),
            }
        }
    }

    pub(super) fn count_table_full(&self) {
        self.table_full.fetch_add(1, Relaxed);
    }

    pub(super) fn table_full_count(&self) -> u32 {
        self.table_full.load(Relaxed)
    }

    pub(super) fn vote(&self, sender: K, hash: u32) {
        let _ = self.poll.fetch_update(Relaxed, Relaxed, |poll| {
            Poll(poll).after_vote_for(hash).map(|poll| poll.0)
        });
        // With each of its votes, as a caller who stalled here may have written over the name.
        if Poll(self.poll.load(Relaxed)).is_led_by(hash) {
            for (cell, &byte) in self.name.as_ref().iter().zip(sender.to_bytes().as_ref()) {
                cell.store(byte, Relaxed);
            }
        }
    }

    pub(super) fn leader(&self) -> Option<K> {
        let mut bytes = K::Bytes::ZEROS;
        for (byte, cell) in bytes.as_mut().iter_mut().zip(self.name.as_ref()) {
            *byte = cell.load(Relaxed);
        }
        let sender = K::from_bytes(bytes);
        Poll(self.poll.load(Relaxed))
            .is_led_by(hash(sender))
            .then_some(sender)
    }
}

/// It limits nobody, so it is not saved, and starts afresh.
impl<K: Sender> State for Talker<K> {
    fn describe(&self, _: &mut Shape) {}

    fn write_state(&self, _: &mut Writer<'_>) {}

    fn read_state(&self, _: &mut Reader<'_>) {
        self.poll.store(0, Relaxed);
        self.table_full.store(0, Relaxed);
    }
}
