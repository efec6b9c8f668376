//! One server, with the accounts that wait for an exchange with it.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Waker,
    time::{Duration, Instant},
};

use redis::ConnectionInfo;

use super::{FleetStatus, account::Account};
use crate::sync::lock;

/// The most accounts in one round trip, which the server gets through in a few milliseconds.
const BATCH: usize = 128;

pub(super) struct Job {
    pub(super) account: Arc<Account>,
    /// How often a cluster has sent it on.
    pub(super) hops: u8,
    /// The key's hash slot is being moved to this node.
    pub(super) is_migrating: bool,
}

impl Job {
    pub(super) fn new(account: Arc<Account>) -> Self {
        Self {
            account,
            hops: 0,
            is_migrating: false,
        }
    }

    pub(super) fn give_up(&self) {
        let wakers = self.account.sync().give_up();
        wakers.into_iter().for_each(Waker::wake);
    }
}

pub(super) struct Node {
    pub(super) server: ConnectionInfo,
    queue: Mutex<Queue>,
    bell: Condvar,
    /// `None` until it is first known.
    status: Mutex<Option<FleetStatus>>,
    /// Whether that is `Local`. Relaxed: it publishes nothing.
    is_down: AtomicBool,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// A call waits for one of them.
    is_urgent: bool,
    is_closed: bool,
}

/// What a node's thread is to do next.
pub(super) enum Task {
    Exchange(Vec<Job>),
    Check,
    /// These are for whichever node now has their keys.
    End(Vec<Job>),
}

impl Node {
    pub(super) fn new(server: ConnectionInfo) -> Arc<Self> {
        Arc::new(Self {
            server,
            queue: Mutex::default(),
            bell: Condvar::new(),
            status: Mutex::new(None),
            is_down: false.into(),
        })
    }

    pub(super) fn is_down(&self) -> bool {
        self.is_down.load(Relaxed)
    }

    pub(super) fn status(&self) -> Option<FleetStatus> {
        lock(&self.status).clone()
    }

    /// Returns whether that is a change.
    pub(super) fn set_status(&self, status: FleetStatus) -> bool {
        self.is_down
            .store(matches!(status, FleetStatus::Local(_)), Relaxed);
        lock(&self.status).replace(status.clone()) != Some(status)
    }

    /// Queues `job`, or with `None` marks the queue as urgent. Returns `job` if the node is closed.
    pub(super) fn push(&self, job: Option<Job>, is_urgent: bool) -> Option<Job> {
        let mut queue = lock(&self.queue);
        if queue.is_closed {
            return job;
        }
        let rings = queue.jobs.is_empty() || (is_urgent && !queue.is_urgent);
        queue.jobs.extend(job);
        queue.is_urgent |= is_urgent && !queue.jobs.is_empty();
        drop(queue);
        if rings {
            self.bell.notify_one();
        }
        None
    }

    pub(super) fn close(&self) {
        lock(&self.queue).is_closed = true;
        self.bell.notify_one();
    }

    /// Waits for something to do. Jobs gather until a while after the `last_trip`, which is less for
    /// urgent ones: the server's work is mostly for each round trip, and not for each key in it.
    pub(super) fn next_task(
        &self,
        last_trip: Instant,
        interval: Duration,
        next_check: Instant,
    ) -> Task {
        let mut queue = lock(&self.queue);
        loop {
            let gathered = match queue.jobs.len() {
                0 => next_check,
                BATCH.. => last_trip,
                _ => last_trip + interval / if queue.is_urgent { 25 } else { 5 },
            };
            let now = Instant::now();
            if queue.is_closed {
                return Task::End(queue.jobs.drain(..).collect());
            } else if now >= next_check {
                return Task::Check;
            } else if now >= gathered {
                let count = queue.jobs.len().min(BATCH);
                queue.is_urgent &= queue.jobs.len() > count;
                return Task::Exchange(queue.jobs.drain(..count).collect());
            }
            let waited = self
                .bell
                .wait_timeout(queue, gathered.min(next_check) - now);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
