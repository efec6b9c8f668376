//! Every reading, defined once for a node and for any set of nodes.

use super::{
    Counts, Metric, Node, NodeView, Second, Snapshot,
    counts::{Row, per_second},
};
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
    /// Shows `visit` each of the nodes to add together.
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>));

    /// The second window that ends at `now`, and the gauges.
    fn snapshot(&self, now: Instant) -> Snapshot {
        let mut snapshot = Snapshot::default();
        self.for_each_node(&mut |node| snapshot.absorb(&node.snapshot(now)));
        snapshot
    }

    /// Totals over the minute window that ends at `now`.
    fn minute(&self, now: Instant) -> Counts {
        let mut total = Counts::default();
        self.for_each_node(&mut |node| {
            let ring = node.minute();
            ring.for_each(&ring.window(now), |counts| {
                total.absorb(counts, u64::saturating_add);
            });
        });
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
        let mut numbers = None;
        self.for_each_node(&mut |node| numbers = Some(node.minute().numbers(now)));
        numbers
            .into_iter()
            .flatten()
            .map(|number| second(self, number))
    }

    /// Successes per second in the busiest bucket of the second window that ends at `now`.
    fn peak_success_rate(&self, now: Instant) -> u64 {
        let mut shape = None;
        self.for_each_node(&mut |node| {
            shape = Some((node.second().bucket, node.second().numbers(now)));
        });
        let Some((bucket, window)) = shape else {
            return 0;
        };
        let successes =
            |number| sum(self, |node| node.second().counts_of(number)).get(Metric::Success);
        per_second(window.map(successes).max().unwrap_or(0), bucket.times(1))
    }
}

fn sum(statistics: &(impl Statistics + ?Sized), read: impl Fn(NodeView<'_>) -> Row) -> Counts {
    let mut total = Counts::default();
    statistics.for_each_node(&mut |node| total = total.merge(Counts(read(node))));
    total
}

fn second(statistics: &(impl Statistics + ?Sized), number: BucketNumber) -> Second {
    Second {
        start: BucketLength::SECOND.start_of(number),
        counts: sum(statistics, |node| node.minute().counts_of(number)),
    }
}

impl<const BUCKETS: usize, const SECONDS: usize> Statistics for Node<BUCKETS, SECONDS> {
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>)) {
        visit(self.view());
    }

    #[inline]
    fn snapshot(&self, now: Instant) -> Snapshot {
        self.view().snapshot(now)
    }
}

impl<S: Statistics> Statistics for [S] {
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>)) {
        self.iter().for_each(|part| part.for_each_node(visit));
    }
}

impl<S: Statistics, const N: usize> Statistics for [S; N] {
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>)) {
        self.as_slice().for_each_node(visit);
    }
}

impl<S: Statistics + ?Sized> Statistics for &S {
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>)) {
        S::for_each_node(self, visit);
    }

    #[inline]
    fn snapshot(&self, now: Instant) -> Snapshot {
        S::snapshot(self, now)
    }
}
