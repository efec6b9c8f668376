//! Finds the cell for a time. Every windowed count in the crate goes through this view.

use core::{marker::PhantomData, ops::RangeInclusive};

use super::{AsCell, BucketLength, BucketNumber, OwnedCell, Row, cell::Cell, word::Header};
use crate::{
    atomic::{Acquire, AtomicU32, Release},
    time::Instant,
};

/// Cells of which bucket `n` uses the one at `n` modulo their number. With none, it counts nothing.
pub(crate) struct Ring<'a, R, C = OwnedCell<R>> {
    pub(crate) bucket: BucketLength,
    pub(crate) cells: &'a [C],
    /// The index of the cell last written, which spares most calls a division. It is a guess,
    /// checked against that cell's header. Its store releases and its load acquires, or that header
    /// could still read as a new cell's, which claims bucket 0 wherever it is in the ring.
    hint: &'a AtomicU32,
    row: PhantomData<R>,
}

impl<R, C> Clone for Ring<'_, R, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, C> Copy for Ring<'_, R, C> {}

/// A cell that has been brought up to some time, ready for writing.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    cell: Cell<'a>,
    header: Header,
}

impl Writer<'_> {
    #[inline]
    pub(crate) fn add(self, event: usize, amount: u64) {
        self.cell.add(self.header, event, amount);
    }

    #[inline]
    pub(crate) fn raise(self, event: usize, value: u64) {
        self.cell.raise(self.header, event, value);
    }
}

impl<'a, R: Row, C: AsCell> Ring<'a, R, C> {
    #[inline(always)]
    pub(crate) fn new(bucket: BucketLength, cells: &'a [C], hint: &'a AtomicU32) -> Self {
        Self {
            bucket,
            cells,
            hint,
            row: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn each_cell(self) -> impl Iterator<Item = Cell<'a>> {
        self.cells.iter().map(C::as_cell)
    }

    /// The bucket of `now`, or the newer one that has taken over its cell.
    #[cfg_attr(target_has_atomic = "64", inline(always))]
    #[cfg_attr(not(target_has_atomic = "64"), inline)]
    pub(crate) fn writer(self, now: Instant) -> Option<Writer<'a>> {
        let mut cell = self.cells.get(self.hint.load(Acquire) as usize)?;
        let mut header = cell.as_cell().header();
        if !self.bucket.contains(header.number(), now) {
            (cell, header) = Self::advance(self.bucket, self.cells, self.hint, now)?;
        }
        let cell = cell.as_cell();
        Some(Writer { cell, header })
    }

    /// Takes the fields apart, so that the hot path need not build a `Ring` in memory to call it.
    #[cold]
    fn advance(
        bucket: BucketLength,
        cells: &'a [C],
        hint: &AtomicU32,
        now: Instant,
    ) -> Option<(&'a C, Header)> {
        let number = bucket.number_at(now);
        let index = number.checked_rem(cells.len() as u64)?;
        let header = cells.get(index as usize)?.as_cell().advance_to(number);
        hint.store(index as u32, Release);
        Some((cells.get(index as usize)?, header))
    }

    #[inline]
    pub(crate) fn add(self, event: usize, amount: u64, now: Instant) {
        if let Some(writer) = self.writer(now) {
            writer.add(event, amount);
        }
    }

    /// Undoes an add made at `time`, if its bucket is still there.
    pub(crate) fn take_back(self, event: usize, amount: u64, time: Instant) {
        let number = self.bucket.number_at(time);
        if let Some(cell) = self.cell_of(number) {
            cell.update(event, |held, count| {
                (held == number).then(|| count.saturating_sub(amount))
            });
        }
    }

    /// Empties every cell, but none once `allowed` has stopped holding.
    pub(crate) fn clear_while(self, allowed: impl Fn() -> bool) {
        for cell in self.each_cell() {
            // Loaded before asking: if anyone else empties the cell after that, the reset fails.
            let header = cell.header();
            if !allowed() {
                return;
            }
            cell.reset(header, header.number());
        }
    }

    /// The numbers of the buckets in the window that ends at `now`.
    pub(crate) fn window(self, now: Instant) -> RangeInclusive<BucketNumber> {
        let current = self.bucket.number_at(now);
        current
            .wrapping_add(1)
            .saturating_sub(self.cells.len() as u64)..=current
    }

    /// One bucket's counts; zeros if no cell holds it.
    pub(crate) fn counts_of(self, number: BucketNumber) -> R {
        self.cell_of(number)
            .and_then(|cell| cell.read(|held| held == number))
            .unwrap_or(R::ZEROS)
    }

    /// The counts of each stored bucket among `numbers`, in no particular order.
    pub(crate) fn counts_in(
        self,
        numbers: RangeInclusive<BucketNumber>,
    ) -> impl Iterator<Item = R> {
        self.each_cell()
            .filter_map(move |cell| cell.read(|held| numbers.contains(&held)))
    }

    /// Each event's total over the buckets among `numbers`.
    pub(crate) fn sums(self, numbers: RangeInclusive<BucketNumber>) -> R {
        let mut sums = R::ZEROS;
        for counts in self.counts_in(numbers) {
            for (sum, count) in sums.as_mut().iter_mut().zip(counts.as_ref()) {
                *sum = sum.saturating_add(*count);
            }
        }
        sums
    }

    /// One event's total over the buckets among `numbers`.
    pub(crate) fn sum(self, event: usize, numbers: &RangeInclusive<BucketNumber>) -> u64 {
        self.each_cell()
            .filter_map(|cell| cell.read_one(event, |held| numbers.contains(&held)))
            .fold(0, u64::saturating_add)
    }

    fn cell_of(self, number: BucketNumber) -> Option<Cell<'a>> {
        let index = number.checked_rem(self.cells.len() as u64)?;
        self.cells.get(index as usize).map(C::as_cell)
    }
}
