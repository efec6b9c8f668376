//! Calls that wait for a place.

use futures_util::{FutureExt, future::join_all};
use leapstat_std::{CallBuilder, Engine, Policy, Reason, Retry, Rule, Statistics};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::paused::{engine, ms};

fn places(limit: u32, max_wait: u64) -> Rule {
    Rule::new("r", Policy::Concurrency(limit)).with_queue(ms(max_wait))
}

/// When a call of 100 ms starts.
async fn start(engine: &Engine, call: CallBuilder<'_, '_>) -> Option<u64> {
    let _entry = call.enter_async().await.ok()?;
    let start = engine.now().as_millis();
    sleep(ms(100)).await;
    Some(start)
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_served_in_order_until_the_wait_is_over() {
    for rule in [
        places(1, 250),
        Rule::inbound(Policy::Concurrency(1)).with_queue(ms(250)),
    ] {
        let engine = engine([rule]);
        let starts = join_all((0..4).map(|_| start(&engine, engine.call("r").inbound()))).await;
        assert_eq!(starts, [Some(0), Some(100), Some(200), None]);
    }
}

#[tokio::test(start_paused = true)]
async fn prioritized_calls_go_first() {
    let engine = engine([places(1, 1_000)]);
    let (plain, urgent) = (|| engine.call("r"), || engine.call("r").prioritized());
    let calls = [plain(), plain(), urgent(), urgent()].map(|call| start(&engine, call));
    assert_eq!(join_all(calls).await, [0, 300, 100, 200].map(Some));
}

#[tokio::test(start_paused = true)]
async fn no_call_passes_the_line_and_one_that_leaves_it_wastes_nothing() {
    let engine = engine([places(1, 1_000)]);
    let running = engine.enter("r").unwrap();
    let [mut first, mut second] = [(); 2].map(|()| Box::pin(engine.call("r").enter_async()));
    assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
    running.finish();
    assert_eq!(engine.enter("r").unwrap_err().retry(), Retry::Unknown);
    drop(first);
    assert!(second.await.is_ok());
    assert_eq!(engine.now().as_millis(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_full_line_refuses_all_but_prioritized_and_patient_calls() {
    let engine = engine([places(1, 1_000)]);
    let _running = engine.enter("r").unwrap();
    let mut waiting = Vec::new();
    let mut join = |call| {
        let mut call = Box::pin(tokio::task::unconstrained(CallBuilder::enter_async(call)));
        let answer = (&mut call).now_or_never();
        waiting.push(call);
        answer.map(|answer| answer.unwrap_err().reason())
    };
    assert!((0..1_000).all(|_| join(engine.call("r").weighing(5)).is_none()));
    assert_eq!(join(engine.call("r")), Some(Reason::Concurrency));
    assert_eq!(join(engine.call("r").prioritized()), None);
    assert_eq!(join(engine.call("r").patient()), None);
    drop(waiting);
    assert_eq!(
        engine.resource("r").stats().snapshot(engine.now()).queued(),
        0
    );
}

/// In order of arrival, each call would start after 950 ms or more, and none would end in time.
#[tokio::test(start_paused = true)]
async fn under_lasting_overload_places_go_to_callers_who_will_stay() {
    let (engine, mut calls) = (engine([places(10, 1_000)]), JoinSet::new());
    for number in 0..6_000 {
        let engine = engine.clone();
        let is_prioritized = number % 5 == 0;
        calls.spawn(async move {
            let call = engine.call("r");
            let call = if is_prioritized {
                call.prioritized()
            } else {
                call
            };
            let answer = timeout(ms(1_000), start(&engine, call)).await;
            (is_prioritized, matches!(answer, Ok(Some(_))))
        });
        sleep(ms(3 + u64::from(number % 3 == 0))).await;
    }
    let served = calls.join_all().await.into_iter().filter(|call| call.1);
    let (prioritized, ordinary): (Vec<_>, Vec<_>) = served.partition(|call| call.0);
    assert_eq!(prioritized.len(), 1_200);
    assert!(ordinary.len() > 760, "{} of 800", ordinary.len());
}
