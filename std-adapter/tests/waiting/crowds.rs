//! Many waiters: what they cost, and whom they must not hold up.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::{FutureExt, future::join_all};
use leapstat_std::{
    Engine, Metric, Pace, Policy, Rate, Reason, Rule, Statistics,
    rules::{Adaptive, Counts},
};
use tokio::time::sleep;

use crate::{
    kinds::{KINDS, serve},
    paused::{engine, ms},
};

/// Awaits `work`, and adds to `polls` each time that it is polled.
async fn counting<T>(polls: Arc<AtomicU64>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|cx| {
        polls.fetch_add(1, Relaxed);
        work.as_mut().poll(cx)
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_waiters_are_woken_at_most_15_times_as_often_in_every_kind_of_line() {
    for (name, rules) in KINDS {
        let mut polls = [0; 2];
        for (total, waiters) in polls.iter_mut().zip([1_000, 10_000]) {
            let (engine, count) = (engine(rules()), Arc::<AtomicU64>::default());
            let spawn = |number| {
                tokio::spawn(counting(
                    count.clone(),
                    serve(engine.clone(), number, waiters),
                ))
            };
            for task in Vec::from_iter((0..waiters).map(spawn)) {
                task.await.unwrap();
            }
            *total = count.load(Relaxed);
        }
        assert!(polls[1] <= 15 * polls[0], "{name}: {polls:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn waiters_on_a_spent_daily_quota_sleep_until_it_returns() {
    let (engine, polls) = (
        engine([Rule::new("r", Rate::per_day(100))]),
        Arc::<AtomicU64>::default(),
    );
    engine.call("r").weighing(100).enter().unwrap().finish();
    for _ in 0..100 {
        let engine = engine.clone();
        tokio::spawn(counting(polls.clone(), async move {
            engine.call("r").patient().enter_async().await
        }));
    }
    sleep(ms(23 * 3_600_000)).await;
    assert!(polls.load(Relaxed) <= 200, "{polls:?}");
}

#[tokio::test(start_paused = true)]
async fn waiters_on_distinct_keys_have_a_cap_that_leaves_room_for_other_rules() {
    let paced = |name| Rule::new(name, Pace::per_second(10)).for_each_origin();
    let engine = engine([paced("r"), paced("other")]);
    let waits = |resource, origin: String| {
        let engine = engine.clone();
        engine
            .call(resource)
            .origin(&origin)
            .enter()
            .unwrap()
            .finish();
        let mut second =
            Box::pin(async move { engine.call(resource).origin(&origin).enter_async().await });
        second.as_mut().now_or_never().is_none().then_some(second)
    };
    let waiting = Vec::from_iter((0..25_000).filter_map(|key| waits("r", key.to_string())));
    assert_eq!(waiting.len(), 20_000);
    assert!(waits("other", "quiet".into()).is_some());
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_their_tenants_pace_leave_the_shared_places_to_others() {
    for places in [
        Policy::Concurrency(4),
        Adaptive::new().with_ceiling(4).into(),
    ] {
        let pace = Pace::per_second(1).with_max_wait(ms(60_000).into());
        let engine = engine([
            Rule::new("r", places),
            Rule::new("r", pace).for_each_origin(),
        ]);
        let busy = join_all((0..20).map(|_| async {
            engine
                .call("r")
                .origin("busy")
                .enter_async()
                .await
                .map(drop)
        }));
        let quiet = async {
            for tenant in 0..100 {
                sleep(ms(150)).await;
                engine
                    .call("r")
                    .origin(&tenant.to_string())
                    .enter()
                    .unwrap()
                    .finish();
            }
        };
        assert!(tokio::join!(busy, quiet).0.iter().all(Result::is_ok));
    }
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_no_longer_polled_does_not_refuse_others_for_ever() {
    let engine = engine([Rule::new("r", Rate::per_second(1))]);
    engine.enter("r").unwrap().finish();
    let mut stalled = pin!(engine.call("r").patient().enter_async());
    assert!(stalled.as_mut().now_or_never().is_none());
    assert_eq!(engine.enter("r").unwrap_err().reason(), Reason::Rate);
    sleep(ms(1_200)).await;
    assert!(engine.enter("r").is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_starts_a_rule_afresh_keeps_the_order_of_its_line() {
    let engine = engine([Rule::new("r", Rate::per_minute(1))]);
    engine.enter("r").unwrap().finish();
    let spawn = |_| {
        let engine = engine.clone();
        tokio::spawn(async move {
            engine
                .call("r")
                .patient()
                .enter_async()
                .await
                .map(|_| engine.now())
        })
    };
    let waiters = Vec::from_iter((0..50).map(spawn));
    sleep(ms(10)).await;
    engine
        .set_rules([Rule::new("r", Pace::per_second(10)).counting(Counts::Calls)])
        .unwrap();
    let starts = join_all(waiters)
        .await
        .into_iter()
        .map(|it| it.unwrap().unwrap().as_millis());
    assert_eq!(
        Vec::from_iter(starts),
        Vec::from_iter((0..50).map(|turn| 10 + 100 * turn))
    );
}

#[tokio::test(start_paused = true)]
async fn a_prioritized_call_that_borrows_under_two_rules_is_an_occupied_pass_and_waiting() {
    let engine: Engine = engine([
        Rule::new("r", Rate::per_second(1)),
        Rule::new("r", Policy::Concurrency(5)),
    ]);
    engine.enter("r").unwrap().finish();
    sleep(ms(700)).await;
    let mut borrower = pin!(engine.call("r").prioritized().enter_async());
    assert!(borrower.as_mut().now_or_never().is_none());
    let snapshot = || engine.resource("r").stats().snapshot(engine.now());
    assert_eq!(
        (
            snapshot().counts().get(Metric::OccupiedPass),
            snapshot().waiting()
        ),
        (1, 1)
    );
    borrower.await.unwrap().finish();
    assert_eq!((engine.now().as_millis(), snapshot().waiting()), (1_000, 0));
}
