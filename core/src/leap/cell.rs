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
    BucketNumber, Position, Row, Span,
    word::{Counter, Header, Rise},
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

    /// Empties the cell for bucket `number`, unless someone else has emptied it since `header`.
    /// Returns whether it did.
    pub(super) fn reset(self, header: Header, number: BucketNumber) -> bool {
        for counter in self.counters {
            // The sweep: adding nothing brings a counter up to date.
            rise(self.header, counter, Rise::by(0));
        }
        let next = header.reset_to(number);
        self.header
            .compare_exchange(header.0, next.0, Release, Relaxed)
            .is_ok()
    }

    /// Adds to the bucket that the cell holds. With a `header` that it has had, that is quicker.
    #[inline]
    pub(super) fn add(self, header: Option<Header>, event: usize, amount: u64) {
        let Some(counter) = self.counters.get(event) else {
            return;
        };
        if let Some(header) = header.filter(|_| amount <= Counter::MAX_BLIND_ADD) {
            // Adding before looking moves a contended cache line once instead of twice.
            let before = Counter(counter.fetch_add(Counter::increment(amount), Release));
            if !before.is_behind(header) && !before.is_saturated() {
                return;
            }
            // The add went to a count that nobody reads, or must be cut back to the maximum.
            // Uncut, it would wrap after 2²³ more adds: too many for loom, so a stress test shows it.
        }
        rise(self.header, counter, Rise::by(amount));
    }

    /// Raises a counter to `value`, if it is lower. With a `header` that the cell has had, that is
    /// quicker.
    #[inline]
    pub(super) fn raise(self, header: Option<Header>, event: usize, value: u64) {
        let Some(counter) = self.counters.get(event) else {
            return;
        };
        if header.is_none_or(|header| Counter(counter.load(Relaxed)).count_in(header) < value) {
            rise(self.header, counter, Rise::to(value));
        }
    }

    /// Lowers a count by `amount`, if the cell still holds bucket `number`.
    pub(super) fn take_back(self, number: BucketNumber, event: usize, amount: u64) {
        let lowered = |counter: Counter, header: Header| match header.number() == number {
            true => Counter::new(counter.count_in(header).saturating_sub(amount), header),
            false => counter,
        };
        if let Some(counter) = self.counters.get(event) {
            update(self.header, counter, lowered);
        }
    }

    /// Finds where the cell's bucket lies, and copies the counts of event `first` and those after it.
    /// For a bucket before `span`, `counts` mean nothing.
    #[inline(always)]
    pub(super) fn read(self, span: &Span, first: usize, counts: &mut [u64]) -> Position {
        let counters = self
            .counters
            .get(first..)
            .and_then(|rest| rest.get(..counts.len()));
        let Some(counters) = counters else {
            return Position::Before;
        };
        loop {
            if let Some(position) = try_read(self.header, counters, span, counts) {
                return position;
            }
        }
    }
}

/// One attempt of [`Cell::read`]. `None` if the cell was reset meanwhile.
#[cfg_attr(target_has_atomic = "64", inline(always))]
fn try_read(
    word: &AtomicU64,
    counters: &[AtomicU64],
    span: &Span,
    counts: &mut [u64],
) -> Option<Position> {
    let header = Header(word.load(Acquire));
    let position = span.position_of(header.number());
    if position == Position::Before {
        return Some(position);
    }
    for (count, counter) in counts.iter_mut().zip(counters) {
        *count = Counter(counter.load(Acquire)).count_in(header);
    }
    // After a reset, a counter of the old generation can hold adds meant for the new one.
    (word.load(Acquire) == header.0).then_some(position)
}

/// Takes a cell's words apart, so that the hot path need not build a `Cell` in memory to call it.
#[cfg_attr(target_has_atomic = "64", cold)]
#[inline(never)]
fn rise(header: &AtomicU64, counter: &AtomicU64, rise: Rise) {
    update(header, counter, |counter, header| {
        Counter::new(rise.applied_to(counter.count_in(header)), header)
    });
}

/// Replaces a counter with what `next` makes of it and of its cell's header, unless that is the same.
#[inline]
fn update(header: &AtomicU64, counter: &AtomicU64, next: impl Fn(Counter, Header) -> Counter) {
    let _ = counter.fetch_update(Release, Acquire, |word| {
        // Loaded after the counter, so it is not older than it. If it is newer by more than one
        // generation, a sweep has changed the counter and the CAS fails.
        let header = Header(header.load(Acquire));
        Some(next(Counter(word), header).0).filter(|&new| new != word)
    });
}
