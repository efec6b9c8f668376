//! A successful call through a closed breaker.

#![no_std]
#![no_main]

use leapstat::{Breaker, BreakerPolicy, Ratio};

measure::image!(
    Breaker = Breaker::new(BreakerPolicy::error_ratio(Ratio::percent(50))),
    |breaker, now| breaker.try_acquire(now).map(|permit| permit.succeed(now))
);
