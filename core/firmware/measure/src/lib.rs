//! The frame around each measured operation. An image's cost is what it adds to `nothing`.
//!
//! It reports in raw words, as formatting would put code that the operation may need, such as
//! division, into the baseline.

#![no_std]

use core::{hint::black_box, panic::PanicInfo};

use leapstat::Instant;
use semihosting::{
    io::{Write, stdout},
    process,
};

/// Declares an image that applies `$operation` to a `static`.
///
/// The optimiser sees neither the state nor the time, and must produce the whole result.
#[macro_export]
macro_rules! image {
    ($type:ty = $initial:expr, |$state:pat_param, $now:pat_param| $operation:expr) => {
        static STATE: $type = $initial;

        #[inline(never)]
        fn operation($state: &'static $type, $now: leapstat::Instant) {
            core::hint::black_box(&$operation);
        }

        fn main() -> ! {
            $crate::report(&STATE, operation)
        }

        board::main!(main);
    };
}

/// Writes the counter's frequency, then the ticks of a call in a new bucket and of the one after.
pub fn report<T>(state: &'static T, operation: fn(&'static T, Instant)) -> ! {
    // A day after start-up, as dividing a time takes longer the more bits it has.
    const DAY: u64 = 86_400_000;
    const TIMES: [Instant; 3] = [
        Instant::from_millis(DAY),
        Instant::from_millis(DAY + 1_000),
        Instant::from_millis(DAY + 1_100),
    ];

    write(board::HZ);
    for &now in black_box(&TIMES) {
        write(ticks_of(black_box(state), black_box(operation), now));
    }
    process::exit(0)
}

#[inline(never)]
fn ticks_of<T>(state: &'static T, operation: fn(&'static T, Instant), now: Instant) -> u32 {
    let start = board::ticks();
    operation(state, now);
    board::ticks().wrapping_sub(start)
}

fn write(word: u32) {
    if !matches!(stdout().map(|mut out| out.write(&word.to_le_bytes())), Ok(Ok(4))) {
        process::exit(1);
    }
}

#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    process::exit(101)
}
