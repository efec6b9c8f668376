//! Counting either of two events in an array of six buckets, and reading either one's sum.

#![no_std]
#![no_main]

use core::hint::black_box;

use leapstat::{Duration, LeapArray};

leapstat::events! { enum Frame { Sent, Lost } }

measure::image!(
    LeapArray<Frame, 6> = LeapArray::new(Duration::from_secs(6)),
    |array, now| {
        array.add(black_box(Frame::Sent), 1, now);
        array.sum(black_box(Frame::Lost), now)
    }
);
