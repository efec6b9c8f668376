//! Attaches sliding percentiles to the resources that ask for them.

use std::sync::Arc;

use leapstat::{
    Call, Duration, Instant, Observer, Percentiles,
    limit::{Outcome, Wait},
    percentile::Distribution,
};

/// Whether the resource of this name keeps percentiles.
pub(super) type PercentileChoice = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// The last minute's response times of one resource. Clones share them.
#[derive(Clone)]
pub(super) struct RecentTimes(Arc<Percentiles>);

impl RecentTimes {
    pub(super) fn new() -> Self {
        Self(Arc::new(Percentiles::new(Duration::from_secs(60))))
    }

    pub(super) fn distribution(&self, now: Instant) -> Distribution {
        self.0.distribution(now)
    }
}

impl Observer for RecentTimes {
    fn on_exit(&self, call: &Call, wait: Wait, outcome: Outcome) {
        self.0.on_exit(call, wait, outcome);
    }
}
