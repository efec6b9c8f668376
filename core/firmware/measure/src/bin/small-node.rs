//! Entry and exit on a node without the minute window.

#![no_std]
#![no_main]

use leapstat::{Node, Slot};
use measure::Stopwatch;

measure::image!(Node<2, 0> = Node::new(), |node, now| {
    Slot::new((), node, Stopwatch::at(now)).enter().map(drop)
});
