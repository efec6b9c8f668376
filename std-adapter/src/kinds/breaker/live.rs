//! One key's breaker, and who is told of its changes.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwap;
#[cfg(feature = "persist")]
use leapstat::persist::{Reader, Writer};
use leapstat::{
    Breaker, BreakerPolicy, Check, Instant, Reason, Refusal,
    limit::{BreakerHold, BreakerObserver, BreakerState, Retry},
};

use super::{MAX_BUCKETS, USUAL_BUCKETS};

pub(crate) type BreakerListener = Box<dyn Fn(&BreakerChange<'_>) + Send + Sync>;

/// A breaker has moved from one state to another.
#[derive(Clone, Copy, Debug)]
pub struct BreakerChange<'a> {
    resource: &'a str,
    origin: Option<&'a str>,
    from: BreakerState,
    to: BreakerState,
}

impl<'a> BreakerChange<'a> {
    /// The resource that it guards.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// The origin that it is for, unless it is for all.
    pub fn origin(&self) -> Option<&'a str> {
        self.origin
    }

    /// The state that it has left.
    pub fn from(&self) -> BreakerState {
        self.from
    }

    /// The state that it has entered.
    pub fn to(&self) -> BreakerState {
        self.to
    }
}

#[derive(Clone)]
pub(super) struct Owner {
    pub(super) resource: Arc<str>,
    pub(super) origin: Option<Arc<str>>,
    pub(super) listeners: Arc<[BreakerListener]>,
}

impl BreakerObserver for Owner {
    fn on_change(&self, from: BreakerState, to: BreakerState) {
        let change = BreakerChange {
            resource: &self.resource,
            origin: self.origin.as_deref(),
            from,
            to,
        };
        for listener in &*self.listeners {
            contain(|| listener(&change));
        }
    }
}

/// Runs a user's listener or observer in the middle of a call, which its panic must not cut short.
/// The panic hook has reported that by then.
#[inline]
pub(crate) fn contain(hook: impl FnOnce()) {
    let _ = panic::catch_unwind(AssertUnwindSafe(hook));
}

/// A breaker with room for any number of buckets.
pub(super) trait Circuit: Check<Hold = BreakerHold> + Send + Sync {
    fn state(&self) -> BreakerState;
    fn legacy(&self) -> u64;
    fn inherit(&self, legacy: u64, now: Instant);
    #[cfg(feature = "persist")]
    fn save(&self, writer: &mut Writer<'_>);
    #[cfg(feature = "persist")]
    fn restore(&self, reader: &mut Reader<'_>);
}

impl<const CAPACITY: usize> Circuit for Breaker<Owner, CAPACITY> {
    fn state(&self) -> BreakerState {
        self.state()
    }

    fn legacy(&self) -> u64 {
        self.legacy()
    }

    fn inherit(&self, legacy: u64, now: Instant) {
        self.inherit(legacy, now);
    }

    #[cfg(feature = "persist")]
    fn save(&self, writer: &mut Writer<'_>) {
        self.save_without_counts(writer);
    }

    #[cfg(feature = "persist")]
    fn restore(&self, reader: &mut Reader<'_>) {
        self.restore_without_counts(reader);
    }
}

pub(super) struct Revision {
    pub(super) policy: BreakerPolicy,
    pub(super) circuit: Box<dyn Circuit>,
}

impl Revision {
    fn new(policy: BreakerPolicy, owner: Owner) -> Self {
        let circuit: Box<dyn Circuit> = match policy.window().buckets() {
            ..=USUAL_BUCKETS => Box::new(Breaker::<_, USUAL_BUCKETS>::with_observer(policy, owner)),
            _ => Box::new(Breaker::<_, MAX_BUCKETS>::with_observer(policy, owner)),
        };
        Self { policy, circuit }
    }
}

/// One key's breaker, through all changes of its settings.
pub(super) struct LiveBreaker {
    first: Revision,
    /// Apart from the first, as most breakers are never edited and this is slower to read.
    latest: OnceLock<Box<ArcSwap<Revision>>>,
    owner: Owner,
    /// An operator's choice, as a position in [`HELD`]. Relaxed: it publishes nothing.
    held: AtomicU8,
}

const HELD: [Option<BreakerState>; 3] =
    [None, Some(BreakerState::Open), Some(BreakerState::Closed)];

impl LiveBreaker {
    pub(super) fn new(policy: BreakerPolicy, owner: Owner) -> Self {
        Self {
            first: Revision::new(policy, owner.clone()),
            latest: OnceLock::new(),
            owner,
            held: 0.into(),
        }
    }

    pub(super) fn hold(&self, held: Option<BreakerState>) {
        let position = HELD.iter().position(|known| *known == held).unwrap_or(0);
        self.held.store(position as u8, Relaxed);
    }

    #[inline]
    pub(super) fn with<R>(&self, work: impl FnOnce(&Revision) -> R) -> R {
        match self.latest.get() {
            None => work(&self.first),
            Some(latest) => work(&latest.load()),
        }
    }

    /// What `judge` answers under `policy`; `None` if the breaker is held closed.
    #[inline]
    pub(super) fn judge<R>(
        &self,
        policy: &BreakerPolicy,
        now: Instant,
        judge: impl FnOnce(&dyn Circuit) -> Result<R, Refusal>,
    ) -> Result<Option<R>, Refusal> {
        match self.held() {
            Some(BreakerState::Closed) => return Ok(None),
            Some(_) => return Err(Refusal::new(Reason::Breaker, Retry::Unknown)),
            None => {}
        }
        if self.with(|revision| revision.policy != *policy) {
            self.edit(*policy, now);
        }
        self.with(|revision| judge(&*revision.circuit)).map(Some)
    }

    /// The new revision starts without counts, in the state of the old one.
    #[cold]
    fn edit(&self, policy: BreakerPolicy, now: Instant) {
        let after = |old: &Revision| {
            let new = Revision::new(policy, self.owner.clone());
            new.circuit.inherit(old.circuit.legacy(), now);
            Arc::new(new)
        };
        let latest = self
            .latest
            .get_or_init(|| Box::new(after(&self.first).into()));
        latest.rcu(|old| {
            if old.policy == policy {
                old.clone()
            } else {
                after(old)
            }
        });
    }

    #[inline]
    pub(super) fn held(&self) -> Option<BreakerState> {
        HELD[usize::from(self.held.load(Relaxed))]
    }
}

/// Saved as its state, and an operator's choice.
#[cfg(feature = "persist")]
impl LiveBreaker {
    pub(super) fn save(&self, writer: &mut Writer<'_>) {
        self.with(|revision| revision.circuit.save(writer));
        writer.put(self.held.load(Relaxed).into());
    }

    pub(super) fn restore(&self, reader: &mut Reader<'_>) {
        self.with(|revision| revision.circuit.restore(reader));
        self.hold(HELD.get(reader.get() as usize).copied().flatten());
    }

    pub(super) fn saved_site(&self) -> Option<(&str, Option<&str>)> {
        let is_closed = self.with(|revision| revision.circuit.state()) == BreakerState::Closed;
        (!is_closed || self.held().is_some())
            .then_some((&*self.owner.resource, self.owner.origin.as_deref()))
    }
}
