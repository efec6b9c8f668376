//! The control: it must measure as a hundred instructions.

#![no_std]
#![no_main]

// SAFETY: the instructions do nothing.
measure::image!(() = (), |_, _| unsafe {
    core::arch::asm!(".rept 100", "nop", ".endr");
});
