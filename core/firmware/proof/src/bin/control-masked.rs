//! A control: the search for long critical sections must find this one.

#![no_std]
#![no_main]

use proof::{any, halt};

fn main() -> ! {
    critical_section::with(|_| {
        if any(true) {
            // SAFETY: the instructions do nothing.
            unsafe { core::arch::asm!(".rept 30", "nop", ".endr") }
        }
    });
    halt()
}

board::main!(main);
