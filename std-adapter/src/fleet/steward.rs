//! The thread that keeps the layout up to date, and looks after the accounts that no call comes to.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use leapstat::Clock;

use super::{
    discovery::Discovery,
    hub::{Hub, State},
};

/// The time between two looks at every account.
const ROUND: Duration = Duration::from_secs(1);

/// Returns when the instance has left the fleet.
pub(super) fn run(hub: &Arc<Hub>) {
    loop {
        let is_called = |state: &State| state.is_in_use || state.has_left;
        if hub.wait(Duration::MAX, is_called).has_left {
            return;
        }
        serve(hub);
        hub.adopt(Vec::new());
    }
}

/// Returns when there is neither a fleet rule nor anything left to tell.
fn serve(hub: &Arc<Hub>) {
    let (mut discovery, timeout) = (
        Discovery::new(&hub.fleet),
        Duration::from(hub.fleet.timeout),
    );
    let (least_pause, watch) = (
        hub.fleet.interval.into(),
        hub.fleet.deployment.needs_watching(),
    );
    let (mut next_look, mut last_look, mut next_round) =
        (Some(Instant::now()), Instant::now(), Instant::now());
    loop {
        let next = next_look.map_or(next_round, |look| look.min(next_round));
        let has_news = |state: &State| state.has_left || state.has_recovered || state.doubts_layout;
        let mut state = hub.wait(next.saturating_duration_since(Instant::now()), has_news);
        let (has_recovered, is_in_use) = (mem::take(&mut state.has_recovered), state.is_in_use);
        if state.has_left {
            return;
        }
        if mem::take(&mut state.doubts_layout) {
            discovery.doubt();
            next_look = Some(last_look + least_pause);
        }
        drop(state);

        if next_look.is_some_and(|look| look <= Instant::now()) {
            let outcome = discovery.look();
            last_look = Instant::now();
            next_look = (watch || outcome.is_err()).then(|| last_look + timeout.min(ROUND / 4));
            match outcome {
                Ok(layout) => layout.into_iter().for_each(|layout| hub.adopt(layout)),
                Err(error) => hub.change(|state| state.error = Some(error)),
            }
        }
        if has_recovered || next_round <= Instant::now() {
            next_round = Instant::now() + ROUND;
            if !make_round(hub, is_in_use) && !hub.change(|state| state.is_in_use) {
                return;
            }
        }
    }
}

/// Hands in idle leases, sends what is still to be told, and closes idle accounts. Returns whether any is left.
fn make_round(hub: &Hub, is_in_use: bool) -> bool {
    let now = hub.clock.now();
    let accounts = hub.accounts.retain(|account| {
        let sync = account.sync();
        sync.is_settled() && (sync.is_idle(now) || !is_in_use)
    });
    for account in &accounts {
        let mut sync = account.sync();
        if !is_in_use {
            sync.retire();
        }
        // No call is coming that a first lease would be for.
        if !sync.is_settled() {
            hub.attend(account, sync, now);
        }
    }
    !accounts.is_empty()
}
