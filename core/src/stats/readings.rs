//! Every reading, defined once for a node and for any set of nodes.

use core::iter;

use super::{Counts, Metric, Node, NodeView, Second, Snapshot, counts::per_second};
use crate::{
    leap::{BucketLength, BucketNumber},
    time::Instant,
};

/// Readings of one [`Node`], or of several of the same shape added together.
///
/// A slice or array of nodes reads as one, so each CPU can record into its own:
///
/// ```
/// use leapstat::{Instant, ManualClock, Metric, Node, Slot, Statistics};
///
/// static PER_CPU: [Node; 4] = [const { Node::new() }; 4];
///
/// for cpu in [0, 3] {
///     Slot::new((), &PER_CPU[cpu], ManualClock::new()).enter()?.finish();
/// }
/// assert_eq!(PER_CPU.snapshot(Instant::ZERO).get(Metric::Pass), 2);
/// # Ok::<(), leapstat::Refusal>(())
/// ```
///
/// Readings never write. What they promise during writes is
/// [as for an array](crate::LeapArray#reading-during-writes).
pub trait Statistics {
    /// The nodes to add together.
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>>;

    /// The second window that ends at `now`, and the gauges.
    fn snapshot(&self, now: Instant) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.nodes()
            .for_each(|node| node.read_into(&mut snapshot, now));
        snapshot
    }

    /// Totals over the minute window that ends at `now`.
    fn minute(&self, now: Instant) -> Counts {
        let mut total = Counts::default();
        for ring in self.nodes().map(NodeView::minute) {
            total = ring
                .counts_in(ring.window(now))
                .map(Counts)
                .fold(total, Counts::merge);
        }
        total
    }

    /// The second that `time` is in. It is empty once the minute window has reused its cell.
    fn second_at(&self, time: Instant) -> Second {
        second(self, BucketLength::SECOND.number_at(time))
    }

    /// What was recorded in the whole second before the one that `now` is in.
    fn previous_second(&self, now: Instant) -> Counts {
        let previous = BucketLength::SECOND.number_at(now).checked_sub(1);
        previous.map_or_else(Counts::default, |number| second(self, number).counts)
    }

    /// Each second of the minute window that ends at `now`, oldest first, empty ones included.
    fn history(&self, now: Instant) -> impl Iterator<Item = Second> {
        let numbers = self.nodes().next().map(|node| node.minute().window(now));
        numbers
            .into_iter()
            .flatten()
            .map(|number| second(self, number))
    }

    /// Successes per second in the busiest bucket of the second window that ends at `now`.
    fn peak_success_rate(&self, now: Instant) -> u64 {
        let Some(ring) = self.nodes().next().map(NodeView::second) else {
            return 0;
        };
        let successes = |number| {
            let buckets = self
                .nodes()
                .map(|node| Counts(node.second().counts_of(number)));
            buckets
                .fold(Counts::default(), Counts::merge)
                .get(Metric::Success)
        };
        let peak = ring.window(now).map(successes).max().unwrap_or(0);
        per_second(peak, ring.bucket.times(1))
    }
}

fn second(statistics: &(impl Statistics + ?Sized), number: BucketNumber) -> Second {
    let buckets = statistics
        .nodes()
        .map(|node| Counts(node.minute().counts_of(number)));
    Second {
        start: BucketLength::SECOND.start_of(number),
        counts: buckets.fold(Counts::default(), Counts::merge),
    }
}

impl<const BUCKETS: usize, const SECONDS: usize> Statistics for Node<BUCKETS, SECONDS> {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        iter::once(self.view())
    }
}

impl<S: Statistics> Statistics for [S] {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        self.iter().flat_map(S::nodes)
    }
}

impl<S: Statistics, const N: usize> Statistics for [S; N] {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        self.as_slice().nodes()
    }
}

impl<S: Statistics + ?Sized> Statistics for &S {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        S::nodes(self)
    }
}
