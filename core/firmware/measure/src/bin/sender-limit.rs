//! A sender's first call, and then its second.

#![no_std]
#![no_main]

use leapstat::{
    Pace,
    tick::{SenderLimit, Senders, TickPace},
};

const PACE: TickPace = TickPace::ignoring_wraps(Pace::per_second(10).with_burst(5), board::HZ, 32);
static SENDERS: Senders<u32, 254> = Senders::new();

measure::image!(
    SenderLimit<u32> = SenderLimit::new(PACE, || board::ticks().into(), &SENDERS),
    // The sender changes when the other images' bucket does.
    |limit, now| limit.try_acquire((now.as_micros() >> 22) as u32, 1)
);
