//! A node that spreads over several when threads contend for it.

use std::{iter, sync::Arc};

use leapstat::{Instant, Node, Statistics, stats::NodeView};

use super::stripe::{SetId, Stripe, StripeId, StripePool, Visitor};
use crate::keyed::Expire;

/// The statistics of a resource, of one of its origins, or of all inbound calls.
pub(crate) struct StripedNode {
    own: Stripe,
    pool: Arc<StripePool>,
    resource: Arc<str>,
    origin: Option<Box<str>>,
}

impl StripedNode {
    pub(crate) fn new(pool: &Arc<StripePool>, resource: Arc<str>, origin: Option<&str>) -> Self {
        Self {
            own: Stripe::default(),
            pool: pool.clone(),
            resource,
            origin: origin.map(Box::from),
        }
    }

    pub(crate) fn resource(&self) -> &Arc<str> {
        &self.resource
    }

    pub(crate) fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// The stripe for a call that this thread starts at `now`.
    #[inline(always)]
    pub(crate) fn pick(&self, now: Instant) -> StripeId {
        let visitor = Visitor::current();
        if let Some(set) = self.set() {
            return self.pool.pick(set, visitor);
        }
        if self.own.changes_hands(visitor) {
            self.own.signs.contention.note_handover(&self.pool, now);
        }
        StripeId::OWN
    }

    #[inline]
    pub(crate) fn stripe(&self, id: StripeId) -> &Node {
        let stripe = match id {
            StripeId::OWN => &self.own,
            lent => self.pool.get(lent),
        };
        &stripe.node
    }

    #[inline]
    fn set(&self) -> Option<SetId> {
        self.own.signs.contention.set()
    }
}

impl Statistics for StripedNode {
    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        let lent = self.set().map_or(&[][..], |set| self.pool.set(set));
        iter::once(&self.own)
            .chain(lent)
            .map(|stripe| stripe.node.view())
    }
}

impl Expire for StripedNode {
    /// A call in flight holds a reference, so only the windows are in question.
    fn is_idle(&self, now: Instant) -> bool {
        // The sweeping thread's time can be older than another's latest count.
        let is_empty = |time| self.second_at(time).counts().is_empty();
        is_empty(now) && is_empty(now + leapstat::Duration::SECOND) && self.minute(now).is_empty()
    }
}

impl Drop for StripedNode {
    fn drop(&mut self) {
        if let Some(set) = self.set() {
            self.pool.take_back(set);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use leapstat::{ManualClock, Metric, Slot};

    use super::*;

    /// Each call is on a new thread, so each is a handover.
    fn call_from_new_threads(node: &StripedNode, times: impl Iterator<Item = Instant>) {
        for now in times {
            let call = || {
                let clock = ManualClock::new();
                clock.set(now);
                let slot = Slot::new((), node.stripe(node.pick(now)), clock);
                slot.enter().unwrap().finish();
            };
            thread::scope(|scope| drop(scope.spawn(call)));
        }
    }

    fn node(pool: &Arc<StripePool>) -> StripedNode {
        StripedNode::new(pool, "resource".into(), None)
    }

    #[test]
    fn contention_adds_stripes_and_readings_cover_them() {
        let node = node(&Arc::new(StripePool::new()));
        call_from_new_threads(&node, iter::repeat_n(Instant::ZERO, 100));

        let passes = |node: &Node| node.snapshot(Instant::ZERO).get(Metric::Pass);
        assert_eq!(passes(&node.own.node), 64);
        assert_eq!(node.snapshot(Instant::ZERO).get(Metric::Pass), 100);
    }

    #[test]
    fn slow_handovers_add_none() {
        let node = node(&Arc::new(StripePool::new()));
        call_from_new_threads(&node, (0..100).map(Instant::from_millis));
        assert_eq!(node.nodes().count(), 1);
    }

    #[test]
    fn stripes_return_to_the_pool() {
        let pool = Arc::new(StripePool::new());
        let lent: Vec<_> = iter::from_fn(|| pool.lend()).collect();
        pool.take_back(lent[0]);

        let node = node(&pool);
        call_from_new_threads(&node, iter::repeat_n(Instant::ZERO, 64));
        assert!(pool.lend().is_none());
        drop(node);
        assert!(pool.lend().is_some());
    }
}
