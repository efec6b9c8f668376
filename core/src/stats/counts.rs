//! The plain values that readings return.

use crate::{
    arithmetic::divide,
    leap::{MAX_COUNT, zeros},
    time::{Duration, Instant},
};

/// The six things that a node counts. All but response time count a call by its weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Metric {
    /// Calls that were admitted and have started.
    Pass,
    /// Calls that finished, failed ones included.
    Success,
    /// The sum of finished calls' response times, in microseconds.
    ResponseTime,
    /// Calls that were refused.
    Block,
    /// Calls that finished and had failed.
    Exception,
    /// Calls that reserved room which a rate had yet to free, counted when they arrived.
    OccupiedPass,
}

/// A cell's counters: the six metrics, then [`SPEED`].
pub(super) type Row = [u64; 7];

/// Holds the shortest response time as `MAX_COUNT − time`, so that an empty counter means none.
pub(super) const SPEED: usize = 6;

#[inline]
pub(super) fn speed_of(response_time: Duration) -> u64 {
    MAX_COUNT - response_time.as_micros().min(MAX_COUNT - 1)
}

/// Totals of each [`Metric`] over some span of time.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts(pub(super) Row);

impl Counts {
    /// The total of one metric.
    pub fn get(&self, metric: Metric) -> u64 {
        self.0.get(metric as usize).copied().unwrap_or(0)
    }

    /// Whether nothing was recorded.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&count| count == 0)
    }

    /// Response time divided by successes, rounded down; `None` if there were none.
    pub fn average_response_time(&self) -> Option<Duration> {
        let (total, calls) = (self.get(Metric::ResponseTime), self.get(Metric::Success));
        (calls > 0).then(|| Duration::from_micros(divide(total, calls)))
    }

    /// The shortest response time; `None` if no call finished.
    pub fn min_response_time(&self) -> Option<Duration> {
        let speed = self.0[SPEED];
        (speed > 0).then(|| Duration::from_micros(MAX_COUNT.saturating_sub(speed)))
    }

    /// The counts of both together.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.absorb(&other.0, u64::saturating_add);
        self
    }

    /// The counts that have these totals, in the order of [`Metric`], and this shortest response time.
    #[cfg(feature = "serde")]
    pub(crate) fn of([a, b, c, d, e, f]: [u64; 6], min_response_time: Option<Duration>) -> Self {
        Self([a, b, c, d, e, f, min_response_time.map_or(0, speed_of)])
    }

    #[inline]
    pub(super) fn passes(count: u64) -> Self {
        let mut row: Row = zeros();
        let [pass, ..] = &mut row;
        *pass = count;
        Self(row)
    }

    /// Takes in `other`, adding each total to its own by `plus`.
    #[inline]
    pub(super) fn absorb(&mut self, other: &Row, plus: impl Fn(u64, u64) -> u64) {
        let ([sums @ .., speed], [counts @ .., other_speed]) = (&mut self.0, other);
        for (sum, &count) in sums.iter_mut().zip(counts) {
            *sum = plus(*sum, count);
        }
        *speed = *other_speed.max(speed);
    }
}

impl core::fmt::Debug for Counts {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let [
            pass,
            success,
            response_micros,
            block,
            exception,
            occupied_pass,
            _,
        ] = self.0;
        f.debug_struct("Counts")
            .field("pass", &pass)
            .field("block", &block)
            .field("success", &success)
            .field("exception", &exception)
            .field("occupied_pass", &occupied_pass)
            .field("response_micros", &response_micros)
            .field("min_response_time", &self.min_response_time())
            .finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Counts {
    fn format(&self, f: defmt::Formatter<'_>) {
        let [
            pass,
            success,
            response_micros,
            block,
            exception,
            occupied_pass,
            _,
        ] = self.0;
        defmt::write!(
            f,
            "pass={} block={} success={} exception={} occupied_pass={} response_micros={}",
            pass,
            block,
            success,
            exception,
            occupied_pass,
            response_micros,
        );
        if let Some(least) = self.min_response_time() {
            defmt::write!(f, " min_response_micros={}", least.as_micros());
        }
    }
}

/// The second window and the gauges, as read at one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Snapshot {
    pub(crate) counts: Counts,
    pub(crate) length: Duration,
    pub(crate) in_flight: u64,
    pub(crate) queued: u64,
    pub(crate) waiting: u64,
}

impl Snapshot {
    /// The window's total of one metric.
    pub fn get(&self, metric: Metric) -> u64 {
        self.counts.get(metric)
    }

    /// That total divided by the window's length in seconds, rounded down.
    pub fn per_second(&self, metric: Metric) -> u64 {
        per_second(self.get(metric), self.length)
    }

    /// All of the window's totals, and its response times.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// How many calls have started and not yet ended, whatever their weight.
    pub fn in_flight(&self) -> u64 {
        self.in_flight
    }

    /// How many calls are waiting to start, for any rule and whatever their weight.
    pub fn queued(&self) -> u64 {
        self.queued
    }

    /// The weight of the calls that have reserved room which a rate has yet to free.
    pub fn waiting(&self) -> u64 {
        self.waiting
    }

    /// Adds the reading of another node of the same shape.
    #[inline]
    pub(super) fn absorb(&mut self, other: &Self) {
        self.counts = self.counts.merge(other.counts);
        self.length = other.length;
        self.in_flight = self.in_flight.saturating_add(other.in_flight);
        self.queued = self.queued.saturating_add(other.queued);
        self.waiting = self.waiting.saturating_add(other.waiting);
    }
}

/// `count` × 1,000,000 / `span` in microseconds. It goes by two steps of a thousand, as one of a
/// million would need a 128-bit division. `span` must be at most 142 years, as any window is.
pub(super) fn per_second(count: u64, span: Duration) -> u64 {
    let (span, mut rate, mut rest) = (span.as_micros(), 0_u64, count);
    if span == 0 {
        return 0;
    }
    for scale in [1, 1_000, 1_000] {
        let scaled = rest.wrapping_mul(scale);
        let whole = divide(scaled, span);
        rest = scaled.wrapping_sub(whole.wrapping_mul(span));
        rate = rate.saturating_mul(scale).saturating_add(whole);
    }
    rate
}

/// One bucket of the minute window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Second {
    pub(crate) start: Instant,
    pub(crate) counts: Counts,
}

impl Second {
    /// When the second starts.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// What was recorded in it.
    pub fn counts(&self) -> Counts {
        self.counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_per_second_is_exact_at_any_size() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let count = rng.u64(..) >> rng.u32(..64);
            let span = (rng.u64(..=Instant::MAX.as_micros()) >> rng.u32(..52)).max(1);
            let exact = u128::from(count) * 1_000_000 / u128::from(span);
            let rate = per_second(count, Duration::from_micros(span));
            assert_eq!(rate, exact.try_into().unwrap_or(u64::MAX));
        }
    }
}
