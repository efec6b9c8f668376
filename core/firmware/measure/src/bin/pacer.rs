//! Taking a turn.

#![no_std]
#![no_main]

use leapstat::{Pace, Pacer};

measure::image!(Pacer = Pacer::new(Pace::per_second(10)), |pacer, now| {
    pacer.reserve(1, now)
});
