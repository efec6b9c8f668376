//! How a window divides time into buckets.

use core::fmt;

use crate::{
    arithmetic::divide,
    time::{Duration, Instant},
};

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
        let bucket = divide(length, buckets as u64);
        if buckets == 0 {
            return Err(WindowError::NoBuckets);
        }
        if buckets as u64 > u32::MAX as u64 {
            return Err(WindowError::TooManyBuckets);
        }
        if length > Instant::MAX.as_micros() {
            return Err(WindowError::TooLong);
        }
        if bucket > 0 && bucket.wrapping_mul(buckets as u64) != length {
            return Err(WindowError::Uneven);
        }
        if bucket < Self::MIN_BUCKET.as_micros() {
            return Err(WindowError::BucketTooShort);
        }
        Ok(Self {
            bucket: BucketLength(bucket),
            buckets: buckets as u32,
        })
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
pub(crate) struct BucketLength(u64);

impl BucketLength {
    pub(crate) const SECOND: Self = Window::new(Duration::SECOND, 1).bucket;

    /// The bits in which this differs from `usual`. They are all zeros if it is that.
    pub(crate) const fn difference(self, usual: Self) -> u64 {
        self.0 ^ usual.0
    }

    /// The length that has this [`difference`](Self::difference) from `self`.
    #[inline]
    pub(crate) const fn differing(self, difference: u64) -> Self {
        Self(self.0 ^ difference)
    }

    #[inline]
    pub(crate) const fn times(self, buckets: u64) -> Duration {
        Duration::from_micros(self.0.wrapping_mul(buckets))
    }

    /// This divides, which is slow on small chips, so hot paths use the methods below instead.
    #[inline]
    pub(crate) fn number_at(self, time: Instant) -> BucketNumber {
        divide(time.as_micros(), self.0)
    }

    /// The same as [`number_at`](Self::number_at). A small chip finds it far sooner if bucket `near`
    /// starts within an hour of `time`, as it then divides only 32 bits.
    #[inline]
    pub(super) fn number_near(self, near: BucketNumber, time: Instant) -> BucketNumber {
        let age = self.age(near, time.as_micros());
        // A negative age is divided as its complement, which rounds it down.
        let sign = (age >> 63).cast_unsigned();
        near.wrapping_add(divide(age.cast_unsigned() ^ sign, self.0) ^ sign)
    }

    #[inline]
    pub(crate) fn start_of(self, number: BucketNumber) -> Instant {
        Instant::from_micros(self.times(number).as_micros())
    }

    /// Whether bucket `number` has started at `time`.
    #[inline]
    pub(super) fn has_started(self, number: BucketNumber, time: Instant) -> bool {
        self.age(number, time.as_micros()) >= 0
    }

    /// The last so many `buckets` that have started at `time`.
    #[inline]
    pub(crate) fn last(self, buckets: usize, time: Instant) -> Span {
        self.span(time.as_micros(), self.times(buckets as u64).as_micros())
    }

    /// Bucket `number` alone.
    #[inline]
    pub(crate) fn only(self, number: BucketNumber) -> Span {
        self.span(self.times(number).as_micros(), 1)
    }

    #[inline]
    fn span(self, end: u64, length: u64) -> Span {
        Span {
            bucket: self,
            end,
            length,
        }
    }

    /// The microseconds from the start of bucket `number` to `time`.
    #[inline]
    fn age(self, number: BucketNumber, time: u64) -> i64 {
        time.wrapping_sub(self.times(number).as_micros())
            .cast_signed()
    }
}

/// Consecutive buckets: those that start at `end`, or less than `length` microseconds before it.
///
/// Unlike a range of their numbers, it is found without a division.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    bucket: BucketLength,
    end: u64,
    length: u64,
}

/// Where a bucket lies, as seen from a [`Span`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Position {
    Before,
    Inside,
    After,
}

impl Span {
    #[inline]
    pub(super) fn contains(&self, number: BucketNumber) -> bool {
        self.bucket.age(number, self.end).cast_unsigned() < self.length
    }

    /// Whether bucket `number` comes before these, is one of them, or comes after them.
    #[inline]
    pub(super) fn position_of(&self, number: BucketNumber) -> Position {
        match self.bucket.age(number, self.end) {
            age if age >= self.length.cast_signed() => Position::Before,
            0.. => Position::Inside,
            _ => Position::After,
        }
    }
}
