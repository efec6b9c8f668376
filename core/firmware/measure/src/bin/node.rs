//! Entry and exit on a default node.

#![no_std]
#![no_main]

use leapstat::{Node, Slot};
use measure::Stopwatch;

measure::image!(Node = Node::new(), |node, now| {
    Slot::new((), node, Stopwatch::at(now)).enter().map(drop)
});
