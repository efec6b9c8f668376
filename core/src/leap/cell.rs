//! One bucket's counters, and the reset that reuses them without a lock.
//!
//! The reset is a single CAS that gives the header the next generation: every counter is then
//! *behind*, and reads as zero until someone brings it up to date. A counter is never more than one
//! generation behind, because a sweep comes before each reset.
//!
//! # Orderings
//!
//! Every write releases, for two pairings:
//!
//! - The reset's release publishes the sweep, so whoever acquires a header finds no counter more
//!   than one generation behind it.
//! - A counter's release publishes the header that its writer saw, so whoever acquires a counter
//!   and then loads the header again notices any reset that came before the write.

use super::{
    BucketNumber, Row,
    word::{Counter, Header},
};
use crate::atomic::{Acquire, AtomicU64, Relaxed, Release};

/// The words of one cell, wherever they lie.
#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    header: &'a AtomicU64,
    counters: &'a [AtomicU64],
}

/// Storage for a cell.
pub(crate) trait AsCell {
    fn as_cell(&self) -> Cell<'_>;
}

/// `repr(C)` keeps the header next to the first, busiest counters.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct OwnedCell<R: Row> {
    header: AtomicU64,
    counters: R::Counters,
}

impl<R: Row> OwnedCell<R> {
    const_fn! {
        pub(crate) const fn new() -> Self {
            Self {
                header: AtomicU64::new(0),
                #[cfg(not(loom))]
                counters: R::COUNTERS,
                #[cfg(loom)]
                counters: R::counters(),
            }
        }
    }
}

impl<R: Row> AsCell for OwnedCell<R> {
    #[inline(always)]
    fn as_cell(&self) -> Cell<'_> {
        Cell {
            header: &self.header,
            counters: self.counters.as_ref(),
        }
    }
}

/// A header, and then the counters.
impl<const WORDS: usize> AsCell for [AtomicU64; WORDS] {
    #[inline(always)]
    fn as_cell(&self) -> Cell<'_> {
        Cell {
            header: &self[0],
            counters: &self[1..],
        }
    }
}

impl Cell<'_> {
    #[inline]
    pub(super) fn header(self) -> Header {
        Header(self.header.load(Acquire))
    }

    /// Makes the cell hold bucket `number`, unless it holds that or a newer one already.
    pub(super) fn advance_to(self, number: BucketNumber) -> Header {
        loop {
            let header = self.header();
            if header.number() >= number {
                return header;
            }
            self.reset(header, number);
        }
    }

    /// Empties the cell for bucket `number`, unless someone else has emptied it since `header`.
    /// Returns whether it did.
    pub(super) fn reset(self, header: Header, number: BucketNumber) -> bool {
        let empty = Counter::new(0, header.generation()).0;
        for counter in self.counters {
            // The sweep. It retries, as a stalled add can still change a counter that is behind.
            let _ = counter.fetch_update(Release, Relaxed, |word| {
                Counter(word).is_behind(header).then_some(empty)
            });
        }
        let next = header.reset_to(number);
        self.header
            .compare_exchange(header.0, next.0, Release, Relaxed)
            .is_ok()
    }

    /// Adds to the bucket of `header`, or to a newer one if the cell has been reset since.
    #[inline]
    pub(super) fn add(self, header: Header, event: usize, amount: u64) {
        let Some(counter) = self.counters.get(event) else {
            return;
        };
        if amount > Counter::MAX_BLIND_ADD {
            return add_by_cas(self.header, counter, amount);
        }
        // Adding before looking moves a contended cache line once instead of twice.
        let before = Counter(counter.fetch_add(Counter::increment(amount), Release));
        if before.is_behind(header) || before.is_saturated() {
            // The add went to a count that nobody reads, or must be cut back to the maximum.
            // Uncut, it would wrap after 2²³ more adds: too many for loom, so a stress test shows it.
            add_by_cas(self.header, counter, amount);
        }
    }

    /// Raises a counter to `value`, if it is lower.
    #[inline]
    pub(super) fn raise(self, header: Header, event: usize, value: u64) {
        let is_lower =
            |counter: &&AtomicU64| Counter(counter.load(Relaxed)).count_in(header) < value;
        if let Some(counter) = self.counters.get(event).filter(is_lower) {
            update(self.header, counter, move |_, count| {
                (count < value).then_some(value)
            });
        }
    }

    /// Replaces a count with what `next` makes of the cell's bucket number and that count.
    #[inline]
    pub(super) fn update(self, event: usize, next: impl Fn(BucketNumber, u64) -> Option<u64>) {
        if let Some(counter) = self.counters.get(event) {
            update(self.header, counter, next);
        }
    }

    /// The counts of the cell's bucket, if `wanted` accepts its number.
    #[inline]
    pub(super) fn read<R: Row>(self, wanted: impl Fn(BucketNumber) -> bool) -> Option<R> {
        self.read_with(wanted, |header| {
            let mut counts = R::ZEROS;
            for (count, counter) in counts.as_mut().iter_mut().zip(self.counters) {
                *count = Counter(counter.load(Acquire)).count_in(header);
            }
            counts
        })
    }

    /// One of those counts, for a row that is too long to copy.
    #[inline]
    pub(super) fn read_one(
        self,
        event: usize,
        wanted: impl Fn(BucketNumber) -> bool,
    ) -> Option<u64> {
        let counter = self.counters.get(event)?;
        self.read_with(wanted, |header| {
            Counter(counter.load(Acquire)).count_in(header)
        })
    }

    #[inline]
    fn read_with<T>(
        self,
        wanted: impl Fn(BucketNumber) -> bool,
        load: impl Fn(Header) -> T,
    ) -> Option<T> {
        let mut header = self.header();
        while wanted(header.number()) {
            let counts = load(header);
            // After a reset, a counter of the old generation can hold adds meant for the new one.
            match self.header() {
                unchanged if unchanged == header => return Some(counts),
                reset => header = reset,
            }
        }
        None
    }
}

#[cold]
fn add_by_cas(header: &AtomicU64, counter: &AtomicU64, amount: u64) {
    update(header, counter, |_, count| {
        Some(count.saturating_add(amount))
    });
}

/// Takes a cell's words apart, so that the hot path need not build a `Cell` in memory to call it.
#[inline(never)]
fn update(
    header: &AtomicU64,
    counter: &AtomicU64,
    next: impl Fn(BucketNumber, u64) -> Option<u64>,
) {
    let _ = counter.fetch_update(Release, Acquire, |word| {
        // Loaded after the counter, so it is not older than it. If it is newer by more than one
        // generation, a sweep has changed the counter and the CAS fails.
        let header = Header(header.load(Acquire));
        let count = next(header.number(), Counter(word).count_in(header))?;
        Some(Counter::new(count, header.generation()).0)
    });
}
