//! The number in which the controller reckons.

use core::ops::{Add, Div, Mul, Sub};

/// A count, ratio or number of microseconds, in 1,024ths. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fixed(pub(super) u64);

const UNIT: u64 = 1 << 10;

pub(super) const fn whole(number: u64) -> Fixed {
    Fixed(number.saturating_mul(UNIT))
}

pub(super) const fn percent(percent: u64) -> Fixed {
    Fixed(percent.saturating_mul(UNIT) / 100)
}

impl Fixed {
    pub(super) const ZERO: Self = whole(0);
    pub(super) const ONE: Self = whole(1);
    pub(super) const MAX: Self = Self(u64::MAX);

    pub(super) fn round(self) -> u64 {
        self.0.saturating_add(UNIT / 2) / UNIT
    }

    pub(super) fn mean(self, other: Self) -> Self {
        Self(self.0.midpoint(other.0))
    }

    pub(super) fn sqrt(self) -> Self {
        let square = self.0.saturating_mul(UNIT);
        let with_bit = |root: u32, bit: u32| match root | 1_u32.wrapping_shl(bit) {
            more if u64::from(more).wrapping_mul(more.into()) <= square => more,
            _ => root,
        };
        Self((0..u32::BITS).rev().fold(0, with_bit).into())
    }
}

impl Add for Fixed {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Fixed {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Mul for Fixed {
    type Output = Self;

    // A chip needs many instructions for this and for `div`.
    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        Self(self.0.saturating_mul(other.0).wrapping_div(UNIT))
    }
}

/// Dividing by zero is dividing by one.
impl Div for Fixed {
    type Output = Self;

    #[inline(never)]
    fn div(self, other: Self) -> Self {
        let scaled = self.0.saturating_mul(UNIT);
        scaled.checked_div(other.0).map_or(self, Self)
    }
}
