//! A call that a small bucket allows, with its reading of the counter.

#![no_std]
#![no_main]

use leapstat::{
    Pace,
    tick::{BucketState, TickBucket, TickPace},
};

const PACE: TickPace = TickPace::ignoring_wraps(Pace::per_second(10).with_burst(5), board::HZ, 32);
static TOKENS: BucketState = BucketState::new();

measure::image!(
    TickBucket = TickBucket::new(PACE, || board::ticks().into(), &TOKENS),
    |bucket, _| bucket.try_acquire(1)
);
