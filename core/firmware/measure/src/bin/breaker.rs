//! A call through a closed breaker, which may succeed or fail, and the breaker's state.

#![no_std]
#![no_main]

use core::hint::black_box;

use leapstat::{Breaker, BreakerPolicy, Ratio};

measure::image!(
    Breaker = Breaker::new(BreakerPolicy::error_ratio(Ratio::percent(50))),
    |breaker, now| {
        let answer = breaker
            .try_acquire(now)
            .map(|permit| match black_box((true, now)) {
                (true, end) => permit.succeed(end),
                (false, end) => permit.fail(end),
            });
        (answer, breaker.state())
    }
);
