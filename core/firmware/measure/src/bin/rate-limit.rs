//! A call that a rate limit allows, and the room that is left.

#![no_std]
#![no_main]

use leapstat::{Rate, RateLimit};

measure::image!(
    RateLimit = RateLimit::new(Rate::per_second(10)),
    |limit, now| (limit.try_acquire(1, now), limit.available(now))
);
