//! What a call does with a fleet rule. It never waits or locks.

use std::sync::{
    Arc, Mutex,
    atomic::{
        AtomicBool, AtomicU32,
        Ordering::{Acquire, Relaxed, Release},
        fence,
    },
};

use leapstat::{
    Call, Duration, Instant, Reason, Refusal,
    limit::{Notice, Outcome, Retry},
};
use portable_atomic::{AtomicI64, AtomicU64};

use super::{
    account::Books,
    alarm::{Alarm, Trigger},
    budget::Budget,
    demand::Asked,
    lease::{Epoch, Lease, State},
    link::Mailbox,
    own_window::{OwnWindow, WindowHold},
    worker::Command,
};
use crate::rules::FleetRate;

/// When a state has a lease.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leasing {
    /// For as long as its rule is in force.
    Standing,
    /// While it has calls. In between it *rests*, and costs the server nothing.
    OnDemand,
    /// It stands in for keys that the engine has no room for, and has only the local limit.
    Never,
}

/// The state of one budget, which calls share with the fleet's thread.
///
/// Of its own words only `valid_until` orders anything. The others are hints, and are relaxed.
pub(crate) struct FleetLimiter {
    pub(super) lease: Lease,
    pub(super) alarm: Alarm,
    pub(super) asked: Asked,
    pub(super) outlook: Outlook,
    pub(super) window: OwnWindow,
    pub(super) leasing: Leasing,
    limit: AtomicU32,
    is_retired: AtomicBool,
    /// In microseconds. Its store releases and a call's load acquires, so that a call that finds
    /// the lease renewed also finds it resized.
    valid_until: AtomicU64,
    pub(super) mailbox: Arc<Mailbox>,
    /// Only the fleet's thread locks it.
    pub(super) books: Mutex<Books>,
}

/// What the last answer said of the whole fleet. Times are in microseconds.
#[derive(Default)]
pub(super) struct Outlook {
    /// With the lease's balance, this makes what remains of the limit.
    pub(super) beyond_balance: AtomicI64,
    /// When there is room for the lightest call.
    pub(super) room_at: AtomicU64,
    /// When more remains.
    pub(super) more_at: AtomicU64,
    /// When the answer is out of date.
    pub(super) known_until: AtomicU64,
}

/// What an admitted call has taken.
pub(crate) struct FleetHold(WindowHold, Epoch);

impl FleetLimiter {
    pub(super) fn new(
        rate: FleetRate,
        budget: Budget,
        leasing: Leasing,
        mailbox: Arc<Mailbox>,
    ) -> Arc<Self> {
        let limit = rate.rate().limit();
        let rests = leasing == Leasing::OnDemand;
        let overdraft = if rests { overdraft(&budget, limit) } else { 0 };
        let limiter = Self {
            lease: Lease::new(overdraft, if overdraft > 0 { limit } else { 0 }),
            alarm: Alarm::default(),
            asked: Asked::new(),
            outlook: Outlook::default(),
            window: OwnWindow::new(rate),
            leasing,
            limit: limit.into(),
            is_retired: false.into(),
            valid_until: if rests { u64::MAX } else { 0 }.into(),
            mailbox,
            books: Mutex::new(Books::new(budget, overdraft, rests)),
        };
        if rests {
            limiter.alarm.set(Trigger::ANY_CALL);
        }
        Arc::new(limiter)
    }

    /// Takes over the limit of a reloaded rule, which the thread needs even if no call comes.
    pub(crate) fn set_limit(&self, rate: &FleetRate) {
        self.limit.store(rate.rate().limit(), Relaxed);
    }

    /// Lets the thread give the lease back, as the rule is gone.
    pub(crate) fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub(super) fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    /// What `acquire` would answer. A refusal counts as demand, since no `acquire` follows it.
    pub(crate) fn look(self: &Arc<Self>, rate: &FleetRate, call: &Call) -> Result<(), Refusal> {
        let call = &self.prompt(rate, call)?;
        let answer = if call.weight() == 0 {
            Ok(())
        } else if !self.is_leased(call.arrival()) {
            let limit = self.local_limit(rate);
            self.window.peek(limit, call).map_err(for_now)
        } else if self.lease.covers(call.weight()) {
            Ok(())
        } else {
            Err(self.refusal(call))
        };
        answer.inspect_err(|_| self.note_refusal(call.weight()))
    }

    pub(crate) fn acquire(
        self: &Arc<Self>,
        rate: &FleetRate,
        call: &Call,
    ) -> Result<FleetHold, Refusal> {
        let call = &self.prompt(rate, call)?;
        let weight = call.weight();
        self.asked.note_call(weight);
        let taken = if weight > 0 && self.is_leased(call.arrival()) {
            self.acquire_leased(call)
        } else {
            let counted = self.window.acquire(self.local_limit(rate), call);
            let charge = |hold| (hold, self.lease.charge(weight));
            counted.map(charge).map_err(for_now)
        };
        let (hold, left) = taken.inspect_err(|_| self.note_refusal(weight))?;
        self.ring_if(|trigger| weight > 0 && left.balance <= trigger.low_mark);
        Ok(FleetHold(hold, left.epoch))
    }

    fn acquire_leased(&self, call: &Call) -> Result<(WindowHold, State), Refusal> {
        if !self.lease.covers(call.weight()) {
            return Err(self.refusal(call));
        }
        // The window comes first, as a first report is booked only as far as the window bears it out.
        let hold = self.window.acquire(u32::MAX, call)?;
        let Some(left) = self.lease.take(call.weight()) else {
            self.window.release(hold, call, Outcome::Cancelled);
            return Err(self.refusal(call));
        };
        Ok((hold, left))
    }

    pub(crate) fn notify(self: &Arc<Self>, hold: &mut FleetHold, call: &Call, notice: Notice) {
        self.window.notify(&mut hold.0, call, notice);
        match notice {
            Notice::Settled(weight, _) if weight > call.weight() => {
                let left = self.lease.charge(weight - call.weight());
                self.ring_if(|trigger| left.balance <= trigger.low_mark);
            }
            Notice::Settled(weight, _) if weight < call.weight() => {
                self.give_back(hold.1, call.weight() - weight);
            }
            _ => {}
        }
    }

    pub(crate) fn release(self: &Arc<Self>, hold: FleetHold, call: &Call, outcome: Outcome) {
        self.window.release(hold.0, call, outcome);
        if outcome == Outcome::Cancelled && call.weight() > 0 {
            self.give_back(hold.1, call.weight());
        }
    }

    fn give_back(self: &Arc<Self>, epoch: Epoch, weight: u32) {
        self.lease.give_back(epoch, weight);
        // A refund can wait for the next exchange, unless none is coming or the lease has run out.
        self.ring_if(|trigger| {
            self.lease.has_refund() && self.lease.balance() <= trigger.low_mark.max(0)
        });
    }

    /// The call without its priority, since only the server could lend from a future bucket.
    fn prompt(self: &Arc<Self>, rate: &FleetRate, call: &Call) -> Result<Call, Refusal> {
        // A reload does not visit the states of keys.
        if self.leasing == Leasing::OnDemand && self.limit() != rate.rate().limit() {
            self.set_limit(rate);
            self.outlook.room_at.store(0, Relaxed);
            self.ring_if(|_| true);
        }
        if call.weight() > rate.rate().limit() {
            return Err(Refusal::new(Reason::Rate, Retry::Never));
        }
        Ok(call.within(Duration::ZERO))
    }

    fn local_limit(&self, rate: &FleetRate) -> u32 {
        match self.leasing {
            // A flood of keys must not lift the limit, even if an outage does.
            Leasing::Never => rate.local_limit().min(rate.rate().limit()),
            Leasing::Standing | Leasing::OnDemand => rate.local_limit(),
        }
    }

    fn note_refusal(self: &Arc<Self>, weight: u32) {
        self.asked.note_refusal(weight);
        self.ring_if(|trigger| weight <= trigger.heaviest_refusal);
    }

    #[inline]
    pub(super) fn ring_if(self: &Arc<Self>, is_triggered: impl FnOnce(Trigger) -> bool) {
        if self.alarm.ring_if(is_triggered) {
            match self.leasing {
                Leasing::OnDemand => self.mailbox.send(Command::Attend(self.clone())),
                // The thread looks at each of these, so the call need not allocate a message.
                Leasing::Standing | Leasing::Never => self.mailbox.wake(),
            }
        }
    }

    fn refusal(&self, call: &Call) -> Refusal {
        let until_room = read(&self.outlook.room_at) - call.arrival();
        let renewal = self.mailbox.timing.interval;
        Refusal::new(Reason::Rate, Retry::After(until_room + renewal))
    }

    fn is_leased(&self, now: Instant) -> bool {
        self.is_valid(now) && !self.mailbox.health.is_down()
    }

    pub(super) fn is_valid(&self, now: Instant) -> bool {
        now.as_micros() < self.valid_until.load(Acquire)
    }

    pub(super) fn set_valid_until(&self, end: Instant) {
        self.valid_until.store(end.as_micros(), Release);
    }

    pub(super) fn limit(&self) -> u32 {
        self.limit.load(Relaxed)
    }
}

/// What operators and the store of keys ask.
impl FleetLimiter {
    /// What remains of the limit as far as this instance knows, and the time until more does.
    pub(crate) fn remaining(&self, rate: &FleetRate, now: Instant) -> (u32, Option<Duration>) {
        let (limit, outlook) = (rate.rate().limit(), &self.outlook);
        let is_leased = self.is_leased(now);
        if is_leased && now < read(&outlook.known_until) {
            let remaining = outlook.beyond_balance.load(Relaxed) + self.lease.balance();
            let remaining = remaining.clamp(0, limit.into()) as u32;
            let more_in = read(&outlook.more_at) - now;
            let is_known = remaining < limit && more_in > Duration::ZERO;
            return (remaining, is_known.then_some(more_in));
        }
        let own_limit = if is_leased {
            limit
        } else {
            self.local_limit(rate).min(limit)
        };
        let remaining = own_limit.saturating_sub(self.window.admitted(now));
        let one_more = Call::at(now).weighing(remaining.saturating_add(1));
        let refusal = self.window.peek(own_limit, &one_more).err();
        (remaining, refusal.and_then(|refusal| refusal.retry_after()))
    }

    /// Waits for an exchange, which `resets` the budget or not. Says whether the server answered.
    pub(crate) fn consult(self: &Arc<Self>, rate: &FleetRate, resets: bool) -> bool {
        self.set_limit(rate);
        let errand = |done| Command::Consult(self.clone(), resets, done);
        self.leasing != Leasing::Never && self.mailbox.ask(errand).recv().is_ok()
    }

    /// Forgets what this instance has admitted.
    pub(crate) fn refill(&self, now: Instant) {
        self.window.refill(now);
    }

    /// Whether the server has all that it needs, and a new state would have no more credit.
    pub(crate) fn is_dispensable(self: &Arc<Self>) -> bool {
        // The thread holds a state from its first call until it rests with its whole overdraft.
        let is_alone = Arc::strong_count(self) == 1;
        // Pairs with the thread's drop of its reference, so its last answer is visible.
        fence(Acquire);
        is_alone
    }

    pub(crate) fn is_idle(self: &Arc<Self>, now: Instant) -> bool {
        self.is_dispensable()
            && now >= read(&self.outlook.known_until)
            && self.window.admitted(now) == 0
    }
}

/// How much a state that is leased on demand may admit beyond its lease, while the fleet has room.
pub(super) fn overdraft(budget: &Budget, limit: u32) -> u32 {
    u32::from(budget.offers_credit) * (limit / 10).max(1)
}

fn read(micros: &AtomicU64) -> Instant {
    Instant::from_micros(micros.load(Relaxed))
}

/// A call that is too heavy for the local limit can still pass when the server is back.
fn for_now(refusal: Refusal) -> Refusal {
    match refusal.retry() {
        Retry::Never => Refusal::new(Reason::Rate, Retry::Unknown),
        _ => refusal,
    }
}
