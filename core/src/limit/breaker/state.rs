//! A breaker's state, and the word that holds it.

use crate::time::Instant;

/// Whether a breaker lets calls through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum BreakerState {
    /// Calls pass, and their results are counted.
    Closed,
    /// Calls are refused.
    Open,
    /// One probe may pass, and its result decides.
    HalfOpen,
}

/// Is told when a breaker changes state. Any `Fn(BreakerState, BreakerState)` is one.
///
/// It runs on the caller that made the change, once for each change, so it must not block.
/// Changes made by different threads can be reported out of order.
pub trait BreakerObserver {
    /// The breaker went from one state to another.
    fn on_change(&self, from: BreakerState, to: BreakerState);
}

impl BreakerObserver for () {
    fn on_change(&self, _: BreakerState, _: BreakerState) {}
}

impl<F: Fn(BreakerState, BreakerState)> BreakerObserver for F {
    fn on_change(&self, from: BreakerState, to: BreakerState) {
        self(from, to);
    }
}

/// `time:52 | serial:10 | state:2`; all zeros is closed.
///
/// A probe is identified by the word that it installed. The serial counts changes of state, so
/// probes that replace one another share it, and those on either side of a failed one do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Word(pub(super) u64);

impl Word {
    const STATES: u64 = 1 << 2;
    const SERIALS: u64 = 1 << 10;
    const TIME_SHIFT: u32 = 12;

    /// The word that follows this one.
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    pub(super) fn then(self, state: BreakerState, time: Instant) -> Self {
        let spell = match self.0 % Self::STATES == state as u64 {
            true => self.0,
            false => (self.0 | (Self::STATES - 1)).wrapping_add(1 + state as u64),
        };
        Self(time.as_micros() << Self::TIME_SHIFT | (spell % (Self::SERIALS * Self::STATES)))
    }

    #[inline]
    pub(super) fn state(self) -> BreakerState {
        match (self.0 & 2 != 0, self.0 & 1 != 0) {
            (true, _) => BreakerState::HalfOpen,
            (_, true) => BreakerState::Open,
            _ => BreakerState::Closed,
        }
    }

    /// Whether the state has not changed between the two.
    pub(super) fn is_same_spell(self, other: Self) -> bool {
        (self.0 ^ other.0).trailing_zeros() >= Self::TIME_SHIFT
    }

    /// When the next probe may pass. It means nothing while the breaker is closed.
    pub(super) fn time(self) -> Instant {
        Instant::from_micros(self.0 >> Self::TIME_SHIFT)
    }
}
