//! A limit for each calendar month.

use super::{
    Call, Check, Limit, Notice, Outcome, Reason, Refusal, Retry, Wait,
    adjust::{
        judge_by_own_limit,
        sealed::{Counted, Number},
    },
    detached::{Detached, Scaled, Word, misfit},
};
use crate::{
    atomic::Relaxed,
    persist::{Kind, Reader, Shape, State, Writer},
    time::{Duration, Instant},
};

/// Admits at most so much weight in each calendar month of UTC, on a clock that gives Unix time.
///
/// ```
/// use leapstat::{Instant, limit::MonthlyLimit};
///
/// static MESSAGES: MonthlyLimit = MonthlyLimit::new(100);
///
/// let february = Instant::from_secs(31 * 86_400);
/// assert!(MESSAGES.try_acquire(100, february).is_ok());
/// let refusal = MESSAGES.try_acquire(1, february).unwrap_err();
/// assert_eq!(refusal.retry_after().unwrap().as_secs(), 28 * 86_400);
/// ```
#[derive(Debug)]
pub struct MonthlyLimit {
    limit: Number,
    words: [Word; 1],
}

/// Which month of a [`MonthlyLimit`] a call was counted in. Dropping it keeps the call counted.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MonthHold(Term);

/// The settings of a [`Detached`] monthly limit: its number.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PerMonth(pub u32);

/// Months since March of the year 0, so that a leap day is the last of its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Month(u32);

impl Month {
    const DAY_SECS: u64 = 86_400;
    /// The days from the first of these months to the Unix epoch.
    const EPOCH_DAY: u32 = 719_468;

    fn of(time: Instant) -> Self {
        let day = ((time.as_secs() / Self::DAY_SECS) as u32).wrapping_add(Self::EPOCH_DAY);
        // There are 4,800 months in 146,097 days, and none starts three days from where that puts it.
        let guess = Self((u64::from(day.wrapping_add(3)) * 4_800 / 146_097) as u32);
        Self(guess.0.wrapping_sub((guess.first_day() > day).into()))
    }

    fn first_day(self) -> u32 {
        let (year, month) = (self.0 / 12, self.0 % 12);
        let leap_days = (year / 4).wrapping_sub(year / 100).wrapping_add(year / 400);
        // From March on, each five months have 153 days.
        year.wrapping_mul(365)
            .wrapping_add(leap_days)
            .wrapping_add((153 * month + 2) / 5)
    }

    fn end(self) -> Instant {
        let day = Self(self.0.wrapping_add(1))
            .first_day()
            .saturating_sub(Self::EPOCH_DAY);
        Instant::from_secs(u64::from(day) * Self::DAY_SECS)
    }
}

/// A month, or what is left of it after so many resets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct Term {
    month: Month,
    resets: u16,
}

/// The newest term that has been seen, and its weight: `resets:16 | month:16 | count:32`.
///
/// Its accesses are relaxed: it is the whole state, and publishes nothing.
#[derive(Clone, Copy)]
struct Tally(Term, u32);

impl Tally {
    /// A late call counts in the newest month.
    fn at(word: u64, month: Month) -> Self {
        let newest = Month(((word >> 32) as u16).into());
        let term = Term {
            month: month.max(newest),
            resets: (word >> 48) as u16,
        };
        Self(term, if month > newest { 0 } else { word as u32 })
    }

    fn with_count(self, count: u32) -> u64 {
        u64::from(self.0.resets) << 48 | u64::from(self.0.month.0) << 32 | u64::from(count)
    }
}

/// Changes the count of the newest month as of `month`.
fn recount(words: &[Word], month: Month, count: impl Fn(Tally) -> Option<u32>) {
    let next =
        |word| Some(Tally::at(word, month)).and_then(|tally| Some(tally.with_count(count(tally)?)));
    if let Some(word) = words.first() {
        let _ = word.fetch_update(Relaxed, Relaxed, next);
    }
}

/// Starts a new term with `count`, so that refunds from the old one give nothing.
fn restart(words: &[Word], month: Month, count: u32) {
    let next = |word| {
        let resets = Tally::at(word, month).0.resets.wrapping_add(1);
        Some(Tally(Term { month, resets }, 0).with_count(count))
    };
    if let Some(word) = words.first() {
        let _ = word.fetch_update(Relaxed, Relaxed, next);
    }
}

impl MonthHold {
    fn refund(&self, words: &[Word], weight: u32) {
        recount(words, self.0.month, |Tally(term, count)| {
            (term == self.0).then(|| count.saturating_sub(weight))
        });
    }
}

impl PerMonth {
    /// The length of the month that `now` is in.
    pub fn length_at(now: Instant) -> Duration {
        let month = Month::of(now);
        month.end() - Month(month.0.wrapping_sub(1)).end()
    }

    /// The count with `call`, if that fits.
    fn admit(&self, Tally(Term { month, .. }, count): Tally, call: &Call) -> Result<u32, Refusal> {
        let retry = match count.checked_add(call.weight()) {
            Some(count) if count <= self.0 || call.weight() == 0 => return Ok(count),
            _ if call.weight() > self.0 || month.end() == Instant::MAX => Retry::Never,
            _ => Retry::After(month.end() - call.arrival()),
        };
        Err(Refusal::new(Reason::Rate, retry))
    }
}

impl Detached for PerMonth {
    type Hold = MonthHold;

    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        let word = words.first().ok_or(misfit(Reason::Rate))?.load(Relaxed);
        self.admit(Tally::at(word, Month::of(call.arrival())), call)
            .map(drop)
    }

    fn acquire(&self, words: &[Word], call: &Call) -> Result<(MonthHold, Wait), Refusal> {
        let (word, month) = (
            words.first().ok_or(misfit(Reason::Rate))?,
            Month::of(call.arrival()),
        );
        let mut seen = word.load(Relaxed);
        loop {
            let tally = Tally::at(seen, month);
            let next = tally.with_count(self.admit(tally, call)?);
            match word.compare_exchange(seen, next, Relaxed, Relaxed) {
                Ok(_) => return Ok((MonthHold(tally.0), Wait::NONE)),
                Err(changed) => seen = changed,
            }
        }
    }

    fn notify(&self, words: &[Word], hold: &mut MonthHold, call: &Call, notice: Notice) {
        let Notice::Settled(weight, now) = notice else {
            return;
        };
        let difference = weight.abs_diff(call.weight());
        if weight < call.weight() {
            hold.refund(words, difference);
        } else {
            recount(words, Month::of(now), |tally| {
                Some(tally.1.saturating_add(difference))
            });
        }
    }

    fn release(&self, words: &[Word], hold: MonthHold, call: &Call, outcome: Outcome) {
        if outcome == Outcome::Cancelled {
            hold.refund(words, call.weight());
        }
    }

    fn available(&self, words: &[Word], now: Instant) -> u32 {
        let tally = |word: &Word| Tally::at(word.load(Relaxed), Month::of(now));
        words
            .first()
            .map_or(0, |word| self.0.saturating_sub(tally(word).1))
    }

    fn refill(&self, words: &[Word], now: Instant) {
        restart(words, Month::of(now), 0);
    }

    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        let word = words.first().map_or(0, |word| word.load(Relaxed));
        let Tally(term, count) = Tally::at(word, Month(0));
        writer.put(term.month.0.into());
        writer.put(count.into());
    }

    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        let month = Month(reader.get_up_to(Month::of(Instant::MAX).0));
        restart(words, month, reader.get_up_to(u32::MAX));
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        match words
            .first()
            .map(|word| Tally::at(word.load(Relaxed), Month(0)))
        {
            Some(Tally(term, 1..)) => term.month.end(),
            _ => Instant::ZERO,
        }
    }

    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {
        // A whole second, which can be rounded to and still lie in this month.
        let time = Instant::from_secs(now.as_secs());
        visit(u32::MAX - Self(u32::MAX).available(words, now), time);
    }

    fn assume(&self, words: &[Word], weight: u32, time: Instant) {
        recount(words, Month::of(time), |Tally(term, count)| {
            (term.month == Month::of(time)).then(|| count.saturating_add(weight))
        });
    }
}

impl Scaled for PerMonth {
    fn whole(&self, _: &[Word]) -> u32 {
        self.0
    }

    #[inline]
    fn scaled_to(&self, limit: u32) -> Self {
        Self(limit)
    }
}

impl MonthlyLimit {
    const_fn! {
        /// An unused limit.
        pub const fn new(limit: u32) -> Self {
            Self { limit: Number::new(limit), words: [Word::new(0)] }
        }
    }

    /// Counts `weight` at `now`, if it fits.
    ///
    /// # Errors
    ///
    /// If it does not, with the time until the next month.
    pub fn try_acquire(&self, weight: u32, now: Instant) -> Result<(), Refusal> {
        self.acquire(&Call::at(now).weighing(weight)).map(drop)
    }

    /// The most weight that [`try_acquire`](Self::try_acquire) would admit at `now`.
    pub fn available(&self, now: Instant) -> u32 {
        PerMonth(self.limit()).available(&self.words, now)
    }
}

impl Counted for MonthlyLimit {
    #[inline]
    fn number(&self) -> &Number {
        &self.limit
    }

    fn peek_up_to(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        PerMonth(limit).peek(&self.words, call)
    }

    fn acquire_up_to(&self, limit: u32, call: &Call) -> Result<(MonthHold, Wait), Refusal> {
        PerMonth(limit).acquire(&self.words, call)
    }
}

impl Check for MonthlyLimit {
    type Hold = MonthHold;

    judge_by_own_limit!();

    fn notify(&self, hold: &mut MonthHold, call: &Call, notice: Notice) {
        PerMonth(self.limit()).notify(&self.words, hold, call, notice);
    }

    fn release(&self, hold: MonthHold, call: &Call, outcome: Outcome) {
        PerMonth(self.limit()).release(&self.words, hold, call, outcome);
    }
}

/// Saved as its month and its count.
impl State for MonthlyLimit {
    fn describe(&self, shape: &mut Shape) {
        shape.add(Kind::Monthly, &[]);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        PerMonth(self.limit()).save(&self.words, writer);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        PerMonth(self.limit()).restore(&self.words, reader);
    }
}
