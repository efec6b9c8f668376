//! A signed value, and the minimum, mean and maximum.

#![no_std]
#![no_main]

use core::hint::black_box;

use leapstat::{Duration, Samples};

measure::image!(
    Samples<2> = Samples::new(Duration::SECOND),
    |samples, now| {
 samples.record(black_box(-1), now);
 samples.summary(now).map(|all| (all.min(), all.mean(), all.max()))
}
);
