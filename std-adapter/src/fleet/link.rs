//! An engine's handle on the fleet's thread.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Thread},
};

use leapstat::Instant;

use super::{
    Fleet, FleetError, FleetLimiter, FleetStatus, Leasing, Owner, Timing,
    budget::Budget,
    status::Health,
    worker::{Command, Worker},
};
use crate::{clock::EngineClock, rules::FleetRate};

/// How the engine and its limiters reach the thread.
pub(super) struct Mailbox {
    pub(super) commands: Sender<Command>,
    pub(super) thread: Thread,
    pub(super) health: Arc<Health>,
    pub(super) timing: Timing,
}

impl Mailbox {
    pub(super) fn wake(&self) {
        self.thread.unpark();
    }

    /// A thread that has ended drops the command.
    pub(super) fn send(&self, command: Command) {
        let _ = self.commands.send(command);
        self.wake();
    }

    pub(super) fn ask<T>(&self, command: impl FnOnce(Sender<T>) -> Command) -> Receiver<T> {
        let (done, reply) = mpsc::channel();
        self.send(command(done));
        reply
    }
}

/// Dropping it gives the leases back and ends the thread.
pub(crate) struct Link {
    mailbox: Arc<Mailbox>,
    key_prefix: String,
}

impl Link {
    pub(crate) fn start(fleet: Fleet, clock: EngineClock) -> Self {
        let (commands, inbox) = mpsc::channel();
        let health = Arc::new(Health::new());
        let worker = Worker::new(&fleet, clock, health.clone());
        let spawned = thread::Builder::new()
            .name("leapstat-fleet".into())
            .spawn(move || worker.run(&inbox))
            .expect("the system has room for a thread");
        let mailbox = Mailbox {
            commands,
            thread: spawned.thread().clone(),
            health,
            timing: fleet.timing,
        };
        Self {
            mailbox: Arc::new(mailbox),
            key_prefix: fleet.key_prefix,
        }
    }

    /// The thread renews a standing lease until its limiter is retired.
    pub(crate) fn limiter(
        &self,
        owner: Owner<'_>,
        rate: FleetRate,
        leasing: Leasing,
    ) -> Arc<FleetLimiter> {
        let budget = Budget::new(&self.key_prefix, owner, rate);
        let limiter = FleetLimiter::new(rate, budget, leasing, self.mailbox.clone());
        if leasing == Leasing::Standing {
            // No wake-up, so that all the rules of a reload share its round trip.
            let _ = self.mailbox.commands.send(Command::Open(limiter.clone()));
        }
        limiter
    }

    /// Says whether the rules in force include a fleet rule.
    pub(crate) fn set_in_use(&self, is_in_use: bool) {
        self.mailbox.health.set_in_use(is_in_use);
    }

    /// Has every standing lease renewed now, so that new rules and limits are in force.
    pub(crate) fn renew(&self) {
        self.wait_one_term(self.mailbox.ask(Command::Renew));
    }

    pub(crate) fn status(&self, now: Instant) -> FleetStatus {
        self.mailbox.health.status(now)
    }

    /// The thread ends at its first timeout, so the wait needs no bound here.
    pub(crate) fn leave(&self) -> Result<(), FleetError> {
        self.mailbox.ask(Command::Stop).recv().unwrap_or(Ok(()))
    }

    fn wait_one_term<T>(&self, reply: Receiver<T>) {
        let _ = reply.recv_timeout(self.mailbox.timing.term().into());
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.wait_one_term(self.mailbox.ask(Command::Stop));
    }
}
