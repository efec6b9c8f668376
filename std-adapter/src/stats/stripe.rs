//! Spare nodes for contended statistics, and how threads spread over them.
//!
//! All orderings here are relaxed. These words only steer threads apart: any choice of stripe counts
//! correctly, and every stripe exists before any thread can see the pool.

use std::{
    cell::Cell,
    num::NonZero,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    thread,
};

use leapstat::Node;

use super::detour::Detour;

/// How many nodes of an engine can be striped at once.
const SETS: usize = 16;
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
    pub(super) detour: Detour,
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
pub(crate) struct StripeId(u16);

impl StripeId {
    pub(crate) const OWN: Self = Self(u16::MAX);
}

/// A run of the pool's stripes, lent to one node.
#[derive(Clone, Copy)]
pub(super) struct SetId(pub(super) u8);

/// Allocated with the engine, so that no call allocates.
pub(crate) struct StripePool {
    stripes: Box<[Stripe]>,
    /// A power of two.
    per_set: usize,
    lent: [AtomicBool; SETS],
}

impl StripePool {
    pub(crate) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let per_set = cores.next_power_of_two().clamp(2, MAX_STRIPES_PER_SET);
        Self {
            stripes: (0..SETS * per_set).map(|_| Stripe::default()).collect(),
            per_set,
            lent: Default::default(),
        }
    }

    pub(super) fn lend(&self) -> Option<SetId> {
        let take = |lent: &AtomicBool| !lent.load(Relaxed) && !lent.swap(true, Relaxed);
        self.lent.iter().position(take).map(|set| SetId(set as u8))
    }

    /// Whatever the stripes have counted must have left their windows.
    pub(super) fn take_back(&self, SetId(set): SetId) {
        self.lent[usize::from(set)].store(false, Relaxed);
    }

    pub(super) fn set(&self, SetId(set): SetId) -> &[Stripe] {
        &self.stripes[usize::from(set) * self.per_set..][..self.per_set]
    }

    /// The stripe of `set` that `visitor` prefers. If it meets another thread there, it moves on.
    #[inline]
    pub(super) fn pick(&self, SetId(set): SetId, visitor: Visitor) -> StripeId {
        let index = usize::from(set) * self.per_set + (visitor.probe as usize & (self.per_set - 1));
        if self.stripes[index].changes_hands(visitor) {
            visitor.move_on();
        }
        StripeId(index as u16)
    }

    #[inline]
    pub(super) fn get(&self, StripeId(index): StripeId) -> &Stripe {
        &self.stripes[usize::from(index)]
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
