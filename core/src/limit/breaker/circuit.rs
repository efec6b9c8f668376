//! A breaker's decisions, on words that lie in a [`Breaker`](super::Breaker) or elsewhere.
//!
//! # Orderings
//!
//! Changes of state release and loads acquire, so whoever sees the breaker closed also sees the
//! counts that its probe cleared.

use super::{
    BreakerHold, BreakerObserver, BreakerPolicy, BreakerState,
    BreakerState::{Closed, HalfOpen, Open},
    state::Word,
    streak::Streak,
};
use crate::{
    atomic::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence},
    leap::Ring,
    limit::{Call, Exit, Outcome, Reason, Refusal, Retry, Wait},
    time::{Duration, Instant},
};

/// A header, and the counts of good and bad calls. Each call is one add, so no reader sees half of one.
pub(super) type Bucket = [AtomicU64; 3];

pub(super) struct Circuit<'a, O> {
    pub(super) policy: &'a BreakerPolicy,
    /// A [`Word`].
    pub(super) state: &'a AtomicU64,
    /// A [`Streak`]. Relaxed: the fence in `count` orders it with the counts.
    pub(super) streak: &'a AtomicU64,
    pub(super) counts: Ring<'a, [u64; 2], Bucket>,
    pub(super) observer: &'a O,
}

/// What the end of a call tells a breaker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Good,
    /// It was not slow, though nobody has said that it succeeded.
    Timely,
    Bad,
    Hung,
}

impl<O: BreakerObserver> Circuit<'_, O> {
    #[inline]
    pub(super) fn peek(&self, call: &Call) -> Result<(), Refusal> {
        judge(self.word(), call.arrival())
    }

    #[inline]
    pub(super) fn acquire(&self, call: &Call) -> Result<(BreakerHold, Wait), Refusal> {
        loop {
            let word = self.word();
            judge(word, call.arrival())?;
            let admitted = match word.state() {
                Closed => Some(word),
                Open | HalfOpen => {
                    self.change(word, HalfOpen, call.arrival() + self.policy.probe_timeout())
                }
            };
            if let Some(word) = admitted {
                let answers = self.streak().answers();
                return Ok((BreakerHold { word, answers }, Wait::NONE));
            }
        }
    }

    pub(super) fn release(&self, hold: BreakerHold, outcome: Outcome) {
        let sign = self.sign(&hold, outcome);
        if hold.word.state() == HalfOpen {
            self.end_probe(hold.word, sign);
        } else if let Some((sign, exit)) = sign {
            self.count(hold.word, sign, exit);
        }
    }

    #[inline]
    pub(super) fn word(&self) -> Word {
        Word(self.state.load(Acquire))
    }

    /// Moves on from `from` and returns the new word, unless another caller has moved on first.
    pub(super) fn change(&self, from: Word, state: BreakerState, time: Instant) -> Option<Word> {
        let to = from.then(state, time);
        self.state
            .compare_exchange(from.0, to.0, Release, Relaxed)
            .ok()?;
        if from.state() != state {
            self.observer.on_change(from.state(), state);
        }
        Some(to)
    }

    fn open(&self, from: Word, now: Instant) {
        self.change(from, Open, now + self.policy.open_time());
    }

    #[inline]
    pub(super) fn streak(&self) -> Streak {
        Streak(self.streak.load(Relaxed))
    }

    /// What `outcome` tells, if anything.
    fn sign(&self, hold: &BreakerHold, outcome: Outcome) -> Option<(Sign, Exit)> {
        let (Outcome::Finished(exit) | Outcome::Abandoned(Some(exit))) = outcome else {
            return None;
        };
        let has_hung = || {
            let (waited, window) = (exit.response_time(), self.policy.window().length());
            self.policy.has_streak() && self.streak().shows_hang(hold.answers, waited, window)
        };
        let sign = match (self.policy.is_bad(exit), outcome) {
            (Some(true), _) => Sign::Bad,
            (None, Outcome::Abandoned(_)) if has_hung() => Sign::Hung,
            (None, _) | (_, Outcome::Abandoned(_)) => return None,
            _ if exit.is_success() || exit.is_failure() => Sign::Good,
            _ => Sign::Timely,
        };
        Some((sign, exit))
    }

    fn extend_streak(&self, sign: Sign, exit: Exit) {
        let next = |word| match sign {
            Sign::Good | Sign::Timely => Some(Streak(word).after_good(exit.response_time()).0),
            Sign::Bad | Sign::Hung => Some(Streak(word).after_bad().0),
        };
        if self.policy.has_streak() {
            let _ = self.streak.fetch_update(Relaxed, Relaxed, next);
        }
    }

    /// Counts a call that was admitted under the word `admitted`.
    fn count(&self, admitted: Word, sign: Sign, exit: Exit) {
        let word = self.word();
        // A call from before it last opened tells of a fault that a probe has since found mended.
        let is_outdated = self.policy.has_streak() && !word.is_same_spell(admitted);
        if word.state() != Closed || is_outdated {
            return;
        }
        let counts = self.counts;
        // A hung call is only in the streak, so that one good call clears the suspicion.
        if sign != Sign::Hung {
            counts.add((sign == Sign::Bad).into(), 1, exit.time());
        }
        self.extend_streak(sign, exit);
        // Pairs with itself: of two calls that end together, at least one sees both results.
        fence(SeqCst);
        let [good, bad] = counts.sums(counts.window(exit.time()));
        if self.policy.trips(good, bad.max(self.streak().bad())) {
            self.open(word, exit.time());
        }
    }

    /// A probe that has been replaced can only close the breaker, as its other steps are each a CAS
    /// from the word that it installed.
    fn end_probe(&self, probe: Word, sign: Option<(Sign, Exit)>) {
        match sign {
            Some((Sign::Bad | Sign::Hung, exit)) => self.open(probe, exit.time()),
            Some((Sign::Good, exit)) => self.close(probe, exit),
            Some((Sign::Timely, _)) | None => _ = self.change(probe, HalfOpen, Instant::ZERO),
        }
    }

    fn close(&self, probe: Word, exit: Exit) {
        // A second try gets past a new probe. Any more could keep two good ones from finishing.
        for _ in 0..2 {
            let Some(own) = self.take_back(probe) else {
                return;
            };
            self.counts.clear_while(|| self.word() == own);
            self.extend_streak(Sign::Good, exit);
            self.change(own, Closed, exit.time());
        }
    }

    /// The word that gives `probe` the place, unless the state has changed since it had that. Only one
    /// caller at a time may clear the counts.
    fn take_back(&self, probe: Word) -> Option<Word> {
        loop {
            let word = Some(self.word()).filter(|word| word.is_same_spell(probe))?;
            if word == probe {
                return Some(word);
            }
            let own = self.change(word, HalfOpen, word.time() + Duration::from_micros(1));
            if own.is_some() {
                return own;
            }
        }
    }
}

#[inline]
fn judge(word: Word, now: Instant) -> Result<(), Refusal> {
    let retry = match word.state() {
        Open if now < word.time() => Retry::After(word.time() - now),
        HalfOpen if now < word.time() => Retry::Unknown,
        Closed | Open | HalfOpen => return Ok(()),
    };
    Err(Refusal::new(Reason::Breaker, retry))
}
