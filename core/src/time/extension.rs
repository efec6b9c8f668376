//! The bits that a narrow counter lacks, kept in software.
//!
//! This is for [`WrappingCounter`](super::WrappingCounter) and `leapstat-c`. It is outside semver.

use crate::atomic::{Acquire, AtomicU64, Relaxed, Release};

/// The registers of a counter that wraps.
pub trait Registers {
    /// The highest count, which is one less than a power of two.
    fn highest(&self) -> u32;

    /// The present count. Bits above the highest count are ignored.
    fn count(&self) -> u32;

    /// Whether the counter has wrapped since its overflow flag was last cleared.
    fn has_overflowed(&self) -> bool;
}

/// What software remembers of one counter. It starts as zeros.
#[derive(Debug)]
pub struct Extension {
    /// The last reading, without `unseen`. Its low bits are the hardware's.
    last: AtomicU64,
    /// The tick before the wrap that will next raise the overflow flag, or zero for the first wrap.
    /// Some timers raise the flag on that tick, and the others on the next.
    next_overflow: AtomicU64,
    /// Ticks of sleep that no reading has counted. Relaxed: the time publishes no other data.
    unseen: AtomicU64,
}

impl Extension {
    const_fn! {
        /// The state of a counter that has not wrapped yet.
        pub const fn new() -> Self {
            Self {
                last: AtomicU64::new(0),
                next_overflow: AtomicU64::new(0),
                unseen: AtomicU64::new(0),
            }
        }
    }

    /// As [`WrappingCounter::ticks`](super::WrappingCounter::ticks).
    pub fn ticks(&self, registers: &impl Registers) -> u64 {
        self.read(registers)
            .saturating_add(self.unseen.load(Relaxed))
    }

    /// As [`WrappingCounter::on_overflow`](super::WrappingCounter::on_overflow).
    pub fn on_overflow(&self, registers: &impl Registers, clear_flag: impl FnOnce()) {
        if !registers.has_overflowed() {
            return;
        }
        // The wrap is in `last` before the flag is cleared, so a reader always finds it in one of them.
        let now = self.read(registers);
        clear_flag();
        // Only now, or a reader would take the old flag for the next wrap. The release pairs with
        // the acquire in `earliest_if_overflowed`, which then finds the flag cleared.
        let next = now.saturating_add(1) | u64::from(registers.highest());
        self.next_overflow.store(next, Release);
    }

    /// As [`WrappingCounter::slept`](super::WrappingCounter::slept).
    pub fn slept(&self, registers: &impl Registers, start: u64, length: u64) {
        let unseen = start
            .saturating_add(length)
            .saturating_sub(self.read(registers));
        let _ = self
            .unseen
            .fetch_update(Relaxed, Relaxed, |old| (old < unseen).then_some(unseen));
    }

    /// Brings `last` up to date, and returns it.
    fn read(&self, registers: &impl Registers) -> u64 {
        let mut now = 0;
        // The hardware is read between the load and the CAS. The load's acquire pairs with the last
        // CAS's release, so the count is no older than `last`, which would look like a whole wrap.
        // A caller who was preempted for longer than a wrap fails the CAS, and reads again.
        let _ = self.last.fetch_update(Release, Acquire, |last| {
            // The flag is read after the count, so it shows any wrap that the count has been through.
            let count = registers.count();
            let (earliest, count) = match self.earliest_if_overflowed(registers) {
                // The wrap can have come between the two, so the count is read again.
                Some(earliest) => (earliest.max(last), registers.count()),
                None => (last, count),
            };
            let elapsed = count.wrapping_sub(earliest as u32) & registers.highest();
            now = earliest.saturating_add(elapsed.into());
            Some(now)
        });
        now
    }

    /// The earliest that the time can be, if the overflow flag is raised.
    fn earliest_if_overflowed(&self, registers: &impl Registers) -> Option<u64> {
        let overflow = registers
            .has_overflowed()
            .then(|| self.next_overflow.load(Acquire))?;
        // The handler can have run since the flag was read, and moved `next_overflow` a wrap ahead.
        registers
            .has_overflowed()
            .then_some(overflow | u64::from(registers.highest()))
    }
}

impl Default for Extension {
    fn default() -> Self {
        Self::new()
    }
}
