//! The circuit breaker.
//!
//! # Orderings
//!
//! Changes of state release and loads acquire, so whoever sees the breaker closed also sees the
//! counts that its probe cleared.

mod persist;
mod policy;
mod state;
mod streak;

pub use policy::{BreakerPolicy, Ratio, Trigger};
pub use state::{BreakerObserver, BreakerState};

use self::{
    state::{
        BreakerState::{Closed, HalfOpen, Open},
        Word,
    },
    streak::Streak,
};
use super::{Call, Check, Exit, Outcome, Permit, Reason, Refusal, Retry, Wait};
use crate::{
    atomic::{Acquire, AtomicU32, AtomicU64, Relaxed, Release, SeqCst, fence},
    leap::{Cell, Ring, WindowError, valid},
    time::{Duration, Instant},
};

/// Stops calls to something that is failing or slow, and probes until it has recovered.
///
/// It counts each finished call once, whatever its weight. Bad calls in a row all count, even if
/// they are so slow or rare that some have left the window.
///
/// After the open time, one probe passes, and only a probe decides: a good result closes the breaker
/// and clears its counts, and a bad one reopens it. A probe that ends without a verdict frees its
/// place at once. One that takes too long is replaced after the probe timeout, and can still close
/// the breaker unless a later one has reopened it.
///
/// ```
/// use leapstat::{Breaker, BreakerPolicy, Instant};
///
/// static BUS: Breaker = Breaker::new(BreakerPolicy::error_count(0).with_min_calls(1));
///
/// let now = Instant::ZERO;
/// BUS.try_acquire(now)?.fail(now);
/// assert!(BUS.try_acquire(now).is_err());
///
/// let later = Instant::from_secs(10);
/// BUS.try_acquire(later)?.succeed(later);
/// assert!(BUS.try_acquire(later).is_ok());
/// # Ok::<(), leapstat::Refusal>(())
/// ```
///
/// # Calls that hang
///
/// A call that is [abandoned](crate::Entry::abandon) may have met a timeout, or its caller may have
/// left. It counts as one more bad call in a row if no call has gone well since it began, and it has
/// lasted at least 100 ms, and longer than the latest good calls or the window.
#[derive(Debug)]
pub struct Breaker<O = (), const CAPACITY: usize = 4> {
    policy: BreakerPolicy,
    /// A [`Word`].
    state: AtomicU64,
    /// A [`Streak`]. Relaxed: the fence in `count` orders it with the counts.
    streak: AtomicU64,
    hint: AtomicU32,
    /// Good and bad calls. Each call is one add, so no reader sees half of one.
    cells: [Cell<[u64; 2]>; CAPACITY],
    observer: O,
}

/// Whether a call is a [`Breaker`]'s probe. Its result counts when it is [released](Check::release).
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use = "the breaker learns the result only when this is released"]
pub struct BreakerHold {
    word: Word,
    /// How many good calls there had been, as the streak counts them.
    answers: u16,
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

impl Breaker {
    const_fn! {
        /// A closed breaker whose window has up to four buckets.
        ///
        /// # Panics
        ///
        /// If the window has more. In a `static`, that is a compile error.
        pub const fn new(policy: BreakerPolicy) -> Self {
            Self::with_observer(policy, ())
        }
    }
}

impl<O: BreakerObserver, const CAPACITY: usize> Breaker<O, CAPACITY> {
    const_fn! {
        /// A closed breaker that tells `observer` of each change of state.
        ///
        /// # Panics
        ///
        /// Where [`try_with_observer`](Self::try_with_observer) fails. In a `static`, that is a
        /// compile error.
        pub const fn with_observer(policy: BreakerPolicy, observer: O) -> Self {
            Self::closed(valid!(Self::fit(policy)), observer)
        }
    }

    /// A closed breaker for a policy that is known only at run time. The observer can be `()`.
    ///
    /// # Errors
    ///
    /// If the policy's window has more than `CAPACITY` buckets.
    pub fn try_with_observer(policy: BreakerPolicy, observer: O) -> Result<Self, WindowError> {
        Self::fit(policy).map(|policy| Self::closed(policy, observer))
    }

    const fn fit(policy: BreakerPolicy) -> Result<BreakerPolicy, WindowError> {
        if policy.window().buckets() <= CAPACITY {
            Ok(policy)
        } else {
            Err(WindowError::TooManyBuckets)
        }
    }

    const_fn! {
        const fn closed(policy: BreakerPolicy, observer: O) -> Self {
            Self {
                policy,
                state: AtomicU64::new(0),
                streak: AtomicU64::new(0),
                hint: AtomicU32::new(0),
                cells: repeat![Cell::new(); CAPACITY],
                observer,
            }
        }
    }

    /// Admits a call. Report its result with [`Permit::succeed`] or [`Permit::fail`].
    ///
    /// # Errors
    ///
    /// If the breaker is open, or its probe is out.
    pub fn try_acquire(&self, now: Instant) -> Result<Permit<'_, Self>, Refusal> {
        Permit::try_new(self, Call::at(now))
    }

    /// The current state. An open breaker becomes half-open only when a call arrives to probe it.
    pub fn state(&self) -> BreakerState {
        self.word().state()
    }

    /// Takes over from the breaker that this unused one replaces, and ends an open time no later
    /// than its own policy would. This is for `leapstat-std`, and outside semver.
    #[doc(hidden)]
    pub fn inherit(&self, legacy: u64, now: Instant) {
        let mut word = Word(legacy);
        if word.state() == Open {
            word = word.then(Open, word.time().min(now + self.policy.open_time()));
        }
        self.state.store(word.0, Release);
    }

    /// What to hand to a successor. This is for `leapstat-std`, and outside semver.
    #[doc(hidden)]
    pub fn legacy(&self) -> u64 {
        self.word().0
    }

    #[inline]
    fn word(&self) -> Word {
        Word(self.state.load(Acquire))
    }

    fn counts(&self) -> Ring<'_, [u64; 2]> {
        let window = self.policy.window();
        Ring {
            bucket: window.bucket(),
            cells: self.cells.get(..window.buckets()).unwrap_or(&[]),
            hint: &self.hint,
        }
    }

    /// Moves on from `from` and returns the new word, unless another caller has moved on first.
    fn change(&self, from: Word, state: BreakerState, time: Instant) -> Option<Word> {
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
    fn streak(&self) -> Streak {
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
        let counts = self.counts();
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
            self.counts().clear_while(|| self.word() == own);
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

impl<O: BreakerObserver, const CAPACITY: usize> Check for Breaker<O, CAPACITY> {
    type Hold = BreakerHold;

    #[inline]
    fn peek(&self, call: &Call) -> Result<(), Refusal> {
        judge(self.word(), call.arrival())
    }

    #[inline]
    fn acquire(&self, call: &Call) -> Result<(BreakerHold, Wait), Refusal> {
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

    fn release(&self, hold: BreakerHold, _: &Call, outcome: Outcome) {
        let sign = self.sign(&hold, outcome);
        if hold.word.state() == HalfOpen {
            self.end_probe(hold.word, sign);
        } else if let Some((sign, exit)) = sign {
            self.count(hold.word, sign, exit);
        }
    }
}
