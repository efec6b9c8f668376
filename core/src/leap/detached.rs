//! A leap array whose shape is known only at run time, in words that the caller keeps.
//!
//! This is for `leapstat-c`. It is outside semver.

use super::{Ring, Window};
use crate::{
    atomic::{AtomicU32, AtomicU64},
    persist::{State, by_parts},
    time::Instant,
};

/// Where one event was last counted. It starts as zero.
pub type Hint = AtomicU32;

/// One event's count in one bucket, after the header that says which bucket. It starts as zeros.
pub type EventCell = [AtomicU64; 2];

/// Counts numbered events as a [`LeapArray`](super::LeapArray) does, with a ring for each.
#[derive(Clone, Copy, Debug)]
pub struct DetachedArray<'a> {
    window: Window,
    hints: &'a [Hint],
    cells: &'a [EventCell],
}

impl<'a> DetachedArray<'a> {
    /// An array with an event for each of `hints`. Each event needs a cell for each bucket.
    pub fn new(window: Window, hints: &'a [Hint], cells: &'a [EventCell]) -> Self {
        Self {
            window,
            hints,
            cells,
        }
    }

    /// Counts `amount` in the bucket of `now`; `None` if there is no such event.
    pub fn add(self, event: usize, amount: u64, now: Instant) -> Option<()> {
        self.ring(event).map(|ring| ring.add(0, amount, now))
    }

    /// One event's count in each bucket of the window that ends at `now`, the newest first; `None`
    /// if there is no such event.
    pub fn history(self, event: usize, now: Instant) -> Option<impl Iterator<Item = u64>> {
        let ring = self.ring(event)?;
        let numbers = ring.numbers(now).rev();
        Some(numbers.map(move |number| ring.counts_of(number)[0]))
    }

    fn ring(self, event: usize) -> Option<Ring<'a, [u64; 1], EventCell>> {
        let buckets = self.window.buckets();
        let cells = self.cells.get(event.checked_mul(buckets)?..)?;
        let (cells, hint) = (cells.get(..buckets)?, self.hints.get(event)?);
        Some(Ring::new(self.window.bucket(), cells, hint))
    }
}

impl State for DetachedArray<'_> {
    by_parts!(|self| (0..self.hints.len()).filter_map(|event| self.ring(event)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Duration, LeapArray, ManualClock, Persist};

    /// That form is frozen, so this one is too.
    #[test]
    fn it_is_saved_as_one_leap_array_for_each_event() {
        let (hints, cells): ([Hint; 2], [EventCell; 4]) = Default::default();
        let detached = DetachedArray::new(Window::new(Duration::SECOND, 2), &hints, &cells);
        let owned = [const { LeapArray::<(), 2>::new(Duration::SECOND) }; 2];
        detached.add(1, 7, Instant::ZERO);
        owned[1].add((), 7, Instant::ZERO);

        let (clock, mut ours, mut theirs) = (ManualClock::new(), [0; 32], [0; 32]);
        assert_eq!(detached.save(&clock, &mut ours), Ok(27));
        assert_eq!(owned.save(&clock, &mut theirs), Ok(27));
        assert_eq!(ours, theirs);
    }
}
