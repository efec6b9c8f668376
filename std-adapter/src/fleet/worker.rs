//! The fleet's thread, which decides when to make exchanges.

use std::{
    iter,
    sync::{
        Arc,
        mpsc::{Receiver, Sender},
    },
    thread,
    time::{Duration as RealDuration, Instant as RealInstant},
};

use leapstat::{Clock, Duration, Instant, Rate};

use super::{
    Fleet, FleetError, FleetLimiter, FleetStatus, Leasing, Timing,
    account::{Account, Purpose},
    budget::Budget,
    exchange::{Request, SCRIPT},
    schedule::Schedule,
    server::Server,
    status::Health,
};
use crate::{clock::EngineClock, rules::FleetRate};

/// The longest pause between attempts to reach the server, unless the interval is longer.
const LONGEST_BACK_OFF: RealDuration = RealDuration::from_secs(1);

/// After so long without an exchange, a probe keeps the status true.
const HEARTBEAT: Duration = Duration::SECOND;

/// Urgent exchanges come at most this many to an interval.
const URGENT_PER_INTERVAL: u32 = 10;

/// The most keys in one round trip, which the server gets through in a few milliseconds.
const BATCH: usize = 96;

/// The most commands between two looks at the time.
const COMMANDS_AT_ONCE: usize = 4_096;

pub(super) enum Command {
    /// Starts a standing lease.
    Open(Arc<FleetLimiter>),
    /// The alarm of a state that is leased on demand has rung.
    Attend(Arc<FleetLimiter>),
    /// Makes one exchange now, which resets the budget or not. It replies only if the server does.
    Consult(Arc<FleetLimiter>, bool, Sender<()>),
    /// The rules have changed: close the retired accounts, renew the others, and drop the sender.
    Renew(Sender<()>),
    /// Give every lease back, and end.
    Stop(Sender<Result<(), FleetError>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Regular,
    /// Only for the accounts that cannot wait.
    Urgent,
    /// Closes retired accounts. Before a reload has ended, calls may still meet their rules.
    Reload,
}

type Visit = (Arc<FleetLimiter>, Request);

/// Leases are timed by the engine's clock. Pauses take real time, even if that clock is manual.
pub(super) struct Worker {
    server: Server,
    timing: Timing,
    clock: EngineClock,
    health: Arc<Health>,
    probe: Arc<Budget>,
    standing: Vec<Arc<FleetLimiter>>,
    on_demand: Schedule,
    pause: RealDuration,
    next_regular: RealInstant,
    next_urgent: RealInstant,
    next_probe: RealInstant,
    /// The last round was full, so the next need not wait for more to gather.
    has_backlog: bool,
}

impl Worker {
    pub(super) fn new(fleet: &Fleet, clock: EngineClock, health: Arc<Health>) -> Self {
        let (now, nothing) = (RealInstant::now(), FleetRate::new(Rate::per_second(0), 0));
        let probe = Budget::with_key(format!("{}:v2:probe", fleet.key_prefix), nothing);
        Self {
            server: Server::new(fleet.address.clone(), fleet.timing.timeout, SCRIPT),
            timing: fleet.timing,
            clock,
            health,
            probe: Arc::new(probe),
            standing: Vec::new(),
            on_demand: Schedule::default(),
            pause: fleet.timing.interval.into(),
            next_regular: now,
            next_urgent: now,
            next_probe: now,
            has_backlog: false,
        }
    }

    pub(super) fn run(mut self, commands: &Receiver<Command>) {
        loop {
            let (mut reloads, mut count) = (Vec::new(), 0);
            for command in commands.try_iter().take(COMMANDS_AT_ONCE) {
                count += 1;
                match command {
                    Command::Open(limiter) => self.standing.push(limiter),
                    Command::Attend(limiter) => self.on_demand.file(limiter),
                    Command::Consult(limiter, resets, done) => {
                        let _ = self.consult(limiter, resets).then(|| done.send(()));
                    }
                    Command::Renew(done) => reloads.push(done),
                    Command::Stop(done) => {
                        let _ = done.send(self.leave());
                        return;
                    }
                }
            }
            if !reloads.is_empty() {
                self.round(Round::Reload);
            }
            let pause = self.work();
            drop(reloads);
            // Waiting for the server parks the thread too, and can use up a wake-up that was meant
            // for here. So it sleeps only after a turn in which it has done nothing.
            match pause {
                _ if count > 0 => {}
                Some(pause) => thread::park_timeout(pause),
                None => thread::park(),
            }
        }
    }

    /// Makes a round if one is due. Returns the time until the next, unless none is to come.
    fn work(&mut self) -> Option<RealDuration> {
        let has_work = !self.standing.is_empty() || self.on_demand.next_due().is_some();
        if !has_work && !self.health.is_in_use() {
            self.server.disconnect();
            self.health.forget();
            return None;
        }
        let now = RealInstant::now();
        let earliest = if self.has_backlog {
            now
        } else {
            self.next_urgent
        };
        let urgent = self.urgent_in().map(|due| (now + due).max(earliest));
        let next = urgent.map_or(self.next_regular, |at| at.min(self.next_regular));
        if now >= self.next_regular {
            self.round(Round::Regular);
        } else if now >= next {
            self.round(Round::Urgent);
            self.next_urgent = now + self.interval() / URGENT_PER_INTERVAL;
        }
        Some(next.saturating_duration_since(now))
    }

    fn interval(&self) -> RealDuration {
        self.timing.interval.into()
    }

    fn urgent_in(&self) -> Option<RealDuration> {
        let standing = self.standing.iter();
        let due = standing.filter_map(|limiter| Account::of(limiter).due_at());
        let first = due.chain(self.on_demand.next_due()).min();
        let first = first.filter(|_| !self.health.is_down())?;
        Some((first - self.clock.now()).min(self.timing.interval).into())
    }

    fn round(&mut self, round: Round) {
        let (started, now) = (RealInstant::now(), self.clock.now());
        let visits = self.visits(round, now);
        let wants_news = round == Round::Reload || started >= self.next_probe;
        let probes = visits.is_empty() && wants_news && self.health.is_in_use();
        let is_quiet = visits.is_empty() && !probes;
        if !is_quiet && self.exchange(visits).is_err() {
            return;
        }
        if round != Round::Urgent {
            self.pause = self.interval();
            self.next_regular = started + self.pause;
        }
        // An urgent round leaves out standing leases, and so says nothing of them.
        if !is_quiet && (round != Round::Urgent || self.standing.is_empty()) {
            let silence = match self.standing.is_empty() {
                true => HEARTBEAT,
                false => Duration::ZERO,
            };
            self.next_probe = started + RealDuration::from(silence);
            let until = now + silence + self.timing.term();
            self.health.report(FleetStatus::Shared, until);
        }
    }

    fn visits(&mut self, round: Round, now: Instant) -> Vec<Visit> {
        let visit = |limiter: Arc<FleetLimiter>, purpose| {
            let request = Account::of(&limiter).request(now, purpose);
            (limiter, request)
        };
        // Those that leave go first, so that a rule's successor can have its lease.
        let leaves =
            |limiter: &mut Arc<FleetLimiter>| round == Round::Reload && limiter.is_retired();
        let leaving = self.standing.extract_if(.., leaves);
        let mut visits = Vec::from_iter(leaving.map(|limiter| visit(limiter, Purpose::Quit)));
        let is_due = |limiter: &&Arc<FleetLimiter>| {
            round != Round::Urgent || Account::of(limiter).due_at().is_some_and(|due| due <= now)
        };
        let due = self.standing.iter().filter(is_due).cloned();
        visits.extend(due.map(|limiter| visit(limiter, Purpose::Renew)));

        let due = iter::from_fn(|| self.on_demand.take_due(now)).take(BATCH);
        let due = Vec::from_iter(due);
        self.has_backlog = due.len() == BATCH;
        for limiter in due {
            let request = Account::of(&limiter).visit(now);
            match request {
                Some(request) => visits.push((limiter, request)),
                None => self.on_demand.file(limiter),
            }
        }
        visits
    }

    /// Makes one round trip, with a probe if there are no `visits`.
    fn exchange(&mut self, visits: Vec<Visit>) -> Result<(), FleetError> {
        let (limiters, mut requests): (Vec<_>, Vec<_>) = visits.into_iter().unzip();
        if requests.is_empty() {
            requests.push(Request::probe(self.probe.clone()));
        }
        let answers = self.server.exchange(requests);
        let now = self.clock.now();
        match &answers {
            Ok(answers) => {
                for (limiter, answer) in limiters.iter().zip(answers) {
                    Account::of(limiter).settle(answer, now);
                }
            }
            Err(error) => {
                for limiter in limiters.iter().chain(&self.standing) {
                    Account::of(limiter).fail(now);
                }
                self.back_off(error.clone());
            }
        }
        for limiter in limiters {
            if limiter.leasing == Leasing::OnDemand {
                self.on_demand.file(limiter);
            }
        }
        answers.map(drop)
    }

    fn back_off(&mut self, error: FleetError) {
        self.next_regular = RealInstant::now() + self.pause;
        self.next_probe = self.next_regular;
        self.pause = (2 * self.pause).min(LONGEST_BACK_OFF.max(self.interval()));
        self.health.report(FleetStatus::Local(error), Instant::ZERO);
    }

    fn consult(&mut self, limiter: Arc<FleetLimiter>, resets: bool) -> bool {
        if self.health.is_down() || limiter.is_retired() {
            return false;
        }
        let mut account = Account::of(&limiter);
        let request = account.request(self.clock.now(), account.purpose());
        drop(account);
        let request = Request { resets, ..request };
        self.exchange(vec![(limiter, request)]).is_ok()
    }

    fn leave(&mut self) -> Result<(), FleetError> {
        self.health.leave();
        let on_demand = iter::from_fn(|| self.on_demand.take_due(Instant::MAX));
        let busy = on_demand.filter(|limiter| !Account::of(limiter).is_at_rest());
        let all: Vec<_> = self.standing.drain(..).chain(busy).collect();
        all.chunks(BATCH).try_for_each(|batch| {
            let now = self.clock.now();
            let quit = |limiter| Account::of(limiter).request(now, Purpose::Quit);
            self.server
                .exchange(batch.iter().map(quit).collect())
                .map(drop)
        })
    }
}
