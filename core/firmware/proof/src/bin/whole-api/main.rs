//! Calls the whole runtime API with arguments that the optimiser cannot see.
//!
//! Constructors that panic on a bad constant are called where they belong, in constants. CI checks
//! that the name of every public function appears here.

#![no_std]
#![no_main]

mod limits;
mod persist;
mod settings;
mod slots;
mod statistics;
mod text;
mod ticks;
mod time;
mod wire;

use leapstat::{Call, Duration, Instant};
use proof::{any, halt};

fn now() -> Instant {
    any(Instant::ZERO)
}

fn span() -> Duration {
    any(Duration::ZERO)
}

fn call() -> Call {
    any(Call::at(Instant::ZERO))
}

/// Calls each method on `$subject`, hiding the subject afresh each time and keeping the result.
macro_rules! call_each {
    ($subject:expr; $($method:ident($($argument:expr),*)),+ $(,)?) => {
        $(proof::apart(|| proof::any($subject).$method($(proof::any($argument)),*));)+
    };
}
use call_each;

fn main() -> ! {
    // Through pointers, so that each stays a function, which the check of the stack can name.
    let parts: [fn(); 11] = [
        time::call_all,
        settings::call_all,
        statistics::call_all,
        statistics::copy_percentiles,
        limits::call_all,
        limits::call_adaptive,
        ticks::call_all,
        slots::call_all,
        persist::call_all,
        text::call_all,
        wire::call_all,
    ];
    any(parts).iter().for_each(|part| part());
    halt()
}

board::main!(main);
