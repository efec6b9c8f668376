//! What the engine asks of a kind of rule.

use std::{
    any::Any,
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use leapstat::{
    Call, Duration, Instant, Reason, Refusal,
    limit::{BreakerState, Notice, Outcome, Wait, detached::Word},
};

#[cfg(feature = "persist")]
use leapstat::persist::{Reader, Writer};

use super::{BreakerListener, Policy, SystemUsage};
#[cfg(feature = "toml")]
use crate::terms::{
    file::ParseError,
    toml::{Keys, Table},
};
use crate::{
    stats::StripedNode,
    terms::{InvalidRule, Origins, Scope},
};

/// A rule's settings. Its state lies elsewhere, so that a reload changes all numbers in one step.
#[expect(unused_variables, reason = "the names document the methods")]
pub(crate) trait Kind {
    /// What an admitted call holds.
    type Hold;

    fn family(&self) -> Family;

    fn validate(&self, scope: &Scope, origins: &Origins) -> Result<(), InvalidRule> {
        Ok(())
    }

    /// In plain words.
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// The policy without what a reload may change while it keeps the state.
    fn identity(&self) -> Policy;

    fn footprint(&self) -> Footprint;

    /// Makes unused state: in `words`, or as an object.
    fn start(&self, words: &[Word], site: &Site<'_>) -> Option<Object>;

    /// What [`take`](Self::take) would answer. A refusal here is the call's last word with this rule.
    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal>;

    fn take(&self, state: State<'_>, call: &Call) -> Result<(Self::Hold, Wait), Refusal>;

    fn notify(&self, state: State<'_>, hold: &mut Self::Hold, call: &Call, notice: Notice) {}

    fn give_back(&self, state: State<'_>, hold: Self::Hold, call: &Call, outcome: Outcome);

    /// How a call can wait for it, if one can.
    fn queue(&self) -> Option<Queue> {
        None
    }

    /// The least time for which so much weight delays the calls behind it.
    fn time_for(&self, weight: u32) -> Duration {
        Duration::ZERO
    }

    /// What is left, if it has a quota.
    fn allowance(&self, state: State<'_>, now: Instant) -> Option<Allowance> {
        None
    }

    /// The time until more than `remaining` is left of its quota, if that is known.
    fn more_in(&self, state: State<'_>, remaining: u32, now: Instant) -> Option<Duration> {
        let one_more = Call::at(now).weighing(remaining.saturating_add(1));
        let answer = self.look(state, &one_more.within(Duration::ZERO));
        answer.err()?.retry_after()
    }

    /// For an operator: if a server keeps the count, waits to hear it, or to have it reset. Says
    /// whether the state is up to date.
    fn consult(&self, state: State<'_>, resets: bool) -> bool {
        true
    }

    /// Forgives what has been counted, and says whether it is a kind that can.
    fn refill(&self, state: State<'_>, now: Instant) -> bool {
        false
    }

    /// Holds a breaker open or closed, or releases it.
    fn hold(&self, state: State<'_>, held: Option<BreakerState>) {}

    /// Whether it wants its hold back from a call that has started.
    fn needs_exit(&self) -> bool {
        false
    }

    /// Whether unused state would do as well from `now` on.
    fn is_idle(&self, state: State<'_>, now: Instant) -> bool;

    /// Whether its key can do without this state, though it is not idle, as a server keeps the count.
    fn is_dispensable(&self, state: State<'_>) -> bool {
        false
    }

    /// For how long a call of weight 1 usually keeps its state from being idle.
    fn memory(&self) -> Duration {
        Duration::ZERO
    }

    /// A reload has given it the one state of the rule before it.
    fn inherit(&self, state: State<'_>) {}

    /// A reload has removed it. Calls and handles can keep its one state for long after.
    fn retire(&self, state: State<'_>) {}

    fn breaker_state(&self, state: State<'_>) -> Option<BreakerState> {
        None
    }

    /// Writes what is to outlast the process. Released versions must be able to read it for good.
    #[cfg(feature = "persist")]
    fn save(&self, state: State<'_>, writer: &mut Writer<'_>) {}

    #[cfg(feature = "persist")]
    fn restore(&self, state: State<'_>, reader: &mut Reader<'_>) {}

    /// The resource and origin of an object's [`Site`], if the object has anything to save.
    #[cfg(feature = "persist")]
    fn saved_site<'a>(&self, state: State<'a>) -> Option<(&'a str, Option<&'a str>)> {
        None
    }
}

/// The methods of a [`Kind`] whose settings are the core's [`Detached`](leapstat::limit::detached).
macro_rules! judge_by_words {
    () => {
        judge_by_words!(Self);
    };
    ($settings:ty) => {
        type Hold = <$settings as Detached>::Hold;

        fn footprint(&self) -> Footprint {
            Footprint::Words(self.words())
        }

        fn start(&self, words: &[Word], _: &Site<'_>) -> Option<Object> {
            self.reset(words);
            None
        }

        #[inline(always)]
        fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
            self.peek(state.words, call)
        }

        #[inline(always)]
        fn take(&self, state: State<'_>, call: &Call) -> Result<(Self::Hold, Wait), Refusal> {
            self.acquire(state.words, call)
        }

        #[inline]
        fn give_back(&self, state: State<'_>, hold: Self::Hold, call: &Call, outcome: Outcome) {
            self.release(state.words, hold, call, outcome);
        }

        fn notify(&self, state: State<'_>, hold: &mut Self::Hold, call: &Call, notice: Notice) {
            <$settings as Detached>::notify(self, state.words, hold, call, notice);
        }

        fn refill(&self, state: State<'_>, now: Instant) -> bool {
            <$settings as Detached>::refill(self, state.words, now);
            self.family() == Family::Rate
        }

        fn is_idle(&self, state: State<'_>, now: Instant) -> bool {
            <$settings as Detached>::is_idle(self, state.words, now)
        }

        #[cfg(feature = "persist")]
        fn save(&self, state: State<'_>, writer: &mut Writer<'_>) {
            <$settings as Detached>::save(self, state.words, writer);
        }

        #[cfg(feature = "persist")]
        fn restore(&self, state: State<'_>, reader: &mut Reader<'_>) {
            <$settings as Detached>::restore(self, state.words, reader);
        }
    };
}

/// The methods of a [`Kind`] that only looks.
macro_rules! take_nothing {
    () => {
        type Hold = ();

        fn family(&self) -> Family {
            Family::Alone
        }

        fn footprint(&self) -> Footprint {
            Footprint::Nothing
        }

        fn take(&self, state: State<'_>, call: &Call) -> Result<((), Wait), Refusal> {
            self.look(state, call).map(|()| ((), Wait::NONE))
        }

        fn give_back(&self, _: State<'_>, (): (), _: &Call, _: Outcome) {}

        fn is_idle(&self, _: State<'_>, _: Instant) -> bool {
            true
        }
    };
}

pub(super) use {judge_by_words, take_nothing};

/// What a kind's file needs.
pub(super) mod prelude {
    pub(in crate::kinds) use std::fmt::{self, Formatter};

    #[cfg(feature = "persist")]
    pub(in crate::kinds) use leapstat::persist::{Reader, Writer};
    pub(in crate::kinds) use leapstat::{
        Call, Duration, Instant, Reason, Refusal,
        limit::{Notice, Outcome, Wait, detached::Word},
    };

    pub(in crate::kinds) use super::{
        Allowance, Family, Footprint, Kind, Object, Opening, Queue, Site, State, judge_by_words,
        take_nothing,
    };
    #[cfg(feature = "toml")]
    pub(in crate::kinds) use super::{Form, Written};
    #[cfg(feature = "toml")]
    pub(in crate::kinds) use crate::terms::toml::Keys;
    pub(in crate::kinds) use crate::{
        kinds::Policy,
        terms::{InvalidRule, Origins, Scope},
    };
}

/// How a kind is written in a rule file.
#[cfg(feature = "toml")]
pub(crate) trait Written {
    const FORMS: &[Form];

    /// Leaves out the settings that have their default value.
    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result;
}

/// One way to write a rule. Of those whose `keys` a rule has, the one with the most applies.
#[cfg(feature = "toml")]
pub(crate) struct Form {
    /// The first gives the limit.
    pub(crate) keys: &'static [&'static str],
    pub(crate) settings: &'static [&'static str],
    pub(crate) read: fn(&Table<'_>) -> Result<Policy, ParseError>,
}

/// What a kind limits. A resource's own rule replaces a default of its family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Rate,
    Concurrency,
    Breaker,
    /// It is the only kind in its family.
    Alone,
}

/// How calls wait for a kind.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    /// For a call that is not patient. It can be zero.
    pub(crate) max_wait: Duration,
    /// If set, only a prioritized call gets that.
    pub(crate) needs_priority: bool,
    pub(crate) opening: Opening,
    /// For refusing a call because of those ahead of it.
    pub(crate) reason: Reason,
}

impl Queue {
    pub(super) const FOR_WINDOW: Self = Self {
        max_wait: Duration::ZERO,
        needs_priority: false,
        opening: Opening::Window,
        reason: Reason::Rate,
    };

    #[inline]
    pub(crate) fn is_for_place(self) -> bool {
        self.opening == Opening::Place
    }
}

/// What a waiting call waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    /// Its turn, which it can take as of that time if its timer is a little late.
    Turn,
    /// A turn that is priced by the limit at the call's arrival, and so is best taken then.
    BookedTurn,
    /// Quota that returns at a known time.
    Window,
    /// Another call to end.
    Place,
}

/// A quota, as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) limit: u32,
    /// `None` for a limit on calls at once.
    pub(crate) period: Option<Duration>,
    pub(crate) remaining: u32,
}

/// What a kind keeps for each key.
#[derive(Clone, Copy)]
pub(crate) enum Footprint {
    Words(usize),
    /// An object that holds at most so many bytes.
    Object(usize),
    /// Nothing. It can have one object for all keys.
    Nothing,
}

pub(crate) type Object = Box<dyn Any + Send + Sync>;

/// One rule's state for one key.
#[derive(Clone, Copy)]
pub(crate) struct State<'a> {
    pub(crate) words: &'a [Word],
    pub(crate) object: Option<&'a Object>,
    /// For a call: the statistics of its resource, or under an inbound rule of all inbound calls.
    pub(crate) node: Option<&'a StripedNode>,
}

impl<'a> State<'a> {
    /// No other state has this while it lives.
    #[inline]
    pub(crate) fn address(self) -> usize {
        self.object.map_or(self.words.as_ptr().addr(), |object| {
            std::ptr::from_ref(object).addr()
        })
    }

    #[inline]
    pub(super) fn object<T: 'static>(self) -> &'a T {
        let object = self.object.and_then(|object| object.downcast_ref());
        object.expect("the kind made its own object")
    }
}

/// Whose state is being made, and what it can draw on.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "fleet"),
    expect(dead_code, reason = "only fleets name a state")
)]
pub(crate) struct Site<'a> {
    pub(crate) resource: &'a Arc<str>,
    pub(crate) origin: Option<&'a str>,
    pub(crate) whose: Whose<'a>,
    /// The origin that the rule is for, if it is for one.
    pub(crate) named_origin: Option<&'a str>,
    /// What else tells a fleet rule's budgets from others.
    pub(crate) budget_mark: Option<&'a str>,
    pub(crate) listeners: &'a Arc<[BreakerListener]>,
    pub(crate) usage: &'a Arc<SystemUsage>,
    /// The statistics of the resource that the rule watches.
    pub(crate) watched: Option<&'a Arc<StripedNode>>,
    #[cfg(feature = "fleet")]
    pub(crate) fleet: Option<&'a crate::fleet::Link>,
}

/// Which of a rule's calls meet a state.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "fleet"),
    expect(dead_code, reason = "only fleets name a state")
)]
pub(crate) enum Whose<'a> {
    Everyone,
    /// Those with these values for the rule's keys.
    Key(&'a dyn Fn() -> Vec<&'a str>),
    /// Some of those whose keys there is no room for.
    Overflow,
}

/// A limit that cannot tell when it is idle, with the second of its last use.
pub(super) struct Fading<T> {
    pub(super) limit: T,
    /// Relaxed: eviction reads it again once it has shut callers out, which orders it after them.
    last_second: portable_atomic::AtomicU64,
}

impl<T: Send + Sync + 'static> Fading<T> {
    pub(super) fn object(limit: T) -> Object {
        Box::new(Self {
            limit,
            last_second: 0.into(),
        })
    }

    #[inline]
    pub(super) fn used(&self, now: Instant) -> &T {
        if self.last_second.load(Relaxed) < now.as_secs() {
            self.last_second.fetch_max(now.as_secs(), Relaxed);
        }
        &self.limit
    }

    pub(super) fn has_faded(&self, memory: Duration, now: Instant) -> bool {
        now >= self.last_use() + Duration::SECOND + memory
    }

    /// Rounded down to the second.
    pub(super) fn last_use(&self) -> Instant {
        Instant::from_secs(self.last_second.load(Relaxed))
    }
}
