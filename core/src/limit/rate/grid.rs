//! How a rate divides time, worked out once from its settings.

use super::{
    Rate,
    word::{Cursor, Slope, Tally, Ticks},
};
use crate::{
    arithmetic::divide,
    limit::Call,
    time::{Duration, Instant},
};

/// How many tallies a rate without buckets keeps.
pub(super) const TALLIES: usize = 5;

/// The shortest tick. An anchor counts in these, so that it fits in its cursor.
const UNIT: u64 = 100;

/// A rate without its number. Times are in microseconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    /// What the time of a call is rounded to: down to a bucket, or otherwise up.
    tick: u64,
    /// How many of an anchor's units that is. In a window of buckets, the unit is a bucket.
    units_in_tick: u64,
    /// The length of a bucket, or without any half the window.
    pub(super) bucket: u64,
    pub(super) max_wait: Duration,
    /// For how many ticks after its own a call stays in the window.
    length: u16,
    /// How many more it does for a remote call. It is 0 only for a window of buckets.
    margin: u16,
    /// How many buckets the rate counts, or would if it had them.
    pub(super) buckets: u8,
    pub(super) tallies: u8,
    /// By how many bits a tick is longer than 32.
    excess_bits: u8,
}

/// How much longer a window is for a [remote](Call::remote) call.
const fn margin(length: u64) -> u64 {
    let most = Duration::SECOND.as_micros();
    if length / 32 < most {
        length / 32
    } else {
        most
    }
}

/// The shortest tick in which a tally can span `length` and its margin. It divides the next round
/// unit of time, so that calls at round times are not rounded.
const fn tick_for(length: u64) -> u64 {
    const STEPS: [u8; 22] = [
        2, 5, 10, // To a millisecond.
        2, 5, 10, 2, 4, 5, 10, 2, 5, 10, // To a second.
        2, 5, 10, 2, 3, 6, // To a minute.
        2, 5, 10,
    ];
    let least = divide_up(
        length.wrapping_add(margin(length)),
        Tally::MAX_LAST as u64 - 2,
    );
    let (mut round, mut tick, mut steps) = (UNIT, UNIT, STEPS.as_slice());
    while tick < least {
        let [step, later @ ..] = steps else {
            tick = divide_up(least, round).wrapping_mul(round);
            break;
        };
        (tick, steps) = (round.wrapping_mul(*step as u64), later);
        if matches!(step, 6 | 10) {
            round = tick;
        }
    }
    tick
}

const fn excess_bits(tick: u64) -> u8 {
    u32::BITS.saturating_sub(tick.leading_zeros()) as u8
}

const fn divide_up(dividend: u64, divisor: u64) -> u64 {
    divide(dividend.wrapping_add(divisor).wrapping_sub(1), divisor)
}

impl Grid {
    /// `rate` must count at most 255 buckets.
    pub(super) const fn new(rate: &Rate) -> Self {
        let (bucket, length) = (
            rate.window().bucket_length().as_micros(),
            rate.length().as_micros(),
        );
        let buckets = Self {
            tick: bucket,
            units_in_tick: 1,
            bucket,
            max_wait: rate.max_wait(),
            length: rate.counted_buckets() as u16,
            margin: 0,
            buckets: rate.counted_buckets() as u8,
            tallies: rate.tallies() as u8,
            excess_bits: excess_bits(bucket),
        };
        if rate.has_buckets() {
            return buckets;
        }
        let tick = tick_for(length);
        Self {
            tick,
            units_in_tick: divide(tick, UNIT),
            length: divide_up(length, tick) as u16,
            margin: divide_up(margin(length), tick) as u16,
            excess_bits: excess_bits(tick),
            ..buckets
        }
    }

    #[inline]
    pub(super) fn with_tallies(self, tallies: usize) -> Self {
        Self {
            tallies: tallies as u8,
            ..self
        }
    }

    #[inline]
    pub(super) fn has_buckets(&self) -> bool {
        self.margin == 0
    }

    #[inline]
    pub(super) fn length(&self) -> Ticks {
        self.length.into()
    }

    /// For how many ticks `call` sees other calls stay in the window.
    #[inline]
    pub(super) fn length_for(&self, call: &Call) -> Ticks {
        self.length()
            + if call.is_remote() {
                self.margin.into()
            } else {
                0
            }
    }

    /// For how many ticks any call can see another stay in the window.
    pub(super) fn longest_stay(&self) -> Ticks {
        self.length().wrapping_add(self.margin.into())
    }

    #[inline]
    fn unit(&self) -> u64 {
        if self.has_buckets() { self.tick } else { UNIT }
    }

    /// `ticks` must not be negative.
    #[inline]
    pub(super) fn units_in(&self, ticks: Ticks) -> u64 {
        self.units_in_tick.wrapping_mul((ticks as u32).into())
    }

    /// The anchor for a first call at `now`, whose time is rounded as for a tick.
    #[inline]
    pub(super) fn anchor_at(&self, now: Instant) -> u64 {
        let rounding = if self.has_buckets() { 0 } else { UNIT - 1 };
        divide(now.as_micros().wrapping_add(rounding), self.unit())
    }

    /// The time of an anchor from outside, which can be any number.
    pub(super) fn instant_of(&self, anchor: u64) -> Instant {
        Instant::from_micros(anchor.saturating_mul(self.unit()))
    }

    /// The time of a `tick` from zero to the [farthest](Self::farthest). It can lie past [`Instant::MAX`].
    #[inline]
    pub(super) fn time_of(&self, cursor: Cursor, tick: Ticks) -> u64 {
        let anchor = cursor.anchor().wrapping_mul(self.unit());
        anchor.wrapping_add(self.tick.wrapping_mul((tick as u32).into()))
    }

    /// A tick that is past any that matters, and whose time does not overflow.
    #[inline]
    pub(super) fn farthest(&self) -> Ticks {
        Ticks::MAX.wrapping_shr(self.excess_bits.into())
    }

    /// The last tick that has come at `now`, and the one that a call at `now` counts at. Any time
    /// before the anchor is at tick −1.
    #[cfg_attr(target_has_atomic = "64", inline)]
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    pub(super) fn locate(&self, cursor: Cursor, now: Instant) -> (Ticks, Ticks) {
        let Some(elapsed) = now.as_micros().checked_sub(self.time_of(cursor, 0)) else {
            return (-1, 0);
        };
        let whole = divide(elapsed, self.tick);
        let is_rounded_up = !self.has_buckets() && whole.wrapping_mul(self.tick) != elapsed;
        let whole = whole.min(Ticks::MAX as u64 - 1) as Ticks;
        (whole, whole + Ticks::from(is_rounded_up))
    }

    #[inline]
    pub(super) fn index_of(&self, cursor: Cursor) -> usize {
        cursor.index(self.has_buckets())
    }

    #[inline]
    pub(super) fn slope_of(&self, cursor: Cursor) -> Slope {
        if self.has_buckets() {
            Slope::NONE
        } else {
            cursor.slope()
        }
    }

    #[inline]
    pub(super) fn slope_for(&self, limit: u32) -> Slope {
        Slope::new(if self.has_buckets() { 0 } else { self.length }, limit)
    }

    /// Whether a call at a later `tick` than any in `head` is better off in a tally of its own.
    ///
    /// Sealing by weight alone would lump the calls of a small limit together, and by time alone a
    /// burst with what trickles in after it.
    #[inline]
    pub(super) fn is_ripe(&self, head: Tally, tick: Ticks, limit: u32) -> bool {
        // 3 × weight / limit + 2 × tick / length ≥ 1
        let left = self.length().wrapping_sub(tick.wrapping_mul(2)).max(0) as u32;
        let by_weight = u64::from(head.weight()).wrapping_mul((3 * u32::from(self.length)).into());
        self.has_buckets() || by_weight >= u64::from(limit).wrapping_mul(left.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_windows_have_round_ticks() {
        let ticks = [1, 10, 60, 3_600, 86_400, 7 * 86_400]
            .map(|secs| tick_for(Duration::from_secs(secs).as_micros()) / 1_000);
        assert_eq!(ticks, [1, 10, 40, 2_000, 60_000, 300_000]);
    }

    #[test]
    fn a_tally_spans_any_window_and_rounds_by_about_a_thousandth() {
        let lengths = core::iter::successors(Some(200), |length| Some(length + length / 50));
        for length in lengths.take_while(|&length| length <= Instant::MAX.as_micros()) {
            let tick = tick_for(length);
            assert!(tick * (Tally::MAX_LAST as u64 - 2) >= length + margin(length));
            assert!(tick <= (length / 790).max(UNIT), "{length}");
        }
    }
}
