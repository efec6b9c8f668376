//! Not a row of the table: it logs each kind of reading, and `.ci/firmware` checks the text.

#![no_std]
#![no_main]

use defmt::info;
use defmt_semihosting as _;
use leapstat::{Duration, Instant, LeapArray, Node, Samples, Slot, Statistics};
use measure::Stopwatch;

leapstat::events! { enum Frame { Sent, Lost } }

static FRAMES: LeapArray<Frame, 6> = LeapArray::new(Duration::from_secs(6));
static UNNAMED: LeapArray<(), 2> = LeapArray::new(Duration::SECOND);
static CELSIUS: Samples = Samples::new(Duration::from_secs(6));
static NODE: Node<2, 0> = Node::new();

fn main() -> ! {
    let now = Instant::from_secs(9);

    FRAMES.add(Frame::Sent, 7, now);
    FRAMES.add(Frame::Lost, 1, now);
    info!("frames {}", FRAMES.sums(now));

    UNNAMED.add((), 3, now);
    info!("unnamed {}", UNNAMED.current(now));

    for celsius in [-12, -3, 6] {
        CELSIUS.record(celsius, now);
    }
    info!("celsius {}", CELSIUS.summary(now));

    info!("idle {}", NODE.snapshot(now).counts());
    drop(Slot::new((), &NODE, Stopwatch::at(now)).enter());
    info!("busy {}", NODE.snapshot(now));

    semihosting::process::exit(0)
}

board::main!(main);
