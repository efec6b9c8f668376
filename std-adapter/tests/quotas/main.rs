//! Rules with keys, conditions and names, through the engine's public API and on a manual clock.

mod conditions;
mod counting;
mod limits;
mod operator;
#[path = "../engine/rig.rs"]
mod rig;

use leapstat_std::CallBuilder;

use crate::rig::Rig;

impl Rig {
    /// How many of 100 inbound calls to `r` pass.
    fn passes(&self, keys: &[(&str, &str)]) -> usize {
        passes(self.call("r").keys(keys))
    }
}

/// How many of 100 such calls pass, as inbound ones.
fn passes(call: CallBuilder<'_, '_>) -> usize {
    (0..100)
        .filter(|_| {
            call.clone()
                .inbound()
                .enter()
                .map(leapstat_std::Entry::finish)
                .is_ok()
        })
        .count()
}
