//! Reading a 24-bit counter of 32,768 Hz as a time.

#![no_std]
#![no_main]

use leapstat::time::{Clock, Frequency, TickClock, WrappingCounter};

measure::image!(
    TickClock<WrappingCounter<24>> = TickClock::new(Frequency::hz(32_768), WrappingCounter::polled(board::ticks)),
    |clock, _| clock.now()
);
