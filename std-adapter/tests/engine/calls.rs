//! What a call records, and the ways to wait.

use std::{panic, thread};

use leapstat_std::{BreakerPolicy, Duration, Engine, Metric, Pace, Policy, Rate, Rule, Statistics};

use crate::Rig;

#[test]
fn a_call_counts_on_its_resource_its_origin_and_if_inbound_the_total() {
    let rig = Rig::built(Engine::builder().max_origin_nodes(10), []);
    let entry = rig.call("r").origin("a").inbound().weighing(3).enter();
    rig.advance_ms(7);
    entry.unwrap().fail();
    rig.call("r").origin("b").enter().unwrap().finish();

    let counts = |stats: Option<leapstat_std::Stats>| {
        [Metric::Pass, Metric::Exception, Metric::ResponseTime]
            .map(|metric| rig.minute(stats.clone(), metric))
    };
    assert_eq!(counts(rig.stats("r")), [4, 3, 7_000]);
    assert_eq!(counts(rig.origin_stats("r", "a")), [3, 3, 7_000]);
    assert_eq!(counts(rig.origin_stats("r", "b")), [1, 0, 0]);
    assert_eq!(counts(Some(rig.inbound_stats())), [3, 3, 7_000]);
    assert_eq!(
        counts(rig.stats("r").map(leapstat_std::Stats::inbound)),
        [3, 3, 7_000]
    );
    assert!(rig.stats("other").is_none() && rig.origin_stats("r", "c").is_none());
}

#[test]
fn statistics_by_origin_are_kept_only_when_asked_for() {
    let rig = Rig::new([]);
    rig.call("r").origin("a").enter().unwrap().finish();
    assert_eq!(rig.all_origin_stats().count(), 0);
}

#[test]
fn engines_share_nothing_and_clones_share_everything() {
    let rules = || [Rule::new("r", Rate::per_second(1))];
    let (rig, other) = (Rig::new(rules()), Rig::new(rules()));
    assert!(rig.engine.clone().enter("r").is_ok());
    assert!(rig.enter("r").is_err());
    assert!(other.enter("r").is_ok());
}

#[test]
fn an_owned_entry_outlives_its_engine_and_ends_on_another_thread() {
    let rig = Rig::new([Rule::new("r", Policy::Concurrency(1))]);
    let (entry, stats) = (rig.resource("r").call().owned().enter(), rig.stats("r"));
    let (stats, now) = (stats.unwrap(), rig.now());
    drop(rig);
    assert_eq!(stats.snapshot(now).in_flight(), 1);
    thread::spawn(move || entry.unwrap().finish())
        .join()
        .unwrap();
    assert_eq!(stats.snapshot(now).in_flight(), 0);
}

#[test]
fn a_panic_counts_as_an_error_and_releases_the_place() {
    let rig = Rig::new([Rule::new("r", Policy::Concurrency(1))]);
    let work = panic::AssertUnwindSafe(|| {
        let _entry = rig.enter("r").unwrap();
        panic::resume_unwind(Box::new(()));
    });
    assert!(panic::catch_unwind(work).is_err());
    assert_eq!(rig.minute(rig.stats("r"), Metric::Exception), 1);
    assert_eq!(rig.in_flight("r"), 0);
    assert!(rig.enter("r").is_ok());
}

#[test]
fn an_abandoned_call_is_no_result() {
    let rig = Rig::new([Rule::new(
        "r",
        BreakerPolicy::error_count(0).with_min_calls(1),
    )]);
    let entry = rig.enter("r").unwrap();
    entry.abandon();
    assert_eq!(rig.minute(rig.stats("r"), Metric::Success), 0);
    assert!(rig.enter("r").is_ok());
}

#[test]
fn enter_refuses_a_call_that_would_have_to_wait() {
    let rig = Rig::new([Rule::new("r", Pace::per_second(10))]);
    rig.enter("r").unwrap().finish();
    assert_eq!(
        rig.enter("r").unwrap_err().retry_after(),
        Some(Duration::from_millis(100))
    );
    let within = |millis| {
        rig.call("r")
            .within(Duration::from_millis(millis))
            .enter_blocking()
    };
    assert!(within(99).is_err() && within(100).is_ok());
}

#[test]
fn a_blocking_call_starts_no_sooner_than_its_turn() {
    let rig = Rig::new([Rule::new("r", Pace::per_second(500))]);
    rig.advance_ms(999);
    for _ in 0..2 {
        rig.call("r").enter_blocking().unwrap().finish();
    }
    rig.advance_ms(1);
    let this_second = rig.stats("r").unwrap().second_at(rig.now());
    assert_eq!(this_second.counts().get(Metric::Pass), 1);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn dropping_a_waiting_future_leaves_its_turn_to_the_next() {
    let rig = Rig::new([
        Rule::new("r", Policy::Concurrency(1)),
        Rule::new("r", Pace::per_second(2)),
    ]);
    rig.enter("r").unwrap().finish();
    let patience = std::time::Duration::from_millis(499);
    let cancelled = tokio::time::timeout(patience, rig.call("r").enter_async());
    assert!(cancelled.await.is_err());

    let spawned = tokio::spawn(async move { rig.call("r").enter_async().await });
    assert!(spawned.await.unwrap().is_ok());
}

#[test]
fn the_engine_and_its_entries_can_cross_threads() {
    fn crosses<T: Send + Sync + 'static>() {}
    crosses::<Engine>();
    crosses::<leapstat_std::Resource>();
    crosses::<leapstat_std::Stats>();
    crosses::<leapstat_std::Entry<'static>>();
}
