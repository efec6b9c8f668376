//! Percentiles of response time over a sliding window.

pub(crate) mod bin;

use core::fmt;

use self::bin::{BINS, Bin};
use crate::{
    leap::{Event, LeapArray, WindowError},
    limit::{Call, Outcome, Ratio, Wait},
    persist::{Kind, State, by_parts},
    slot::Observer,
    time::{Duration, Instant},
};

/// Response times over a sliding window of `N` buckets, from any thread or interrupt.
///
/// As an [`Observer`], it records each finished call once, whatever its weight and whether or not
/// it failed. That is one atomic add. Each bucket takes 3,720 bytes.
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
/// let p90 = LATENCY.percentile(Ratio::percent(90), now);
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

    /// As [`Distribution::percentile`] of the window that ends at `now`, but without a copy of it,
    /// and so with little stack.
    pub fn percentile(&self, share: Ratio, now: Instant) -> Option<Duration> {
        let ring = self.0.ring();
        let window = ring.window(now);
        percentile(share, |bin| ring.sum(bin.index(), &window))
    }

    /// A copy of the window that ends at `now`, for several percentiles. It takes 3,720 bytes.
    ///
    /// What it promises during writes is [as for an array](LeapArray#reading-during-writes).
    pub fn distribution(&self, now: Instant) -> Distribution {
        let ring = self.0.ring();
        let window = ring.window(now);
        // A bin at a time, so that the result is the only copy on the stack.
        let mut distribution = Distribution {
            start: ring.bucket.start_of(*ring.numbers(now).start()),
            counts: [0; BINS],
        };
        #[expect(
            clippy::indexing_slicing,
            reason = "what is borrowed is not built in place"
        )]
        for bin in 0..BINS {
            distribution.counts[bin] = ring.sum(bin, &window);
        }
        distribution
    }
}

fn total(count_of: impl Fn(Bin) -> u64) -> u64 {
    Bin::all().map(count_of).fold(0, u64::saturating_add)
}

/// It reads the counts twice. If they shrink in between, it ends at the longest time that is left.
fn percentile(share: Ratio, count_of: impl Fn(Bin) -> u64) -> Option<Duration> {
    let parts = |calls: u64, of: Ratio| u128::from(calls) * u128::from(of.as_per_million());
    let wanted = parts(total(&count_of), share);
    let (mut seen, mut reached) = (0_u64, None);
    for bin in Bin::all() {
        let count = count_of(bin);
        if count > 0 {
            (seen, reached) = (seen.saturating_add(count), Some(bin));
            if parts(seen, Ratio::ALL) >= wanted {
                break;
            }
        }
    }
    reached.map(Bin::middle)
}

impl<const N: usize> Observer for Percentiles<N> {
    #[inline]
    fn on_exit(&self, _: &Call, _: Wait, outcome: Outcome) {
        if let Outcome::Finished(exit) = outcome {
            self.record(exit.response_time(), exit.time());
        }
    }
}

impl<const N: usize> State for Percentiles<N> {
    by_parts!(|self| [Kind::Percentiles], [&self.0]);
}

/// A copy of the response times in one window of a [`Percentiles`].
#[derive(Clone, PartialEq, Eq)]
pub struct Distribution {
    pub(crate) start: Instant,
    pub(crate) counts: [u64; BINS],
}

impl Distribution {
    /// How many calls it holds.
    pub fn count(&self) -> u64 {
        total(|bin| self.count_of(bin))
    }

    /// The shortest response time that at least `share` of the calls did not exceed, within the
    /// [stated error](Percentiles#error). `None` if there were no calls.
    pub fn percentile(&self, share: Ratio) -> Option<Duration> {
        percentile(share, |bin| self.count_of(bin))
    }

    fn count_of(&self, bin: Bin) -> u64 {
        self.counts.get(bin.index()).copied().unwrap_or(0)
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
