//! QEMU's RISC-V `virt` machine.

use riscv::register::{mie, mstatus};
use riscv_rt as _;

use crate::Register;

const COMPARE_LOW: Register = Register(0x0200_4000);
const COMPARE_HIGH: Register = Register(0x0200_4004);
const TIME_LOW: Register = Register(0x0200_BFF8);

/// Ticks in a second.
pub const HZ: u32 = 10_000_000;

/// Enables interrupts, as a Cortex-M has them from reset. The counter is running already.
pub fn start_counter() {
    // SAFETY: this runs first in `main`, outside any critical section.
    unsafe { mstatus::set_mie() }
}

/// Reads the counter.
#[inline]
pub fn ticks() -> u32 {
    TIME_LOW.read()
}

/// Raises the timer interrupt after `ticks`. The handler must call this or [`stop_interrupts`].
///
/// It works for the first seven minutes of emulated time, while `mtime` fits in 32 bits.
pub fn interrupt_after(ticks: u32) {
    COMPARE_HIGH.write(0);
    COMPARE_LOW.write(TIME_LOW.read() + ticks);
    // SAFETY: critical sections mask `mstatus.MIE`, which this leaves alone.
    unsafe { mie::set_mtimer() }
}

/// Cancels the timer interrupt.
pub fn stop_interrupts() {
    // SAFETY: masking an interrupt breaks no critical section.
    unsafe { mie::clear_mtimer() }
}
