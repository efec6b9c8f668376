//! A call that a rate limit of sixty buckets allows, and the room that is left.

#![no_std]
#![no_main]

use leapstat::{Duration, Rate, RateLimit, Window};

measure::image!(
    RateLimit<60> = RateLimit::sized(Rate::over(10, Window::new(Duration::from_secs(60), 60))),
    |limit, now| (limit.try_acquire(1, now), limit.available(now))
);
