//! What Prometheus and the report say of each rule, and of keys.

use leapstat_std::{Engine, Pace, Policy, Rate, Rule, middleware::LimitLayer, prometheus::Options};
use serde_json::json;

use crate::{
    Rig, from_header, get_with,
    prometheus::{assert_has, exported},
    send,
};

fn rules(limit: u32) -> [Rule; 4] {
    let for_each_key = |rule: Rule| rule.per("header:x-key");
    [
        for_each_key(Rule::new("/a", Rate::per_day(limit)).named("day \"1\"\\\n")),
        for_each_key(Rule::new("/a", Rate::per_day(1)).named("less").shadow()),
        for_each_key(Rule::new("/a", Pace::per_second(10)).shadow()),
        Rule::inbound(Policy::Deny).when("header:x-key", ["secret-banned"]),
    ]
}

async fn serve(rig: &Rig, key: &str, requests: usize) {
    let layer = from_header(LimitLayer::inbound(rig));
    for _ in 0..requests {
        let headers = [("x-key", key), ("x-user", "secret-user")];
        send(&layer, get_with("/a", &headers)).await;
    }
}

#[tokio::test]
async fn refusals_count_by_rule_and_a_shadows_apart_through_a_change_of_limit() {
    let (rig, exporter) = exported(Engine::builder(), Options::new());
    rig.set_rules(rules(3)).unwrap();
    serve(&rig, "secret-key", 7).await;
    rig.set_rules(rules(2)).unwrap();
    serve(&rig, "secret-key", 1).await;
    serve(&rig, "secret-banned", 1).await;

    assert_has(
        &exporter,
        r##"rule_refused_total{rule="day \"1\"\\\n"} 5
        rule_refused_total{rule="#4"} 1
        rule_judged_total{rule="less"} 8
        rule_missing_keys_total{rule="less"} 0
        shadow_refused_total{rule="less"} 2
        shadow_delayed_total{rule="#3"} 2
        refused_total{resource="/a",reason="rate"} 5
        refused_total{resource="/a",reason="denied"} 1
        passed_total{resource="/a"} 3"##,
    );
    assert!(!exporter.text().contains("secret"));
    let row = |rule, shadow, judged, refused, delayed| {
        json!({
            "rule": rule, "shadow": shadow, "judged": judged, "missing_keys": 0, "bad_limits": 0,
            "refused": refused, "delayed": delayed,
        })
    };
    assert_eq!(
        serde_json::to_value(rig.report().rules).unwrap(),
        json!([
            row("day \"1\"\\\n", false, 8, 5, 0),
            row("less", true, 8, 2, 0),
            row("#3", true, 8, 0, 2),
            row("#4", false, 1, 1, 0),
        ])
    );
}

#[tokio::test]
async fn a_full_table_of_keys_shows_for_a_minute_and_adds_no_series() {
    let (rig, exporter) = exported(Engine::builder().max_origin_limiters(1_024), Options::new());
    let rule = Rule::new("/a", Rate::per_day(100)).per("header:x-key");
    rig.set_rules([rule]).unwrap();
    let series = exporter.text().lines().count();
    for key in 0..2_500 {
        let key = key.to_string();
        drop(rig.call("/a").keys(&[("header:x-key", &key)]).enter());
    }
    let keys = rig.key_usage().keys();
    assert!((1..=1_024).contains(&keys), "{keys}");
    let expected = |calls| format!("keys {keys}\nrecent_overflow_calls{{table=\"keys\"}} {calls}");
    assert_has(&exporter, &expected(2_500 - keys));
    assert_eq!(exporter.text().lines().count(), series);

    rig.advance_ms(61_000);
    assert_has(&exporter, &expected(0));
}
