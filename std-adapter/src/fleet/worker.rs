//! The fleet's thread, which decides when to make exchanges.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{Receiver, Sender, TryRecvError},
    },
    thread,
    time::{Duration as RealDuration, Instant as RealInstant},
};

use leapstat::{Clock, Duration, Instant};

use super::{
    Fleet, FleetError, FleetStatus, Timing,
    account::Account,
    server::{SCRIPT, Server},
};
use crate::clock::EngineClock;

/// The longest pause between attempts to reach the server, unless the interval is longer.
const LONGEST_BACK_OFF: RealDuration = RealDuration::from_secs(1);

/// Urgent exchanges come at most this many to an interval.
const URGENT_PER_INTERVAL: u32 = 10;

/// The thread drops a command's sender to say that it is done.
pub(super) enum Command {
    Open(Box<Account>),
    /// The rules have changed: close the retired accounts, and renew all others now.
    Renew(Sender<()>),
    /// Give every lease back, and end.
    Stop(Sender<()>),
}

/// How the last exchange went.
pub(super) struct Health(Mutex<(FleetStatus, Instant)>);

impl Health {
    pub(super) fn new() -> Self {
        Self(Mutex::new((FleetStatus::Unused, Instant::ZERO)))
    }

    pub(super) fn status(&self, now: Instant) -> FleetStatus {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            // The thread is held up, and the leases have lapsed without it.
            (FleetStatus::Shared, until) if now >= *until => {
                FleetStatus::Local(FleetError::Timeout)
            }
            (status, _) => status.clone(),
        }
    }

    fn set(&self, status: FleetStatus, until: Instant) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (status, until);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Regular,
    /// Only for the accounts that cannot wait.
    Urgent,
    /// Closes retired accounts. Before a reload has ended, calls may still meet their rules.
    Reload,
    Last,
}

/// Leases are timed by the engine's clock. Pauses take real time, even if that clock is manual.
pub(super) struct Worker {
    server: Server,
    timing: Timing,
    clock: EngineClock,
    health: Arc<Health>,
    accounts: Vec<Account>,
    /// The outcome of the last exchange.
    status: FleetStatus,
    pause: RealDuration,
    next_regular: RealInstant,
}

impl Worker {
    pub(super) fn new(fleet: &Fleet, clock: EngineClock, health: Arc<Health>) -> Self {
        Self {
            server: Server::new(fleet.client.clone(), fleet.timing.timeout, SCRIPT),
            timing: fleet.timing,
            clock,
            health,
            accounts: Vec::new(),
            status: FleetStatus::Unused,
            pause: fleet.timing.interval.into(),
            next_regular: RealInstant::now(),
        }
    }

    pub(super) fn run(mut self, commands: &Receiver<Command>) {
        let mut waiting = Vec::new();
        let mut next_urgent = RealInstant::now();
        loop {
            match commands.try_recv() {
                Ok(Command::Open(account)) => self.accounts.push(*account),
                Ok(Command::Renew(done)) => waiting.push(done),
                Ok(Command::Stop(_done)) => return self.exchange(Round::Last),
                Err(TryRecvError::Disconnected) => return,
                Err(TryRecvError::Empty) if self.accounts.is_empty() => {
                    waiting.clear();
                    thread::park();
                }
                Err(TryRecvError::Empty) => {
                    let now = RealInstant::now();
                    let urgent = self.urgent_in().map(|due| (now + due).max(next_urgent));
                    let next = urgent.map_or(self.next_regular, |at| at.min(self.next_regular));
                    if !waiting.is_empty() {
                        self.exchange(Round::Reload);
                        waiting.clear();
                    } else if now >= self.next_regular {
                        self.exchange(Round::Regular);
                    } else if now >= next {
                        self.exchange(Round::Urgent);
                        next_urgent = now + self.interval() / URGENT_PER_INTERVAL;
                    } else {
                        thread::park_timeout(next - now);
                    }
                }
            }
        }
    }

    fn interval(&self) -> RealDuration {
        self.timing.interval.into()
    }

    fn urgent_in(&self) -> Option<RealDuration> {
        let now = self.clock.now();
        let due = self.accounts.iter().filter_map(|each| each.due_in(now));
        due.min().map(Into::into)
    }

    fn exchange(&mut self, round: Round) {
        let (started, now) = (RealInstant::now(), self.clock.now());
        let is_leaving = |account: &mut Account| {
            round == Round::Last || (round == Round::Reload && account.is_retired())
        };
        let mut leaving: Vec<_> = self.accounts.extract_if(.., is_leaving).collect();
        let is_due = |account: &&mut Account| {
            round != Round::Urgent || account.due_in(now) == Some(Duration::ZERO)
        };
        let mut due: Vec<_> = self.accounts.iter_mut().filter(is_due).collect();

        // Those that leave go first, so that a rule's successor can have its lease.
        let farewells = leaving.iter_mut().map(|account| account.request(now, true));
        let renewals = due.iter_mut().map(|account| account.request(now, false));
        let requests: Vec<_> = farewells.chain(renewals).collect();
        if requests.is_empty() {
            return;
        }
        if self.status == FleetStatus::Unused {
            let unanswered = FleetStatus::Local(FleetError::Timeout);
            self.health.set(unanswered, Instant::ZERO);
        }

        match self.server.exchange(&requests) {
            Ok(answers) => {
                let answered = self.clock.now();
                for (account, answer) in due.iter_mut().zip(answers.iter().skip(leaving.len())) {
                    account.settle(answer, answered);
                }
                if round != Round::Urgent {
                    self.pause = self.interval();
                    self.next_regular = started + self.pause;
                    self.report(FleetStatus::Shared, now + self.timing.term());
                }
            }
            Err(error) => {
                self.accounts.iter_mut().for_each(Account::fail);
                self.next_regular = RealInstant::now() + self.pause;
                self.pause = (2 * self.pause).min(LONGEST_BACK_OFF.max(self.interval()));
                self.report(FleetStatus::Local(error), Instant::ZERO);
            }
        }
        if self.accounts.is_empty() {
            self.server.disconnect();
            self.report(FleetStatus::Unused, Instant::ZERO);
        }
    }

    fn report(&mut self, status: FleetStatus, until: Instant) {
        #[cfg(feature = "tracing")]
        if status != self.status {
            status.trace();
        }
        self.health.set(status.clone(), until);
        self.status = status;
    }
}
