//! The frame around each measured operation. An image's cost is what it adds to `nothing`.
//!
//! It reports in raw words, as formatting would put code that the operation may need, such as
//! division, into the baseline.

#![no_std]

use core::{cell::Cell, hint::black_box, panic::PanicInfo};

use leapstat::{Clock, Duration, Instant};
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

/// A clock that costs next to nothing, by which each call takes a millisecond.
pub struct Stopwatch(Cell<Instant>);

impl Stopwatch {
    pub fn at(now: Instant) -> Self {
        Self(Cell::new(now))
    }
}

impl Clock for Stopwatch {
    fn now(&self) -> Instant {
        self.0.replace(self.0.get() + Duration::from_millis(1))
    }
}

/// Writes the counter's frequency, then the ticks of three calls: the very first, the first in a
/// new bucket, and one more in that bucket.
pub fn report<T>(state: &'static T, operation: fn(&'static T, Instant)) -> ! {
    // A day after start-up, as dividing a time takes longer the more bits it has.
    const DAY: u64 = 86_400_000;
    const TIMES: [Instant; 3] = [
        Instant::from_millis(DAY),
        Instant::from_millis(DAY + 10_000),
        Instant::from_millis(DAY + 10_200),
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
    if !matches!(
        stdout().map(|mut out| out.write(&word.to_le_bytes())),
        Ok(Ok(4))
    ) {
        process::exit(1);
    }
}

#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    process::exit(101)
}
