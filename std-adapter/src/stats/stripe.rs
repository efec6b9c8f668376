//! Spare nodes for contended statistics, and how threads spread over them.
//!
//! All orderings here are relaxed. These words only steer threads apart: any choice of stripe counts
//! correctly.

use std::{
    cell::Cell,
    num::NonZero,
    sync::OnceLock,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    thread,
};

use leapstat::Node;

use super::contention::Contention;

/// How many stripes an engine can have in all, at 4 KiB each.
const MAX_STRIPES: usize = 256;
const MAX_STRIPES_PER_SET: usize = 16;

/// A node, on cache lines of its own.
#[derive(Default)]
#[repr(C, align(64))]
pub(super) struct Stripe {
    pub(super) signs: Signs,
    pub(super) node: Node,
}

/// Fills half a cache line. The node's gauges fill the rest, so each bucket gets exactly one.
#[derive(Default)]
#[repr(align(32))]
pub(super) struct Signs {
    last_thread: AtomicU32,
    /// Whether to go elsewhere, for a stripe that is not the pool's.
    pub(super) contention: Contention,
}

impl Stripe {
    /// Notes that `visitor` is here, and says whether another thread was here last.
    #[inline]
    pub(super) fn changes_hands(&self, visitor: Visitor) -> bool {
        let changes = self.signs.last_thread.load(Relaxed) != visitor.thread;
        if changes {
            self.signs.last_thread.store(visitor.thread, Relaxed);
        }
        changes
    }
}

/// A stripe of the pool, or else a node's own. A call ends on the stripe that it started on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StripeId(pub(crate) u16);

impl StripeId {
    pub(crate) const OWN: Self = Self(u16::MAX);
}

/// A run of the pool's stripes, lent to one node.
#[derive(Clone, Copy)]
pub(super) struct SetId(pub(super) u8);

/// A set is allocated when it is first lent.
pub(crate) struct StripePool {
    sets: Box<[Set]>,
    /// A power of two.
    per_set: usize,
}

#[derive(Default)]
struct Set {
    stripes: OnceLock<Box<[Stripe]>>,
    is_lent: AtomicBool,
}

impl StripePool {
    pub(crate) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let per_set = cores.next_power_of_two().clamp(2, MAX_STRIPES_PER_SET);
        Self {
            sets: (0..MAX_STRIPES / per_set).map(|_| Set::default()).collect(),
            per_set,
        }
    }

    pub(super) fn lend(&self) -> Option<SetId> {
        let take = |set: &Set| !set.is_lent.load(Relaxed) && !set.is_lent.swap(true, Relaxed);
        let set = self.sets.iter().position(take)?;
        let stripes = || (0..self.per_set).map(|_| Stripe::default()).collect();
        self.sets[set].stripes.get_or_init(stripes);
        Some(SetId(set as u8))
    }

    /// Whatever the stripes have counted must have left their windows.
    pub(super) fn take_back(&self, SetId(set): SetId) {
        self.sets[usize::from(set)].is_lent.store(false, Relaxed);
    }

    #[inline]
    pub(super) fn set(&self, SetId(set): SetId) -> &[Stripe] {
        self.sets[usize::from(set)]
            .stripes
            .get()
            .expect("a set that was lent has stripes")
    }

    /// The stripe of `set` that `visitor` prefers. If it meets another thread there, it moves on.
    #[inline]
    pub(super) fn pick(&self, set: SetId, visitor: Visitor) -> StripeId {
        let index = visitor.probe as usize & (self.per_set - 1);
        if self.set(set)[index].changes_hands(visitor) {
            visitor.move_on();
        }
        StripeId(u16::from_be_bytes([set.0, index as u8]))
    }

    #[inline]
    pub(super) fn get(&self, StripeId(id): StripeId) -> &Stripe {
        let [set, index] = id.to_be_bytes();
        &self.set(SetId(set))[usize::from(index)]
    }
}

/// A thread, and a random number by which it chooses stripes, as in Java's `LongAdder`.
#[derive(Clone, Copy)]
pub(super) struct Visitor {
    thread: u32,
    probe: u32,
}

thread_local! {
    static VISITOR: Cell<Visitor> = const { Cell::new(Visitor { thread: 0, probe: 0 }) };
}

impl Visitor {
    #[inline]
    pub(super) fn current() -> Self {
        let visitor = VISITOR.get();
        if visitor.thread == 0 {
            Self::first_visit()
        } else {
            visitor
        }
    }

    #[cold]
    fn first_visit() -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(1);
        let thread = THREADS.fetch_add(1, Relaxed);
        let visitor = Self {
            thread,
            probe: thread,
        };
        VISITOR.set(visitor);
        visitor
    }

    /// One step of xorshift, so that two threads that collide do not move in step.
    fn move_on(mut self) {
        self.probe ^= self.probe << 13;
        self.probe ^= self.probe >> 17;
        self.probe ^= self.probe << 5;
        VISITOR.set(self);
    }
}
