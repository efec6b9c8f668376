//! A control: this can panic, so it must fail to link.

#![no_std]
#![no_main]

use leapstat::{Duration, Window};
use proof::{any, halt, keep};

fn main() -> ! {
    keep(Window::new(Duration::SECOND, any(2)));
    halt()
}

board::main!(main);
