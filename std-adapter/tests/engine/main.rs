//! The engine, through its public API and on a manual clock.

mod bounds;
mod calls;
mod clock;
mod hooks;
mod keys;
mod panics;
mod reload;
mod rig;
mod rules;
mod threads;

use leapstat_std::{Metric, Statistics, Stats};

use crate::rig::Rig;

impl Rig {
    /// How many of 100 inbound calls pass. The empty origin is none.
    fn passes(&self, resource: &str, origin: &str) -> usize {
        let passes = |_: &u32| self.call(resource).origin(origin).inbound().enter().is_ok();
        (0..100).filter(passes).count()
    }

    fn minute(&self, stats: Option<Stats>, metric: Metric) -> u64 {
        stats.unwrap().minute(self.now()).get(metric)
    }

    fn in_flight(&self, resource: &str) -> u64 {
        let stats = self.stats(resource).unwrap();
        stats.snapshot(self.now()).in_flight()
    }
}
