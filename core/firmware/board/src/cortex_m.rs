//! The two Cortex-M machines.

use cortex_m::peripheral::SCB;
use cortex_m_rt as _;

pub use self::counter::{HZ, start_counter, ticks};
use crate::Register;

const SYSTICK_CONTROL: Register = Register(0xE000_E010);
const SYSTICK_RELOAD: Register = Register(0xE000_E014);
const SYSTICK_CURRENT: Register = Register(0xE000_E018);

/// Raises the timer interrupt after `ticks`. The handler must call this or [`stop_interrupts`].
pub fn interrupt_after(ticks: u32) {
    const ENABLED_WITH_INTERRUPT_ON_CPU_CLOCK: u32 = 0b111;
    stop_interrupts();
    SYSTICK_RELOAD.write(ticks);
    SYSTICK_CURRENT.write(0);
    SYSTICK_CONTROL.write(ENABLED_WITH_INTERRUPT_ON_CPU_CLOCK);
}

/// Cancels the timer interrupt.
pub fn stop_interrupts() {
    const STOPPED_ON_CPU_CLOCK: u32 = 0b100;
    SYSTICK_CONTROL.write(STOPPED_ON_CPU_CLOCK);
    SCB::clear_pendst();
}

/// The nRF51's TIMER0.
#[cfg(target_abi = "eabi")]
mod counter {
    use crate::Register;

    const START: Register = Register(0x4000_8000);
    const CAPTURE: Register = Register(0x4000_8040);
    const BIT_MODE: Register = Register(0x4000_8508);
    const PRESCALER: Register = Register(0x4000_8510);
    const CAPTURED: Register = Register(0x4000_8540);

    /// Ticks in a second.
    pub const HZ: u32 = 16_000_000;

    /// Starts the counter.
    pub fn start_counter() {
        const BITS_32: u32 = 3;
        BIT_MODE.write(BITS_32);
        PRESCALER.write(0);
        START.write(1);
    }

    /// Reads the counter.
    #[inline]
    pub fn ticks() -> u32 {
        CAPTURE.write(1);
        CAPTURED.read()
    }
}

/// The MPS2's first APB timer, which counts down.
#[cfg(target_abi = "eabihf")]
mod counter {
    use crate::Register;

    const CONTROL: Register = Register(0x4000_0000);
    const VALUE: Register = Register(0x4000_0004);
    const RELOAD: Register = Register(0x4000_0008);

    /// Ticks in a second.
    pub const HZ: u32 = 25_000_000;

    /// Starts the counter.
    pub fn start_counter() {
        RELOAD.write(u32::MAX);
        CONTROL.write(1);
    }

    /// Reads the counter.
    #[inline]
    pub fn ticks() -> u32 {
        !VALUE.read()
    }
}
