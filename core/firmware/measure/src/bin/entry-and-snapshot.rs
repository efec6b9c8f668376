//! Entry, exit, one rate limit and a snapshot, on a node without the minute window.

#![no_std]
#![no_main]

use leapstat::{Node, Rate, RateLimit, Slot, Statistics};
use measure::Stopwatch;

measure::image!(
    (RateLimit, Node<2, 0>) = (RateLimit::new(Rate::per_second(10)), Node::new()),
    |(limit, node), now| {
        let slot = Slot::new(limit, node, Stopwatch::at(now));
        (slot.enter().map(drop), node.snapshot(now))
    }
);
