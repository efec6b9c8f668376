//! As many calls at once as the backend can take.

use leapstat::limit::{
    AdaptiveHold,
    detached::{Bounds, Detached},
};

use super::{
    concurrency::{describe_wait, queue_for_place, without_priority},
    kind::prelude::*,
};
use crate::terms::require;
#[cfg(feature = "toml")]
use crate::terms::{file::ParseError, toml::Table};

/// A concurrency limit that finds its own number, as an [`AdaptiveLimit`](leapstat::AdaptiveLimit).
///
/// ```
/// use leapstat_std::{Duration, Rule, rules::Adaptive};
///
/// let shed = Rule::inbound(Adaptive::new());
/// let queue = Rule::new("db", Adaptive::new().with_ceiling(64).with_max_wait(Duration::SECOND));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Adaptive {
    bounds: Bounds,
    max_wait: Duration,
}

impl Adaptive {
    /// With no floor or ceiling. It refuses a call at once if there is no place.
    pub const fn new() -> Self {
        Self {
            bounds: Bounds::NONE,
            max_wait: Duration::ZERO,
        }
    }

    /// The limit never falls below `floor`, and starts there if that is above 20.
    pub const fn with_floor(mut self, floor: u32) -> Self {
        self.bounds.floor = floor;
        self
    }

    /// No more than `ceiling` calls are ever in flight, prioritized ones included.
    pub const fn with_ceiling(mut self, ceiling: u32) -> Self {
        self.bounds.ceiling = ceiling;
        self
    }

    /// A call waits up to `max_wait` for a place.
    pub const fn with_max_wait(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// The lowest limit; 1 by default.
    pub const fn floor(&self) -> u32 {
        self.bounds.floor
    }

    /// The highest limit; `u32::MAX` by default.
    pub const fn ceiling(&self) -> u32 {
        self.bounds.ceiling
    }

    /// The longest wait for a place; zero by default.
    pub const fn max_wait(&self) -> Duration {
        self.max_wait
    }

    #[inline(always)]
    fn present(&self, call: &Call) -> Call {
        match self.max_wait {
            Duration::ZERO => *call,
            _ => without_priority(call),
        }
    }
}

impl Default for Adaptive {
    fn default() -> Self {
        Self::new()
    }
}

impl Kind for Adaptive {
    type Hold = AdaptiveHold;

    fn family(&self) -> Family {
        Family::Concurrency
    }

    fn validate(&self, _: &Scope, _: &Origins) -> Result<(), InvalidRule> {
        let are_ordered = (1..=self.ceiling()).contains(&self.floor());
        require(are_ordered, InvalidRule::FloorAndCeiling)
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("as many at once as it can serve")?;
        if self.floor() != Bounds::NONE.floor {
            write!(f, ", at least {}", self.floor())?;
        }
        if self.ceiling() != Bounds::NONE.ceiling {
            write!(f, ", at most {}", self.ceiling())?;
        }
        describe_wait(f, self.max_wait)
    }

    fn identity(&self) -> Policy {
        Self::new().into()
    }

    fn footprint(&self) -> Footprint {
        Footprint::Words(self.bounds.words())
    }

    fn start(&self, words: &[Word], _: &Site<'_>) -> Option<Object> {
        self.bounds.reset(words);
        None
    }

    #[inline]
    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
        self.bounds.peek(state.words, &self.present(call))
    }

    #[inline]
    fn take(&self, state: State<'_>, call: &Call) -> Result<(AdaptiveHold, Wait), Refusal> {
        self.bounds.acquire(state.words, &self.present(call))
    }

    #[inline]
    fn give_back(&self, state: State<'_>, hold: AdaptiveHold, call: &Call, outcome: Outcome) {
        self.bounds.release(state.words, hold, call, outcome);
    }

    fn queue(&self) -> Option<Queue> {
        queue_for_place(self.max_wait)
    }

    fn allowance(&self, state: State<'_>, now: Instant) -> Option<Allowance> {
        Some(Allowance {
            limit: self.bounds.limit(state.words),
            period: None,
            remaining: self.bounds.available(state.words, now),
        })
    }

    fn needs_exit(&self) -> bool {
        true
    }

    fn is_idle(&self, state: State<'_>, now: Instant) -> bool {
        self.bounds.is_idle(state.words, now)
    }

    fn memory(&self) -> Duration {
        Bounds::MEMORY
    }
}

#[cfg(feature = "toml")]
impl Written for Adaptive {
    /// It shares its key with a fixed limit, whose form calls [`read`].
    const FORMS: &[Form] = &[];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        keys.quoted("concurrency", "adaptive")?;
        if self.floor() != Bounds::NONE.floor {
            keys.bare("floor", self.floor())?;
        }
        if self.ceiling() != Bounds::NONE.ceiling {
            keys.bare("ceiling", self.ceiling())?;
        }
        keys.duration("max_wait", self.max_wait, Duration::ZERO)
    }
}

#[cfg(feature = "toml")]
pub(super) fn read(table: &Table<'_>, max_wait: Duration) -> Result<Policy, ParseError> {
    let bounds = Bounds {
        floor: table.count("floor")?.unwrap_or(Bounds::NONE.floor),
        ceiling: table.count("ceiling")?.unwrap_or(Bounds::NONE.ceiling),
    };
    Ok(Adaptive { bounds, max_wait }.into())
}
