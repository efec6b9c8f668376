//! Entry, exit, one rate limit and a snapshot, on a node without the minute window.

#![no_std]
#![no_main]

use leapstat::{ManualClock, Node, Rate, RateLimit, Slot, Statistics};

static CLOCK: ManualClock = ManualClock::new();

measure::image!(
    Slot<RateLimit, Node<2, 0>, &ManualClock> = Slot::new(RateLimit::new(Rate::per_second(10)), Node::new(), &CLOCK),
    |slot, now| {
        CLOCK.set(now);
        (slot.enter().map(drop), slot.observer().snapshot(now))
    }
);
