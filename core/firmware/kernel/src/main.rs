//! A freestanding kernel whose CPUs share one limit, and each record into their own node.

#![no_std]
#![no_main]

mod machine;

use core::{
    fmt::{self, Write},
    hint::spin_loop,
    sync::atomic::{AtomicUsize, Ordering},
};

use leapstat::{
    Clock, Duration, Instant, Metric, Node, Rate, RateLimit, Slot, Statistics,
    time::{TickClock, WrappingCounter},
};

use crate::machine::{CPUS, Console};

const CALLS_PER_CPU: u64 = 50_000;
const LIMIT: u32 = 150_000;

static SYSCALLS: RateLimit = RateLimit::new(Rate::new(LIMIT, Duration::from_secs(3_600)));
/// No CPU writes to another's node. The array reads as their sum.
static PER_CPU: [Node; CPUS] = [const { Node::new() }; CPUS];
/// Every call reads it, so no wrap passes unseen.
static HPET: WrappingCounter<32> = WrappingCounter::polled(machine::hpet_ticks);

static READY: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicUsize = AtomicUsize::new(0);

extern "C" fn cpu_main(cpu: usize) -> ! {
    let clock = TickClock::new(machine::start_hpet(), || HPET.ticks());
    let slot = Slot::new(&SYSCALLS, &PER_CPU[cpu], &clock);

    READY.fetch_add(1, Ordering::Relaxed);
    while READY.load(Ordering::Relaxed) < CPUS {
        spin_loop();
    }
    for _ in 0..CALLS_PER_CPU {
        drop(slot.enter());
    }

    // Pairs with itself: the last CPU to finish sees what the others recorded.
    if DONE.fetch_add(1, Ordering::AcqRel) + 1 < CPUS {
        machine::halt();
    }
    report(clock.now()).expect("the console cannot fail");
    machine::power_off()
}

fn report(now: Instant) -> fmt::Result {
    for (cpu, node) in PER_CPU.iter().enumerate() {
        let (passed, refused) = totals(node, now);
        writeln!(
            Console,
            "cpu {cpu}:  {passed:6} passed, {refused:5} refused"
        )?;
        assert_eq!(passed + refused, CALLS_PER_CPU);
    }
    let (passed, refused) = totals(&PER_CPU, now);
    writeln!(Console, "merged: {passed:6} passed, {refused:5} refused")?;
    assert_eq!(passed, LIMIT.into());
    assert_eq!(passed + refused, CALLS_PER_CPU * CPUS as u64);
    assert_eq!(PER_CPU.snapshot(now).in_flight(), 0);
    assert!(now > Instant::ZERO, "the clock stands still");
    writeln!(Console, "test result: ok. 1 passed")
}

fn totals(statistics: &impl Statistics, now: Instant) -> (u64, u64) {
    let minute = statistics.minute(now);
    (minute.get(Metric::Pass), minute.get(Metric::Block))
}
