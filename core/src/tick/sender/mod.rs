//! A token bucket for each sender, in a fixed size.

mod key;
mod slots;
mod talker;
mod word;

pub use key::Sender;

use self::{slots::Slots, talker::Talker};
use super::{TickPace, TickRefusal};
use crate::{
    atomic::AtomicU64,
    limit::detached::Word,
    persist::{State, by_parts},
};

/// Gives each sender a token bucket of its own, on a [counter's ticks](super#the-counter).
///
/// ```
/// use leapstat::Pace;
/// use leapstat::tick::{SenderLimit, Senders, TickPace};
///
/// fn read_millis() -> u64 {
///     // The milliseconds so far.
/// #   0
/// }
///
/// const PACE: TickPace = TickPace::new(Pace::per_second(10).with_burst(2), 1_000);
/// static SENDERS: Senders<u16, 64> = Senders::new();
/// static FRAMES: SenderLimit<u16> = SenderLimit::new(PACE, read_millis, &SENDERS);
///
/// let admit = |sender| FRAMES.try_acquire(sender, 1).is_ok();
/// assert_eq!([7, 7, 7, 8].map(admit), [true, true, false, true]);
/// assert_eq!(FRAMES.top_talker(), Some(7));
/// ```
///
/// # Room
///
/// A sender needs a slot only until its bucket is full again, and is never evicted sooner. So the
/// slots that are [in use](Self::in_use) follow the traffic, however many senders there are: on
/// average, they are the tokens taken a second, divided by one sender's rate.
///
/// A sender may use any of eight slots. If all are in use, it is refused until one is free. Have
/// three times as many slots as are in use, and that is rare, unless a flood forges many senders.
/// Such a refusal [says so](TickRefusal::is_table_full), and is [counted](Self::table_full_count).
///
/// Senders are told apart by a 30-bit hash, which has no secret. Two that collide share a bucket,
/// so neither exceeds the limit.
#[derive(Debug)]
pub struct SenderLimit<'a, K: Sender, F = fn() -> u64> {
    slots: Slots<'a, F>,
    talker: &'a Talker<K>,
}

/// What changes in one [`SenderLimit`]: `N` slots of eight bytes, and the top talker. It starts as
/// zeros.
#[derive(Debug)]
pub struct Senders<K: Sender, const N: usize> {
    slots: [AtomicU64; N],
    talker: Talker<K>,
}

impl<K: Sender, const N: usize> Senders<K, N> {
    const_fn! {
        /// A table without a sender.
        pub const fn new() -> Self {
            Self { slots: repeat![AtomicU64::new(0); N], talker: Talker::new() }
        }
    }
}

impl<K: Sender, const N: usize> Default for Senders<K, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, K: Sender, F: Fn() -> u64> SenderLimit<'a, K, F> {
    /// A limit on the counter that `read` returns. No limit of another pace may share `senders`.
    pub const fn new<const N: usize>(pace: TickPace, read: F, senders: &'a Senders<K, N>) -> Self {
        Self {
            slots: Slots {
                pace,
                read,
                words: &senders.slots,
            },
            talker: &senders.talker,
        }
    }

    /// The same limit, with slots whose number is known only at run time. They start as zeros.
    ///
    /// This is for `leapstat-c`. It is outside semver.
    #[doc(hidden)]
    pub fn with_slots(mut self, words: &'a [Word]) -> Self {
        self.slots.words = words;
        self
    }

    /// Takes `weight` tokens from the bucket of `sender`, if it has that many.
    ///
    /// # Errors
    ///
    /// If it does not, or there is no [room](Self#room) for the sender.
    pub fn try_acquire(&self, sender: K, weight: u32) -> Result<(), TickRefusal> {
        let hash = key::hash(sender);
        self.slots.take(hash, weight).inspect_err(|refusal| {
            if refusal.is_table_full() {
                self.talker.count_table_full();
            } else {
                self.talker.vote(sender, hash);
            }
        })
    }

    /// How many calls have been refused because there was no [room](Self#room) for their sender.
    ///
    /// A flood of forged senders raises this, while no one of them becomes the
    /// [top talker](Self::top_talker). The count wraps at 2³², and is not saved.
    pub fn table_full_count(&self) -> u32 {
        self.talker.table_full_count()
    }

    /// The sender that has gone over its limit the most of late; `None` if none ever has.
    ///
    /// A sender that has most of the refusals is the one named, and a flood that has ended is
    /// outvoted by 255 newer ones. If no sender has most, it is one of those that were refused.
    /// While a new name is being written, there is none.
    pub fn top_talker(&self) -> Option<K> {
        self.talker.leader()
    }

    /// How many slots have a sender whose bucket is not full.
    pub fn in_use(&self) -> usize {
        self.slots.in_use()
    }
}

impl<K: Sender, F: Fn() -> u64> State for SenderLimit<'_, K, F> {
    by_parts!(|self| [&self.slots], [self.talker]);
}
