//! A narrow hardware counter, extended to 64 bits.

use super::{Duration, TickClock, TickCounter};
use crate::atomic::{Acquire, AtomicU64, Release};

/// Extends a counter that wraps at `BITS` bits, such as 16, 24 or 32, to one that never does.
///
/// Any thread or interrupt may read it, and none waits for another.
///
/// # Polling
///
/// **Something must read it at least once every [`poll_interval`](TickClock::poll_interval)**, which
/// is half the time that the counter takes to wrap. Any reading counts, from any context. If a whole
/// wrap passes between two readings, the clock loses that much time; it never steps back.
///
/// ```
/// use leapstat::time::{Duration, Frequency, TickClock, WrappingCounter};
///
/// fn read_rtc() -> u32 {
///     // The hardware's 24-bit counter.
/// #   0
/// }
///
/// static CLOCK: TickClock<WrappingCounter<24>> =
///     TickClock::new(Frequency::hz(32_768), WrappingCounter::new(read_rtc));
///
/// assert_eq!(CLOCK.poll_interval(), Duration::from_secs(256));
/// ```
#[derive(Debug)]
pub struct WrappingCounter<const BITS: u32, F = fn() -> u32> {
    read: F,
    /// The last reading. Its low `BITS` bits are the hardware's.
    ticks: AtomicU64,
}

impl<const BITS: u32, F: Fn() -> u32> WrappingCounter<BITS, F> {
    const MASK: u32 = u32::MAX >> (u32::BITS - BITS);

    const_fn! {
        /// Extends the counter that `read` returns.
        ///
        /// That must count up through all its values, and be the same counter on every core. Bits
        /// above `BITS` are ignored, so for one that counts down, as SysTick does, return `!count`.
        ///
        /// It does not compile unless `BITS` is from 1 to 32:
        ///
        /// ```compile_fail,E0080
        /// # use leapstat::time::WrappingCounter;
        /// static WIDE: WrappingCounter<33> = WrappingCounter::new(|| 0);
        /// ```
        pub const fn new(read: F) -> Self {
            const { assert!(BITS >= 1 && BITS <= 32, "a wrapping counter has 1 to 32 bits") };
            Self { read, ticks: AtomicU64::new(0) }
        }
    }
}

impl<const BITS: u32, F: Fn() -> u32> TickCounter for WrappingCounter<BITS, F> {
    fn ticks(&self) -> u64 {
        let mut now = 0;
        // The hardware is read between the load and the CAS. The load's acquire pairs with the last
        // CAS's release, so the count is no older than `last`, which would look like a whole wrap.
        // A caller who was preempted for longer than a wrap fails the CAS, and reads again.
        let _ = self.ticks.fetch_update(Release, Acquire, |last| {
            let elapsed = (self.read)().wrapping_sub(last as u32) & Self::MASK;
            now = last.saturating_add(elapsed.into());
            Some(now)
        });
        now
    }
}

impl<const BITS: u32, F> TickClock<WrappingCounter<BITS, F>> {
    /// How often this clock [must be read](WrappingCounter#polling).
    ///
    /// It is half a wrap, which leaves the other half for a reading that comes late.
    pub const fn poll_interval(&self) -> Duration {
        self.frequency.duration_of(1 << (BITS - 1))
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    fn follows_the_hardware<const BITS: u32>() {
        let wrap = 1_u64 << BITS;
        let time = Cell::new(0);
        let counter = WrappingCounter::<BITS, _>::new(|| (time.get() % wrap) as u32);
        for step in [0, 1, wrap / 2, wrap - 1, wrap / 3].repeat(100) {
            time.set(time.get() + step);
            assert_eq!(counter.ticks(), time.get(), "with {BITS} bits");
        }
    }

    #[test]
    fn any_gap_shorter_than_a_wrap_is_counted() {
        follows_the_hardware::<1>();
        follows_the_hardware::<16>();
        follows_the_hardware::<24>();
        follows_the_hardware::<32>();
    }

    #[test]
    fn a_counter_that_counts_down_is_inverted() {
        let systick = Cell::new(5);
        let counter = WrappingCounter::<24, _>::new(|| !systick.get());
        let start = counter.ticks();
        systick.set(0xFF_FFFD);
        assert_eq!(counter.ticks() - start, 8);
    }

    #[test]
    fn a_missed_wrap_loses_time_without_stepping_back() {
        let time = Cell::new(60_000);
        let counter = WrappingCounter::<16, _>::new(|| time.get());
        assert_eq!(counter.ticks(), 60_000);
        time.set(60_000 + 65_536 + 7);
        assert_eq!(counter.ticks(), 60_007);
    }

    #[test]
    fn a_reader_preempted_for_several_wraps_reads_again() {
        use crate::atomic::{AtomicU32, Relaxed};

        static TIME: AtomicU32 = AtomicU32::new(0);
        static COUNTER: WrappingCounter<16> = WrappingCounter::new(|| {
            // The first reading stalls while an interrupt goes on polling.
            if TIME.compare_exchange(0, 1, Relaxed, Relaxed).is_ok() {
                for _ in 0..10 {
                    TIME.fetch_add(30_000, Relaxed);
                    COUNTER.ticks();
                }
            }
            TIME.load(Relaxed)
        });

        assert_eq!(COUNTER.ticks(), 300_001);
    }
}
