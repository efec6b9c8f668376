//! A node's windows and gauges, and the export of its seconds.

use harness::Model;
use leapstat::{
    Call, Check, Duration, Metric, Node, Observer, Rate, RateLimit, Statistics,
    limit::{Exit, Outcome, Wait},
    stats::SecondCursor,
};

use crate::{at, window};

/// One bucket and no minute window, so that each new second resets the only cell.
type Small = Node<1, 0>;

/// A call that takes `micros` and ends as `bucket` starts.
fn finish(micros: u64, bucket: u64) -> impl Fn(&Small) {
    let (start, end) = (at(bucket) - Duration::from_micros(micros), at(bucket));
    let outcome = Outcome::Finished(Exit::success(start, end));
    move |node| node.on_exit(&Call::at(start), Wait::NONE, outcome)
}

fn assert_fastest(node: &Small, bucket: u64, micros: u64) {
    let fastest = node.snapshot(at(bucket)).counts().min_response_time();
    assert_eq!(fastest, Some(Duration::from_micros(micros)));
}

fn after_a_call_of(micros: u64) -> impl Fn() -> Small {
    move || {
        let node = Small::new();
        (0..3).for_each(|_| node.on_pass(&Call::at(at(1)), Wait::NONE, at(1)));
        finish(micros, 1)(&node);
        node
    }
}

#[test]
fn the_shortest_response_time_wins() {
    Model::new(after_a_call_of(9))
        .caller(finish(3, 1))
        .caller(finish(5, 1))
        .check(|node, _| assert_fastest(node, 1, 3));
}

#[test]
fn a_reset_forgets_the_shortest_response_time_and_loses_no_exit() {
    Model::new(after_a_call_of(1))
        .caller(finish(3, 2))
        .caller(finish(5, 2))
        .preemptions(1)
        .check(|node, _| {
            assert_fastest(node, 2, 3);
            let snapshot = node.snapshot(at(2));
            assert_eq!(snapshot.get(Metric::Success), 2);
            assert_eq!(snapshot.get(Metric::ResponseTime), 8);
            assert_eq!(snapshot.in_flight(), 0);
        });
}

/// A call at bucket 0, and the wait that a full limit of `buckets` gives it.
fn borrower(weight: u32, buckets: u64) -> (Call, Wait) {
    let limit = RateLimit::new(Rate::over(weight, window(buckets)).with_max_wait(Duration::MAX));
    let call = Call::at(at(0)).weighing(weight).prioritized();
    let waits = [(); 2].map(|()| limit.acquire(&call).unwrap().1);
    (call, waits[1])
}

/// A loan one bucket ahead is booked in a cell, and one that is further away in a gauge.
#[test]
fn a_borrower_passes_once_and_a_cancelled_one_never() {
    for ahead in [1, 2] {
        Model::new(move || (Small::new(), borrower(1, ahead), borrower(4, ahead)))
            .caller(move |(node, (call, wait), _)| {
                node.on_wait(call, *wait);
                node.on_pass(call, *wait, at(ahead));
                node.on_exit(call, *wait, Outcome::Abandoned(None));
            })
            .caller(|(node, _, (call, wait))| {
                node.on_wait(call, *wait);
                node.on_exit(call, *wait, Outcome::Cancelled);
            })
            .check(move |(node, ..), _| {
                let snapshot = node.snapshot(at(ahead));
                assert_eq!(snapshot.get(Metric::Pass), 1);
                assert_eq!([snapshot.waiting(), snapshot.in_flight()], [0, 0]);
            });
    }
}

#[test]
fn a_cancelled_borrower_takes_nothing_from_a_reused_cell() {
    let lent = || {
        let (node, (call, wait)) = (Small::new(), borrower(1, 1));
        node.on_wait(&call, wait);
        (node, call, wait)
    };
    Model::new(lent)
        .caller(|(node, call, wait)| node.on_exit(call, *wait, Outcome::Cancelled))
        .caller(|(node, call, wait)| node.on_wait(&call.weighing(4).arriving(at(2)), *wait))
        .check(|(node, ..), _| assert_eq!(node.snapshot(at(2)).waiting(), 4));
}

#[test]
fn each_completed_second_is_exported_once() {
    let claim = |now| move |cursor: &SecondCursor| cursor.claim(at(now)).collect::<Vec<_>>();
    Model::new(SecondCursor::new)
        .caller(claim(2))
        .caller(claim(3))
        .caller(claim(3))
        .preemptions(3)
        .check(|cursor, claims| {
            let mut seconds = claims.concat();
            seconds.sort_unstable();
            assert_eq!(seconds, [0, 1, 2].map(at));
            assert_eq!(cursor.claim(at(3)).count(), 0);
        });
}
