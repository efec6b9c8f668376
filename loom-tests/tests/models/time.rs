//! A wrapping counter tells the true count to readers that overlap.

use std::sync::Arc;

use harness::{
    Model,
    sync::atomic::{
        AtomicU32,
        Ordering::{AcqRel, Relaxed},
    },
};
use leapstat::time::WrappingCounter;

/// The hardware wraps at 4, and one caller moves it on and polls it in good time.
#[test]
fn a_stalled_reader_neither_adds_nor_loses_a_wrap() {
    let setup = || {
        let hardware = Arc::new(AtomicU32::new(0));
        let register = hardware.clone();
        let counter = WrappingCounter::<2, _>::polled(move || register.load(Relaxed));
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

/// Hardware that wraps at 4: `flag:1 | time:31`. Each access sees the latest, as a register's does.
#[derive(Default)]
struct Rtc(AtomicU32);

impl Rtc {
    const FLAG: u32 = 1 << 31;

    fn read(&self) -> u32 {
        self.0.fetch_add(0, AcqRel)
    }

    fn time(&self) -> u64 {
        (self.read() & !Self::FLAG).into()
    }

    /// Lets `ticks` pass, which must include one wrap.
    fn overflow_in(&self, ticks: u32) {
        self.0.fetch_add(Self::FLAG + ticks, AcqRel);
    }

    fn clear_flag(&self) {
        self.0.fetch_sub(Self::FLAG, AcqRel);
    }
}

type Chip<F, O> = (Arc<Rtc>, WrappingCounter<2, F, O>);

fn chip() -> Chip<impl Fn() -> u32, impl Fn() -> bool> {
    let rtc = Arc::new(Rtc::default());
    let (count, flag) = (rtc.clone(), rtc.clone());
    let has_overflowed = move || flag.read() & Rtc::FLAG != 0;
    let counter = WrappingCounter::new(move || count.read(), has_overflowed);
    (rtc, counter)
}

/// Each wrap passes whole and unread, so only the flag shows it.
#[test]
fn a_reader_finds_the_true_time_at_every_step_of_the_overflow_handler() {
    Model::new(chip)
        .caller(|(rtc, counter)| {
            for ticks in [4, 5] {
                rtc.overflow_in(ticks);
                counter.on_overflow(|| rtc.clear_flag());
            }
        })
        .caller(|(rtc, counter)| {
            let (before, ticks, after) = (rtc.time(), counter.ticks(), rtc.time());
            assert!(
                (before..=after).contains(&ticks),
                "{before} {ticks} {after}"
            );
        })
        .check(|(_, counter), _| assert_eq!(counter.ticks(), 9));
}

#[test]
fn a_sleep_that_two_cores_report_counts_once_and_the_longer_report_holds() {
    let report = |length| {
        move |(_, counter): &Chip<_, _>| {
            counter.slept(0, length);
            assert!((length..=20).contains(&counter.ticks()));
        }
    };
    Model::new(chip)
        .caller(report(10))
        .caller(report(20))
        .check(|(_, counter), _| assert_eq!(counter.ticks(), 20));
}
