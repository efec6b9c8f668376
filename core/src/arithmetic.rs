//! Arithmetic on 64 bits that is small enough for a 32-bit chip.

/// `dividend / divisor`, or `u64::MAX` if that is zero.
///
/// The compiler's own takes nearly a kilobyte of flash on a 32-bit chip. There this takes a step for
/// each bit of the quotient instead, unless both numbers fit in 32 bits.
#[cfg_attr(target_pointer_width = "64", inline(always))]
#[cfg_attr(not(target_pointer_width = "64"), inline(never))]
pub(crate) const fn divide(dividend: u64, divisor: u64) -> u64 {
    if divisor == 0 {
        u64::MAX
    } else if cfg!(target_pointer_width = "64") {
        dividend / divisor
    } else {
        by_shifts(dividend, divisor)
    }
}

const fn by_shifts(mut rest: u64, mut divisor: u64) -> u64 {
    if (rest | divisor) >> u32::BITS == 0
        && let Some(quotient) = (rest as u32).checked_div(divisor as u32)
    {
        return quotient as u64;
    }
    let (mut quotient, mut steps) = (0, 1_u32);
    while divisor <= rest >> 1 {
        (divisor, steps) = (divisor << 1, steps.wrapping_add(1));
    }
    while steps > 0 {
        quotient <<= 1;
        if rest >= divisor {
            (rest, quotient) = (rest - divisor, quotient | 1);
        }
        (divisor, steps) = (divisor >> 1, steps - 1);
    }
    quotient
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
        }
    }
}
