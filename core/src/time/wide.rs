//! Division of 128-bit numbers, for settings.

/// `dividend / divisor`, rounded up. `divisor` must be above zero and below 2¹²⁷.
///
/// The `/` operator calls `__udivti3`, which the Linux kernel does not have.
pub(crate) const fn divide_up(dividend: u128, divisor: u128) -> u128 {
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
    fn it_agrees_with_the_operator() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let dividend = rng.u128(..) >> rng.u32(..128);
            let divisor = (rng.u128(..) >> rng.u32(1..128)).max(1);
            assert_eq!(divide_up(dividend, divisor), dividend.div_ceil(divisor));
        }
    }
}
