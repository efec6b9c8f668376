//! An engine's handle on its fleet.

use std::{sync::Arc, thread, time::Duration};

use leapstat::Clock;

use super::{Fleet, FleetError, FleetStatus, Ledgers, Tab, account::Account, hub::Hub, steward};
use crate::{
    clock::EngineClock,
    rules::{FleetRate, Rule},
    store::Key,
};

/// Dropping it leaves the fleet.
pub(crate) struct Link(pub(super) Arc<Hub>);

impl Link {
    pub(crate) fn start(fleet: Fleet, clock: EngineClock) -> Self {
        let hub = Hub::new(fleet, clock);
        let shared = hub.clone();
        let spawned = thread::Builder::new().name("leapstat-fleet".into());
        spawned
            .spawn(move || steward::run(&shared))
            .expect("the system has room for a thread");
        Self(hub)
    }

    pub(crate) fn timeout(&self) -> leapstat::Duration {
        self.0.fleet.timeout
    }

    pub(crate) fn ledgers(&self, rule: &Rule, rate: FleetRate) -> Ledgers {
        Ledgers::new(&self.0.fleet, rule, rate)
    }

    /// For the one of `ledgers` that `values` choose, whose fingerprint is `key`.
    pub(crate) fn tab<'a>(
        &self,
        ledgers: &Ledgers,
        key: Key,
        values: impl FnOnce() -> Vec<&'a str>,
    ) -> Tab {
        let open = || Account::new(ledgers.key(&values()), ledgers.shape);
        Tab(self.0.accounts.get_or_open(key.within(ledgers.id), open))
    }

    /// As [`tab`](Self::tab), if the key is active here.
    pub(crate) fn open_tab(&self, ledgers: &Ledgers, key: Key) -> Option<Tab> {
        self.0.accounts.get(key.within(ledgers.id)).map(Tab)
    }

    /// Says whether the rules are to include a fleet rule. If so, it waits for a first word from the
    /// server, for at most two timeouts and one interval.
    pub(crate) fn set_in_use(&self, is_in_use: bool) {
        self.0.change(|state| state.is_in_use = is_in_use);
        let patience = 2 * Duration::from(self.timeout()) + self.0.fleet.interval.into();
        drop(
            self.0
                .wait(patience, |state| self.0.status_in(state).is_some()),
        );
    }

    pub(crate) fn status(&self) -> FleetStatus {
        self.0.status()
    }

    /// Each node answers or is found down within its timeouts, so the wait needs no bound here.
    pub(crate) fn leave(&self) -> Result<(), FleetError> {
        let hub = &self.0;
        let mut accounts = hub.accounts.retain(|_| false);
        let mut is_heard = true;
        // An exchange can leave a little more to tell. After several, the server is refusing them.
        for round in 0.. {
            accounts.retain(|account| !account.sync().is_settled());
            is_heard &= round < 4 || accounts.is_empty();
            if accounts.is_empty() || !is_heard || hub.change(|state| state.has_left) {
                break;
            }
            for account in &accounts {
                let mut sync = account.sync();
                sync.retire();
                hub.attend(account, sync, hub.clock.now());
            }
            for account in &accounts {
                while !account.sync().is_at_rest() {
                    thread::sleep(Duration::from_millis(1));
                }
            }
        }
        let outcome = match hub.status() {
            _ if is_heard => Ok(()),
            FleetStatus::Local(error) | FleetStatus::Partial(error) => Err(error),
            _ => Err(FleetError::Timeout),
        };
        hub.change(|state| state.has_left = true);
        hub.adopt(Vec::new());
        outcome
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = self.leave();
    }
}
