//! A call that a warm-up allows.

#![no_std]
#![no_main]

use leapstat::{Duration, WarmUp};

measure::image!(
    WarmUp = WarmUp::new(30, Duration::from_secs(10)),
    |limit, now| { limit.reserve(1, now) }
);
