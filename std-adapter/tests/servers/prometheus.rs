//! The exporter's series.

use std::{sync::Arc, thread};

use futures_util::FutureExt;
use leapstat_std::{
    BreakerPolicy, Duration, Engine, EngineBuilder, ManualClock, Pace, Policy, Rate, Rule,
    prometheus::{Exporter, Options},
};
use prometheus_client::{encoding::text, registry::Registry};

use crate::Rig;

pub(crate) fn exported(builder: EngineBuilder, options: Options) -> (Rig, Exporter) {
    let clock = Arc::new(ManualClock::new());
    let (engine, exporter) = builder.clock(clock.clone()).build_with_prometheus(options);
    (Rig { engine, clock }, exporter)
}

#[track_caller]
pub(crate) fn assert_has(exporter: &Exporter, expected: &str) {
    let text = exporter.text();
    for line in expected.trim().lines().map(str::trim) {
        let line = format!("\nleapstat_{line}\n");
        assert!(text.contains(&line), "no{line}in\n{text}");
    }
}

#[test]
fn every_ending_is_counted_by_weight() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    rig.set_rules([
        Rule::new("a", Rate::per_second(10)),
        Rule::new("b", Pace::per_second(10)),
    ])
    .unwrap();
    let enter = |weight| rig.call("a").weighing(weight).enter();
    enter(1).unwrap().finish();
    enter(2).unwrap().fail();
    enter(3).unwrap().abandon();
    let _running = enter(4).unwrap();
    enter(5).unwrap_err();
    rig.enter("b").unwrap().finish();
    let given_up = rig
        .call("b")
        .enter_with_timer(|_| std::future::pending::<()>());
    assert!(given_up.now_or_never().is_none());

    assert_has(
        &exporter,
        r#"passed_total{resource="a"} 10
        failed_total{resource="a"} 2
        abandoned_total{resource="a"} 3
        refused_total{resource="a",reason="rate"} 5
        refused_total{resource="a",reason="breaker"} 0
        in_flight{resource="a"} 1
        response_time_seconds_count{resource="a"} 2
        cancelled_total{resource="b"} 1"#,
    );
}

#[test]
fn each_reason_has_its_label() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    let rules = [
        Rule::new("a", Policy::Concurrency(1)),
        Rule::new("b", Pace::per_second(1)),
        Rule::inbound(Rate::per_second(0)),
    ];
    rig.set_rules(rules).unwrap();
    let _entries = ["a", "a", "b", "b"].map(|resource| rig.enter(resource));
    rig.call("c").inbound().enter().unwrap_err();
    assert_has(
        &exporter,
        r#"refused_total{resource="a",reason="concurrency"} 1
        refused_total{resource="b",reason="pacing"} 1
        refused_total{resource="c",reason="overload"} 1"#,
    );
}

#[test]
fn the_histogram_includes_its_bounds_and_percentiles_are_for_those_that_ask() {
    let options = Options::new().histogram_bounds([100, 10, 100].map(Duration::from_millis));
    let (rig, exporter) = exported(Engine::builder().percentiles(|name| name == "a"), options);
    for millis in [10, 11, 100, 129] {
        let _entries = [rig.enter("a").unwrap(), rig.enter("b").unwrap()];
        rig.advance_ms(millis);
    }
    assert_has(
        &exporter,
        r#"response_time_seconds_bucket{resource="a",le="0.01"} 1
        response_time_seconds_bucket{resource="a",le="0.1"} 3
        response_time_seconds_bucket{resource="a",le="+Inf"} 4
        response_time_seconds_sum{resource="a"} 0.25
        recent_response_time_seconds{resource="a",percentile="50"} 0.011008
        recent_response_time_seconds{resource="a",percentile="99"} 0.129024"#,
    );
    assert!(!exporter.text().contains(r#"resource="b",percentile"#));
    rig.advance_ms(60_000);
    assert!(!exporter.text().contains("percentile="));
}

#[test]
fn a_breaker_shows_its_state_and_how_often_it_opened() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    let policy = BreakerPolicy::error_count(0).with_min_calls(1);
    rig.set_rules([Rule::new("a", policy)]).unwrap();
    rig.enter("a").unwrap().fail();
    rig.enter("a").unwrap_err();
    assert_has(
        &exporter,
        r#"breakers{resource="a",state="open"} 1
        breakers{resource="a",state="closed"} 0
        refused_total{resource="a",reason="breaker"} 1"#,
    );

    rig.advance_ms(10_000);
    let probe = rig.enter("a").unwrap();
    assert_has(&exporter, r#"breakers{resource="a",state="half_open"} 1"#);
    probe.finish();
    assert_has(
        &exporter,
        r#"breakers{resource="a",state="closed"} 1
        breaker_openings_total{resource="a"} 1"#,
    );
}

#[test]
fn counters_outlive_an_eviction() {
    let (rig, exporter) = exported(Engine::builder().max_resources(1), Options::new());
    for (resource, evicted) in [("a", "b"), ("b", "a"), ("a", "b")] {
        rig.advance_ms(120_000);
        rig.enter(resource).unwrap().finish();
        assert!(rig.stats(evicted).is_none());
    }
    assert_has(
        &exporter,
        r#"passed_total{resource="a"} 2
        passed_total{resource="b"} 1"#,
    );
}

#[test]
fn names_beyond_either_cap_add_to_the_overflow() {
    let builder = Engine::builder().max_resources(50).max_origin_nodes(90);
    let (rig, exporter) = exported(builder, Options::new().max_resources(3));
    let enter = |number: u32| rig.call(&number.to_string()).origin("ann").enter().unwrap();
    let _entries: Vec<_> = (0..100).map(enter).collect();
    for origin in 0..45 {
        rig.call("0")
            .origin(&origin.to_string())
            .enter()
            .unwrap()
            .finish();
    }

    assert_eq!(
        exporter.text().matches("\nleapstat_passed_total").count(),
        4
    );
    assert_has(
        &exporter,
        r#"passed_total{resource="__overflow__"} 97
        in_flight{resource="__overflow__"} 97
        recent_overflow_calls{table="resources"} 50
        recent_overflow_calls{table="origins"} 6"#,
    );
}

#[test]
fn keys_beyond_the_cap_show_as_overflow() {
    let (rig, exporter) = exported(Engine::builder().max_origin_limiters(10), Options::new());
    let rule = Rule::new("r", leapstat_std::Rate::per_second(1)).for_each_origin();
    rig.set_rules([rule]).unwrap();
    for origin in 0..2_500 {
        let _ = rig.call("r").origin(&origin.to_string()).enter();
    }
    let (keys, lost) = (rig.key_usage().keys(), rig.key_usage().recent_overflows());
    assert!(keys <= 1_024 && keys as u64 + lost == 2_500);
    assert_has(
        &exporter,
        &format!("keys {keys}\nrecent_overflow_calls{{table=\"keys\"}} {lost}"),
    );
}

#[test]
fn names_are_escaped_in_both_formats() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    rig.enter("a\"} 9\nb\\").unwrap().finish();
    let series = r#"passed_total{resource="a\"} 9\nb\\"} 1"#;
    assert_has(&exporter, series);

    let (mut registry, mut open_metrics) = (Registry::with_prefix("shop"), String::new());
    registry.register_collector(Box::new(exporter));
    text::encode(&mut open_metrics, &registry).unwrap();
    assert!(open_metrics.contains(&format!("\nshop_leapstat_{series}\n")));
}

#[cfg(feature = "fleet")]
#[test]
fn a_fleet_whose_server_is_silent_shows_as_local() {
    use leapstat_std::{fleet::Fleet, rules::FleetRate};

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let fleet = Fleet::new(format!("redis://{}", silent.local_addr().unwrap())).unwrap();
    let (rig, exporter) = exported(Engine::builder().fleet(fleet), Options::new());
    assert!(!exporter.text().contains("fleet"));

    let rule = Rule::new("a", FleetRate::new(Rate::per_second(10), 1));
    rig.set_rules([rule]).unwrap();
    assert_has(&exporter, "fleet_local 1");
}

#[test]
fn threads_lose_no_count() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| (0..1_000).for_each(|_| rig.enter("a").unwrap().finish()));
        }
    });
    assert_has(
        &exporter,
        r#"passed_total{resource="a"} 20000
        response_time_seconds_count{resource="a"} 20000"#,
    );
}
