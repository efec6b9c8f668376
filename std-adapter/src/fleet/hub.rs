//! What calls and the fleet's threads share: the accounts, and which node has which keys.

use std::{
    ops::RangeInclusive,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use arc_swap::ArcSwap;
use leapstat::Instant;
use redis::ConnectionInfo;

use super::{
    Fleet, FleetError, FleetStatus,
    account::{Account, SyncState},
    accounts::Accounts,
    courier::Courier,
    discovery::Layout,
    node::{Job, Node},
};
use crate::{clock::EngineClock, sync::lock};

pub(super) struct Hub {
    pub(super) fleet: Fleet,
    pub(super) clock: EngineClock,
    pub(super) accounts: Accounts,
    /// In the order of the slots.
    routes: ArcSwap<Vec<(RangeInclusive<u16>, Arc<Node>)>>,
    state: Mutex<State>,
    /// Rung after each change of the state, or of a node's status.
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// The rules in force include a fleet rule.
    pub(super) is_in_use: bool,
    pub(super) has_left: bool,
    /// A node has failed, or has said that a key is another's.
    pub(super) doubts_layout: bool,
    /// A node is back, so its accounts can tell it what they have done alone.
    pub(super) has_recovered: bool,
    /// Why the layout is not known.
    pub(super) error: Option<FleetError>,
    /// Those of the routes, and any that a cluster has pointed to since.
    nodes: Vec<Arc<Node>>,
    #[cfg(feature = "tracing")]
    traced: Option<FleetStatus>,
}

impl Hub {
    pub(super) fn new(fleet: Fleet, clock: EngineClock) -> Arc<Self> {
        Arc::new(Self {
            fleet,
            clock,
            accounts: Accounts::new(),
            routes: ArcSwap::default(),
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        #[cfg(feature = "tracing")]
        if let Some(status) = self
            .status_in(&state)
            .filter(|it| state.traced.as_ref() != Some(it))
        {
            state.traced = Some(status.clone());
            drop(state);
            status.trace();
        }
        self.changed.notify_all();
        result
    }

    /// Waits for at most `timeout` until the state `is_wanted`.
    pub(super) fn wait(
        &self,
        timeout: Duration,
        is_wanted: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let waited = self
            .changed
            .wait_timeout_while(lock(&self.state), timeout, |state| !is_wanted(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn status(&self) -> FleetStatus {
        self.status_in(&lock(&self.state))
            .unwrap_or(FleetStatus::Local(FleetError::Timeout))
    }

    /// `None` while a server has yet to answer for the first time.
    pub(super) fn status_in(&self, state: &State) -> Option<FleetStatus> {
        let routes = self.routes.load();
        if !state.is_in_use {
            return Some(FleetStatus::Unused);
        } else if state.has_left {
            return Some(FleetStatus::Local(FleetError::Left));
        } else if routes.is_empty() {
            return state.error.clone().map(FleetStatus::Local);
        }
        let all = routes.iter().map(|(_, node)| node.status());
        all.collect::<Option<Vec<_>>>()?
            .into_iter()
            .reduce(FleetStatus::and)
    }

    pub(super) fn report(&self, node: &Node, status: FleetStatus) {
        let is_down = matches!(status, FleetStatus::Local(_));
        if node.set_status(status) || is_down {
            self.change(|state| {
                state.doubts_layout |= is_down;
                state.has_recovered |= !is_down;
            });
        }
    }

    pub(super) fn is_cluster(&self) -> bool {
        self.fleet.deployment.is_cluster()
    }

    pub(super) fn doubt_layout(&self) {
        self.change(|state| state.doubts_layout = true);
    }

    fn with_node<R>(&self, key: &str, work: impl FnOnce(&Node) -> R) -> Option<R> {
        let (routes, slot) = (
            self.routes.load(),
            self.fleet.deployment.slot_of(key.as_bytes()),
        );
        let route = routes.get(routes.partition_point(|(slots, _)| *slots.end() < slot));
        route
            .filter(|(slots, _)| slots.contains(&slot))
            .map(|(_, node)| work(node))
    }

    /// Whether a question about `account` can expect an answer.
    pub(super) fn can_reach(&self, account: &Account) -> bool {
        self.with_node(&account.key, |node| !node.is_down())
            .unwrap_or(false)
    }

    /// A key that `node` has, unless it has hardly any.
    pub(super) fn probe_key(&self, node: &Node) -> Option<String> {
        let mut keys =
            (0..1_000).map(|number| format!("{}:v2:probe:{number}", self.fleet.key_prefix));
        keys.find(|key| self.with_node(key, |other| std::ptr::eq(other, node)) == Some(true))
    }

    /// Queues an exchange for `account`, if its `sync` state calls for one.
    pub(super) fn attend(
        &self,
        account: &Arc<Account>,
        mut sync: MutexGuard<'_, SyncState>,
        now: Instant,
    ) {
        let is_urgent = sync.is_urgent();
        // Reports wait until the server is back. A waiting call is queued anyway, so that it learns
        // that the server is down.
        let is_due = sync.is_due(now) && (is_urgent || self.can_reach(account));
        if is_due {
            sync.note_queued();
        }
        drop(sync);
        if is_due {
            self.send(Job::new(account.clone()), is_urgent);
        } else if is_urgent {
            self.with_node(&account.key, |node| node.push(None, true));
        }
    }

    pub(super) fn send(&self, job: Job, is_urgent: bool) {
        let (account, mut job) = (job.account.clone(), Some(job));
        // A node is closed only once the routes have left it, so this ends.
        while job.is_some()
            && self
                .with_node(&account.key, |node| job = node.push(job.take(), is_urgent))
                .is_some()
        {}
        job.iter().for_each(Job::give_up);
    }

    /// Has `job` made with another `server` of the cluster.
    pub(super) fn redirect(self: &Arc<Self>, job: Job, server: ConnectionInfo) {
        let node = self.change(|state| {
            state.doubts_layout |= !job.is_migrating;
            (!self.routes.load().is_empty()).then(|| self.node_for(state, server))
        });
        let rest = match node {
            Some(node) => node.push(Some(job), true),
            None => Some(job),
        };
        rest.into_iter().for_each(|job| {
            self.send(
                Job {
                    is_migrating: false,
                    ..job
                },
                true,
            );
        });
    }

    fn node_for(self: &Arc<Self>, state: &mut State, server: ConnectionInfo) -> Arc<Node> {
        if let Some(node) = state
            .nodes
            .iter()
            .find(|node| node.server.addr() == server.addr())
        {
            return node.clone();
        }
        let node = Node::new(server);
        let courier = Courier::new(self.clone(), node.clone());
        let spawned = thread::Builder::new()
            .name("leapstat-redis".into())
            .spawn(|| courier.run());
        match spawned {
            Ok(_) => state.nodes.push(node.clone()),
            Err(error) => {
                _ = node.set_status(FleetStatus::Local(FleetError::Connection(
                    error.to_string(),
                )));
            }
        }
        node
    }

    /// Connects to the servers of `layout`, and hangs up on all others.
    pub(super) fn adopt(self: &Arc<Self>, mut layout: Layout) {
        layout.sort_by_key(|(slots, _)| *slots.start());
        self.change(|state| {
            layout.retain(|_| !state.has_left);
            let routes = layout
                .into_iter()
                .map(|(slots, server)| (slots, self.node_for(state, server)));
            let routes = Arc::new(Vec::from_iter(routes));
            self.routes.store(routes.clone());
            let is_unused =
                |node: &mut Arc<Node>| routes.iter().all(|(_, used)| !Arc::ptr_eq(used, node));
            state
                .nodes
                .extract_if(.., is_unused)
                .for_each(|node| node.close());
            state.error = None;
        });
    }
}
