//! Everything that an engine keeps for one resource.

use std::{
    borrow::Cow,
    ops::Deref,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
};

use arc_swap::{ArcSwapOption, Guard};
use leapstat::Instant;

use super::{
    percentiles::RecentTimes,
    shared::{CustomObserver, Shared},
};
use crate::{
    clock::EngineClock,
    enforce::RuleSet,
    stats::StripedNode,
    table::{Expire, Key},
};

/// `repr(C)` keeps what every call reads together.
#[repr(C)]
pub(super) struct ResourceState {
    /// A copy of the engine's, which puts it one load closer to each call.
    pub(super) clock: EngineClock,
    pub(super) shared: Arc<Shared>,
    pub(super) node: Arc<StripedNode>,
    pub(super) observers: Box<[CustomObserver]>,
    /// Also among the observers.
    pub(super) recent_times: Option<RecentTimes>,
    /// The rules that it started with. They live as long as it does, so that a call needs no atomic
    /// write to keep them alive until they are first replaced.
    first_rules: RuleSet,
    later_rules: ArcSwapOption<RuleSet>,
    /// Set with release after `later_rules`, and read with acquire before it.
    has_later_rules: AtomicBool,
    /// A copy of its name that only its origins' nodes share. Its address is their space in the
    /// table, and its count says whether there are any.
    origins_tie: Arc<str>,
}

/// A resource for the length of a call: borrowed from a handle, or counted.
///
/// Unlike a `Cow` of the `Arc`, it is one load from the state either way.
pub(super) enum Held<'r> {
    Borrowed(&'r ResourceState),
    Owned(Arc<ResourceState>),
}

impl Deref for Held<'_> {
    type Target = ResourceState;

    #[inline(always)]
    fn deref(&self) -> &ResourceState {
        match self {
            Self::Borrowed(state) => state,
            Self::Owned(state) => state,
        }
    }
}

impl<'r> From<Cow<'r, Arc<ResourceState>>> for Held<'r> {
    #[inline(always)]
    fn from(state: Cow<'r, Arc<ResourceState>>) -> Self {
        match state {
            Cow::Borrowed(state) => Self::Borrowed(state),
            Cow::Owned(state) => Self::Owned(state),
        }
    }
}

/// Keeps the rules that a call met, until it ends.
pub(super) struct RulesInUse(Guard<Option<Arc<RuleSet>>>);

impl ResourceState {
    pub(super) fn new(shared: &Arc<Shared>, node: Arc<StripedNode>, rules: RuleSet) -> Self {
        let factories = shared.observers.iter();
        let custom = factories.filter_map(|make| make(node.resource()));
        let recent_times = (shared.keeps_percentiles)(node.resource()).then(RecentTimes::new);
        let own = recent_times.clone().map(|times| Box::new(times) as _);
        Self {
            observers: custom.chain(own).collect(),
            recent_times,
            clock: shared.clock.clone(),
            shared: shared.clone(),
            origins_tie: Arc::from(&**node.resource()),
            node,
            first_rules: rules,
            later_rules: ArcSwapOption::empty(),
            has_later_rules: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(super) fn name(&self) -> &str {
        self.node.resource()
    }

    #[inline]
    pub(super) fn current_rules(&self) -> RulesInUse {
        RulesInUse(if self.has_later_rules.load(Acquire) {
            self.later_rules.load()
        } else {
            Guard::from_inner(None)
        })
    }

    #[inline]
    pub(super) fn rules<'a>(&'a self, in_use: &'a RulesInUse) -> &'a RuleSet {
        in_use.0.as_deref().unwrap_or(&self.first_rules)
    }

    /// Puts in force what `revise` makes of the current rules. Callers must take turns.
    pub(super) fn revise_rules(&self, revise: impl FnOnce(&RuleSet) -> RuleSet) {
        let in_use = self.current_rules();
        let revised = revise(self.rules(&in_use));
        if !revised.is_same(self.rules(&in_use)) {
            self.later_rules.store(Some(Arc::new(revised)));
            self.has_later_rules.store(true, Release);
        }
    }

    pub(super) fn origin_key<'a>(&self, origin: &'a str) -> Key<'a> {
        Key {
            space: Arc::as_ptr(&self.origins_tie).addr() as u64,
            name: origin,
        }
    }

    /// The node that counts the calls from `origin`.
    pub(super) fn origin_node(&self, origin: &str, now: Instant) -> Arc<StripedNode> {
        let Shared {
            pool,
            origin_nodes,
            origin_overflow,
            ..
        } = &*self.shared;
        let make = || StripedNode::new(pool, self.origins_tie.clone(), Some(origin));
        (!crate::stats::is_reserved(origin))
            .then(|| origin_nodes.get_or_insert(self.origin_key(origin), now, make))
            .flatten()
            .unwrap_or_else(|| origin_overflow.clone())
    }
}

impl Expire for ResourceState {
    fn is_idle(&self, now: Instant) -> bool {
        Arc::strong_count(&self.origins_tie) == 1
            && self.node.is_idle(now)
            && self.rules(&self.current_rules()).is_idle(now)
    }
}
