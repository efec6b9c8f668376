//! A control: the search for floating point must find this.

#![no_std]
#![no_main]

use proof::{any, halt, keep};

fn main() -> ! {
    keep(any(1.5_f32) * any(2.5));
    halt()
}

board::main!(main);
