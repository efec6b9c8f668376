//! Counting one event in an array of two buckets.

#![no_std]
#![no_main]

use leapstat::{Duration, LeapArray};

measure::image!(LeapArray<(), 2> = LeapArray::new(Duration::SECOND), |array, now| {
    array.add((), 1, now)
});
