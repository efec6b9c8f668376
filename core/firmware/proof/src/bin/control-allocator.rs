//! A control: this allocates, so it must fail to link.

#![no_std]
#![no_main]

extern crate alloc;

use proof::{halt, keep};

fn main() -> ! {
    keep(alloc::vec::Vec::<u8>::new().try_reserve(1));
    halt()
}

board::main!(main);
