//! One resource's counters, which only ever go up.
//!
//! Relaxed throughout: each is reported by itself, and publishes nothing.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use leapstat::{
    Call, Duration, Instant, Observer, Reason, Refusal,
    limit::{Outcome, Wait, detached::Word},
};

use crate::striped::Striped;

/// Something that is counted.
#[derive(Clone, Copy)]
pub(super) enum Total {
    Passed,
    ResponseMicros,
    Failed,
    Abandoned,
    Cancelled,
    Openings,
    /// For the reason at this position in [`Reason::LABELS`].
    Refused(usize),
    /// In the histogram's bucket at this position.
    Finished(usize),
}

impl Total {
    fn position(self) -> usize {
        match self {
            Self::Passed => 0,
            Self::ResponseMicros => 1,
            Self::Failed => 2,
            Self::Abandoned => 3,
            Self::Cancelled => 4,
            Self::Openings => 5,
            Self::Refused(reason) => 6 + reason,
            Self::Finished(bucket) => 6 + Reason::LABELS.len() + bucket,
        }
    }
}

/// The unused counters that keep two stripes out of one cache line.
const GAP: usize = 64 / size_of::<Word>();

/// Clones share the counters.
#[derive(Clone)]
pub(super) struct Totals {
    stripes: Arc<Striped<Box<[Word]>>>,
    bounds: Arc<[Duration]>,
}

fn stripe(bounds: &[Duration]) -> Box<[Word]> {
    let length = Total::Finished(bounds.len()).position() + 1 + GAP;
    (0..length).map(|_| Word::new(0)).collect()
}

impl Totals {
    pub(super) fn new(bounds: &Arc<[Duration]>) -> Self {
        Self {
            stripes: Arc::new(Striped::new(stripe(bounds))),
            bounds: bounds.clone(),
        }
    }

    /// The histogram's upper bounds. It has one more bucket, for longer times.
    pub(super) fn bounds(&self) -> &[Duration] {
        &self.bounds
    }

    pub(super) fn get(&self, total: Total) -> u64 {
        let counts = self
            .stripes
            .iter()
            .map(|stripe| stripe[total.position()].load(Relaxed));
        counts.fold(0, u64::saturating_add)
    }

    pub(super) fn count_opening(&self) {
        self.adder(&Call::at(Instant::ZERO))(Total::Openings, 1);
    }

    /// Adds to the counters of a call's thread.
    fn adder(&self, call: &Call) -> impl Fn(Total, u64) {
        let stripe = self
            .stripes
            .pick(call.arrival(), || Some(stripe(&self.bounds)));
        |total, amount| _ = stripe[total.position()].fetch_add(amount, Relaxed)
    }
}

impl Observer for Totals {
    fn on_block(&self, call: &Call, refusal: Refusal) {
        self.adder(call)(
            Total::Refused(refusal.reason() as usize),
            call.weight().into(),
        );
    }

    fn on_pass(&self, call: &Call, _: Wait, _: Instant) {
        self.adder(call)(Total::Passed, call.weight().into());
    }

    fn on_exit(&self, call: &Call, _: Wait, outcome: Outcome) {
        let (add, weight) = (self.adder(call), call.weight().into());
        match outcome {
            Outcome::Finished(exit) => {
                let time = exit.response_time();
                add(
                    Total::Finished(self.bounds.partition_point(|&bound| bound < time)),
                    1,
                );
                add(Total::ResponseMicros, time.as_micros());
                if exit.is_failure() {
                    add(Total::Failed, weight);
                }
            }
            Outcome::Cancelled => add(Total::Cancelled, weight),
            _ => add(Total::Abandoned, weight),
        }
    }
}
