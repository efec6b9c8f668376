//! A pace under more callers than it can serve.

use std::time::Duration;

use futures_util::future::join_all;
use leapstat_std::{BreakerPolicy, Engine, Pace, Rate, Reason, Rule, Statistics};
use tokio::time::{sleep, timeout};

use crate::paused::{engine, ms};

/// When calls start, in milliseconds, if each arrives at its time and gives up after `patience`.
async fn starts(
    engine: &Engine,
    arrivals: impl Iterator<Item = (u64, String)>,
    patience: Duration,
) -> Vec<u64> {
    let caller = |(arrival, origin): (u64, String)| {
        let engine = engine.clone();
        tokio::spawn(async move {
            sleep(ms(arrival)).await;
            let entry = timeout(patience, engine.call("r").origin(&origin).enter_async()).await;
            entry.ok()?.ok().map(|_| engine.now().as_millis())
        })
    };
    let mut starts = Vec::from_iter(
        join_all(arrivals.map(caller))
            .await
            .into_iter()
            .filter_map(Result::unwrap),
    );
    starts.sort_unstable();
    starts
}

fn busiest_second(starts: &[u64]) -> usize {
    let from = |(position, &first): (usize, &u64)| {
        starts[position..].partition_point(|&time| time < first + 1_000)
    };
    starts.iter().enumerate().map(from).max().unwrap()
}

#[tokio::test(start_paused = true)]
async fn it_serves_its_rate_whenever_its_callers_give_up() {
    for offered in [110, 200, 500] {
        for patience in [50, 400, 495, 1_000] {
            let engine = engine([Rule::new("r", Pace::per_second(100))]);
            let arrivals = (0..6 * offered).map(|call| (call * 1_000 / offered, String::new()));
            let starts = starts(&engine, arrivals, ms(patience)).await;
            let served = starts
                .iter()
                .filter(|time| (1_000..6_000).contains(*time))
                .count();
            assert_eq!(
                (served, busiest_second(&starts)),
                (500, 100),
                "{offered}, {patience}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn waiters_who_have_timed_out_leave_no_wait() {
    let pace = Pace::per_second(10).with_max_wait(ms(60_000).into());
    let engine = engine([Rule::new("r", pace)]);
    assert_eq!(
        starts(&engine, (0..600).map(|_| (0, String::new())), ms(950))
            .await
            .len(),
        10
    );
    engine.call("r").enter_async().await.unwrap().finish();
    assert_eq!(engine.now().as_millis(), 1_000);
}

#[tokio::test(start_paused = true)]
async fn many_tasks_keep_a_pace_that_is_finer_than_the_timer() {
    let engine = engine([Rule::new("r", Pace::per_second(7_000))]);
    let starts = starts(&engine, (0..3_500).map(|_| (0, String::new())), ms(9_000)).await;
    assert_eq!((starts.len(), starts.last()), (3_500, Some(&500)));
}

#[tokio::test(start_paused = true)]
async fn one_task_keeps_a_fast_pace_with_a_burst() {
    let engine = engine([Rule::new("r", Pace::per_second(10_000).with_burst(50))]);
    let mut started = 0;
    while engine.now().as_millis() < 2_000 {
        engine.call("r").enter_async().await.unwrap().finish();
        started += 1;
    }
    assert!((19_800..=20_051).contains(&started), "{started}");
}

#[tokio::test(start_paused = true)]
async fn a_shared_limit_holds_for_starts_beside_a_pace_for_each_origin() {
    let own = Pace::per_second(2).with_max_wait(ms(5_000).into());
    let pace = Pace::per_second(100).with_max_wait(ms(5_000).into());
    for (shared, least) in [
        (Rule::new("r", pace), 900),
        (Rule::new("r", Rate::per_second(100).strict()), 400),
    ] {
        let engine = engine([Rule::new("r", own).for_each_origin(), shared.clone()]);
        let arrivals = (0..1_000).map(|call| (call * 8, (call / 10).to_string()));
        let starts = starts(&engine, arrivals, ms(60_000)).await;
        let (busiest, all) = (busiest_second(&starts), starts.len());
        assert!(
            busiest <= 100 && all >= least,
            "{busiest} and {all} under {shared}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn calls_in_line_are_refused_once_the_breaker_beside_it_opens() {
    let pace = Pace::per_second(100).with_max_wait(ms(5_000).into());
    let engine = engine([
        Rule::new("r", pace),
        Rule::new("r", BreakerPolicy::error_count(4)),
    ]);
    let call = async || {
        engine
            .call("r")
            .enter_async()
            .await
            .map(leapstat_std::Entry::fail)
    };
    let answers = join_all((0..50).map(|_| call())).await;
    let refused = answers
        .iter()
        .filter(|answer| answer.is_err_and(|it| it.reason() == Reason::Breaker));
    assert_eq!(
        (refused.count(), engine.rule_stats()[1].refused()),
        (45, 45)
    );
    assert_eq!(
        engine.resource("r").stats().snapshot(engine.now()).queued(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn raising_it_takes_effect_at_once_also_for_those_who_wait() {
    let rules = |limit| [Rule::new("r", Pace::per_hour(limit)).for_each_origin()];
    let engine = engine(rules(1));
    let call = engine.call("r").origin("a");
    call.clone().enter().unwrap().finish();
    let raise = async {
        sleep(ms(10)).await;
        engine.set_rules(rules(3_600)).unwrap();
    };
    let (entry, ()) = tokio::join!(call.patient().enter_async(), raise);
    assert_eq!((entry.is_ok(), engine.now().as_millis()), (true, 1_000));
}
