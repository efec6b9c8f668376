//! Tests in which main and a timer interrupt share each part of the core.
//!
//! A failed assertion exits with an error. A deadlock runs into the emulator's timeout.

#![no_std]
#![no_main]

mod race;
mod scenarios;
mod tally;

use core::panic::PanicInfo;

use semihosting::{println, process};

fn main() -> ! {
    for scenario in scenarios::ALL {
        race::run(scenario);
    }
    println!("test result: ok. {} passed", scenarios::ALL.len());
    process::exit(0)
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    board::stop_interrupts();
    println!("FAILED\n{info}");
    process::exit(101)
}

board::main!(main);
board::on_timer!(race::preempt);
