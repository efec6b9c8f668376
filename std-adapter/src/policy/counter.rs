//! The policies that count calls against a number: rates, paces, warm-ups and concurrency limits.

use std::sync::Arc;

use leapstat::{
    Call, Duration, Instant, Pace, Refusal,
    limit::{
        AdaptiveHold, ConcurrencyHold, MonthHold, Notice, Outcome, PacerHold, RateHold, Wait,
        detached::{Detached, Scaled, Word},
    },
    persist::{Reader, Writer},
};

use super::{Hold, Limiter, State};

/// One of the core's holds, as a variant of [`Hold`].
pub(super) trait Variant: Sized {
    fn wrap(self) -> Hold;
    fn of(hold: Hold) -> Option<Self>;
    fn of_mut(hold: &mut Hold) -> Option<&mut Self>;
}

macro_rules! variants {
    ($($type:ty => $variant:ident),+) => {$(
        impl Variant for $type {
            #[inline(always)]
            fn wrap(self) -> Hold {
                Hold::$variant(self)
            }

            fn of(hold: Hold) -> Option<Self> {
                if let Hold::$variant(hold) = hold { Some(hold) } else { None }
            }

            fn of_mut(hold: &mut Hold) -> Option<&mut Self> {
                if let Hold::$variant(hold) = hold { Some(hold) } else { None }
            }
        }
    )+};
}

variants!(RateHold => Rate, MonthHold => Month, PacerHold => Turn, ConcurrencyHold => Place, AdaptiveHold => Adaptive);

pub(super) struct Counter<D> {
    settings: D,
    words: usize,
}

impl<D: Scaled<Hold: Variant> + Send + Sync + 'static> Counter<D> {
    pub(super) fn shared(settings: D) -> Arc<dyn Limiter> {
        let words = settings.words();
        Arc::new(Self { settings, words })
    }
}

impl Counter<Pace> {
    /// A call waits in line instead of booking its turn, so no turn is handed back from a queue's middle.
    pub(super) fn without_gaps(settings: Pace) -> Arc<dyn Limiter> {
        let words = settings.with_max_wait(Duration::ZERO).words();
        Arc::new(Self { settings, words })
    }
}

impl<D: Scaled<Hold: Variant> + Send + Sync + 'static> Limiter for Counter<D> {
    fn words(&self) -> usize {
        self.words
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        self.settings.scaled_to(state.limit).peek(state.words, call)
    }

    fn acquire(&self, state: &State<'_>, call: &Call, hold: &mut Hold) -> Result<Wait, Refusal> {
        let (taken, wait) = self
            .settings
            .scaled_to(state.limit)
            .acquire(state.words, call)?;
        *hold = taken.wrap();
        Ok(wait)
    }

    fn notify(&self, state: &State<'_>, hold: &mut Hold, call: &Call, notice: Notice) {
        if let Some(hold) = Variant::of_mut(hold) {
            self.settings
                .scaled_to(state.limit)
                .notify(state.words, hold, call, notice);
        }
    }

    fn release(&self, state: &State<'_>, hold: Hold, call: &Call, outcome: Outcome) {
        if let Some(hold) = Variant::of(hold) {
            self.settings
                .scaled_to(state.limit)
                .release(state.words, hold, call, outcome);
        }
    }

    fn allowance(&self, state: &State<'_>, now: Instant) -> Option<(u32, u32)> {
        let settings = self.settings.scaled_to(state.limit);
        Some((
            settings.whole(state.words),
            settings.available(state.words, now),
        ))
    }

    fn refill(&self, state: &State<'_>, now: Instant) {
        self.settings
            .scaled_to(state.limit)
            .refill(state.words, now);
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        self.settings.idle_from(words)
    }

    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {
        self.settings.history(words, now, visit);
    }

    fn assume(&self, words: &[Word], weight: u32, time: Instant) {
        self.settings.assume(words, weight, time);
    }

    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        self.settings.save(words, writer);
    }

    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        self.settings.restore(words, reader);
    }
}
