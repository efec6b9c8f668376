//! Percentiles of response time over a sliding window.

mod bin;

use core::fmt;

use self::bin::Bin;
use crate::{
    leap::{Bucket, LeapArray, WindowError},
    limit::{Call, Outcome, Ratio, Wait},
    slot::Observer,
    time::{Duration, Instant},
};

/// Response times over a sliding window of `N` buckets, from any thread or interrupt.
///
/// As an [`Observer`], it records each finished call once, whatever its weight and whether or not
/// it failed. That is one atomic add. Each bucket takes 3,720 bytes, and so does a reading.
///
/// ```
/// use leapstat::{Duration, Instant, Percentiles, Ratio};
///
/// static LATENCY: Percentiles = Percentiles::new(Duration::from_secs(60));
///
/// let now = Instant::from_secs(1);
/// for millis in 1..=100 {
///     LATENCY.record(Duration::from_millis(millis), now);
/// }
/// let p90 = LATENCY.distribution(now).percentile(Ratio::percent(90));
/// assert_eq!(p90.map(Duration::as_millis), Some(88));
/// ```
///
/// # Error
///
/// A percentile is within 1/32 (3.125%) of the true one, and exact below 32 µs. A time of more
/// than 2³² − 1 µs, about 71 minutes, is recorded as that.
#[derive(Debug)]
pub struct Percentiles<const N: usize = 6>(LeapArray<Bin, N>);

impl<const N: usize> Percentiles<N> {
    const_fn! {
        /// An empty window whose `N` buckets together span `length`.
        ///
        /// # Panics
        ///
        /// Where [`try_new`](Self::try_new) fails. In a `static`, that is a compile error.
        pub const fn new(length: Duration) -> Self {
            Self(LeapArray::new(length))
        }
    }

    /// An empty window whose length is known only at run time.
    ///
    /// # Errors
    ///
    /// If `length` does not make a [`Window`](crate::Window) of `N` buckets.
    pub fn try_new(length: Duration) -> Result<Self, WindowError> {
        LeapArray::try_new(length).map(Self)
    }

    /// Records a call that ended at `now`.
    #[inline]
    pub fn record(&self, response_time: Duration, now: Instant) {
        self.0.add(Bin::of(response_time), 1, now);
    }

    /// The times in the window that ends at `now`.
    ///
    /// What it promises during writes is [as for an array](LeapArray#reading-during-writes).
    pub fn distribution(&self, now: Instant) -> Distribution {
        Distribution(self.0.sums(now))
    }
}

impl<const N: usize> Observer for Percentiles<N> {
    #[inline]
    fn on_exit(&self, _: &Call, _: Wait, outcome: Outcome) {
        if let Outcome::Finished(exit) = outcome {
            self.record(exit.response_time(), exit.time());
        }
    }
}

/// A copy of the response times in one window of a [`Percentiles`].
#[derive(Clone, PartialEq, Eq)]
pub struct Distribution(Bucket<Bin>);

impl Distribution {
    /// How many calls it holds.
    pub fn count(&self) -> u64 {
        Bin::all().fold(0, |count, bin| count.saturating_add(self.0.get(bin)))
    }

    /// The shortest response time that at least `share` of the calls did not exceed, within the
    /// [stated error](Percentiles#error). `None` if there were no calls.
    pub fn percentile(&self, share: Ratio) -> Option<Duration> {
        let parts = |calls: u64, of: Ratio| u128::from(calls) * u128::from(of.as_per_million());
        let wanted = parts(self.count(), share).max(1);
        let mut seen = 0_u64;
        let reached = Bin::all().find(|&bin| {
            seen = seen.saturating_add(self.0.get(bin));
            parts(seen, Ratio::ALL) >= wanted
        });
        reached.map(Bin::middle)
    }

    fn at_percent(&self, percent: u32) -> Option<Duration> {
        self.percentile(Ratio::percent(percent))
    }
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distribution")
            .field("count", &self.count())
            .field("p50", &self.at_percent(50))
            .field("p90", &self.at_percent(90))
            .field("p99", &self.at_percent(99))
            .finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Distribution {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(
            f,
            "count={} p50={} p90={} p99={}",
            self.count(),
            self.at_percent(50),
            self.at_percent(90),
            self.at_percent(99),
        );
    }
}
