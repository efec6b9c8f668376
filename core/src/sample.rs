//! The minimum, maximum and mean of signed values over a sliding window.

use crate::{
    arithmetic::divide,
    leap::{Event, LeapArray, MAX_COUNT, WindowError},
    persist::{Kind, State, by_parts},
    time::{Duration, Instant},
};

/// Signed values, such as a sensor's, over a sliding window of `N` buckets, from any thread or
/// interrupt. Each bucket takes 48 bytes.
///
/// ```
/// use leapstat::{Duration, Instant, Samples};
///
/// static CELSIUS: Samples<6> = Samples::new(Duration::from_secs(60));
///
/// for (second, celsius) in [(5, -12), (15, -3), (25, 6)] {
///     CELSIUS.record(celsius, Instant::from_secs(second));
/// }
/// let minute = CELSIUS.summary(Instant::from_secs(59)).unwrap();
/// assert_eq!((minute.min(), minute.mean(), minute.max()), (-12, Some(-3), 6));
/// assert_eq!(CELSIUS.summary(Instant::from_secs(80)), None);
/// ```
#[derive(Debug)]
pub struct Samples<const N: usize = 6>(LeapArray<Column, N>);

/// A bucket's counters, which can only rise from zero.
#[derive(Clone, Copy)]
enum Column {
    Count,
    /// The sum of the values above zero.
    Above,
    /// The sum of the magnitudes of those below.
    Below,
    /// The [`height`] of the greatest value.
    Highest,
    /// The height of the complement of the least.
    Lowest,
}

impl Event for Column {
    type Row = [u64; 5];

    fn index(self) -> usize {
        self as usize
    }
}

/// How far `value` is above the least that there is.
fn height(value: i32) -> u64 {
    value.abs_diff(i32::MIN).into()
}

fn value_at(height: u64) -> i32 {
    i32::MIN.wrapping_add_unsigned(height as u32)
}

impl<const N: usize> Samples<N> {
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

    /// Records a value that was measured at `now`.
    pub fn record(&self, value: i32, now: Instant) {
        let Some(bucket) = self.0.ring().writer(now) else {
            return;
        };
        bucket.raise(Column::Highest.index(), height(value));
        bucket.raise(Column::Lowest.index(), height(!value));
        let side = if value < 0 {
            Column::Below
        } else {
            Column::Above
        };
        bucket.add(side.index(), value.unsigned_abs().into());
        // Last, and read first: its release and acquire show a reader the rest of what it counts.
        bucket.add(Column::Count.index(), 1);
    }

    /// The values in the window that ends at `now`; `None` if there are none.
    ///
    /// A value that is being recorded meanwhile may be in some of the figures and not yet in the
    /// others. The mean is between the minimum and the maximum even so.
    pub fn summary(&self, now: Instant) -> Option<Summary> {
        let (ring, mut summary) = (self.0.ring(), None);
        ring.for_each(&ring.window(now), |&counts| {
            if let Some(bucket) = Summary::of_bucket(counts) {
                summary = Some(summary.map_or(bucket, |others| bucket.merge(others)));
            }
        });
        summary
    }
}

impl<const N: usize> State for Samples<N> {
    by_parts!(|self| [Kind::Samples], [&self.0]);
}

/// The values in one window of a [`Samples`]. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub(crate) count: u64,
    pub(crate) sum: Option<i64>,
    pub(crate) min: i32,
    pub(crate) max: i32,
}

impl Summary {
    fn of_bucket([count, above, below, highest, lowest]: [u64; 5]) -> Option<Self> {
        let (min, max) = (!value_at(lowest), value_at(highest));
        let sum = (above as i64).wrapping_sub(below as i64);
        // A caller who stalled for a whole window can leave a count without its value.
        (count > 0 && min <= max).then_some(Self {
            count,
            sum: (above.max(below) < MAX_COUNT).then_some(sum),
            min,
            max,
        })
    }

    fn merge(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            sum: self.sum.zip(other.sum).and_then(|(a, b)| a.checked_add(b)),
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The least.
    pub fn min(&self) -> i32 {
        self.min
    }

    /// The greatest.
    pub fn max(&self) -> i32 {
        self.max
    }

    /// The mean, rounded to the nearest whole number, and halves away from zero.
    ///
    /// `None` if a bucket's sum has saturated at 2⁴⁷ − 1. That takes 65,536 values of 32 bits, or
    /// 16 million of 24 bits.
    pub fn mean(&self) -> Option<i32> {
        let sum = self.sum?;
        let rounded = sum.unsigned_abs().saturating_add(self.count / 2);
        let mean = (divide(rounded, self.count) as i64).wrapping_mul(sum.signum());
        Some(mean.max(self.min.into()).min(self.max.into()) as i32)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Summary {
    /// Such as `count=3 min=-12 max=6 mean=-3`.
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "count={} min={} max={}", self.count, self.min, self.max);
        if let Some(mean) = self.mean() {
            defmt::write!(f, " mean={}", mean);
        }
    }
}
