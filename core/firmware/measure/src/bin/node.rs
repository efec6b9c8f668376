//! Entry, success or failure, and a snapshot, on a default node.

#![no_std]
#![no_main]

use core::hint::black_box;

use leapstat::{Node, Slot, Statistics};
use measure::Stopwatch;

measure::image!(Node = Node::new(), |node, now| {
    if let Ok(entry) = Slot::new((), node, Stopwatch::at(now)).enter() {
        match black_box(true) {
            true => entry.finish(),
            false => entry.fail(),
        }
    }
    node.snapshot(now)
});
