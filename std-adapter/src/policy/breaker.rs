//! The circuit breaker, which an operator can hold open or closed.

use std::{any::Any, iter, sync::atomic::Ordering::Relaxed};

use leapstat::{
    BreakerPolicy, Call, Duration, Instant, Reason, Refusal,
    limit::{
        BreakerObserver, BreakerState, Outcome, Retry, Wait,
        detached::{Detached, Watched, Word},
    },
    persist::{Reader, Writer},
};

use super::{Hold, Limiter, State};

/// An operator's choice is saved as its position here.
const HELD: [Option<BreakerState>; 3] =
    [None, Some(BreakerState::Open), Some(BreakerState::Closed)];

/// How much longer a breaker is remembered after a bad call, as the next may take long to fail.
const UNEASE: Duration = Duration::from_secs(600);

/// Its words are a position in [`HELD`], the second of its last use, and then the core's.
///
/// The first two are relaxed. They publish nothing, and eviction reads them once it has shut callers out.
pub(crate) struct Breaker(pub(super) BreakerPolicy);

const OWN_WORDS: usize = 2;

impl Breaker {
    pub(crate) fn of(limiter: &dyn Limiter) -> Option<&Self> {
        <dyn Any>::downcast_ref(limiter)
    }

    fn quiet(&self) -> Watched<'_, ()> {
        Watched(&self.0, ())
    }

    fn telling<'a>(&'a self, state: &'a State<'_>) -> Watched<'a, impl BreakerObserver> {
        Watched(&self.0, |from, to| {
            state.context.on_breaker_change(from, to);
        })
    }

    fn held(words: &[Word]) -> Option<BreakerState> {
        HELD.get(words[0].load(Relaxed) as usize).copied().flatten()
    }

    /// Holds it in a state, or with `None` lets it decide again.
    pub(crate) fn hold(words: &[Word], held: Option<BreakerState>) {
        let position = HELD.iter().position(|known| *known == held);
        words[0].store(position.unwrap_or(0) as u64, Relaxed);
    }

    pub(crate) fn state(&self, words: &[Word]) -> BreakerState {
        Self::held(words).unwrap_or_else(|| self.quiet().state(&words[OWN_WORDS..]))
    }

    fn note_use(words: &[Word], now: Instant) {
        if words[1].load(Relaxed) <= now.as_secs() {
            words[1].store(now.as_secs() + 1, Relaxed);
        }
    }

    /// What a held breaker answers.
    fn overruled(words: &[Word]) -> Option<Result<(), Refusal>> {
        Self::held(words).map(|held| match held {
            BreakerState::Closed => Ok(()),
            _ => Err(Refusal::new(Reason::Breaker, Retry::Unknown)),
        })
    }
}

impl Limiter for Breaker {
    fn words(&self) -> usize {
        OWN_WORDS + self.quiet().words()
    }

    fn peek(&self, state: &State<'_>, call: &Call) -> Result<(), Refusal> {
        Self::overruled(state.words)
            .unwrap_or_else(|| self.quiet().peek(&state.words[OWN_WORDS..], call))
    }

    fn acquire(&self, state: &State<'_>, call: &Call, hold: &mut Hold) -> Result<Wait, Refusal> {
        if let Some(answer) = Self::overruled(state.words) {
            return answer.map(|()| Wait::NONE);
        }
        Self::note_use(state.words, call.arrival());
        let (taken, wait) = self
            .telling(state)
            .acquire(&state.words[OWN_WORDS..], call)?;
        *hold = Hold::Breaker(taken);
        Ok(wait)
    }

    fn release(&self, state: &State<'_>, hold: Hold, call: &Call, outcome: Outcome) {
        if let Outcome::Finished(exit) | Outcome::Abandoned(Some(exit)) = outcome {
            Self::note_use(state.words, exit.time());
        }
        if let Hold::Breaker(hold) = hold {
            self.telling(state)
                .release(&state.words[OWN_WORDS..], hold, call, outcome);
        }
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        let last_use = Instant::from_secs(words[1].load(Relaxed));
        match Self::held(words) {
            Some(_) => Instant::MAX,
            None if self.quiet().is_calm(&words[OWN_WORDS..]) => {
                last_use + self.0.window().length()
            }
            // Only a state that must stay is never idle.
            None => (last_use + self.0.window().length() + self.0.open_time() + UNEASE)
                .min(Instant::MAX - Duration::SECOND),
        }
    }

    /// It takes over all but the counts.
    fn inherit(&self, words: &[Word], _: &dyn Limiter, old_words: &[Word], _: Instant) {
        for (word, old) in iter::zip(words, old_words).take(OWN_WORDS + Watched::<()>::HEAD_WORDS) {
            word.store(old.load(Relaxed), Relaxed);
        }
    }

    /// Saved as its last use, its state and an operator's choice.
    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        writer.put(words[1].load(Relaxed).saturating_sub(1));
        self.quiet().save(&words[OWN_WORDS..], writer);
        writer.put(words[0].load(Relaxed));
    }

    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        Self::note_use(words, Instant::from_secs(reader.get()));
        self.quiet().restore(&words[OWN_WORDS..], reader);
        words[0].store(reader.get(), Relaxed);
    }
}
