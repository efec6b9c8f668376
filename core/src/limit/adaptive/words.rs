//! The adaptive limit on its atomic words.
//!
//! Calls take places as under a fixed limit, and add what they have seen to counters. Now and then,
//! one of them also takes a step of the controller. If another is at it, it does not
//! wait: a caller that is stopped in a step only keeps the limit from moving.

use super::{
    AdaptiveHold,
    control::Step,
    fixed::{Fixed, whole},
    memory::{Memory, Phase},
    tally::{Tally, logarithm},
};
use crate::{
    atomic::{Acquire, Relaxed, Release},
    limit::{
        Call, Exit, Outcome, Reason, Refusal, Wait,
        detached::{Detached, Places, Scaled, Word, misfit},
    },
    time::{Duration, Instant},
};

pub(super) const WORDS: usize = 9 + Memory::WORDS;

/// The count in `Words::successes`.
const COUNT_BITS: u32 = 24;
/// Longer times count as this, about a minute, so that one forgotten call does not outweigh the rest.
const LONGEST: u64 = 1 << 26;
/// In `Words::next_step`, while a caller is taking one.
const STEPPING: u64 = u64::MAX;

/// All are relaxed but `places` and `next_step`. A call that a step misses counts in the next.
struct Words<'a> {
    places: &'a Word,
    /// `scouting:32 | limit:32`, as of the last step.
    limit: &'a Word,
    next_step: &'a Word,
    /// `logarithms:40 | count:24`. This, `time` and `refusals` are those of a [`Tally`].
    successes: &'a Word,
    time: &'a Word,
    refusals: &'a Word,
    bounces: &'a Word,
    /// The time to assume for a call that is given up at an unknown time.
    penalty: &'a Word,
    /// The calls in flight, while those from under a higher limit are leaving or a lower one is unproven.
    leaving: &'a Word,
    memory: &'a [Word],
}

impl<'a> Words<'a> {
    #[inline]
    fn of(words: &'a [Word]) -> Option<Self> {
        let (
            [
                places,
                limit,
                next_step,
                successes,
                time,
                refusals,
                bounces,
                penalty,
                leaving,
            ],
            memory,
        ) = words.split_first_chunk()?;
        Some(Self {
            places,
            limit,
            next_step,
            successes,
            time,
            refusals,
            bounces,
            penalty,
            leaving,
            memory,
        })
    }

    #[inline]
    fn count(&self, micros: u64, is_success: bool) {
        let micros = micros.min(LONGEST);
        self.time.fetch_add(micros, Relaxed);
        if is_success {
            let success = logarithm(micros) << COUNT_BITS | 1;
            self.successes.fetch_add(success, Relaxed);
        }
    }

    fn take_tally(&self) -> Tally {
        let successes = take(self.successes);
        Tally {
            successes: whole(successes % (1 << COUNT_BITS)),
            logarithms: whole(successes >> COUNT_BITS),
            time: whole(take(self.time)),
            refusals: whole(take(self.refusals)),
            ..Tally::default()
        }
    }
}

fn take(word: &Word) -> u64 {
    let value = word.load(Relaxed);
    word.fetch_add(value.wrapping_neg(), Relaxed);
    value
}

/// The settings of a [`Detached`] adaptive limit. The ceiling prevails over the floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Bounds {
    /// The lowest limit. Zero counts as 1.
    pub floor: u32,
    /// The most calls at once, of any priority.
    pub ceiling: u32,
}

impl Bounds {
    /// No floor and no ceiling.
    pub const NONE: Self = Self {
        floor: 1,
        ceiling: u32::MAX,
    };
    /// After this long without calls, what was learnt is not worth keeping.
    const MEMORY: Duration = Duration::from_secs(60);

    #[inline]
    fn confine(self, limit: u32) -> u32 {
        limit.max(self.floor).max(1).min(self.ceiling)
    }

    #[inline]
    fn limit_in(self, word: u64) -> u32 {
        self.confine(if word == 0 { u32::MAX } else { word as u32 })
    }

    /// `call` may start while fewer than this are in flight.
    #[inline]
    fn places_for(self, words: &Words<'_>, call: &Call) -> u32 {
        let word = words.limit.load(Relaxed);
        let limit = self.limit_in(word);
        let places = match call.is_prioritized() {
            true => limit
                .max(words.leaving.load(Relaxed) as u32)
                .saturating_add((limit / 2).max(12)),
            false => limit,
        };
        places.max((word >> 32) as u32)
    }

    fn note_refusal(self, words: &Words<'_>, call: &Call) {
        words.refusals.fetch_add(1, Relaxed);
        self.step_if_due(words, call.arrival());
    }

    #[inline]
    fn note_exit(self, words: &Words<'_>, exit: Exit, is_success: bool) {
        if exit.is_bounced() {
            words.bounces.fetch_add(1, Relaxed);
        } else {
            words.count(exit.response_time().as_micros(), is_success);
        }
        self.step_if_due(words, exit.time());
    }

    #[inline]
    fn step_if_due(self, words: &Words<'_>, now: Instant) {
        let due = words.next_step.load(Relaxed);
        if now.as_micros() >= due {
            self.step(words, due, now);
        }
    }

    #[cold]
    fn step(self, words: &Words<'_>, due: u64, now: Instant) {
        // Acquire pairs with the store that ends a step, so the memory is as that step left it.
        let turn = words
            .next_step
            .compare_exchange(due, STEPPING, Acquire, Relaxed);
        if turn.is_err() {
            return;
        }
        let mut memory = Memory::default();
        memory.load(words.memory);
        let [floor, ceiling] = [0, u32::MAX].map(|limit| whole(self.confine(limit).into()));
        if due == 0 {
            (memory.last_step, memory.time_before) = (now, Fixed::MAX);
        }
        // A reload may have moved the bounds.
        memory.limit = if memory.phase == Phase::Open {
            ceiling
        } else {
            memory.limit.max(floor).min(ceiling)
        };
        Step {
            memory: &mut memory,
            fresh: words.take_tally(),
            bounces: whole(take(words.bounces)),
            in_use: whole(Places::in_use(words.places).into()),
            floor,
            now,
        }
        .run();
        memory.limit = memory.limit.max(floor).min(ceiling);
        memory.store(words.memory);

        let limit = memory.scouting << 32 | memory.limit.round().max(1);
        words.limit.store(limit, Relaxed);
        let is_unproven =
            matches!(memory.phase, Phase::Held | Phase::Trial) && memory.trust == Fixed::ZERO;
        let leaving = if is_unproven || memory.leftovers > Fixed::ZERO {
            Places::in_use(words.places)
        } else {
            0
        };
        words.leaving.store(leaving.into(), Relaxed);
        let penalty = memory.base.cost * whole(4);
        words.penalty.store(penalty.round(), Relaxed);
        let next = (now + memory.pause()).as_micros();
        words.next_step.store(next, Release);
    }
}

impl Detached for Bounds {
    type Hold = AdaptiveHold;

    fn words(&self) -> usize {
        WORDS
    }

    #[inline]
    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        let words = Words::of(words).ok_or(misfit(Reason::Concurrency))?;
        Places(self.ceiling)
            .peek_below(self.places_for(&words, call), words.places, call)
            .inspect_err(|_| self.note_refusal(&words, call))
    }

    #[inline]
    fn acquire(&self, words: &[Word], call: &Call) -> Result<(AdaptiveHold, Wait), Refusal> {
        let words = Words::of(words).ok_or(misfit(Reason::Concurrency))?;
        Places(self.ceiling)
            .acquire_below(self.places_for(&words, call), words.places, call)
            .inspect_err(|_| self.note_refusal(&words, call))?;
        // Otherwise nobody would notice that no call ends.
        self.step_if_due(&words, call.arrival());
        Ok((AdaptiveHold(()), Wait::NONE))
    }

    #[inline]
    fn release(&self, words: &[Word], _: AdaptiveHold, _: &Call, outcome: Outcome) {
        let Some(words) = Words::of(words) else {
            return;
        };
        Places::free(words.places);
        match outcome {
            Outcome::Finished(exit) => self.note_exit(&words, exit, !exit.is_failure()),
            Outcome::Abandoned(Some(exit)) => self.note_exit(&words, exit, false),
            Outcome::Abandoned(None) => words.count(words.penalty.load(Relaxed), false),
            Outcome::Cancelled => {}
        }
    }

    fn available(&self, words: &[Word], _: Instant) -> u32 {
        let in_use = words.first().map_or(0, Places::in_use);
        self.whole(words).saturating_sub(in_use)
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        let faded = match Words::of(words).map(|words| words.next_step.load(Relaxed)) {
            None | Some(0) => Instant::ZERO,
            Some(last_use) => Instant::from_micros(last_use) + Self::MEMORY,
        };
        faded.max(Places(0).idle_from(words))
    }
}

/// It finds its own number.
impl Scaled for Bounds {
    fn whole(&self, words: &[Word]) -> u32 {
        Words::of(words).map_or(0, |words| self.limit_in(words.limit.load(Relaxed)))
    }

    #[inline]
    fn scaled_to(&self, _: u32) -> Self {
        *self
    }
}
