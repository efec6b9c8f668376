//! Entering, waiting and ending, as observers and nodes see them.

use std::{
    cell::RefCell,
    future,
    pin::pin,
    task::{Context, Waker},
};

use leapstat::{
    Admission, Call, Clock, ConcurrencyLimit, Entry, Instant, ManualClock,
    Metric::{Block, Exception, Pass, ResponseTime, Success},
    Node, Observer, Pace, Pacer, Refusal, Slot, Statistics,
    limit::{Exit, Inbound, Outcome, Wait},
    slot::Gate,
};

use crate::{after, at, ms, retry};

#[derive(Debug, PartialEq)]
enum Heard {
    Block(Refusal),
    Wait(Wait),
    Pass(Instant),
    Exit(Outcome),
}

#[derive(Default)]
struct Listener(RefCell<Vec<Heard>>);

impl Observer for Listener {
    fn on_block(&self, _: &Call, refusal: Refusal) {
        self.0.borrow_mut().push(Heard::Block(refusal));
    }

    fn on_wait(&self, _: &Call, wait: Wait) {
        self.0.borrow_mut().push(Heard::Wait(wait));
    }

    fn on_pass(&self, _: &Call, _: Wait, now: Instant) {
        self.0.borrow_mut().push(Heard::Pass(now));
    }

    fn on_exit(&self, _: &Call, _: Wait, outcome: Outcome) {
        self.0.borrow_mut().push(Heard::Exit(outcome));
    }
}

type Guarded<'a> = Slot<(Pacer, ConcurrencyLimit), (Node, Listener), &'a ManualClock>;

/// A turn every 100 ms, and one call at a time.
fn guarded(clock: &ManualClock) -> Guarded<'_> {
    let checks = (Pacer::new(Pace::per_second(10)), ConcurrencyLimit::new(1));
    Slot::new(checks, Default::default(), clock)
}

/// The same, with the turn at zero taken.
fn busy(clock: &ManualClock) -> Guarded<'_> {
    let slot = guarded(clock);
    slot.checks().0.reserve(1, at(0)).unwrap();
    slot
}

fn heard(slot: &Guarded<'_>) -> Vec<Heard> {
    slot.observer().1.0.take()
}

/// Passes, blocks, successes, exceptions and microseconds.
fn counts(slot: &Guarded<'_>) -> [u64; 5] {
    let snapshot = slot.observer().0.snapshot(slot.now());
    [Pass, Block, Success, Exception, ResponseTime].map(|metric| snapshot.get(metric))
}

/// Calls in flight, and places taken.
fn held(slot: &Guarded<'_>) -> (u64, u32) {
    let snapshot = slot.observer().0.snapshot(slot.now());
    (snapshot.in_flight(), slot.checks().1.in_use())
}

#[test]
fn an_entry_records_how_it_ends_and_releases_its_place() {
    let success = Outcome::Finished(Exit::success(at(0), at(3)));
    let failure = Outcome::Finished(Exit::failure(at(0), at(3)));
    let unjudged = Exit::unjudged(at(0), at(3));
    type End = fn(Entry<&Guarded<'_>>);
    let endings: [(End, _, _); 4] = [
        (|entry| entry.finish(), success, [2, 0, 2, 0, 3_000]),
        (
            |entry| drop(entry),
            Outcome::Finished(unjudged),
            [2, 0, 2, 0, 3_000],
        ),
        (|entry| entry.fail(), failure, [2, 0, 2, 2, 3_000]),
        (
            |entry| entry.abandon(),
            Outcome::Abandoned(Some(unjudged)),
            [2, 0, 0, 0, 0],
        ),
    ];
    for (end, outcome, expected) in endings {
        let clock = ManualClock::new();
        let slot = guarded(&clock);
        let entry = slot.enter_with(slot.call().weighing(2)).unwrap();
        assert_eq!((counts(&slot), held(&slot)), ([2, 0, 0, 0, 0], (1, 1)));

        clock.advance(ms(3));
        end(entry);
        assert_eq!((counts(&slot), held(&slot)), (expected, (0, 0)));
        assert_eq!(heard(&slot), [Heard::Pass(at(0)), Heard::Exit(outcome)]);
    }
}

#[test]
fn entering_refuses_rather_than_waits_and_records_only_a_block() {
    let clock = ManualClock::new();
    let slot = busy(&clock);
    let refusal = slot.enter_with(slot.call().weighing(4)).unwrap_err();
    assert_eq!(refusal.retry(), after(100));
    assert_eq!((counts(&slot), held(&slot)), ([0, 4, 0, 0, 0], (0, 0)));
    assert_eq!(heard(&slot), [Heard::Block(refusal)]);
}

#[test]
fn a_waiting_call_holds_its_place_but_counts_only_once_it_starts() {
    let clock = ManualClock::new();
    let slot = busy(&clock);
    let Ok(Admission::Wait(waiting)) = slot.reserve(slot.call()) else {
        panic!("the call was not told to wait");
    };
    clock.set(at(30));
    assert_eq!((waiting.due(), waiting.remaining()), (at(100), ms(70)));
    assert_eq!((counts(&slot), held(&slot)), ([0; 5], (0, 1)));

    clock.set(at(120));
    let entry = waiting.start();
    clock.set(at(125));
    entry.finish();
    assert_eq!(counts(&slot), [1, 0, 1, 0, 5_000]);
    assert_eq!(
        heard(&slot)[..2],
        [Heard::Wait(Wait::queued(ms(100))), Heard::Pass(at(120))]
    );
}

#[test]
fn a_call_dropped_while_waiting_holds_nothing() {
    let clock = ManualClock::new();
    let slot = busy(&clock);
    drop(slot.reserve(slot.call()).unwrap());
    assert_eq!((counts(&slot), held(&slot)), ([0; 5], (0, 0)));
    assert_eq!(heard(&slot).pop(), Some(Heard::Exit(Outcome::Cancelled)));
    assert_eq!(retry(slot.enter()), after(100));
}

#[test]
fn waiting_sleeps_only_when_there_is_a_wait() {
    let clock = ManualClock::new();
    let slot = guarded(&clock);
    let admit = || slot.reserve(slot.call()).unwrap();
    admit().wait(|_| panic!("slept")).finish();
    admit().wait(|time| clock.advance(time)).finish();
    assert_eq!((clock.now(), counts(&slot)), (at(100), [2, 0, 2, 0, 0]));
}

#[test]
fn an_async_wait_starts_the_call_or_is_cancelled_with_its_future() {
    let clock = ManualClock::new();
    let slot = busy(&clock);
    let admit = || slot.reserve(slot.call()).unwrap();
    let context = &mut Context::from_waker(Waker::noop());

    let never = |_| future::pending::<()>();
    assert!(pin!(admit().wait_async(never)).poll(context).is_pending());
    assert_eq!((counts(&slot), held(&slot)), ([0; 5], (0, 0)));

    let timer = async |time| clock.advance(time);
    assert!(pin!(admit().wait_async(timer)).poll(context).is_ready());
    assert_eq!((clock.now(), counts(&slot)), (at(100), [1, 0, 1, 0, 0]));
}

#[test]
fn a_call_is_recorded_on_its_resource_its_origin_and_all_inbound_traffic() {
    let nodes: [Node; 3] = Default::default();
    let [resource, origin, inbound] = &nodes;
    let observers = (resource, Some(origin), None::<Node>, Inbound::new(inbound));
    let slot = Slot::new((), observers, ManualClock::new());
    slot.enter().unwrap().finish();
    slot.enter_with(slot.call().inbound()).unwrap().finish();

    let successes = nodes
        .each_ref()
        .map(|node| node.snapshot(at(0)).get(Success));
    assert_eq!(successes, [2, 2, 1]);
}

#[test]
fn a_gate_of_your_own_can_report_a_panic_as_a_failure() {
    struct Unwinding<'a>(&'a Node);

    impl Gate for Unwinding<'_> {
        type Checks = ();

        fn checks(&self) -> &() {
            &()
        }

        fn observer(&self) -> impl Observer {
            self.0
        }

        fn now(&self) -> Instant {
            at(0)
        }

        fn is_unwinding(&self) -> bool {
            true
        }
    }

    let node = Node::new();
    drop(Entry::try_new(Unwinding(&node), Call::at(at(0))).unwrap());
    assert_eq!(node.snapshot(at(0)).get(Exception), 1);
}
