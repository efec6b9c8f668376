//! Promise 3: each operation is stopped at each of its steps, and each other one must complete there.
//!
//! The other models check what such interruptions return. These cover every pair of operations, in
//! the same bucket and across a reset, and fail only by not ending.

use std::hint::black_box;

use harness::Model;
use leapstat::{
    Admission, Breaker, BreakerPolicy, Call, Check, Clock, ConcurrencyLimit, Duration, Instant,
    LeapArray, Limit, ManualClock, Node, Pace, Pacer, Rate, RateLimit, Slot, Statistics, WarmUp,
    limit::{Exit, Notice, Outcome},
    stats::SecondCursor,
};

use crate::{BUCKET, at, span, window};

type Operation<S> = fn(&S, Instant);

fn none_waits<S: Send + Sync + 'static>(setup: fn() -> S, operations: &[Operation<S>]) {
    for (index, &one) in operations.iter().enumerate() {
        for &other in &operations[index..] {
            for (first, second) in [(0, 0), (1, 1), (1, 3), (3, 1)] {
                Model::new(setup)
                    .caller(move |state| one(state, at(first)))
                    .caller(move |state| other(state, at(second)))
                    .check_interrupts(|_, _| {});
            }
        }
    }
}

fn read<T>(value: T) {
    black_box(value);
}

fn call<C: Check>(check: &C, call: Call, outcome: Outcome) {
    if let Ok((hold, _)) = check.acquire(&call) {
        check.release(hold, &call, outcome);
    }
}

fn check_operations<C: Check>() -> Vec<Operation<C>> {
    vec![
        |check, now| read(check.peek(&Call::at(now))),
        |check, now| {
            call(
                check,
                Call::at(now),
                Outcome::Finished(Exit::success(now, now)),
            )
        },
        |check, now| {
            call(
                check,
                Call::at(now),
                Outcome::Finished(Exit::failure(now, now)),
            )
        },
        |check, now| call(check, Call::at(now).prioritized(), Outcome::Cancelled),
    ]
}

fn limit_operations<L: Limit>(extra: Operation<L>) -> Vec<Operation<L>> {
    let mut operations = check_operations();
    operations.extend([extra, |limit: &L, _| limit.set_limit(2)]);
    operations
}

#[test]
fn on_an_array() {
    none_waits::<LeapArray<(), 2>>(
        || LeapArray::new(span(2)),
        &[
            |array, now| array.add((), 1, now),
            |array, now| array.add((), u64::MAX, now),
            |array, now| read(array.sums(now)),
            |array, now| array.history(now).for_each(read),
        ],
    );
}

#[test]
fn on_a_rate_limit() {
    fn nearly_full(rate: Rate) -> RateLimit {
        let limit = RateLimit::new(rate.with_max_wait(Duration::MAX));
        limit.try_acquire(1, at(0)).unwrap();
        limit
    }
    let mut operations = limit_operations::<RateLimit>(|limit, now| read(limit.available(now)));
    operations.push(|limit, now| read(limit.reserve(2, now)));
    operations.push(|limit, now| {
        let call = Call::at(now).weighing(0);
        let (mut hold, _) = limit.acquire(&call).unwrap();
        limit.notify(&mut hold, &call, Notice::Settled(2, now));
    });
    none_waits(|| nearly_full(Rate::over(2, window(3))), &operations);
    none_waits(|| nearly_full(Rate::new(2, span(2))), &operations);
}

#[test]
fn on_a_concurrency_limit() {
    let operations = limit_operations::<ConcurrencyLimit>(|limit, _| read(limit.in_use()));
    none_waits(|| ConcurrencyLimit::new(1), &operations);
}

#[test]
fn on_a_pacer() {
    let operations = limit_operations::<Pacer>(|pacer, now| read(pacer.reserve(2, now)));
    none_waits(|| Pacer::new(Pace::new(4, BUCKET)), &operations);
}

#[test]
fn on_a_warm_up() {
    let operations = limit_operations::<WarmUp>(|limit, now| read(limit.current_limit(now)));
    none_waits(|| WarmUp::new(3, span(2)), &operations);
}

#[test]
fn on_a_breaker() {
    fn closed() -> Breaker {
        let policy = BreakerPolicy::error_count(0).with_min_calls(1);
        let policy = policy.with_open_time(BUCKET).with_probe_timeout(BUCKET);
        Breaker::new(policy.with_window(window(2)))
    }
    fn open() -> Breaker {
        let breaker = closed();
        breaker.try_acquire(at(0)).unwrap().fail(at(0));
        breaker
    }
    none_waits(closed, &check_operations());
    none_waits(open, &check_operations());
}

#[test]
fn on_a_slot_and_its_node() {
    type Guarded = Slot<RateLimit, Node<1, 1>, ManualClock>;
    fn borrow(slot: &Guarded, now: Instant) -> Option<Admission<&Guarded>> {
        read(slot.checks().try_acquire(1, now));
        slot.reserve(Call::at(now).prioritized()).ok()
    }
    none_waits::<Guarded>(
        || {
            let rate = Rate::over(1, window(1)).with_max_wait(Duration::MAX);
            Slot::new(RateLimit::new(rate), Node::new(), ManualClock::new())
        },
        &[
            |slot, now| read(slot.enter_with(Call::at(now)).map(|entry| entry.fail())),
            |slot, now| read(borrow(slot, now).map(|admission| admission.wait(drop).abandon())),
            |slot, now| read(borrow(slot, now)),
            |slot, now| read((slot.observer().snapshot(now), slot.observer().minute(now))),
        ],
    );
}

#[test]
fn on_a_cursor_and_a_clock() {
    none_waits::<SecondCursor>(SecondCursor::new, &[|cursor, now| read(cursor.claim(now))]);
    none_waits::<ManualClock>(
        ManualClock::new,
        &[
            |clock, now| clock.set(now),
            |clock, _| clock.advance(BUCKET),
            |clock, _| read(clock.now()),
        ],
    );
}
