//! A rate that all instances of a service share.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use leapstat::{
    Call, Duration, Instant, Refusal,
    limit::{Notice, Outcome, Wait},
};

use super::{Hold, Limiter, State, Workshop};
use crate::{
    fleet::{FleetHold, FleetLimiter, Leasing, Link, Owner},
    rules::{FleetRate, INBOUND, Origins, Rule, Scope},
    store::Key,
    sync::lock,
};

pub(super) struct Leased {
    rate: FleetRate,
    rule: Rule,
    link: Arc<Link>,
    limiters: Arc<Limiters>,
}

#[derive(Default)]
struct Limiters(Mutex<HashMap<Key, Arc<FleetLimiter>>>);

impl Drop for Limiters {
    fn drop(&mut self) {
        lock(&self.0).values().for_each(|limiter| limiter.retire());
    }
}

pub(crate) struct Held(Arc<FleetLimiter>, FleetHold);

impl Leased {
    pub(super) fn new(rule: &Rule, rate: FleetRate, workshop: Workshop<'_>) -> Self {
        let old = workshop
            .old
            .and_then(|old| <dyn Any>::downcast_ref::<Self>(old));
        let leased = Self {
            rate,
            rule: rule.clone(),
            link: workshop.fleet.expect("the engine has a fleet").clone(),
            limiters: old.map(|old| old.limiters.clone()).unwrap_or_default(),
        };
        if rule.per.is_empty() && *rule.origins() != Origins::Each {
            leased
                .find(Key::default(), Leasing::Standing, Vec::new, Instant::ZERO)
                .set_limit(&rate);
        }
        leased
    }

    fn find<'a>(
        &self,
        key: Key,
        leasing: Leasing,
        values: impl FnOnce() -> Vec<&'a str>,
        now: Instant,
    ) -> Arc<FleetLimiter> {
        let mut limiters = lock(&self.limiters.0);
        if limiters.len() == limiters.capacity() && !limiters.contains_key(&key) {
            limiters.retain(|_, limiter| !limiter.is_idle(now - Duration::SECOND));
        }
        let make = || {
            let (mark, values) = (self.rule.budget_mark(), values());
            let owner = Owner {
                resource: match self.rule.scope() {
                    Scope::Resource(name) => name,
                    Scope::Default | Scope::Inbound => INBOUND,
                },
                origin: self.rule.origins().name(),
                mark: mark.as_deref(),
                values: &values,
            };
            self.link.limiter(owner, self.rate, leasing)
        };
        limiters.entry(key).or_insert_with(make).clone()
    }

    fn limiter(&self, state: &State<'_>, now: Instant) -> Arc<FleetLimiter> {
        self.find(
            state.context.key(),
            Leasing::OnDemand,
            || state.context.values(),
            now,
        )
    }
}

impl Limiter for Leased {
    fn words(&self) -> usize {
        0
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        self.limiter(state, call.arrival()).look(&self.rate, call)
    }

    fn acquire(&self, state: &State<'_>, call: &Call, hold: &mut Hold) -> Result<Wait, Refusal> {
        let limiter = self.limiter(state, call.arrival());
        let taken = limiter.acquire(&self.rate, call)?;
        *hold = Hold::Fleet(Box::new(Held(limiter, taken)));
        Ok(Wait::NONE)
    }

    fn notify(&self, _: &State<'_>, hold: &mut Hold, call: &Call, notice: Notice) {
        if let Hold::Fleet(held) = hold {
            held.0.notify(&mut held.1, call, notice);
        }
    }

    fn release(&self, _: &State<'_>, hold: Hold, call: &Call, outcome: Outcome) {
        if let Hold::Fleet(held) = hold {
            held.0.release(held.1, call, outcome);
        }
    }

    fn allowance(&self, state: &State<'_>, now: Instant) -> Option<(u32, u32)> {
        Some((
            self.rate.rate().limit(),
            self.limiter(state, now).remaining(&self.rate, now).0,
        ))
    }

    fn more_in(&self, state: &State<'_>, _: u32, now: Instant) -> Option<Duration> {
        self.limiter(state, now).remaining(&self.rate, now).1
    }

    fn consult(&self, state: &State<'_>, resets: bool) -> bool {
        self.limiter(state, Instant::ZERO)
            .consult(&self.rate, resets)
    }

    fn refill(&self, state: &State<'_>, now: Instant) {
        self.limiter(state, now).refill(now);
    }
}
