//! Division that needs none of the compiler's routines, which a small chip or a kernel cannot spare.

/// `dividend / divisor`, or `u64::MAX` if that is zero.
///
/// The compiler's own takes nearly a kilobyte of flash on a 32-bit chip. There this takes a step for
/// each bit of the dividend instead, unless both numbers fit in 32 bits.
#[cfg_attr(target_pointer_width = "64", inline(always))]
#[cfg_attr(not(target_pointer_width = "64"), inline(never))]
pub(crate) const fn divide(dividend: u64, divisor: u64) -> u64 {
    if !cfg!(target_pointer_width = "64") {
        by_shifts(dividend, divisor)
    } else if let Some(quotient) = dividend.checked_div(divisor) {
        quotient
    } else {
        u64::MAX
    }
}

/// `dividend % divisor`, by way of [`divide`]. If `divisor` is zero, it means nothing.
#[inline]
pub(crate) const fn remainder(dividend: u64, divisor: usize) -> usize {
    let quotient = divide(dividend, divisor as u64);
    (dividend as usize).wrapping_sub((quotient as usize).wrapping_mul(divisor))
}

/// Long division. The dividend's bits leave `bits` at the top as the quotient's enter at the bottom.
#[inline(always)]
const fn by_shifts(mut bits: u64, divisor: u64) -> u64 {
    if (bits | divisor) >> u32::BITS == 0
        && let Some(quotient) = (bits as u32).checked_div(divisor as u32)
    {
        return quotient as u64;
    }
    let (mut rest, mut steps) = (0_u64, u64::BITS);
    while steps > 0 {
        rest = rest << 1 | bits >> 63;
        let (less, is_short) = rest.overflowing_sub(divisor);
        rest = if is_short { rest } else { less };
        (bits, steps) = (bits << 1 | !is_short as u64, steps - 1);
    }
    bits
}

/// `dividend / divisor`, rounded up. `divisor` must be above zero and below 2¹²⁷.
///
/// The `/` operator calls `__udivti3`, which the Linux kernel does not have.
pub(crate) const fn divide_wide_up(dividend: u128, divisor: u128) -> u128 {
    // Long division. The dividend's bits leave `bits` at the top as the quotient's enter it.
    let (mut bits, mut rest, mut steps) = (dividend, 0, u128::BITS);
    while steps > 0 {
        (rest, bits, steps) = (rest << 1 | bits >> 127, bits << 1, steps - 1);
        if rest >= divisor {
            (rest, bits) = (rest - divisor, bits | 1);
        }
    }
    bits.saturating_add((rest > 0) as u128)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shifts_give_the_true_quotient() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut number = || {
            (rng.choice([u64::MAX, 1 << 63]).unwrap() ^ rng.u64(..) >> rng.u32(..64))
                >> rng.u32(..64)
        };
        for _ in 0..100_000 {
            let (dividend, divisor) = (number(), number().max(1));
            assert_eq!(by_shifts(dividend, divisor), dividend / divisor);
            assert_eq!(by_shifts(dividend, 0), u64::MAX);
        }
    }

    #[test]
    fn wide_division_agrees_with_the_operator() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let dividend = rng.u128(..) >> rng.u32(..128);
            let divisor = (rng.u128(..) >> rng.u32(1..128)).max(1);
            assert_eq!(
                divide_wide_up(dividend, divisor),
                dividend.div_ceil(divisor)
            );
        }
    }
}
