//! The limiters of a rule that is for each origin.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use leapstat::Instant;

use super::{Limiter, Owner};
use crate::{
    rules::Policy,
    stats::OVERFLOW,
    table::{Expire, Key, Table},
};

/// One rule on one resource. Its limiters live in a table that all such rules share, under one cap.
pub(crate) struct OriginLimiters {
    policy: Policy,
    owner: Owner,
    /// Shared by the origins that the table has no room for.
    overflow: Limiter,
    /// Shared with each of its limiters. Its address is their space in the table.
    family: Arc<Family>,
}

#[derive(Default)]
struct Family {
    /// The rule is gone. Relaxed: seeing that late only delays an eviction.
    is_retired: AtomicBool,
}

/// One origin's limiter.
pub(crate) struct OriginLimiter {
    pub(super) limiter: Limiter,
    family: Arc<Family>,
}

impl OriginLimiters {
    /// `None` for a policy that counts nothing.
    pub(super) fn new(policy: &Policy, owner: &Owner) -> Option<Self> {
        Some(Self {
            overflow: Limiter::new(policy, || owner.with_origin(OVERFLOW))?,
            policy: policy.clone(),
            owner: owner.clone(),
            family: Arc::default(),
        })
    }

    /// The limiter of `origin`; `None` if it must share the [overflow](Self::overflow).
    pub(crate) fn get(
        &self,
        table: &Table<OriginLimiter>,
        origin: &str,
        now: Instant,
    ) -> Option<Arc<OriginLimiter>> {
        let key = Key {
            space: Arc::as_ptr(&self.family).addr() as u64,
            name: origin,
        };
        table.get_or_insert(key, now, || OriginLimiter {
            limiter: Limiter::new(&self.policy, || self.owner.with_origin(origin))
                .expect("the overflow limiter was made from the same policy"),
            family: self.family.clone(),
        })
    }

    pub(super) fn overflow(&self) -> &Limiter {
        &self.overflow
    }

    /// Lets the table evict its limiters, whatever they have counted.
    pub(super) fn retire(&self) {
        self.family.is_retired.store(true, Relaxed);
    }
}

impl Expire for OriginLimiters {
    fn is_idle(&self, now: Instant) -> bool {
        Arc::strong_count(&self.family) == 1 && self.overflow.is_idle(now)
    }
}

impl Expire for OriginLimiter {
    fn is_idle(&self, now: Instant) -> bool {
        self.family.is_retired.load(Relaxed) || self.limiter.is_idle(now)
    }
}
