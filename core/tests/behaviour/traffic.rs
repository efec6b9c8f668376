//! Limits judged by statistics, and the inbound rules.

use leapstat::{
    Call, Check, ConcurrencyLimit, Duration, ManualClock, Metric, Node, Rate, RateLimit, Reason,
    Refusal, Slot, Statistics,
    limit::{Inbound, Permit, Retry, Threshold, TrafficLimit},
};

use crate::{after, at, ms, retry};

fn ask(node: &Node, threshold: Threshold, call: Call) -> Result<(), Refusal> {
    TrafficLimit::new(node, threshold).acquire(&call).map(drop)
}

#[test]
fn it_yields_to_another_resources_passes() {
    let other = Slot::new((), Node::new(), ManualClock::new());
    other.enter_with(other.call().weighing(3)).unwrap().finish();
    let ask = |weight, time| {
        ask(
            other.observer(),
            Threshold::Passes(5),
            Call::at(at(time)).weighing(weight),
        )
    };
    assert_eq!([ask(2, 0), ask(2, 0)], [Ok(()); 2]);
    assert_eq!(ask(3, 999), Err(Refusal::new(Reason::Rate, Retry::Unknown)));
    assert_eq!(retry(ask(5, 0)), Retry::Unknown);
    assert_eq!(retry(ask(6, 0)), Retry::Never);
    assert_eq!(ask(5, 1_000), Ok(()));
}

#[test]
fn it_yields_to_another_resources_calls_in_flight() {
    let other = Slot::new((), Node::new(), ManualClock::new());
    let _running = other.enter().unwrap();
    let ask = |limit| ask(other.observer(), Threshold::InFlight(limit), other.call());
    assert_eq!(ask(2), Ok(()));
    assert_eq!(
        ask(1),
        Err(Refusal::new(Reason::Concurrency, Retry::Unknown))
    );
    assert_eq!(retry(ask(0)), Retry::Never);
}

#[test]
fn it_refuses_while_the_exact_average_response_time_is_above_the_threshold() {
    let clock = ManualClock::new();
    let slot = Slot::new((), Node::new(), &clock);
    let ask = || {
        ask(
            slot.observer(),
            Threshold::ResponseTime(ms(10)),
            slot.call(),
        )
    };
    let work = |micros| {
        let _entry = slot.enter().unwrap();
        clock.advance(Duration::from_micros(micros));
    };
    assert_eq!(ask(), Ok(()));
    work(10_000);
    assert_eq!(ask(), Ok(()));
    work(10_001);
    assert_eq!(ask(), Err(Refusal::new(Reason::Overload, Retry::Unknown)));
    clock.set(at(1_000));
    assert_eq!(ask(), Ok(()));
}

#[test]
fn inbound_rules_and_nodes_see_only_inbound_calls() {
    let (limit, node): (_, Node) = (Inbound::new(ConcurrencyLimit::new(1)), Node::new());
    let slot = Slot::new(&limit, Inbound::new(&node), ManualClock::new());
    let _outbound = slot.enter().unwrap();
    let inbound = slot.enter_with(slot.call().inbound()).unwrap();

    let refusal = slot.enter_with(slot.call().inbound()).unwrap_err();
    assert_eq!(refusal.reason(), Reason::Overload);
    assert_eq!(limit.peek(&slot.call().inbound()), Err(refusal));
    slot.enter().unwrap().finish();
    assert_eq!(limit.inner().in_use(), 1);
    inbound.finish();
    assert_eq!(limit.inner().in_use(), 0);

    let counted = [Metric::Pass, Metric::Block, Metric::Success];
    assert_eq!(
        counted.map(|metric| node.snapshot(at(0)).get(metric)),
        [1; 3]
    );
}

#[test]
fn an_inbound_rate_never_lends() {
    let limit = Inbound::new(RateLimit::new(Rate::per_second(1)));
    drop(Permit::try_new(&limit, Call::at(at(0)).inbound()).unwrap());
    let urgent = Call::at(at(900)).inbound().prioritized();
    assert_eq!(retry(limit.peek(&urgent)), after(100));
    assert_eq!(retry(limit.acquire(&urgent)), after(100));
}
