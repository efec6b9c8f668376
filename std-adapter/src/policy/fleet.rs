//! A rate that all instances of a service share.

use std::{
    mem,
    sync::Arc,
    task::{Poll, Waker},
};

use leapstat::{
    Call, Duration, Instant, Reason, Refusal,
    limit::{
        MonthHold, Notice, Outcome, RateHold, Retry, Wait,
        detached::{Meter, PerMonth, Word},
    },
};

use super::{Hold, Limiter, Patience, State, counter::Counter};
use crate::{
    fleet::{Authority, Bid, Claim, Ledgers, Link, Tab},
    rules::{FleetRate, Rule},
};

/// Its words are those of its local limit, which counts all that this instance admits.
pub(super) struct Shared {
    rate: FleetRate,
    local: Arc<dyn Limiter>,
    ledgers: Ledgers,
    link: Arc<Link>,
    is_shadow: bool,
}

pub(crate) struct Held {
    tab: Tab,
    claim: Claim,
    local: LocalHold,
}

/// Those kinds of [`Hold`] that a local limit has.
#[derive(Default)]
enum LocalHold {
    #[default]
    Nothing,
    Rate(RateHold),
    Month(MonthHold),
}

impl LocalHold {
    /// Lends it to a limiter.
    fn lend<R>(&mut self, work: impl FnOnce(&mut Hold) -> R) -> R {
        let mut hold = match mem::take(self) {
            Self::Nothing => Hold::Nothing,
            Self::Rate(hold) => Hold::Rate(hold),
            Self::Month(hold) => Hold::Month(hold),
        };
        let result = work(&mut hold);
        *self = match hold {
            Hold::Rate(hold) => Self::Rate(hold),
            Hold::Month(hold) => Self::Month(hold),
            _ => Self::Nothing,
        };
        result
    }
}

fn refusal(retry: Retry) -> Refusal {
    Refusal::new(Reason::Rate, retry)
}

/// A call that is too heavy for the local limit can still pass when the server is back.
fn for_now(local: Refusal) -> Refusal {
    if local.retry() == Retry::Never {
        refusal(Retry::Unknown)
    } else {
        local
    }
}

/// Only the server could lend a call room that is still to come.
fn prompt(call: &Call) -> Call {
    Call::at(call.arrival()).weighing(call.weight())
}

fn bid(state: &State<'_>, call: &Call) -> Result<Bid, Refusal> {
    let (weight, limit, now) = (call.weight(), state.limit, call.arrival());
    (weight <= limit)
        .then_some(Bid { weight, limit, now })
        .ok_or(refusal(Retry::Never))
}

impl Shared {
    pub(super) fn new(rule: &Rule, rate: FleetRate, link: &Arc<Link>) -> Self {
        Self {
            rate,
            local: match rate.is_monthly() {
                true => Counter::shared(PerMonth(rate.local_limit())),
                false => Counter::shared(Meter::new(&rate.rate().with_limit(rate.local_limit()))),
            },
            ledgers: link.ledgers(rule, rate),
            link: link.clone(),
            is_shadow: rule.is_shadow(),
        }
    }

    fn tab(&self, state: &State<'_>) -> Tab {
        self.link.tab(&self.ledgers, state.context.key(), || {
            state.context.values()
        })
    }

    /// The state as the local limit sees it. That scales with the limit that the call is judged by.
    fn alone<'a>(&self, state: &State<'a>) -> State<'a> {
        let (own, local) = (u64::from(self.rate.rate().limit()), self.rate.local_limit());
        let scaled = (own > 0).then(|| (u64::from(local) * u64::from(state.limit)).div_ceil(own));
        let limit = scaled.map_or(local, |scaled| scaled.try_into().unwrap_or(u32::MAX));
        State { limit, ..*state }
    }

    /// Has the local limit count a call that the fleet has admitted.
    fn count(&self, state: &State<'_>, call: &Call, local: &mut LocalHold) {
        let unlimited = State {
            limit: u32::MAX,
            ..*state
        };
        let _ = local.lend(|hold| self.local.acquire(&unlimited, &prompt(call), hold));
    }

    fn admit_alone(
        &self,
        state: &State<'_>,
        call: &Call,
        tab: &Tab,
        local: &mut LocalHold,
    ) -> Result<Claim, Refusal> {
        let alone = self.alone(state);
        local
            .lend(|hold| self.local.acquire(&alone, &prompt(call), hold))
            .map_err(for_now)?;
        Ok(tab.admit_alone(&self.link, bid(state, call)?, alone.limit))
    }

    /// Refuses a call that would have to ask the server, and will not wait for that.
    fn miss(&self, state: &State<'_>, tab: &Tab, bid: Bid) -> Refusal {
        if state.context.patience() == Patience::None {
            tab.miss(&self.link, bid);
        }
        refusal(Retry::Unknown)
    }

    fn remaining(&self, state: &State<'_>, now: Instant) -> (u32, Option<Duration>) {
        let tab = self.link.open_tab(&self.ledgers, state.context.key());
        let told = tab
            .as_ref()
            .and_then(|tab| tab.remaining(&self.link, state.limit, now));
        told.unwrap_or_else(|| {
            let one = Bid {
                weight: 1,
                limit: state.limit,
                now,
            };
            let is_alone = tab
                .is_some_and(|tab| matches!(tab.authority(&self.link, one), Authority::LocalLimit));
            let limit = if is_alone {
                self.alone(state).limit.min(state.limit)
            } else {
                state.limit
            };
            let own = State { limit, ..*state };
            let remaining = self.local.allowance(&own, now).map_or(0, |(_, left)| left);
            (remaining, self.local.more_in(&own, remaining, now))
        })
    }
}

impl Limiter for Shared {
    fn words(&self) -> usize {
        self.local.words()
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        let (bid, tab) = (bid(state, call)?, self.tab(state));
        match tab.authority(&self.link, bid) {
            _ if bid.weight == 0 => Ok(()),
            Authority::Lease => Ok(()),
            Authority::Refusal(wait) => Err(refusal(Retry::After(wait))),
            Authority::Server if state.context.patience() == Patience::Waits => Ok(()),
            Authority::Server => Err(self.miss(state, &tab, bid)),
            Authority::LocalLimit => self
                .local
                .peek(&self.alone(state), &prompt(call))
                .map_err(for_now),
        }
    }

    fn acquire(&self, state: &State<'_>, call: &Call, hold: &mut Hold) -> Result<Wait, Refusal> {
        let (bid, tab, mut local) = (bid(state, call)?, self.tab(state), LocalHold::Nothing);
        let mut wait = Wait::NONE;
        let claim = match tab.spend(&self.link, bid) {
            Ok(claim) => {
                self.count(state, call, &mut local);
                claim
            }
            Err(Authority::Refusal(wait)) if bid.weight > 0 => {
                return Err(refusal(Retry::After(wait)));
            }
            // It delays nobody, and so counts its refusal when that comes.
            Err(Authority::Server) if bid.weight > 0 && self.is_shadow => {
                self.count(state, call, &mut local);
                tab.ask(
                    &self.link,
                    bid,
                    Some(state.context.refusal_counter(bid.now)),
                )
            }
            Err(Authority::Server)
                if bid.weight > 0 && state.context.patience() == Patience::Waits =>
            {
                wait = Wait::queued(self.link.timeout());
                tab.ask(&self.link, bid, None)
            }
            Err(Authority::Server) if bid.weight > 0 => return Err(self.miss(state, &tab, bid)),
            Err(_) => self.admit_alone(state, call, &tab, &mut local)?,
        };
        *hold = Hold::Fleet(Held { tab, claim, local });
        Ok(wait)
    }

    fn hear(
        &self,
        state: &State<'_>,
        hold: &mut Hold,
        call: &Call,
        waker: &Waker,
        gives_up: bool,
    ) -> Poll<Result<(), Refusal>> {
        let Hold::Fleet(Held { tab, claim, local }) = hold else {
            return Poll::Ready(Ok(()));
        };
        match claim.is_asked().then(|| claim.hear(waker, gives_up)) {
            None => {}
            Some(None) => return Poll::Pending,
            Some(Some(Ok(()))) => self.count(state, call, local),
            Some(Some(Err(Authority::Refusal(wait)))) => {
                return Poll::Ready(Err(refusal(Retry::After(wait))));
            }
            Some(Some(Err(_))) => *claim = self.admit_alone(state, call, tab, local)?,
        }
        Poll::Ready(Ok(()))
    }

    fn notify(&self, state: &State<'_>, hold: &mut Hold, call: &Call, notice: Notice) {
        let (Hold::Fleet(Held { tab, claim, local }), Notice::Settled(total, now)) = (hold, notice)
        else {
            return;
        };
        let unlimited = State {
            limit: u32::MAX,
            ..*state
        };
        local.lend(|hold| self.local.notify(&unlimited, hold, call, notice));
        let weight = total.abs_diff(call.weight());
        match total > call.weight() {
            true => tab.charge(
                &self.link,
                claim,
                Bid {
                    weight,
                    limit: state.limit,
                    now,
                },
            ),
            false => tab.refund(&self.link, claim, weight, call.weight()),
        }
    }

    fn release(&self, state: &State<'_>, hold: Hold, call: &Call, outcome: Outcome) {
        if let (Hold::Fleet(mut held), Outcome::Cancelled) = (hold, outcome) {
            held.local.lend(|hold| {
                self.local
                    .release(&self.alone(state), mem::take(hold), call, outcome);
            });
            held.tab
                .refund(&self.link, &mut held.claim, call.weight(), call.weight());
        }
    }

    fn allowance(&self, state: &State<'_>, now: Instant) -> Option<(u32, u32)> {
        Some((state.limit, self.remaining(state, now).0))
    }

    fn more_in(&self, state: &State<'_>, _: u32, now: Instant) -> Option<Duration> {
        self.remaining(state, now).1
    }

    fn consult(&self, state: &State<'_>, resets: bool) -> bool {
        self.tab(state).consult(&self.link, state.limit, resets)
    }

    fn refill(&self, state: &State<'_>, now: Instant) {
        self.local.refill(&self.alone(state), now);
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        self.local.idle_from(words)
    }

    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {
        self.local.history(words, now, visit);
    }

    fn assume(&self, words: &[Word], weight: u32, time: Instant) {
        self.local.assume(words, weight, time);
    }
}
