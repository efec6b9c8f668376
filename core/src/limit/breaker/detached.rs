//! A breaker whose state lies in the caller's words.

use super::{
    BreakerHold, BreakerObserver, BreakerPolicy, BreakerState,
    circuit::{Bucket, Circuit},
};
use crate::{
    atomic::AtomicU32,
    leap::Ring,
    limit::{
        Call, Outcome, Reason, Refusal, Wait,
        detached::{Detached, Word, misfit},
    },
    persist::{Reader, Writer},
    time::Instant,
};

/// The settings of a [`Detached`] breaker, and whom it tells of its changes.
#[derive(Clone, Copy, Debug)]
pub struct Watched<'a, O>(pub &'a BreakerPolicy, pub O);

impl<O: BreakerObserver> Watched<'_, O> {
    /// How many words at the front hold all but the counts, whatever the policy.
    pub const HEAD_WORDS: usize = 2;

    /// Lends `work` the circuit. If it was opened for longer than the policy now allows at `now`,
    /// that is cut short first.
    #[inline]
    fn with<R>(
        &self,
        words: &[Word],
        now: Instant,
        work: impl FnOnce(&Circuit<'_, O>) -> R,
    ) -> Option<R> {
        let (Self(policy, observer), hint) = (self, AtomicU32::new(0));
        let ([state, streak], buckets) = words.split_first_chunk()?;
        let circuit = Circuit {
            policy,
            state,
            streak,
            counts: Ring::new(policy.window().bucket(), buckets.as_chunks().0, &hint),
            observer,
        };
        let (word, latest) = (circuit.word(), now + policy.open_time());
        if word.state() == BreakerState::Open && word.time() > latest {
            circuit.change(word, BreakerState::Open, latest);
        }
        Some(work(&circuit))
    }

    /// The current state.
    pub fn state(&self, words: &[Word]) -> BreakerState {
        let state = self.with(words, Instant::MAX, |circuit| circuit.word().state());
        state.unwrap_or(BreakerState::Closed)
    }

    /// Whether it is closed, and its last call was not a bad one.
    pub fn is_calm(&self, words: &[Word]) -> bool {
        let is_calm = |circuit: &Circuit<'_, O>| {
            circuit.word().state() == BreakerState::Closed && circuit.streak().bad() == 0
        };
        self.with(words, Instant::MAX, is_calm).unwrap_or(true)
    }
}

/// It is saved without its counts, so that the policy's window can change.
impl<O: BreakerObserver> Detached for Watched<'_, O> {
    type Hold = BreakerHold;

    fn words(&self) -> usize {
        let bucket = size_of::<Bucket>() / size_of::<Word>();
        let counts = self.0.window().buckets().saturating_mul(bucket);
        counts.saturating_add(Self::HEAD_WORDS)
    }

    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        self.with(words, call.arrival(), |circuit| circuit.peek(call))
            .unwrap_or(Err(misfit(Reason::Breaker)))
    }

    fn acquire(&self, words: &[Word], call: &Call) -> Result<(BreakerHold, Wait), Refusal> {
        self.with(words, call.arrival(), |circuit| circuit.acquire(call))
            .unwrap_or(Err(misfit(Reason::Breaker)))
    }

    fn release(&self, words: &[Word], hold: BreakerHold, _: &Call, outcome: Outcome) {
        self.with(words, Instant::MAX, |circuit| {
            let (sign, now, took) = circuit.sign(&hold, outcome);
            circuit.end(hold.word, sign, now, took);
        });
    }

    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        self.with(words, Instant::MAX, |circuit| circuit.word().write(writer));
    }

    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        self.with(words, Instant::MAX, |circuit| circuit.read_word(reader));
    }
}
