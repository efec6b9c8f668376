//! What a call does with one key's account.

use std::{sync::Arc, task::Waker};

use leapstat::{Clock, Duration, Instant};

use super::{
    Link,
    account::{Account, Share, SyncState},
    exchange::{Order, Receipt},
    question::{OnRefusal, Question, Reply},
};

/// A handle on the account of one key under one rule.
pub(crate) struct Tab(pub(super) Arc<Account>);

/// Who can say whether a call may pass.
pub(crate) enum Authority {
    /// The instance's lease covers it.
    Lease,
    /// The server has just refused such a call, and has no room for so long.
    Refusal(Duration),
    Server,
    /// The server is away.
    LocalLimit,
}

/// What a call has taken, or is waiting for.
pub(crate) struct Claim(Source);

enum Source {
    Lease(Share),
    Asked(Arc<Question>),
    Booked(Receipt),
    Alone,
    /// It was refused.
    Nothing,
}

/// One call's weight, limit and time.
#[derive(Clone, Copy)]
pub(crate) struct Bid {
    pub(crate) weight: u32,
    pub(crate) limit: u32,
    pub(crate) now: Instant,
}

impl Tab {
    fn authority_in(
        &self,
        link: &Link,
        sync: &SyncState,
        Bid { weight, limit, now }: Bid,
    ) -> Authority {
        match sync.refusal(weight, limit, now) {
            _ if sync.covers(weight, limit, now) => Authority::Lease,
            Some(wait) => Authority::Refusal(wait),
            None if link.0.can_reach(&self.0) => Authority::Server,
            None => Authority::LocalLimit,
        }
    }

    pub(crate) fn authority(&self, link: &Link, bid: Bid) -> Authority {
        self.authority_in(link, &self.0.sync(), bid)
    }

    /// Takes from the lease, or else says who must be asked.
    pub(crate) fn spend(&self, link: &Link, bid: Bid) -> Result<Claim, Authority> {
        let mut sync = self.0.sync();
        let Some(share) = sync.spend(bid.weight, bid.limit, bid.now, &self.0.shape) else {
            return Err(self.authority_in(link, &sync, bid));
        };
        sync.note_call(bid.weight, bid.limit, bid.now);
        link.0.attend(&self.0, sync, bid.now);
        Ok(Claim(Source::Lease(share)))
    }

    /// Notes a call that will not wait for the server, so that a key with many of those gets a lease.
    pub(crate) fn miss(&self, link: &Link, bid: Bid) {
        let mut sync = self.0.sync();
        sync.note_call(bid.weight, bid.limit, bid.now);
        link.0.attend(&self.0, sync, bid.now);
    }

    pub(crate) fn ask(&self, link: &Link, bid: Bid, on_refusal: Option<OnRefusal>) -> Claim {
        let (question, mut sync) = (
            Question::new(bid.weight, bid.limit, Order::None, on_refusal),
            self.0.sync(),
        );
        sync.note_call(bid.weight, bid.limit, bid.now);
        sync.ask(question.clone());
        link.0.attend(&self.0, sync, bid.now);
        Claim(Source::Asked(question))
    }

    /// Notes a call that has passed the `local_limit`, to be booked when the server is back.
    pub(crate) fn admit_alone(&self, link: &Link, bid: Bid, local_limit: u32) -> Claim {
        let mut sync = self.0.sync();
        sync.note_call(bid.weight, bid.limit, bid.now);
        sync.admit_alone(bid.weight, local_limit);
        link.0.attend(&self.0, sync, bid.now);
        Claim(Source::Alone)
    }

    /// Books more for a call that has passed, whether or not it fits.
    pub(crate) fn charge(&self, link: &Link, claim: &Claim, bid: Bid) {
        let is_refused =
            |question: &Question| matches!(question.poll(Waker::noop()), Some(Reply::Refused(_)));
        if !matches!(&claim.0, Source::Asked(question) if is_refused(question)) {
            let mut sync = self.0.sync();
            sync.charge(bid.weight, bid.limit, bid.now, &self.0.shape);
            link.0.attend(&self.0, sync, bid.now);
        }
    }

    /// Gives back `weight` of the `whole` of a claim.
    pub(crate) fn refund(&self, link: &Link, claim: &mut Claim, weight: u32, whole: u32) {
        let is_unanswered = claim
            .hear(Waker::noop(), true)
            .is_some_and(|it| matches!(it, Err(Authority::LocalLimit)));
        let mut sync = self.0.sync();
        match claim.0 {
            Source::Lease(share) => sync.refund_share(share, weight),
            Source::Booked(receipt) => sync.refund(receipt, weight),
            Source::Alone => sync.cancel_alone(weight),
            // Any grant is given back whole when it comes.
            _ if is_unanswered => sync.admit_alone(whole - weight, u32::MAX),
            Source::Asked(_) | Source::Nothing => {}
        }
        link.0.attend(&self.0, sync, link.0.clock.now());
    }

    /// What remains of `limit` and the time until more does, if the server has told.
    pub(crate) fn remaining(
        &self,
        link: &Link,
        limit: u32,
        now: Instant,
    ) -> Option<(u32, Option<Duration>)> {
        self.0
            .sync()
            .remaining(limit, now)
            .filter(|_| link.0.can_reach(&self.0))
    }

    /// Waits for an exchange, which `resets` the ledger or not. Says whether the server has answered.
    pub(crate) fn consult(&self, link: &Link, limit: u32, resets: bool) -> bool {
        if !link.0.can_reach(&self.0) {
            return false;
        }
        let question = Question::new(
            0,
            limit,
            if resets { Order::Reset } else { Order::None },
            None,
        );
        let mut sync = self.0.sync();
        sync.ask(question.clone());
        link.0.attend(&self.0, sync, link.0.clock.now());
        matches!(
            question.wait(link.timeout() + link.timeout()),
            Reply::Granted(_)
        )
    }
}

impl Claim {
    /// Whether its call has passed, or else who refuses it or must decide. It is `None` while the server
    /// has not answered, unless the call `gives_up`; `waker` is then woken when it has.
    pub(crate) fn hear(&mut self, waker: &Waker, gives_up: bool) -> Option<Result<(), Authority>> {
        let Source::Asked(question) = &self.0 else {
            return Some(Ok(()));
        };
        let answer;
        (self.0, answer) = match if gives_up {
            question.withdraw()
        } else {
            question.poll(waker)?
        } {
            Reply::Granted(receipt) => (Source::Booked(receipt), Ok(())),
            Reply::Refused(wait) => (Source::Nothing, Err(Authority::Refusal(wait))),
            Reply::Silence => (Source::Nothing, Err(Authority::LocalLimit)),
        };
        Some(answer)
    }

    pub(crate) fn is_asked(&self) -> bool {
        matches!(self.0, Source::Asked(_))
    }
}
