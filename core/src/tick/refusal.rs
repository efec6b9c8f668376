//! When to try again, in ticks.

use core::{fmt, num::NonZeroU32};

/// A call that a [`TickBucket`](super::TickBucket) or [`SenderLimit`](super::SenderLimit) refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TickRefusal {
    retry_after: Option<NonZeroU32>,
    is_table_full: bool,
}

impl TickRefusal {
    pub(super) const NEVER: Self = Self::for_ticks(0);

    #[inline]
    pub(super) const fn for_ticks(ticks: u32) -> Self {
        Self {
            retry_after: NonZeroU32::new(ticks),
            is_table_full: false,
        }
    }

    #[inline]
    pub(super) const fn for_full_table(self) -> Self {
        Self {
            is_table_full: true,
            ..self
        }
    }

    /// Whether a [`SenderLimit`](super::SenderLimit) had [no room](super::SenderLimit#room) for the
    /// sender, who was therefore refused without being over its limit.
    #[inline]
    pub fn is_table_full(&self) -> bool {
        self.is_table_full
    }

    /// The ticks until the call could pass; `None` if it never can, as it outweighs the burst.
    #[inline]
    pub fn retry_after(&self) -> Option<u32> {
        self.retry_after.map(NonZeroU32::get)
    }
}

impl fmt::Display for TickRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_table_full {
            "the table of senders is full"
        } else {
            "rate limit reached"
        })?;
        match self.retry_after {
            Some(ticks) => write!(f, "; retry in {ticks} ticks"),
            None => f.write_str("; this call can never pass"),
        }
    }
}

impl core::error::Error for TickRefusal {}
