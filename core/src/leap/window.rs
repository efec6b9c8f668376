//! How a window divides time into buckets.

use core::{fmt, num::NonZeroU64};

use crate::time::{Duration, Instant};

/// The shape of a sliding window: its length, and how many equal buckets it has.
///
/// More buckets slide more smoothly, and cost more to store and to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Window {
    bucket: BucketLength,
    buckets: u32,
}

impl Window {
    /// The shortest bucket. Shorter ones would have more numbers than a header can hold.
    pub const MIN_BUCKET: Duration = Duration::from_micros(100);

    /// A window of constant shape.
    ///
    /// # Panics
    ///
    /// Where [`try_new`](Self::try_new) fails. In a `static` or `const`, that is a compile error:
    ///
    /// ```compile_fail,E0080
    /// # use leapstat::{Duration, Window};
    /// static THIRDS: Window = Window::new(Duration::SECOND, 3);
    /// ```
    pub const fn new(length: Duration, buckets: usize) -> Self {
        valid!(Self::try_new(length, buckets))
    }

    /// A window whose shape is known only at run time.
    ///
    /// # Errors
    ///
    /// If `length` does not divide into `buckets` equal buckets of a supported length.
    pub const fn try_new(length: Duration, buckets: usize) -> Result<Self, WindowError> {
        let length = length.as_micros();
        let Some(bucket) = length.checked_div(buckets as u64) else {
            return Err(WindowError::NoBuckets);
        };
        if buckets as u64 > u32::MAX as u64 {
            return Err(WindowError::TooManyBuckets);
        }
        if length > Instant::MAX.as_micros() {
            return Err(WindowError::TooLong);
        }
        match NonZeroU64::new(bucket) {
            Some(_) if bucket.wrapping_mul(buckets as u64) != length => Err(WindowError::Uneven),
            Some(micros) if bucket >= Self::MIN_BUCKET.as_micros() => Ok(Self {
                bucket: BucketLength(micros),
                buckets: buckets as u32,
            }),
            _ => Err(WindowError::BucketTooShort),
        }
    }

    /// The length of the whole window.
    pub const fn length(self) -> Duration {
        self.bucket.times(self.buckets as u64)
    }

    /// The number of buckets.
    pub const fn buckets(self) -> usize {
        self.buckets as usize
    }

    /// The length of one bucket.
    pub const fn bucket_length(self) -> Duration {
        self.bucket.times(1)
    }

    pub(crate) const fn bucket(self) -> BucketLength {
        self.bucket
    }
}

/// Why a window cannot have the requested shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WindowError {
    /// It has no buckets.
    NoBuckets,
    /// Its length does not divide into equal buckets of whole microseconds.
    Uneven,
    /// Its buckets would be shorter than [`Window::MIN_BUCKET`].
    BucketTooShort,
    /// It is longer than the time up to [`Instant::MAX`].
    TooLong,
    /// It has more buckets than its owner has room for.
    TooManyBuckets,
}

impl WindowError {
    pub(crate) const fn message(self) -> &'static str {
        match self {
            Self::NoBuckets => "a window needs at least one bucket",
            Self::Uneven => "the window does not divide evenly into its buckets",
            Self::BucketTooShort => "a bucket must be at least 100 microseconds long",
            Self::TooLong => "a window can be at most 142 years long",
            Self::TooManyBuckets => "the window has more buckets than there is room for",
        }
    }
}

impl fmt::Display for WindowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for WindowError {}

/// Unwraps in a `const fn`, so that a bad constant fails the build with its error's message.
macro_rules! valid {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => panic!("{}", error.message()),
        }
    };
}
pub(crate) use valid;

/// A bucket's start divided by its length. It fits in 46 bits.
pub(crate) type BucketNumber = u64;

/// The length of a bucket, and with it the mapping between instants and bucket numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) struct BucketLength(NonZeroU64);

impl BucketLength {
    pub(crate) const SECOND: Self = Window::new(Duration::SECOND, 1).bucket;

    #[inline]
    pub(crate) const fn times(self, buckets: u64) -> Duration {
        Duration::from_micros(self.0.get().wrapping_mul(buckets))
    }

    /// This divides, which is slow on small chips, so hot paths use the methods below instead.
    #[inline]
    pub(crate) fn number_at(self, time: Instant) -> BucketNumber {
        time.as_micros() / self.0
    }

    #[inline]
    pub(crate) fn start_of(self, number: BucketNumber) -> Instant {
        Instant::from_micros(self.times(number).as_micros())
    }

    #[inline]
    pub(crate) fn contains(self, number: BucketNumber, time: Instant) -> bool {
        time.as_micros()
            .wrapping_sub(self.times(number).as_micros())
            < self.0.get()
    }
}
