//! A cap on calls in flight in one word, which keeps places free for prioritized calls.
//!
//! Nothing is kept until a prioritized call is refused. Each such refusal keeps one more place from
//! ordinary calls, and the places return slowly, so that about one call in a thousand is such a
//! refusal. All return at once when prioritized calls stop coming, or no call is in flight.

use super::{
    Call, ConcurrencyHold, Outcome, Reason, Refusal, Wait,
    concurrency::refusal,
    detached::{Detached, Scaled, Word, misfit},
};
use crate::{
    atomic::{Acquire, Relaxed, Release},
    time::Instant,
};

/// One place in the reserve. It returns in so many calls.
const PLACE: u16 = 1_024;
/// However large the limit, this is enough for the bursts of prioritized calls that fit it at all.
const MOST_RESERVED: u32 = 32;
/// After so many ordinary calls in a row, prioritized ones have stopped coming.
const QUIET: u16 = 256;

/// `quiet:16 | reserve:16 | in_use:32`.
#[derive(Clone, Copy)]
struct Count {
    in_use: u32,
    reserve: u16,
    /// Ordinary calls since the last prioritized one, while there is a reserve.
    quiet: u16,
}

impl Count {
    #[inline]
    fn unpack(word: u64) -> Self {
        let in_use = word as u32;
        Self {
            in_use,
            reserve: if in_use == 0 { 0 } else { (word >> 32) as u16 },
            quiet: (word >> 48) as u16,
        }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.quiet) << 48 | u64::from(self.reserve) << 32 | u64::from(self.in_use)
    }

    /// Once a call has been admitted or refused.
    #[inline]
    fn after(self, call: &Call) -> Self {
        let quiet = self.quiet.saturating_add(1);
        let (reserve, quiet) = match self.reserve.saturating_sub(1) {
            reserve if call.is_prioritized() => (reserve, 0),
            reserve if reserve > 0 && quiet < QUIET => (reserve, quiet),
            _ => (0, 0),
        };
        Self {
            reserve,
            quiet,
            ..self
        }
    }
}

/// The settings of a [`Detached`] concurrency limit: its number of places.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Places(pub u32);

impl Places {
    pub(super) fn in_use(word: &Word) -> u32 {
        word.load(Relaxed) as u32
    }

    /// Ordinary calls always keep a quarter of the places.
    #[inline]
    fn most_reserved(self) -> u32 {
        self.0.saturating_sub(self.0.div_ceil(4)).min(MOST_RESERVED)
    }

    #[inline]
    fn has_room(self, count: Count, cap: u32, call: &Call) -> bool {
        let reserved = match count.reserve {
            0 => 0,
            _ if call.is_prioritized() => 0,
            reserve => u32::from(reserve.div_ceil(PLACE)).min(self.most_reserved()),
        };
        count.in_use < cap.min(self.0.saturating_sub(reserved))
    }

    fn refuse(self, word: &Word, call: &Call) -> Refusal {
        let most = (self.most_reserved() as u16).saturating_mul(PLACE);
        // Relaxed: the reserve publishes nothing.
        let _ = word.fetch_update(Relaxed, Relaxed, |word| {
            let mut count = Count::unpack(word).after(call);
            if call.is_prioritized() && count.in_use >= self.0 {
                count.reserve = count.reserve.saturating_add(PLACE).min(most);
            }
            Some(count.pack()).filter(|&next| next != word)
        });
        refusal(self.0)
    }

    /// As [`Detached::peek`], but it also refuses while `cap` calls are in flight.
    #[inline]
    pub(super) fn peek_below(self, cap: u32, word: &Word, call: &Call) -> Result<(), Refusal> {
        if self.has_room(Count::unpack(word.load(Relaxed)), cap, call) {
            Ok(())
        } else {
            Err(self.refuse(word, call))
        }
    }

    /// As [`Detached::acquire`], likewise.
    #[inline]
    pub(super) fn acquire_below(self, cap: u32, word: &Word, call: &Call) -> Result<(), Refusal> {
        // Acquire pairs with `free`: the work of a place's last holder comes before ours.
        let taken = word.fetch_update(Acquire, Relaxed, |word| {
            if word < cap.min(self.0).into() {
                return Some(word.wrapping_add(1));
            }
            let count = Count::unpack(word);
            self.has_room(count, cap, call)
                .then(|| count.after(call).pack().wrapping_add(1))
        });
        taken.map(drop).map_err(|_| self.refuse(word, call))
    }

    #[inline]
    pub(super) fn free(word: &Word) {
        word.fetch_add(1_u64.wrapping_neg(), Release);
    }
}

impl Detached for Places {
    type Hold = ConcurrencyHold;

    #[inline]
    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        let word = words.first().ok_or(misfit(Reason::Concurrency))?;
        self.peek_below(u32::MAX, word, call)
    }

    #[inline]
    fn acquire(&self, words: &[Word], call: &Call) -> Result<(ConcurrencyHold, Wait), Refusal> {
        let word = words.first().ok_or(misfit(Reason::Concurrency))?;
        self.acquire_below(u32::MAX, word, call)?;
        Ok((ConcurrencyHold(()), Wait::NONE))
    }

    #[inline]
    fn release(&self, words: &[Word], _: ConcurrencyHold, _: &Call, _: Outcome) {
        words.iter().take(1).for_each(Self::free);
    }

    fn available(&self, words: &[Word], _: Instant) -> u32 {
        let free = |word| self.0.saturating_sub(Self::in_use(word));
        words.first().map_or(0, free)
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        match words.first().map(Self::in_use) {
            Some(1..) => Instant::MAX,
            _ => Instant::ZERO,
        }
    }
}

impl Scaled for Places {
    fn whole(&self, _: &[Word]) -> u32 {
        self.0
    }

    #[inline]
    fn scaled_to(&self, limit: u32) -> Self {
        Self(limit)
    }
}
