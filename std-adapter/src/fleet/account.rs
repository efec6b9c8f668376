//! One instance's side of the exchanges for one rule. It does no I/O and reads no clock.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    process,
    sync::Arc,
};

use leapstat::{Duration, Instant, Rate};

use super::{
    Timing,
    lease::{Epoch, Refund},
    limiter::FleetLimiter,
    server::{Answer, Budget, Request},
};

/// How long refused calls stay wanted while the fleet has nothing for them.
const PATIENCE: Duration = Duration::from_secs(2);

/// An instance wants about what it was asked for in this many intervals.
const INTERVALS_AHEAD: f64 = 4.0;

pub(super) struct Account {
    limiter: Arc<FleetLimiter>,
    budget: Arc<Budget>,
    timing: Timing,
    /// Tells this account from all others on the server.
    id: u64,
    sequence: u64,
    /// What the lease's balance would be if no call had come in this epoch.
    opening_balance: i64,
    /// A running total, so that no report is lost or booked twice when an answer is lost.
    spent: u64,
    demand: Demand,
    /// The request that awaits its answer: when it was made, and the epoch that it closed.
    pending: Option<(Instant, Epoch)>,
    /// The first epoch that was booked in each of the server's buckets, oldest first.
    bookings: VecDeque<(Epoch, u64)>,
    /// The start of the server's next bucket, if this instance is waiting for room.
    next_chance: Option<Instant>,
}

impl Account {
    pub(super) fn new(limiter: Arc<FleetLimiter>, key: String, rate: Rate, timing: Timing) -> Self {
        Self {
            limiter,
            budget: Arc::new(Budget::new(key, rate)),
            timing,
            id: RandomState::new().hash_one(process::id()),
            sequence: 0,
            opening_balance: 0,
            spent: 0,
            demand: Demand::default(),
            pending: None,
            bookings: VecDeque::new(),
            next_chance: None,
        }
    }

    pub(super) fn is_retired(&self) -> bool {
        self.limiter.is_retired()
    }

    /// How soon it needs an exchange, apart from the regular ones.
    pub(super) fn due_in(&self, now: Instant) -> Option<Duration> {
        if self.limiter.alarm.has_rung() {
            return Some(Duration::ZERO);
        }
        self.next_chance.map(|chance| chance - now)
    }

    /// Reports what was spent, and asks for a new lease unless it `is_leaving`.
    pub(super) fn request(&mut self, now: Instant, is_leaving: bool) -> Request {
        let limiter = &*self.limiter;
        limiter.alarm.clear();
        // The server may have given a lapsed lease to others.
        let keeps_lease = limiter.is_leased(now) && !is_leaving;
        if !keeps_lease {
            limiter.fall_back();
        }
        let most_kept = if keeps_lease { u32::MAX } else { 0 };
        let closed = limiter.lease.close_epoch(most_kept);
        let kept = closed.balance.clamp(0, most_kept.into());
        let spent = (self.opening_balance - closed.balance).max(0) as u64;
        self.opening_balance = kept;
        self.spent += spent;
        self.sequence += 1;
        self.pending = Some((now, closed.epoch));

        let limit = limiter.limit();
        self.demand.update(limiter, spent, self.timing, now);
        let refund = limiter.lease.take_refund();
        let refund = refund.and_then(|refund| self.bucket_of(refund, closed.epoch));
        if !keeps_lease {
            // What is reported from here on may not all be booked, so none of it is refunded.
            self.bookings.clear();
        }
        let term = self.timing.term().as_micros();
        Request {
            budget: self.budget.clone(),
            id: self.id,
            sequence: self.sequence,
            limit,
            // The margin is for an instance whose clock runs slower than the server's.
            term: Duration::from_micros(if is_leaving { 0 } else { term + term / 8 }),
            spent: self.spent,
            recent: limiter.admitted(now),
            kept: kept as u32,
            want: self.demand.want(),
            lightest: self.demand.lightest.clamp(1, limit.max(1)),
            refund,
        }
    }

    /// The bucket that a refund was booked in, with its weight, unless that is long past.
    fn bucket_of(&self, refund: Refund, now: Epoch) -> Option<(u64, u32)> {
        let mut newest_first = self.bookings.iter().rev();
        let booking = newest_first.find(|(first, _)| now.since(*first) >= now.since(refund.epoch));
        booking.map(|&(_, bucket)| (bucket, refund.weight))
    }

    /// Puts in force the answer to the last request.
    pub(super) fn settle(&mut self, answer: &Answer, now: Instant) {
        let Some((asked_at, epoch)) = self.pending.take() else {
            return;
        };
        let limiter = &*self.limiter;
        let kept = self.opening_balance;
        self.opening_balance += limiter.lease.resize(kept, answer.lease, answer.credit);
        // The term runs from the request, so however late the answer is, it ends here first.
        limiter.renew(asked_at + self.timing.term(), now + answer.until_room);

        if self.bookings.back().map(|booking| booking.1) != Some(answer.bucket) {
            self.bookings.push_back((epoch, answer.bucket));
        }
        if self.bookings.len() > self.budget.buckets {
            self.bookings.pop_front();
        }

        let want = self.demand.want();
        self.demand.is_starved = want > 0 && answer.lease < self.demand.lightest;
        self.next_chance = (answer.lease < want).then(|| now + answer.until_next_bucket);
        // Asking again at once would get a starved instance the same answer.
        if !self.demand.is_starved {
            limiter.alarm.set(answer.lease / 2);
        }
    }

    /// Falls back to the local limit, as the last request got no answer.
    pub(super) fn fail(&mut self) {
        self.limiter.fall_back();
        self.limiter.alarm.clear();
        (self.pending, self.next_chance) = (None, None);
    }
}

/// How much weight this instance's calls are asking for.
#[derive(Default)]
struct Demand {
    /// A sum of the weight asked for, in which the past fades.
    level: f64,
    /// The lightest recent call. A smaller lease would be of no use.
    lightest: u32,
    /// The last lease was too small for any of the calls.
    is_starved: bool,
    updated_at: Instant,
    refused_at: Instant,
}

impl Demand {
    fn update(&mut self, limiter: &FleetLimiter, spent: u64, timing: Timing, now: Instant) {
        let asked = limiter.take_asked();
        let elapsed = (now - self.updated_at).as_micros() as f64;
        let horizon = INTERVALS_AHEAD * timing.interval.as_micros() as f64;
        self.level = self.level * (-elapsed / horizon).exp() + (spent + asked.refused) as f64;
        self.updated_at = now;
        if asked.refused > 0 {
            self.refused_at = now;
        }
        if self.is_starved && now < self.refused_at + PATIENCE {
            self.level = self.level.max(self.lightest.into());
        }
        self.level = self.level.min(limiter.limit().into());

        let lightest = asked.lightest.unwrap_or(self.lightest).max(1);
        let has_faded = asked.lightest.is_none() && self.level < f64::from(lightest) / 2.0;
        (self.level, self.lightest) = match has_faded {
            true => (0.0, 1),
            false => (self.level, lightest),
        };
    }

    fn want(&self) -> u32 {
        self.level.round() as u32
    }
}
