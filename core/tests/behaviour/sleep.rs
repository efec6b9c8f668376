//! Limits on a narrow counter, in a chip that sleeps through whole wraps of it.

use std::cell::Cell;

use leapstat::{
    Clock, Pace, Rate, RateLimit,
    tick::{BucketState, SenderLimit, Senders, TickBucket, TickPace},
    time::{Frequency, TickClock, WrappingCounter},
};

const HZ: u64 = 32_768;

/// A counter of `BITS` bits, and its overflow flag.
#[derive(Default)]
struct Rtc<const BITS: u32> {
    time: Cell<u64>,
    has_overflowed: Cell<bool>,
    /// 1 for hardware that raises the flag at the highest count, and 0 if it does so at zero.
    flag_lead: u64,
}

impl<const BITS: u32> Rtc<BITS> {
    fn count(&self) -> u32 {
        (self.time.get() % (1 << BITS)) as u32
    }

    fn counter(&self) -> WrappingCounter<BITS, impl Fn() -> u32, impl Fn() -> bool> {
        WrappingCounter::new(|| self.count(), || self.has_overflowed.get())
    }

    /// Lets `ticks` pass, and runs `interrupt` at each overflow.
    fn run(&self, ticks: u64, interrupt: impl Fn()) {
        let end = self.time.get() + ticks;
        loop {
            let wraps = (self.time.get() + self.flag_lead) >> BITS;
            let overflow = ((wraps + 1) << BITS) - self.flag_lead;
            self.time.set(overflow.min(end));
            if overflow > end {
                return;
            }
            self.has_overflowed.set(true);
            interrupt();
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum SetUp {
    OverflowInterrupt,
    ReportedSleeps,
    Neither,
}

/// How many of `wakes` calls pass, `seconds` apart. `admits` gets a reader of the extended counter.
fn passes<const BITS: u32>(
    set_up: SetUp,
    (wakes, seconds): (usize, u64),
    admits: impl Fn(&dyn Fn() -> u64) -> bool,
) -> usize {
    let rtc = Rtc::<BITS>::default();
    let counter = rtc.counter();
    let wake = |_: &usize| {
        let (start, length) = (counter.ticks(), seconds * HZ);
        match set_up {
            SetUp::OverflowInterrupt => rtc.run(length, || {
                counter.on_overflow(|| rtc.has_overflowed.set(false));
            }),
            _ => rtc.time.set(rtc.time.get() + length),
        }
        if let SetUp::ReportedSleeps = set_up {
            counter.slept(start, length);
        }
        admits(&|| counter.ticks())
    };
    (0..wakes).filter(wake).count()
}

/// The count with neither is the control: it shows that these sleeps do hide time.
#[track_caller]
fn check(all: usize, with_neither: usize, passes: impl Fn(SetUp) -> usize) {
    let set_ups = [
        SetUp::OverflowInterrupt,
        SetUp::ReportedSleeps,
        SetUp::Neither,
    ];
    assert_eq!(set_ups.map(passes), [all, all, with_neither]);
}

#[test]
fn a_call_each_minute_passes_though_each_meets_the_same_count() {
    let pace = TickPace::new(Pace::per_second(10).with_burst(5), HZ as u32);
    check(1_440, 5, |set_up| {
        let state = BucketState::new();
        passes::<16>(set_up, (1_440, 60), |ticks| {
            TickBucket::new(pace, ticks, &state).try_acquire(1).is_ok()
        })
    });
}

#[test]
fn a_sender_that_calls_each_hour_passes_a_limit_of_one_a_minute() {
    let pace = TickPace::new(Pace::per_minute(1), HZ as u32);
    check(720, 180, |set_up| {
        let senders = Senders::<u8, 1>::new();
        passes::<24>(set_up, (720, 3_600), |ticks| {
            let limit = SenderLimit::new(pace, ticks, &senders);
            limit.try_acquire(1, 1).is_ok()
        })
    });
}

#[test]
fn a_duty_cycle_gets_its_airtime_back_during_a_sleep() {
    check(720, 80, |set_up| {
        let airtime = RateLimit::new(Rate::per_hour(36_000));
        passes::<24>(set_up, (720, 3_600), |ticks| {
            let now = TickClock::new(Frequency::hz(HZ), ticks).now();
            airtime.try_acquire(1_800, now).is_ok()
        })
    });
}

#[test]
fn a_reading_is_exact_before_during_and_after_a_late_handler() {
    let mut random = fastrand::Rng::with_seed(5);
    for flag_lead in [0, 1] {
        let rtc = Rtc::<4> {
            flag_lead,
            ..Rtc::default()
        };
        let counter = rtc.counter();
        let check = || assert_eq!(counter.ticks(), rtc.time.get());
        for _ in 0..10_000 {
            while !rtc.has_overflowed.get() {
                rtc.run(1, || ());
                // Most wraps pass without a reading, or a call of the handler for another event.
                match random.u8(..64) {
                    0 => check(),
                    1 if !rtc.has_overflowed.get() => counter.on_overflow(|| unreachable!()),
                    _ => {}
                }
            }
            rtc.run(random.choice([0, 0, 1, 7, 14]).unwrap(), || unreachable!());
            if random.bool() {
                check();
            }
            counter.on_overflow(|| {
                check();
                rtc.has_overflowed.set(false);
                check();
            });
        }
    }
}

#[test]
fn a_sleep_counts_once_whether_the_counter_stood_still_or_took_its_interrupts() {
    let rtc = Rtc::<16>::default();
    let counter = rtc.counter();
    let handle = || counter.on_overflow(|| rtc.has_overflowed.set(false));

    counter.slept(counter.ticks(), 100_000);
    assert_eq!(counter.ticks(), 100_000);
    rtc.run(200_000, handle);
    counter.slept(100_000, 200_000);
    assert_eq!(counter.ticks(), 300_000);

    // The flag stands for only one of these wraps.
    rtc.run(400_000, || ());
    counter.slept(300_000, 400_000);
    handle();
    rtc.run(300_000, handle);
    assert_eq!(counter.ticks(), 1_000_000);
}
