//! The adaptive rule, in front of a pool of workers.

use std::sync::Arc;

use leapstat_std::{Duration, Engine, INBOUND, Policy, Rule, prometheus::Options, rules::Adaptive};
use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::{
    paused::{engine, ms},
    rig::Rig,
};

/// Offers 4 times what 8 workers can do for 10 s. Returns how long each served call took, in ms, with 0
/// for those of the first 200 ms, which queue before there is any evidence of overload.
async fn overload(engine: &Engine) -> Vec<u128> {
    let (workers, mut calls) = (Arc::new(Semaphore::new(8)), JoinSet::new());
    for number in 0..10_000 {
        let (engine, workers) = (engine.clone(), workers.clone());
        calls.spawn(async move {
            let start = Instant::now();
            let _entry = engine.call("r").inbound().enter_async().await.ok()?;
            let _worker = workers.acquire().await;
            sleep(ms(32)).await;
            Some(start.elapsed().as_millis() * u128::from(number >= 200))
        });
        sleep(ms(1)).await;
    }
    let mut times: Vec<_> = calls.join_all().await.into_iter().flatten().collect();
    times.sort_unstable();
    times
}

#[tokio::test(start_paused = true)]
async fn a_pool_stays_busy_and_quick_with_or_without_a_queue() {
    let queued = Rule::inbound(Adaptive::new()).with_queue(Duration::from_millis(100));
    for rule in [Rule::new("r", Adaptive::new()), queued] {
        let times = overload(&engine([rule])).await;
        assert!(times.len() > 2_500 * 95 / 100, "{}", times.len());
        assert!(times[times.len() * 95 / 100] < 3 * 32);
    }
}

#[tokio::test(start_paused = true)]
async fn quick_answers_from_a_cache_do_not_starve_the_pool() {
    let engine = engine([Rule::new("r", Adaptive::new())]);
    let hits = async {
        for _ in 0..10_000 {
            drop(engine.enter("r"));
            sleep(ms(1)).await;
        }
    };
    let (times, ()) = tokio::join!(overload(&engine), hits);
    assert!(times.len() > 2_500 * 95 / 100, "{}", times.len());
    assert!(times[times.len() * 95 / 100] < 4 * 32);
}

#[tokio::test(start_paused = true)]
async fn a_reload_keeps_the_limit_within_its_new_bounds() {
    let engine = engine([Rule::new("r", Adaptive::new())]);
    overload(&engine).await;
    let limit = || engine.adaptive_limits()[0].limit();
    let found = limit();
    assert!(found < 16);
    for (floor, expected) in [(2, found), (40, 40)] {
        let adaptive = Adaptive::new().with_floor(floor);
        engine.set_rules([Rule::new("r", adaptive)]).unwrap();
        assert_eq!(limit(), expected);
    }
}

#[test]
fn abandoned_calls_lower_the_limit_of_their_own_key() {
    let rule = Rule::new("r", Adaptive::new()).per("host");
    let engine = Rig::new([rule]);
    let [down, up] =
        [&[("host", "down")], &[("host", "up")]].map(|keys| engine.call("r").keys(keys));
    for _ in 0..100 {
        let entry = down.clone().enter().unwrap();
        up.clone().enter().unwrap().finish();
        engine.advance_ms(1_000);
        entry.abandon();
    }
    assert_eq!(
        [down, up].map(|call| call.quotas()[0].limit()),
        [1, u32::MAX]
    );
}

#[test]
fn each_of_100_000_keys_has_a_limit_of_its_own_until_it_fades() {
    let rule = Rule::new("r", Adaptive::new().with_ceiling(1)).for_each_origin();
    let engine = Rig::new([rule]);
    let enter = |key: u32| engine.call("r").origin(&key.to_string()).enter();
    for keys in [0..100_000, 100_000..200_000] {
        let entries: Vec<_> = keys.clone().map(|key| enter(key).unwrap()).collect();
        assert!(keys.step_by(100).all(|key| enter(key).is_err()));
        drop(entries);
        engine.advance_ms(120_000);
    }
    assert!(engine.key_usage().keys() < 150_000);
}

#[test]
fn limits_show_in_metrics_and_reports() {
    let (engine, exporter) = Engine::builder().build_with_prometheus(Options::new());
    let rules = [
        Rule::inbound(Adaptive::new().with_ceiling(50)).named("shed"),
        Rule::by_default(Adaptive::new().with_ceiling(20)).named("each"),
        Rule::new("idle", Adaptive::new()).named("open"),
        // It replaces the default.
        Rule::new("fixed", Policy::Concurrency(1)),
    ];
    engine.set_rules(rules).unwrap();
    for resource in ["db", "fixed", "idle"] {
        engine.enter(resource).unwrap().finish();
    }
    let (text, report) = (exporter.text(), engine.report());
    for (rule, resource, limit) in [("shed", INBOUND, 50), ("each", "db", 20)] {
        let labels = format!(r#"rule="{rule}",resource="{resource}""#);
        assert!(text.contains(&format!("leapstat_adaptive_limit{{{labels}}} {limit}\n")));
        let mut limits = report.adaptive_limits.iter();
        assert!(limits.any(|it| (&*it.rule, &*it.resource, it.limit) == (rule, resource, limit)));
    }
    assert!(!text.contains(r#"rule="each",resource="fixed""#));
    assert!(report.adaptive_limits.iter().all(|it| it.rule != "open"));
}
