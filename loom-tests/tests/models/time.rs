//! A wrapping counter tells the true count to readers that overlap.

use std::sync::Arc;

use harness::{
    Model,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use leapstat::time::{TickCounter, WrappingCounter};

/// The hardware wraps at 4, and one caller moves it on and polls it in good time.
#[test]
fn a_stalled_reader_neither_adds_nor_loses_a_wrap() {
    let setup = || {
        let hardware = Arc::new(AtomicU32::new(0));
        let register = hardware.clone();
        let counter = WrappingCounter::<2, _>::new(move || register.load(Relaxed));
        (hardware, counter)
    };
    Model::new(setup)
        .caller(|(hardware, counter)| {
            for now in [2, 4, 6] {
                hardware.store(now, Relaxed);
                assert_eq!(counter.ticks(), now.into());
            }
        })
        .caller(|(_, counter)| assert!(counter.ticks() <= 6))
        .check(|(_, counter), _| assert_eq!(counter.ticks(), 6));
}
