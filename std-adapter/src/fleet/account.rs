//! What an instance knows of one ledger, and what it has yet to tell it. Nothing here waits or sends.

use std::{
    collections::VecDeque,
    iter, mem,
    sync::{Arc, Mutex, MutexGuard},
    task::Waker,
};

use leapstat::{Duration, Instant};

use super::{
    exchange::{Answer, Order, Receipt, Request, TERM},
    ledger::Shape,
    question::{Question, Reply},
};
use crate::{store::Key, sync::lock};

/// Demand is measured over the last one or two of these. A key without calls for one is idle.
const PERIOD: Duration = Duration::from_secs(5);

/// A key with fewer calls in that time is not worth a lease.
const BUSY_CALLS: u32 = 3;

/// For how long a refusal stands without the server being asked again. So that is how long a reset or
/// another instance's refund can take to be heard of.
const REFUSAL_STANDS: Duration = Duration::SECOND;

/// The most questions in one exchange, and the most refunds that are kept apart for one.
const MAX_ITEMS: usize = 256;

/// The most questions that wait for an exchange. Nothing else bounds those of a shadow rule.
const MAX_QUESTIONS: usize = 64 * MAX_ITEMS;

pub(super) struct Account {
    pub(super) key: Box<str>,
    pub(super) shape: Shape,
    sync: Mutex<SyncState>,
}

/// One key's lease, recent demand and unreported weight.
#[derive(Default)]
pub(super) struct SyncState {
    /// The limit that the latest call was judged by.
    limit: u32,
    /// Calls and their weight, in this period and the one before.
    demand: [(u32, u32); 2],
    last_call: Instant,
    lease: Option<Lease>,
    /// The weight that is booked, and when more remains, as of the last answer.
    last_answer: Option<(u64, Instant)>,
    /// Weight that this instance has booked lately, with its earliest receipt. It is sent again if
    /// the server loses the count.
    own: Option<(Receipt, u32)>,
    refusal: Option<StandingRefusal>,
    questions: VecDeque<Arc<Question>>,
    alone: u32,
    owed: u32,
    owed_since: Instant,
    refunds: Vec<(Receipt, u32)>,
    /// No lease is asked for by itself before this time, as the server has had none to give.
    next_bid: Instant,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    AtRest,
    Queued,
    Sent,
}

/// Weight that the server has set aside, which calls spend without asking.
#[derive(Clone, Copy)]
struct Lease {
    id: u64,
    size: u32,
    left: u32,
    /// It is no good to a call with a lower limit.
    limit: u32,
    granted: Instant,
    /// Zero once it is being handed in.
    until: Instant,
    receipt: Receipt,
}

#[derive(Clone, Copy)]
struct StandingRefusal {
    /// It stands for heavier calls too, and for lower limits.
    weight: u32,
    limit: u32,
    room_at: Instant,
    until: Instant,
}

/// What a call has taken from a lease.
#[derive(Clone, Copy)]
pub(super) struct Share {
    lease: u64,
    receipt: Receipt,
}

/// A request that is on its way, with the questions in it.
pub(super) struct Exchange {
    pub(super) request: Request,
    questions: Vec<Arc<Question>>,
    sent: Instant,
}

/// Why an exchange has no answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// The server has not carried it out, and it is to be sent again at once.
    Redirected,
    /// The server has not carried it out.
    Refused,
    /// The server may have carried it out.
    Lost,
}

impl Account {
    pub(super) fn new(key: Box<str>, shape: Shape) -> Arc<Self> {
        let sync = Mutex::default();
        Arc::new(Self { key, shape, sync })
    }

    pub(super) fn sync(&self) -> MutexGuard<'_, SyncState> {
        lock(&self.sync)
    }
}

/// What calls do.
impl SyncState {
    pub(super) fn note_call(&mut self, weight: u32, limit: u32, now: Instant) {
        self.demand = self.demand_at(now);
        let (calls, sum) = &mut self.demand[0];
        (*calls, *sum) = (calls.saturating_add(1), sum.saturating_add(weight));
        (self.limit, self.last_call) = (limit, self.last_call.max(now));
    }

    fn demand_at(&self, now: Instant) -> [(u32, u32); 2] {
        let period = |time: Instant| time.as_micros() / PERIOD.as_micros();
        match period(now).saturating_sub(period(self.last_call)) {
            0 => self.demand,
            1 => [(0, 0), self.demand[0]],
            _ => [(0, 0); 2],
        }
    }

    /// The lease that it would like: enough for about a term.
    fn want(&self, now: Instant) -> u32 {
        let [(calls, weight), (earlier_calls, earlier_weight)] = self.demand_at(now);
        let is_busy =
            calls.saturating_add(earlier_calls) >= BUSY_CALLS && now < self.last_call + PERIOD;
        u32::from(is_busy) * weight.saturating_add(earlier_weight).saturating_mul(4)
    }

    /// What its calls may need while a lease is being renewed: one call, and a second's worth.
    fn reserve(&self, now: Instant) -> u32 {
        let [(calls, weight), (earlier_calls, earlier_weight)] = self.demand_at(now);
        let (calls, weight) = (
            calls.saturating_add(earlier_calls),
            weight.saturating_add(earlier_weight),
        );
        (weight / calls.max(1)).saturating_add(weight / 8)
    }

    /// Has it want no lease from now on.
    pub(super) fn retire(&mut self) {
        self.demand = [(0, 0); 2];
    }

    pub(super) fn covers(&self, weight: u32, limit: u32, now: Instant) -> bool {
        let covers =
            |lease: Lease| weight <= lease.left && limit >= lease.limit && now < lease.until;
        self.lease.is_some_and(covers)
    }

    pub(super) fn spend(
        &mut self,
        weight: u32,
        limit: u32,
        now: Instant,
        shape: &Shape,
    ) -> Option<Share> {
        let is_covered = self.covers(weight, limit, now);
        let lease = self.lease.as_mut().filter(|_| is_covered)?;
        lease.left -= weight;
        let mut receipt = lease.receipt;
        if shape.buckets == 0 {
            // It is booked later still, even if this clock runs a little fast.
            receipt.leaves += (now - lease.granted).as_micros() / 10 * 9;
        }
        Some(Share {
            lease: lease.id,
            receipt,
        })
    }

    /// The time until there may be room, if the server has just refused a call like this one.
    pub(super) fn refusal(&self, weight: u32, limit: u32, now: Instant) -> Option<Duration> {
        let stands =
            |it: &StandingRefusal| now < it.until && weight >= it.weight && limit <= it.limit;
        self.refusal
            .filter(stands)
            .map(|refusal| refusal.room_at - now)
    }

    pub(super) fn ask(&mut self, question: Arc<Question>) {
        match self.questions.len() {
            ..MAX_QUESTIONS => self.questions.push_back(question),
            _ => _ = question.answer(Reply::Silence),
        }
    }

    /// Notes weight that was admitted without the server. Only `most` of that can be in one window.
    pub(super) fn admit_alone(&mut self, weight: u32, most: u32) {
        self.alone = self.alone.saturating_add(weight).min(most);
    }

    pub(super) fn cancel_alone(&mut self, weight: u32) {
        self.alone = self.alone.saturating_sub(weight);
    }

    pub(super) fn charge(&mut self, weight: u32, limit: u32, now: Instant, shape: &Shape) {
        if self.spend(weight, limit, now, shape).is_some() {
            return;
        }
        // Otherwise all that is charged in a long outage would come back as one debt.
        if self.owed == 0 || now - self.owed_since > shape.window {
            (self.owed, self.owed_since) = (0, now);
        }
        self.owed = self.owed.saturating_add(weight);
    }

    pub(super) fn refund(&mut self, receipt: Receipt, weight: u32) {
        self.refusal = None;
        let is_full = self.refunds.len() >= MAX_ITEMS;
        match self.refunds.last_mut() {
            // Under the earlier receipt, so that no weight leaves the window too soon.
            Some((last, sum)) if last.epoch == receipt.epoch && (is_full || *last == receipt) => {
                (last.leaves, *sum) = (last.leaves.min(receipt.leaves), sum.saturating_add(weight));
            }
            _ => self.refunds.push((receipt, weight)),
        }
    }

    pub(super) fn refund_share(&mut self, share: Share, weight: u32) {
        match &mut self.lease {
            // The server has not heard of the call.
            Some(lease) if lease.id == share.lease && self.stage != Stage::Sent => {
                lease.left = lease.left.saturating_add(weight).min(lease.size);
            }
            _ => self.refund(share.receipt, weight),
        }
    }

    /// What remains of `limit` and the time until more does, as far as the server has told.
    pub(super) fn remaining(&self, limit: u32, now: Instant) -> Option<(u32, Option<Duration>)> {
        let (booked, more_at) = self.last_answer?;
        let spent = self.lease.map_or(0, |lease| lease.size - lease.left);
        let refunded: u64 = self
            .refunds
            .iter()
            .map(|&(_, weight)| u64::from(weight))
            .sum();
        let used = booked + u64::from(spent) + u64::from(self.owed) + u64::from(self.alone);
        let remaining = u64::from(limit).saturating_sub(used.saturating_sub(refunded)) as u32;
        Some((
            remaining,
            (remaining < limit && now < more_at).then(|| more_at - now),
        ))
    }
}

/// What the fleet's threads do.
impl SyncState {
    /// Whether the server has yet to hear something.
    fn has_dues(&self) -> bool {
        self.alone > 0 || self.owed > 0 || !self.refunds.is_empty()
    }

    /// Whether a call waits for its next exchange.
    pub(super) fn is_urgent(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Whether it has no lease, nothing to tell, and no exchange coming.
    pub(super) fn is_settled(&self) -> bool {
        self.stage == Stage::AtRest && self.lease.is_none() && !self.has_dues() && !self.is_urgent()
    }

    pub(super) fn is_at_rest(&self) -> bool {
        self.stage == Stage::AtRest
    }

    pub(super) fn is_idle(&self, now: Instant) -> bool {
        now >= self.last_call + PERIOD
    }

    /// Whether it is time for an exchange.
    pub(super) fn is_due(&self, now: Instant) -> bool {
        let needs_lease_changed = || match self.lease {
            Some(lease) => {
                lease.left <= self.reserve(now).min(lease.size / 2)
                    || now + PERIOD >= lease.until
                    || self.limit < lease.limit
                    || self.want(now) == 0
            }
            None => now >= self.next_bid && self.want(now) > 0,
        };
        self.stage == Stage::AtRest
            && (self.is_urgent() || self.has_dues() || needs_lease_changed())
    }

    pub(super) fn note_queued(&mut self) {
        self.stage = Stage::Queued;
    }

    pub(super) fn begin(&mut self, now: Instant) -> Exchange {
        self.stage = Stage::Sent;
        self.questions.retain(|question| !question.is_withdrawn());
        let kind = self
            .questions
            .front()
            .map(|first| (first.limit, first.order));
        let alike = self
            .questions
            .iter()
            .take_while(|it| Some((it.limit, it.order)) == kind);
        let count = alike.take(MAX_ITEMS).count();
        let questions = Vec::from_iter(self.questions.drain(..count));
        let (limit, order) = kind.unwrap_or((self.limit, Order::None));
        let asks = questions.iter().map(|question| question.weight);
        let mut request = Request {
            limit,
            own: self.own,
            alone: mem::take(&mut self.alone),
            owed: mem::take(&mut self.owed),
            refunds: mem::take(&mut self.refunds),
            order,
            asks: asks.filter(|&weight| weight > 0).collect(),
            new_lease: Key::random().0,
            // An operator's question may not know the key's limit.
            want: if limit == self.limit {
                self.want(now)
            } else {
                0
            },
            ..Request::default()
        };
        // What is left of it must not be in the way of the calls that ask.
        let keeps = request.asks.is_empty() && request.want > 0 && self.covers(0, limit, now);
        if let Some(lease) = &mut self.lease {
            (request.old_lease, request.spent) = (lease.id, lease.size - lease.left);
            match keeps {
                true => request.kept = lease.left,
                false => lease.until = Instant::ZERO,
            }
        }
        Exchange {
            request,
            questions,
            sent: now,
        }
    }

    /// Takes in the answer. Another's lease may be handed in at any time, so a call that only such leases
    /// keep out is told to retry after `soon`. Returns whom to wake.
    pub(super) fn finish(
        &mut self,
        exchange: Exchange,
        answer: &Answer,
        now: Instant,
        soon: Duration,
        shape: &Shape,
    ) -> Vec<Waker> {
        let Exchange {
            request,
            questions,
            sent,
        } = exchange;
        self.stage = Stage::AtRest;
        let spent_since = (self.lease).map_or(0, |old| old.size - old.left - request.spent);
        self.lease = (answer.lease > 0).then(|| Lease {
            id: request.new_lease,
            size: answer.lease,
            left: answer.lease.saturating_sub(spent_since),
            limit: request.limit,
            granted: now,
            until: sent + TERM,
            receipt: answer.receipt,
        });
        self.note_booked(&request, answer);
        self.last_answer = Some((answer.used, now + answer.until_more));
        self.next_bid = now + REFUSAL_STANDS;

        let wait = if answer.until_room > Duration::ZERO {
            answer.until_room
        } else {
            soon
        };
        let refused = request
            .asks
            .iter()
            .zip(&answer.grants)
            .filter(|(_, is_granted)| !**is_granted);
        // A call that adds as it goes learns by this that it should stop.
        let is_spent = request.owed > 0 && answer.used >= request.limit.into();
        let lightest = refused
            .map(|(&weight, _)| weight)
            .min()
            .or(is_spent.then_some(1));
        let is_outdated = !self.refunds.is_empty();
        self.refusal = lightest
            .filter(|_| !is_outdated)
            .map(|weight| StandingRefusal {
                weight,
                limit: request.limit,
                room_at: now + wait,
                until: now + wait.min(REFUSAL_STANDS),
            });

        let (mut grants, mut wakers) = (answer.grants.iter(), Vec::new());
        for question in questions {
            let is_granted = question.weight == 0 || grants.next() == Some(&true);
            let reply = if is_granted {
                Reply::Granted(answer.receipt)
            } else {
                Reply::Refused(wait)
            };
            let (is_wanted, waker) = question.answer(reply);
            if is_granted && !is_wanted && question.weight > 0 {
                self.refund(answer.receipt, question.weight);
            }
            wakers.extend(waker);
        }
        wakers.extend(iter::from_fn(|| self.answer_from_lease(now, shape)).flatten());
        wakers
    }

    /// Serves the first question if the lease covers it. Otherwise the calls that come during each exchange
    /// would have the new lease handed in at once, and a key that is busy enough could never use one.
    fn answer_from_lease(&mut self, now: Instant, shape: &Shape) -> Option<Option<Waker>> {
        let first = self.questions.front().filter(|it| it.weight > 0)?.clone();
        let share = self.spend(first.weight, first.limit, now, shape)?;
        self.questions.pop_front();
        let (is_wanted, waker) = first.answer(Reply::Granted(share.receipt));
        if !is_wanted {
            self.refund_share(share, first.weight);
        }
        Some(waker)
    }

    fn note_booked(&mut self, request: &Request, answer: &Answer) {
        let still_counts = |(first, _): &(Receipt, u32)| {
            first.epoch == answer.receipt.epoch && answer.clock < first.leaves
        };
        let (first, earlier) = self.own.filter(still_counts).unwrap_or((answer.receipt, 0));
        let granted = iter::zip(&request.asks, &answer.grants)
            .map(|(&weight, &is_granted)| weight * u32::from(is_granted));
        let booked = granted
            .chain([request.spent, request.alone, request.owed])
            .fold(earlier, u32::saturating_add);
        let own = request
            .refunds
            .iter()
            .fold(booked, |own, &(_, weight)| own.saturating_sub(weight));
        self.own = Some((first, own.min(answer.used.try_into().unwrap_or(u32::MAX))));
    }

    /// Takes back what has not arrived. In doubt, a charge is sent twice and a refund never, so that the
    /// limit holds. Returns whom to wake.
    pub(super) fn fail(&mut self, exchange: Exchange, failure: Failure) -> Vec<Waker> {
        let Exchange {
            request, questions, ..
        } = exchange;
        self.alone = self.alone.saturating_add(request.alone);
        self.owed = self.owed.saturating_add(request.owed);
        match (failure, &mut self.lease) {
            (Failure::Lost, Some(lease)) => lease.until = Instant::ZERO,
            (Failure::Lost, None) => {}
            _ => self.refunds.extend(request.refunds),
        }
        questions
            .into_iter()
            .rev()
            .for_each(|question| self.questions.push_front(question));
        if failure == Failure::Redirected {
            self.stage = Stage::Queued;
            return Vec::new();
        }
        self.give_up()
    }

    /// Tells its calls that no answer will come. Returns whom to wake.
    pub(super) fn give_up(&mut self) -> Vec<Waker> {
        self.stage = Stage::AtRest;
        let silence = |question: Arc<Question>| question.answer(Reply::Silence).1;
        self.questions.drain(..).filter_map(silence).collect()
    }
}
