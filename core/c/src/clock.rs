//! A clock made from a narrow hardware counter.

use core::num::NonZeroU64;

use leapstat::time::{
    Frequency,
    extension::{Extension, Registers},
};

use crate::{
    status::*,
    storage::{Opaque, leapstat_word},
};

/// Extends a counter that wraps, such as an RTC of 24 bits or a 32-bit count of microseconds, to a
/// time that never does.
#[repr(C)]
pub struct leapstat_clock {
    opaque: [leapstat_word; 10],
}

impl Opaque for leapstat_clock {
    type Value = NarrowClock;
}

/// Reads a register of a counter. It is called from every context that uses its clock.
pub type leapstat_register = Option<extern "C" fn() -> u32>;

pub(crate) struct NarrowClock {
    extension: Extension,
    frequency: Frequency,
    highest: u32,
    count: extern "C" fn() -> u32,
    overflow_flag: leapstat_register,
}

impl Registers for NarrowClock {
    fn highest(&self) -> u32 {
        self.highest
    }

    fn count(&self) -> u32 {
        (self.count)()
    }

    fn has_overflowed(&self) -> bool {
        self.overflow_flag.is_some_and(|flag| flag() != 0)
    }
}

impl NarrowClock {
    fn new(
        hz: u32,
        bits: u32,
        count: leapstat_register,
        overflow_flag: leapstat_register,
    ) -> Result<Self> {
        require((1..=u32::BITS).contains(&bits))?;
        Ok(Self {
            extension: Extension::new(),
            frequency: NonZeroU64::new(hz.into())
                .ok_or(LEAPSTAT_BAD_SETTING)?
                .into(),
            highest: u32::MAX >> (u32::BITS - bits),
            count: non_null(count)?,
            overflow_flag,
        })
    }

    fn ticks(&self) -> u64 {
        self.extension.ticks(self)
    }
}

/// Makes a clock of a counter that ticks `hz` times a second and wraps at `bits` bits, and whose
/// overflow interrupt calls `leapstat_clock_on_overflow`. It is exact however long the chip sleeps.
///
/// `count` returns the count, which must go up. For one that counts down, return `~count`.
/// `overflow_flag` returns anything but zero while the hardware's overflow flag is raised, and must
/// not clear it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_init(
    clock: *mut leapstat_clock,
    hz: u32,
    bits: u32,
    count: leapstat_register,
    overflow_flag: leapstat_register,
) -> leapstat_status {
    run(|| {
        let value = NarrowClock::new(hz, bits, count, Some(non_null(overflow_flag)?))?;
        // SAFETY: the header's contract.
        unsafe { Opaque::init(clock, value) }
    })
}

/// Makes a clock of a counter that has no overflow interrupt.
///
/// Something must read the clock at least twice in each wrap, except during a sleep that is reported
/// to `leapstat_clock_slept`. A wrap that passes unread is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_init_polled(
    clock: *mut leapstat_clock,
    hz: u32,
    bits: u32,
    count: leapstat_register,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe { Opaque::init(clock, NarrowClock::new(hz, bits, count, None)?) })
}

/// Counts a wrap, and calls `clear_flag`, which must not return until the hardware's overflow flag
/// reads as lowered. Call it before the counter is about to wrap again. It does nothing unless the
/// flag is raised, so the handler that calls it can serve other events too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_on_overflow(
    clock: *mut leapstat_clock,
    clear_flag: Option<extern "C" fn()>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let clock = &unsafe { Opaque::get(clock) }?.value;
        let clear_flag = non_null(clear_flag)?;
        clock.extension.on_overflow(clock, || clear_flag());
        Ok(())
    })
}

/// Reports a sleep of `length` ticks, which began when `leapstat_clock_ticks` returned `start`.
///
/// The counter may have run on during the sleep, or have stood still. No tick is counted twice.
/// Report the sleep before anything else reads the clock, and round its length down.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_slept(
    clock: *mut leapstat_clock,
    start: u64,
    length: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let clock = &unsafe { Opaque::get(clock) }?.value;
        clock.extension.slept(clock, start, length);
        Ok(())
    })
}

/// Returns the ticks so far, for a bucket's counter. It is zero until the clock is initialised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_ticks(clock: *mut leapstat_clock) -> u64 {
    // SAFETY: the header's contract.
    unsafe { Opaque::get(clock) }.map_or(0, |clock| clock.value.ticks())
}

/// Returns the microseconds so far, for a `now_us`. It is zero until the clock is initialised.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_clock_now_us(clock: *mut leapstat_clock) -> u64 {
    let micros = |clock: &NarrowClock| clock.frequency.duration_of(clock.ticks()).as_micros();
    // SAFETY: the header's contract.
    unsafe { Opaque::get(clock) }.map_or(0, |clock| micros(&clock.value))
}
