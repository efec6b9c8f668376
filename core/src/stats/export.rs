//! Hands each completed second to an exporter once.

use crate::{
    atomic::{AtomicU64, Relaxed},
    leap::BucketLength,
    time::Instant,
};

/// Remembers which seconds an exporter has had. One cursor can serve any number of nodes.
///
/// ```
/// use leapstat::{Instant, Node, Statistics, stats::SecondCursor};
///
/// static NODE: Node = Node::new();
/// static EXPORTED: SecondCursor = SecondCursor::new();
///
/// let now = Instant::from_millis(2_300);
/// let seconds = EXPORTED.claim(now).map(|start| NODE.second_at(start));
/// assert_eq!(seconds.count(), 2);
/// assert_eq!(EXPORTED.claim(now).count(), 0);
/// ```
#[derive(Debug)]
pub struct SecondCursor {
    /// The first second not yet claimed. Relaxed: claims are disjoint by the order of its own
    /// updates, and it publishes nothing else.
    next: AtomicU64,
}

impl SecondCursor {
    /// How many seconds one claim reaches back: those completed in a default minute window.
    const REACH: u64 = 59;

    const_fn! {
        /// A cursor that has handed out nothing.
        pub const fn new() -> Self {
            Self { next: AtomicU64::new(0) }
        }
    }

    /// The start of each second that ended by `now` and that no other call has claimed.
    ///
    /// Seconds that have left the minute window are skipped, so claim more often than that. A call
    /// that read the clock just before a second ended may record just after it: to export those
    /// too, pass a time a little in the past.
    pub fn claim(&self, now: Instant) -> impl Iterator<Item = Instant> + Clone + use<> {
        let current = BucketLength::SECOND.number_at(now);
        let first = self
            .next
            .fetch_update(Relaxed, Relaxed, |next| (next < current).then_some(current))
            .unwrap_or(current);
        (first.max(current.saturating_sub(Self::REACH))..current).map(Instant::from_secs)
    }
}

impl Default for SecondCursor {
    fn default() -> Self {
        Self::new()
    }
}
