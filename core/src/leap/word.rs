//! The two packed words of a cell. All zeros is an empty bucket number 0.
//!
//! Both keep their generation in the low 16 bits, where no carry from an add can reach it.

use super::BucketNumber;
use crate::atomic::IS_EMULATED;

const GENERATION_BITS: u32 = 16;

/// Where counts saturate. The one bit above is headroom for adds that are already under way.
pub(crate) const MAX_COUNT: u64 = (1 << 47) - 1;

/// How many times a cell has been reset, modulo 2¹⁶.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Generation(u16);

impl Generation {
    #[inline]
    pub(super) fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }
}

/// Which bucket a cell holds: `number:48 | generation:16`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Header(pub(super) u64);

impl Header {
    #[inline]
    pub(super) fn number(self) -> BucketNumber {
        self.0 >> GENERATION_BITS
    }

    #[inline]
    pub(super) fn generation(self) -> Generation {
        Generation(self.0 as u16)
    }

    /// The header that resets the cell and gives it to bucket `number`.
    pub(super) fn reset_to(self, number: BucketNumber) -> Self {
        Self((number << GENERATION_BITS) | u64::from(self.generation().next().0))
    }
}

/// How a count rises: `is_floor:1 | unused:16 | amount:47`. One word, as it is then passed in registers.
#[derive(Clone, Copy)]
pub(super) struct Rise(u64);

impl Rise {
    const FLOOR: u64 = 1 << 63;

    #[inline]
    pub(super) fn by(amount: u64) -> Self {
        Self(amount.min(MAX_COUNT))
    }

    /// To `floor`, if the count is lower.
    #[inline]
    pub(super) fn to(floor: u64) -> Self {
        Self(floor.min(MAX_COUNT) | Self::FLOOR)
    }

    #[inline]
    pub(super) fn applied_to(self, count: u64) -> u64 {
        match self.0 & Self::FLOOR {
            0 => count.wrapping_add(self.0).min(MAX_COUNT),
            _ => (count | Self::FLOOR).max(self.0) & !Self::FLOOR,
        }
    }
}

/// One event's count: `count:48 | generation:16`.
#[derive(Clone, Copy)]
pub(super) struct Counter(pub(super) u64);

impl Counter {
    /// The largest amount added without looking first. It would take 2²³ callers, all stalled in
    /// mid-add at once, to use up the headroom above [`MAX_COUNT`].
    pub(super) const MAX_BLIND_ADD: u64 = 1 << 24;

    /// `count`, which is at most [`MAX_COUNT`], in the bucket of `header`.
    #[inline]
    pub(super) fn new(count: u64, header: Header) -> Self {
        Self(Self::increment(count) | u64::from(header.generation().0))
    }

    /// What to add to the word to raise its count by `amount`.
    #[inline]
    pub(super) fn increment(amount: u64) -> u64 {
        amount << GENERATION_BITS
    }

    #[inline]
    pub(super) fn generation(self) -> Generation {
        Generation(self.0 as u16)
    }

    #[inline]
    pub(super) fn is_saturated(self) -> bool {
        // Only an add that does not look first can take it there, and a small chip makes none.
        !IS_EMULATED && self.0 >> GENERATION_BITS > MAX_COUNT
    }

    /// Whether the cell was reset after this counter was last brought up to date.
    #[inline]
    pub(super) fn is_behind(self, header: Header) -> bool {
        self.generation().next() == header.generation()
    }

    /// The count that belongs to `header`'s bucket: zero if the counter is of another generation.
    #[inline]
    pub(super) fn count_in(self, header: Header) -> u64 {
        if self.generation() == header.generation() {
            if self.is_saturated() {
                MAX_COUNT
            } else {
                self.0 >> GENERATION_BITS
            }
        } else {
            0
        }
    }
}
