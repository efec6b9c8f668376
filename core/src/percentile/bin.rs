//! Groups response times into bins whose width grows with their value.

use crate::{leap::Event, time::Duration};

/// Each doubling of the time is split into 2⁴ equal bins.
const SPLIT_BITS: u32 = 4;

/// Enough for every `u32` of microseconds.
pub(crate) const BINS: usize = ((u32::BITS - SPLIT_BITS + 1) << SPLIT_BITS) as usize;

/// The times that agree in their five leading bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bin(u32);

impl Bin {
    /// Every bin, shortest first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..BINS as u32).map(Self)
    }

    #[inline]
    pub(crate) fn of(time: Duration) -> Self {
        let micros = u32::try_from(time.as_micros()).unwrap_or(u32::MAX);
        let dropped_bits = (u32::BITS - micros.leading_zeros()).saturating_sub(SPLIT_BITS + 1);
        Self((dropped_bits << SPLIT_BITS).wrapping_add(micros.wrapping_shr(dropped_bits)))
    }

    /// The time that stands for all in the bin. It is at most half the bin's width from any.
    pub(crate) fn middle(self) -> Duration {
        let dropped_bits = (self.0 >> SPLIT_BITS).saturating_sub(1);
        let leading = u64::from(self.0.wrapping_sub(dropped_bits << SPLIT_BITS));
        Duration::from_micros((2 * leading + 1).wrapping_shl(dropped_bits) / 2)
    }
}

impl Event for Bin {
    type Row = [u64; BINS];

    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}
