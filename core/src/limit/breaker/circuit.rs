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
    limit::{Call, Outcome, Reason, Refusal, Retry, Wait},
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
pub(super) enum Sign {
    Good,
    Bad,
    /// It was not slow, though nobody has said that it succeeded.
    Timely,
    Hung,
    Nothing,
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
                Open | HalfOpen => self.change(
                    word,
                    HalfOpen,
                    later(call.arrival(), self.policy.probe_timeout()),
                ),
            };
            if let Some(word) = admitted {
                let answers = self.streak().answers();
                return Ok((BreakerHold { word, answers }, Wait::NONE));
            }
        }
    }

    #[inline]
    pub(super) fn word(&self) -> Word {
        Word(self.state.load(Acquire))
    }

    /// Moves on from `from` and returns the new word, unless another caller has moved on first.
    #[inline(always)]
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

    #[inline]
    pub(super) fn streak(&self) -> Streak {
        Streak(self.streak.load(Relaxed))
    }

    /// What `outcome` tells, and the call's end and response time.
    ///
    /// It is inlined so that firmware has no code for outcomes that it never reports.
    #[inline(always)]
    pub(super) fn sign(&self, hold: &BreakerHold, outcome: Outcome) -> (Sign, Instant, Duration) {
        let (Outcome::Finished(exit) | Outcome::Abandoned(Some(exit))) = outcome else {
            return (Sign::Nothing, Instant::ZERO, Duration::ZERO);
        };
        let has_hung = || {
            let (waited, window) = (exit.response_time(), self.policy.window().length());
            self.policy.has_streak() && self.streak().shows_hang(hold.answers, waited, window)
        };
        let sign = match (self.policy.is_bad(exit), outcome) {
            (Some(true), _) => Sign::Bad,
            (None, Outcome::Abandoned(_)) if has_hung() => Sign::Hung,
            (None, _) | (_, Outcome::Abandoned(_)) => Sign::Nothing,
            _ if exit.is_success() || exit.is_failure() => Sign::Good,
            _ => Sign::Timely,
        };
        (sign, exit.time(), exit.response_time())
    }

    /// Ends a call that was admitted under the word `admitted`.
    ///
    /// A probe that has been replaced can only close the breaker, as its other steps are each a CAS
    /// from the word that it installed.
    #[inline(always)]
    pub(super) fn end(&self, admitted: Word, sign: Sign, now: Instant, took: Duration) {
        let failing = match (admitted.state(), sign) {
            (HalfOpen, Sign::Bad | Sign::Hung) => Some(admitted),
            (HalfOpen, Sign::Good) => return self.close(admitted, now, took),
            (HalfOpen, Sign::Timely | Sign::Nothing) => {
                self.change(admitted, HalfOpen, Instant::ZERO);
                return;
            }
            (_, Sign::Nothing) => None,
            _ => self.count(admitted, sign, now, took),
        };
        if let Some(word) = failing {
            self.change(word, Open, later(now, self.policy.open_time()));
        }
    }

    #[inline(always)]
    fn extend_streak(&self, sign: Sign, took: Duration) {
        if self.policy.has_streak() {
            Streak::extend(self.streak, matches!(sign, Sign::Bad | Sign::Hung), took);
        }
    }

    /// Counts a call that was admitted under the word `admitted`. If the breaker must now open,
    /// returns the word to open it from.
    #[inline(always)]
    fn count(&self, admitted: Word, sign: Sign, now: Instant, took: Duration) -> Option<Word> {
        let word = self.word();
        // A call from before it last opened tells of a fault that a probe has since found mended.
        let is_outdated = self.policy.has_streak() && !word.is_same_spell(admitted);
        if word.state() != Closed || is_outdated {
            return None;
        }
        let counts = self.counts;
        // A hung call is only in the streak, so that one good call clears the suspicion.
        if sign != Sign::Hung {
            counts.add((sign == Sign::Bad).into(), 1, now);
        }
        self.extend_streak(sign, took);
        // Pairs with itself: of two calls that end together, at least one sees both results.
        fence(SeqCst);
        let (mut good, mut bad) = (0, 0);
        counts.for_each(&counts.window(now), |&[more_good, more_bad]| {
            (good, bad) = (counts.plus(good, more_good), counts.plus(bad, more_bad));
        });
        let trips = self.policy.trips(good, bad.max(self.streak().bad()));
        trips.then_some(word)
    }

    #[inline(always)]
    fn close(&self, probe: Word, now: Instant, took: Duration) {
        // A second try gets past a new probe. Any more could keep two good ones from finishing.
        for _ in 0..2 {
            let Some(own) = self.take_back(probe) else {
                return;
            };
            self.counts.clear_while(|| self.word() == own);
            self.extend_streak(Sign::Good, took);
            self.change(own, Closed, now);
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
            let own = self.change(word, HalfOpen, later(word.time(), Duration::from_micros(1)));
            if own.is_some() {
                return own;
            }
        }
    }
}

/// `time + delay`, whose saturation a small chip then holds once.
#[cfg_attr(target_has_atomic = "64", inline(always))]
#[cfg_attr(not(target_has_atomic = "64"), inline(never))]
fn later(time: Instant, delay: Duration) -> Instant {
    time + delay
}

#[inline]
fn judge(word: Word, now: Instant) -> Result<(), Refusal> {
    if word.state() == Closed || now >= word.time() {
        return Ok(());
    }
    let retry = match word.state() {
        Open => Retry::After(word.time() - now),
        _ => Retry::Unknown,
    };
    Err(Refusal::new(Reason::Breaker, retry))
}
