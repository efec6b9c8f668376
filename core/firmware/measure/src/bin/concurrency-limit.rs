//! Taking a place and giving it up.

#![no_std]
#![no_main]

use leapstat::ConcurrencyLimit;

measure::image!(ConcurrencyLimit = ConcurrencyLimit::new(1), |limit, _| {
    limit.try_acquire().map(drop)
});
