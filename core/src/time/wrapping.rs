//! A narrow hardware counter, extended to 64 bits.

use super::{
    Duration, TickClock, TickCounter,
    extension::{Extension, Registers},
};

/// Extends a counter that wraps at `BITS` bits, such as 16, 24 or 32, to one that never does.
///
/// Any thread or interrupt may read it, and none waits for another.
///
/// A count does not show how many times it has wrapped, so the counter takes the hardware's overflow
/// interrupt. It is then exact however long the chip sleeps.
///
/// ```
/// use leapstat::time::{Frequency, TickClock, WrappingCounter};
///
/// # fn read_rtc() -> u32 { 0 }
/// # fn rtc_has_overflowed() -> bool { false }
/// # fn clear_rtc_overflow() {}
/// static RTC: WrappingCounter<24> = WrappingCounter::new(read_rtc, rtc_has_overflowed);
/// static CLOCK: TickClock = TickClock::new(Frequency::hz(32_768), || RTC.ticks());
///
/// fn rtc_interrupt_handler() {
///     RTC.on_overflow(clear_rtc_overflow);
/// }
/// ```
///
/// Without that interrupt, use [`polled`](Self::polled), and report each sleep to
/// [`slept`](Self::slept).
#[derive(Debug)]
pub struct WrappingCounter<const BITS: u32, F = fn() -> u32, O = fn() -> bool> {
    hardware: Hardware<BITS, F, O>,
    extension: Extension,
}

#[derive(Debug)]
struct Hardware<const BITS: u32, F, O> {
    read: F,
    has_overflowed: O,
}

impl<const BITS: u32, F: Fn() -> u32, O: Fn() -> bool> Registers for Hardware<BITS, F, O> {
    fn highest(&self) -> u32 {
        u32::MAX >> (u32::BITS - BITS)
    }

    fn count(&self) -> u32 {
        (self.read)()
    }

    fn has_overflowed(&self) -> bool {
        (self.has_overflowed)()
    }
}

impl<const BITS: u32, F: Fn() -> u32> WrappingCounter<BITS, F> {
    const_fn! {
        /// Extends a counter that has no overflow interrupt. `read` is as for [`new`](Self::new).
        ///
        /// **Something must read it at least once every
        /// [`poll_interval`](TickClock::poll_interval)**, except during a sleep that is reported to
        /// [`slept`](Self::slept). Any reading counts, from any context. If a whole wrap passes
        /// between two readings, the clock loses that much time; it never steps back.
        pub const fn polled(read: F) -> Self {
            Self::new(read, || false)
        }
    }
}

impl<const BITS: u32, F: Fn() -> u32, O: Fn() -> bool> WrappingCounter<BITS, F, O> {
    const_fn! {
        /// Extends a counter whose overflow interrupt calls [`on_overflow`](Self::on_overflow).
        ///
        /// `read` returns the count. That must count up through all its values, and be the same on
        /// every core. Bits above `BITS` are ignored, so for one that counts down, return `!count`.
        ///
        /// `has_overflowed` returns the overflow flag, and must not clear it. The hardware may raise
        /// that flag at the highest count or at zero. It keeps a reading exact while the interrupt
        /// is still pending, as it is just after a sleep with interrupts masked.
        ///
        /// It does not compile unless `BITS` is from 1 to 32:
        ///
        /// ```compile_fail,E0080
        /// # use leapstat::time::WrappingCounter;
        /// static WIDE: WrappingCounter<33> = WrappingCounter::new(|| 0, || false);
        /// ```
        pub const fn new(read: F, has_overflowed: O) -> Self {
            const { assert!(BITS >= 1 && BITS <= 32, "a wrapping counter has 1 to 32 bits") };
            Self { hardware: Hardware { read, has_overflowed }, extension: Extension::new() }
        }
    }

    /// The ticks so far.
    pub fn ticks(&self) -> u64 {
        self.extension.ticks(&self.hardware)
    }

    /// Counts a wrap, and calls `clear_flag`, which must clear the hardware's overflow flag.
    ///
    /// `clear_flag` must not return while the flag still reads as raised, or the wrap counts twice. Where
    /// a write takes time to reach the counter, read the flag back until it is lowered.
    ///
    /// Call this from the overflow interrupt's handler, before the counter is about to wrap again. It
    /// does nothing unless the flag is raised, so that handler can serve other events too.
    pub fn on_overflow(&self, clear_flag: impl FnOnce()) {
        self.extension.on_overflow(&self.hardware, clear_flag);
    }

    /// Reports a sleep of `length` ticks, which began when [`ticks`](Self::ticks) returned `start`.
    ///
    /// The counter may have run on during the sleep, or have stood still. No tick is counted twice.
    /// Report the sleep before anything else reads the time, and round its length down.
    ///
    /// ```
    /// # use leapstat::time::WrappingCounter;
    /// # fn read_rtc() -> u32 { 0 }
    /// # fn deep_sleep(_seconds: u64) {}
    /// static RTC: WrappingCounter<16> = WrappingCounter::polled(read_rtc);
    ///
    /// let start = RTC.ticks();
    /// deep_sleep(60);
    /// RTC.slept(start, 60 * 32_768);
    /// assert_eq!(RTC.ticks() - start, 60 * 32_768);
    /// ```
    pub fn slept(&self, start: u64, length: u64) {
        self.extension.slept(&self.hardware, start, length);
    }
}

impl<const BITS: u32, F: Fn() -> u32, O: Fn() -> bool> TickCounter for WrappingCounter<BITS, F, O> {
    fn ticks(&self) -> u64 {
        Self::ticks(self)
    }
}

impl<const BITS: u32, F, O> TickClock<WrappingCounter<BITS, F, O>> {
    /// The counter that this clock owns, to tell it of an overflow or a sleep.
    pub const fn counter(&self) -> &WrappingCounter<BITS, F, O> {
        &self.counter
    }

    /// How often this clock must be read if its counter is [`polled`](WrappingCounter::polled).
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
        let counter = WrappingCounter::<BITS, _>::polled(|| (time.get() % wrap) as u32);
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
        let counter = WrappingCounter::<24, _>::polled(|| !systick.get());
        let start = counter.ticks();
        systick.set(0xFF_FFFD);
        assert_eq!(counter.ticks() - start, 8);
    }

    #[test]
    fn a_missed_wrap_loses_time_without_stepping_back() {
        let time = Cell::new(60_000);
        let counter = WrappingCounter::<16, _>::polled(|| time.get());
        assert_eq!(counter.ticks(), 60_000);
        time.set(60_000 + 65_536 + 7);
        assert_eq!(counter.ticks(), 60_007);
    }

    #[test]
    fn a_reader_preempted_for_several_wraps_reads_again() {
        use crate::atomic::{AtomicU32, Relaxed};

        static TIME: AtomicU32 = AtomicU32::new(0);
        static COUNTER: WrappingCounter<16> = WrappingCounter::polled(|| {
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
