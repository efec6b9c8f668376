//! The public array, typed by its events.

use core::fmt;

use super::{BucketLength, BucketNumber, Event, MAX_COUNT, OwnedCell, Ring, Window, WindowError};
use crate::{
    atomic::AtomicU32,
    time::{Duration, Instant},
};

/// Counts events of type `E` over a sliding window of `N` buckets, from any thread or interrupt.
///
/// ```
/// use leapstat::{Duration, Instant, LeapArray};
///
/// leapstat::events! { enum Frame { Sent, Lost } }
///
/// // The last ten seconds, a second at a time.
/// static FRAMES: LeapArray<Frame, 10> = LeapArray::new(Duration::from_secs(10));
///
/// FRAMES.add(Frame::Sent, 3, Instant::from_secs(1));
/// FRAMES.add(Frame::Sent, 4, Instant::from_secs(9));
/// assert_eq!(FRAMES.sum(Frame::Sent, Instant::from_secs(10)), 7);
/// assert_eq!(FRAMES.sum(Frame::Sent, Instant::from_secs(11)), 4);
/// ```
///
/// An array without buckets does not compile:
///
/// ```compile_fail,E0080
/// # use leapstat::{Duration, LeapArray};
/// let nothing = LeapArray::<(), 0>::try_new(Duration::SECOND);
/// ```
///
/// # Reading during writes
///
/// Reads never write. A reading holds every add that finished before it began, unless that bucket
/// has since been reused, and nothing from any other bucket. Adds that overlap it may or may not
/// be included, each on its own, so two counts need not be from the same moment.
pub struct LeapArray<E: Event, const N: usize> {
    bucket: BucketLength,
    hint: AtomicU32,
    cells: [OwnedCell<E::Row>; N],
}

impl<E: Event, const N: usize> LeapArray<E, N> {
    /// Where one event's count in one bucket saturates: 2⁴⁷ − 1.
    pub const MAX_COUNT: u64 = MAX_COUNT;

    const_fn! {
        /// An empty array whose `N` buckets together span `length`.
        ///
        /// # Panics
        ///
        /// Where [`try_new`](Self::try_new) fails. In a `static`, that is a compile error.
        pub const fn new(length: Duration) -> Self {
            Self::shaped(Window::new(length, N))
        }
    }

    /// An empty array whose length is known only at run time.
    ///
    /// # Errors
    ///
    /// If `length` does not make a [`Window`] of `N` buckets.
    pub fn try_new(length: Duration) -> Result<Self, WindowError> {
        Window::try_new(length, N).map(Self::shaped)
    }

    const_fn! {
        pub(crate) const fn shaped(window: Window) -> Self {
            const { assert!(N > 0, "a leap array needs at least one bucket") };
            Self {
                bucket: window.bucket(),
                hint: AtomicU32::new(0),
                cells: repeat![OwnedCell::new(); N],
            }
        }
    }

    /// The length of the whole window.
    pub fn length(&self) -> Duration {
        self.bucket.times(N as u64)
    }

    /// Counts `amount` in the bucket of `now`.
    ///
    /// If `now` is so late that its bucket has been reused, it counts in that newer bucket.
    #[inline]
    pub fn add(&self, event: E, amount: u64, now: Instant) {
        self.ring().add(event.index(), amount, now);
    }

    /// One event's total over the window that ends at `now`.
    pub fn sum(&self, event: E, now: Instant) -> u64 {
        let ring = self.ring();
        ring.sum(event.index(), &ring.window(now))
    }

    /// The whole window that ends at `now`, as one bucket.
    pub fn sums(&self, now: Instant) -> Bucket<E> {
        let ring = self.ring();
        Bucket {
            start: self.bucket.start_of(*ring.numbers(now).start()),
            counts: ring.sums(&ring.window(now)),
        }
    }

    /// The bucket that `now` is in.
    pub fn current(&self, now: Instant) -> Bucket<E> {
        self.numbered(self.bucket.number_at(now))
    }

    /// The bucket before the current one, if the window has one.
    pub fn previous(&self, now: Instant) -> Option<Bucket<E>> {
        let window = self.ring().numbers(now);
        let previous = window.end().checked_sub(1)?;
        window.contains(&previous).then(|| self.numbered(previous))
    }

    /// The bucket that `time` is in, if it is part of the window that ends at `now`.
    pub fn bucket_at(&self, time: Instant, now: Instant) -> Option<Bucket<E>> {
        let number = self.bucket.number_at(time);
        self.ring()
            .numbers(now)
            .contains(&number)
            .then(|| self.numbered(number))
    }

    /// Every bucket of the window that ends at `now`, oldest first, empty ones included.
    pub fn history(&self, now: Instant) -> impl DoubleEndedIterator<Item = Bucket<E>> {
        self.ring().numbers(now).map(|number| self.numbered(number))
    }

    fn numbered(&self, number: BucketNumber) -> Bucket<E> {
        Bucket {
            start: self.bucket.start_of(number),
            counts: self.ring().counts_of(number),
        }
    }

    #[inline]
    pub(crate) fn ring(&self) -> Ring<'_, E::Row> {
        Ring::new(self.bucket, &self.cells, &self.hint)
    }
}

impl<E: Event, const N: usize> fmt::Debug for LeapArray<E, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeapArray")
            .field("length", &self.length())
            .field("buckets", &N)
            .finish_non_exhaustive()
    }
}

/// A copy of the counts over one span of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket<E: Event> {
    pub(crate) start: Instant,
    pub(crate) counts: E::Row,
}

impl<E: Event> Bucket<E> {
    /// When the span starts.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// The count of one event.
    pub fn get(&self, event: E) -> u64 {
        self.counts
            .as_ref()
            .get(event.index())
            .copied()
            .unwrap_or(0)
    }

    /// Whether each event has a name.
    #[cfg(any(feature = "defmt", feature = "serde"))]
    pub(crate) const IS_NAMED: bool = E::NAMES.len() == size_of::<E::Row>() / size_of::<u64>();
}

#[cfg(feature = "defmt")]
impl<E: Event> defmt::Format for Bucket<E> {
    /// Such as `start=4.000000s Sent=7 Lost=1`.
    fn format(&self, f: defmt::Formatter<'_>) {
        let counts = self.counts.as_ref();
        defmt::write!(f, "start={}", self.start);
        if !Self::IS_NAMED {
            return defmt::write!(f, " counts={}", counts);
        }
        for (name, count) in E::NAMES.iter().zip(counts) {
            defmt::write!(f, " {=str}={}", name, count);
        }
    }
}
