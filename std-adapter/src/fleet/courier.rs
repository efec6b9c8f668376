//! The thread that makes one node's exchanges, and checks on its server.

use std::{
    iter,
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use leapstat::Clock;
use redis::{InfoDict, Value};

use super::{
    FleetError, FleetStatus,
    account::{Exchange, Failure},
    contact::Contact,
    exchange::{Answer, Order, Request, SCRIPT, command, split},
    hub::Hub,
    ledger::Shape,
    node::{Job, Node, Task},
    sweeper::Sweeper,
};

/// The time between checks, and the longest between attempts to reach a server.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How many checks share one reading of the server's policy for eviction.
const CHECKS_PER_INFO: u32 = 10;

/// How often one exchange is sent on or sent again.
const MAX_HOPS: u8 = 4;

pub(super) struct Courier {
    hub: Arc<Hub>,
    node: Arc<Node>,
    contact: Contact,
    /// Empty while the server may not have the script.
    script_hash: String,
    /// A script there takes one key, as others may be on another shard.
    is_sharded: bool,
    sweeper: Sweeper,
    /// Whether the Redis user may `SCAN`. If not, all ledgers get a time to live.
    may_sweep: bool,
    eviction: Eviction,
    /// The server's, as of the last answer.
    clock: u64,
    checks: u32,
    back_off: Duration,
    next_check: Instant,
    last_trip: Instant,
}

/// Which keys the server drops when it is short of memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Eviction {
    None,
    WithTtl,
    Any,
}

impl Courier {
    pub(super) fn new(hub: Arc<Hub>, node: Arc<Node>) -> Self {
        Self {
            contact: Contact::new(node.server.clone(), hub.fleet.timeout),
            script_hash: String::new(),
            sweeper: Sweeper::new(&hub.fleet.key_prefix),
            is_sharded: hub.is_cluster(),
            may_sweep: true,
            eviction: Eviction::None,
            clock: 0,
            checks: 0,
            back_off: hub.fleet.interval.into(),
            next_check: Instant::now(),
            last_trip: Instant::now(),
            hub,
            node,
        }
    }

    pub(super) fn run(mut self) {
        loop {
            let outcome = match self.node.next_task(
                self.last_trip,
                self.hub.fleet.interval.into(),
                self.next_check,
            ) {
                Task::End(jobs) => {
                    return jobs.into_iter().for_each(|job| self.hub.send(job, true));
                }
                Task::Exchange(jobs) if self.node.is_down() => {
                    jobs.iter().for_each(Job::give_up);
                    continue;
                }
                Task::Exchange(jobs) => self.exchange(jobs).and_then(|()| self.sweep()),
                Task::Check => self.check(),
            };
            if let Err(error) = outcome {
                (self.script_hash, self.checks) = (String::new(), 0);
                self.next_check = Instant::now() + self.back_off;
                self.back_off = (2 * self.back_off).min(HEARTBEAT).max(self.back_off);
                self.hub.report(&self.node, FleetStatus::Local(error));
            }
        }
    }

    /// Connects if need be, and finds out whether the server does all that exchanges need.
    fn check(&mut self) -> Result<(), FleetError> {
        if self.script_hash.is_empty() || !self.contact.is_connected() {
            self.script_hash = self.contact.query(("SCRIPT", "LOAD", SCRIPT))?;
        }
        if self.checks.is_multiple_of(CHECKS_PER_INFO) {
            self.eviction = self.read_eviction()?;
        }
        if let Some(key) = self.hub.probe_key(&self.node) {
            let probe = (
                key.as_bytes(),
                Request::of(Order::Probe).packed(&Shape::NONE, true),
            );
            let reply = self
                .contact
                .run(&[command(&self.script_hash, &[probe])])?
                .remove(0);
            let reply = split(reply, 1).remove(0);
            match error_code(&reply) {
                Some("MOVED" | "ASK") if self.hub.is_cluster() => self.hub.doubt_layout(),
                Some("NOSCRIPT") if self.checks > 0 => {
                    (self.script_hash, self.checks) = (String::new(), 0);
                    return Ok(());
                }
                _ => self.clock = Answer::parse(reply).map_err(FleetError::of_exchange)?.clock,
            }
        }
        self.sweep()?;
        self.checks += 1;
        (self.next_check, self.back_off) =
            (Instant::now() + HEARTBEAT, self.hub.fleet.interval.into());
        let is_evictable = self.eviction == Eviction::Any
            || (self.eviction == Eviction::WithTtl && !self.may_sweep);
        self.hub.report(
            &self.node,
            if is_evictable {
                FleetStatus::Evictable
            } else {
                FleetStatus::Shared
            },
        );
        Ok(())
    }

    fn read_eviction(&mut self) -> Result<Eviction, FleetError> {
        let info = match self.contact.query::<InfoDict>(("INFO", "memory")) {
            Err(FleetError::Server(_)) => return Ok(Eviction::None),
            info => info?,
        };
        Ok(
            match info.get::<String>("maxmemory_policy").unwrap_or_default() {
                _ if info.get("maxmemory") == Some(0_u64) => Eviction::None,
                policy if policy.starts_with("allkeys") => Eviction::Any,
                policy if policy.starts_with("volatile") => Eviction::WithTtl,
                _ => Eviction::None,
            },
        )
    }

    fn sweep(&mut self) -> Result<(), FleetError> {
        if self.sweeper.is_due() && !self.script_hash.is_empty() {
            match self
                .sweeper
                .step(&mut self.contact, &self.script_hash, self.clock)
            {
                Err(FleetError::Server(_)) => self.may_sweep = false,
                outcome => (self.may_sweep, ()) = (true, outcome?),
            }
        }
        Ok(())
    }

    /// Makes one round trip.
    fn exchange(&mut self, jobs: Vec<Job>) -> Result<(), FleetError> {
        self.last_trip = Instant::now();
        let (now, mut commands) = (self.hub.clock.now(), Vec::new());
        let exchanges = Vec::from_iter(jobs.iter().map(|job| job.account.sync().begin(now)));
        let requests = Vec::from_iter(iter::zip(&jobs, &exchanges).map(
            |(Job { account, .. }, exchange)| {
                let has_ttl = !account.shape.is_long || !self.may_sweep;
                (
                    account.key.as_bytes(),
                    exchange.request.packed(&account.shape, has_ttl),
                )
            },
        ));
        let together = if self.is_sharded { 1 } else { jobs.len() };
        for (jobs, requests) in iter::zip(jobs.chunks(together), requests.chunks(together)) {
            commands.extend(jobs[0].is_migrating.then(|| redis::cmd("ASKING")));
            commands.push(command(&self.script_hash, requests));
        }
        let mut replies = Vec::with_capacity(commands.len());
        let outcome = self.contact.run_into(&commands, &mut replies);
        if let Err(error) = &outcome {
            // First, so that the calls that are about to be woken find it down.
            self.hub
                .report(&self.node, FleetStatus::Local(error.clone()));
        }
        let mut replies = replies.into_iter();
        let of_keys =
            |jobs: &[Job]| Some(split(replies.nth(jobs[0].is_migrating.into())?, jobs.len()));
        let mut replies =
            Vec::from_iter(jobs.chunks(together).map_while(of_keys).flatten()).into_iter();
        for (job, exchange) in jobs.into_iter().zip(exchanges) {
            match replies.next() {
                Some(reply) => self.settle(job, exchange, reply),
                None => fail(&job, exchange, Failure::Lost),
            }
        }
        outcome
    }

    fn settle(&mut self, job: Job, exchange: Exchange, reply: Value) {
        let (hub, account) = (&*self.hub, &job.account);
        if hub.is_cluster()
            && job.hops < MAX_HOPS
            && let Some((server, is_migrating)) =
                super::cluster::redirection(&reply, &self.node.server)
        {
            fail(&job, exchange, Failure::Redirected);
            return self.hub.redirect(
                Job {
                    hops: job.hops + 1,
                    is_migrating,
                    ..job
                },
                server,
            );
        }
        if let Some(code @ ("NOSCRIPT" | "CROSSSLOT")) =
            error_code(&reply).filter(|_| job.hops < MAX_HOPS)
        {
            // As behind a proxy that hides a cluster.
            self.is_sharded |= code == "CROSSSLOT";
            fail(&job, exchange, Failure::Redirected);
            (self.script_hash, self.next_check) = (String::new(), Instant::now());
            let rest = self.node.push(
                Some(Job {
                    hops: job.hops + 1,
                    ..job
                }),
                true,
            );
            return rest.into_iter().for_each(|job| hub.send(job, true));
        }
        let Ok(answer) = Answer::parse(reply) else {
            // The fault may be this key's alone. A check finds out whether it is the server's.
            self.next_check = self
                .next_check
                .min(self.last_trip + hub.fleet.interval.into());
            return fail(&job, exchange, Failure::Refused);
        };
        // Its epoch is the time at which it was made.
        if account.shape.is_long && answer.receipt.epoch >= answer.clock {
            self.sweeper.note_new_ledger();
        }
        self.clock = answer.clock;
        let (now, mut sync) = (hub.clock.now(), account.sync());
        let wakers = sync.finish(exchange, &answer, now, hub.fleet.interval, &account.shape);
        hub.attend(account, sync, now);
        wakers.into_iter().for_each(Waker::wake);
    }
}

fn fail(job: &Job, exchange: Exchange, failure: Failure) {
    let wakers = job.account.sync().fail(exchange, failure);
    wakers.into_iter().for_each(Waker::wake);
}

fn error_code(reply: &Value) -> Option<&str> {
    match reply {
        Value::ServerError(error) => Some(error.code()),
        _ => None,
    }
}
