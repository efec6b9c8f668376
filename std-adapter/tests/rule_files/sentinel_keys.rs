//! Sentinel's rules that become keys and conditions, as an engine enforces them.

use std::sync::Arc;

use leapstat_std::{
    Duration, Engine, ManualClock, Pace, Policy, Rate, Reason, Rule, Window,
    rules::{Missing, WarningKind, sentinel::Importer},
};

use crate::{
    sentinel_import::{file, qps, rules},
    sentinel_refusal::{assert_refused, assert_skipped},
};

fn engine(rules: Vec<Rule>) -> (Engine, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::new());
    let engine = Engine::builder().clock(clock.clone()).build();
    engine.set_rules(rules).unwrap();
    (engine, clock)
}

/// Out of 20 calls at one time.
fn admitted(engine: &Engine, resource: &str, origin: &str, keys: &[(&str, &str)]) -> usize {
    let call = |_: &u32| {
        let call = engine.call(resource).origin(origin).keys(keys);
        call.enter().is_ok()
    };
    (0..20).filter(call).count()
}

#[test]
fn each_value_of_an_argument_has_its_own_count() {
    let json = file(
        r#""paramIdx": 1, "count": 2, "durationInSec": 60, "limitApp": "unused",
        "paramFlowItemList": [
            {"object": "vip", "classType": "java.lang.String", "count": 3},
            {"object": "vip", "count": 7},
            {"object": "007", "classType": "int", "count": 5},
            {"object": 8, "classType": "long", "count": 0},
            {"object": "TRUE", "classType": "boolean", "count": 4}
        ]"#,
    );
    let (engine, clock) = engine(rules(Importer::new().param(&json)));
    let passes = |value| admitted(&engine, "r", "shop", &[("arg0", "x"), ("arg1", value)]);
    let values = ["a", "b", "vip", "7", "8", "true"];
    assert_eq!(values.map(passes), [2, 2, 7, 5, 0, 4]);
    assert_eq!(admitted(&engine, "r", "", &[("arg0", "a")]), 20);
    clock.advance(Duration::from_secs(59));
    assert_eq!(passes("a"), 0);
    clock.advance(Duration::SECOND);
    assert_eq!(passes("a"), 2);
}

#[test]
fn a_burst_adds_to_the_count_and_refills_evenly() {
    let json = file(r#""paramIdx": 0, "count": 4, "burstCount": 6"#);
    let (engine, clock) = engine(rules(Importer::new().param(&json)));
    let passes = || admitted(&engine, "r", "", &[("arg0", "a")]);
    assert_eq!(passes(), 10);
    clock.advance(Duration::from_millis(500));
    assert_eq!(passes(), 2);
}

#[test]
fn the_other_shapes_of_a_parameter_rule() {
    let (secs, millis) = (Duration::from_secs, Duration::from_millis);
    let cases: [(&str, Policy); 6] = [
        (r#""count": 3, "grade": 0"#, Policy::Concurrency(3)),
        (r#""count": 0, "burstCount": 5"#, qps(0).into()),
        (r#""count": 3, "controlBehavior": 1"#, qps(3).into()),
        (
            r#""count": 3.9, "durationInSec": 7"#,
            Rate::over(3, Window::new(secs(7), 2)).into(),
        ),
        (
            r#""count": 3, "controlBehavior": 2"#,
            Pace::per_second(3).with_max_wait(millis(0)).into(),
        ),
        (
            r#""count": 3, "controlBehavior": 2, "durationInSec": 9, "maxQueueingTimeMs": 80"#,
            Pace::new(3, secs(9)).with_max_wait(millis(80)).into(),
        ),
    ];
    for (fields, policy) in cases {
        let json = file(&format!(r#""paramIdx": 2, {fields}"#));
        let expected = [Rule::new("r", policy).per("arg2").if_missing(Missing::Skip)];
        assert_eq!(rules(Importer::new().param(&json)), expected, "{fields}");
    }
}

#[test]
fn a_parameter_rule_that_cannot_be_imported_names_its_field() {
    let param = |fields: &str| Importer::new().param(&file(&format!(r#""count": 1, {fields}"#)));
    let item = |item: &str| param(&format!(r#""paramIdx": 0, "paramFlowItemList": [{item}]"#));
    assert_skipped(param(r#""paramIdx": -1"#), "paramIdx");
    let cluster = r#""paramIdx": 0, "clusterMode": true"#;
    assert_skipped(param(cluster), "clusterMode");
    assert_skipped(item(r#"{"object": "", "count": 1}"#), "paramFlowItemList");

    assert_refused(param(r#""durationInSec": 1"#), "`paramIdx` is missing");
    let no_time = r#""paramIdx": 0, "durationInSec": 0"#;
    assert_refused(param(no_time), "`durationInSec`");
    assert_refused(param(r#""paramIdx": 0, "burstCount": -1"#), "`burstCount`");
    assert_refused(item("3"), "a list of objects");
    assert_refused(
        item(r#"{"object": "a"}"#),
        "in `paramFlowItemList`, `count` is missing",
    );
    let no_number = r#"{"object": "a", "classType": "int", "count": 1}"#;
    assert_refused(item(no_number), "`object`: expected a whole number");
}

#[test]
fn authority_rules_allow_or_deny_whole_names_and_let_the_nameless_pass() {
    let json = r#"[
        {"resource": "only", "limitApp": "shop,,bank"},
        {"resource": "never", "limitApp": "shop,bank", "strategy": 1}
    ]"#;
    let import = Importer::new().authority(json).unwrap();
    let [warning] = import.warnings() else {
        panic!("{import:?}")
    };
    assert_eq!(warning.kind(), WarningKind::OpenAllowList);
    assert_eq!(warning.index(), 0);

    let (engine, _) = engine(import.into_rules().unwrap());
    let origins = ["shop", "bank", "sho", "shop,bank", ""];
    let passes = |resource| origins.map(|origin| admitted(&engine, resource, origin, &[]));
    assert_eq!(passes("only"), [20, 20, 0, 0, 20]);
    assert_eq!(passes("never"), [0, 0, 20, 20, 20]);
    let refusal = engine.call("never").origin("shop").enter().unwrap_err();
    assert_eq!(refusal.reason(), Reason::Denied);
}

#[test]
fn authority_rules_warn_where_sentinel_is_silent() {
    let json = r#"[
        {"resource": "r", "limitApp": "a, b", "strategy": 1},
        {"resource": "r", "limitApp": "a, b", "strategy": 1},
        {"resource": "r", "limitApp": "c", "strategy": 1}
    ]"#;
    let import = Importer::new().authority(json).unwrap();
    let warnings = import.warnings().iter().map(|it| (it.index(), it.kind()));
    let expected = [(0, WarningKind::UnlikelyName), (2, WarningKind::Ignored)];
    assert_eq!(Vec::from_iter(warnings), expected);
    let first = Rule::new("r", Policy::Deny).when("origin", ["a", " b"]);
    assert_eq!(import.into_rules().unwrap(), [first]);

    let authority = |fields| Importer::new().authority(&file(fields));
    let wide_comma = authority(r#""limitApp": "a，b", "strategy": 1"#).unwrap();
    assert_eq!(wide_comma.warnings()[0].kind(), WarningKind::UnlikelyName);
    assert_refused(authority(r#""limitApp": ",""#), "`limitApp` is missing");
    assert_refused(authority(r#""limitApp": "a", "strategy": 2"#), "`strategy`");
}

#[test]
fn a_call_chain_judges_and_counts_only_its_context() {
    let json = file(r#""count": 2, "strategy": 2, "refResource": "/report""#);
    let (engine, _) = engine(rules(Importer::new().flow(&json)));
    let passes = |context| admitted(&engine, "r", "", &[("context", context)]);
    assert_eq!(["/pay", "", "/report"].map(passes), [20, 20, 2]);
}

#[test]
fn a_regex_gives_each_resource_that_it_matches_whole_its_own_count() {
    let json = r#"[
        {"resource": "/orders/\\d+", "regex": true, "count": 3},
        {"resource": "/orders/1", "count": 2},
        {"resource": "/orders/2", "count": 9}
    ]"#;
    let (engine, _) = engine(rules(Importer::new().flow(json)));
    let names = ["/orders/1", "/orders/2", "/orders/3", "/orders/3/x"];
    let passes = |resource| admitted(&engine, resource, "", &[]);
    assert_eq!(names.map(passes), [2, 3, 3, 20]);
}

#[test]
fn a_regex_serves_parameter_and_authority_rules_too() {
    let importer = Importer::new();
    let param = r#"[{"resource": "a.", "regex": true, "paramIdx": 0, "count": 2}]"#;
    let deny = r#"[{"resource": "a.", "regex": true, "limitApp": "bot", "strategy": 1}]"#;
    let (engine, _) = engine(
        [importer.param(param), importer.authority(deny)]
            .map(rules)
            .concat(),
    );
    let calls = [("a1", "x"), ("a2", "x"), ("a3", "bot"), ("b1", "bot")];
    let passes = |(resource, origin)| admitted(&engine, resource, origin, &[("arg0", "v")]);
    assert_eq!(calls.map(passes), [2, 2, 0, 20]);
}

#[test]
fn other_origins_are_those_that_no_rule_names_also_beside_conditions() {
    let chain = r#", "strategy": 2, "refResource": "in""#;
    let regex = r#", "regex": true"#;
    for (other, named) in [("", ""), (chain, ""), ("", chain), (regex, regex)] {
        let json = format!(
            r#"[{{"resource": "r", "limitApp": "other", "count": 1 {other}}},
                {{"resource": "r", "limitApp": "shop", "count": 5 {named}}}]"#
        );
        let (engine, _) = engine(rules(Importer::new().flow(&json)));
        let passes = |origin| admitted(&engine, "r", origin, &[("context", "in")]);
        assert_eq!(["a", "b", "shop", ""].map(passes), [1, 1, 5, 20], "{json}");
    }
}

#[test]
fn the_breaker_for_all_serves_each_resource_without_one_of_its_own() {
    let breaker = |resource: &str, errors: u32, is_regex: bool| {
        format!(
            r#"{{"resource": "{resource}", "regex": {is_regex}, "grade": 2, "count": {errors},
                "minRequestAmount": 1, "timeWindow": 9}}"#
        )
    };
    let (for_all, own) = (breaker("*", 1, false), breaker("own", 4, false));
    for (json, expected) in [
        (format!("[{for_all}, {own}]"), [2, 2, 5, 2]),
        (
            format!("[{for_all}, {own}, {}]", breaker("db.*", 6, true)),
            [2, 2, 5, 7],
        ),
    ] {
        let (engine, _) = engine(rules(Importer::new().degrade(&json)));
        let failures = |resource| {
            let fail = |_| engine.enter(resource).ok().map(|entry| entry.fail());
            (0..20).filter_map(fail).count()
        };
        assert_eq!(["a", "b", "own", "db1"].map(failures), expected, "{json}");
    }
}

#[test]
fn a_file_cannot_multiply_its_size() {
    let list = |count, rule: fn(u32) -> String| Vec::from_iter((0..count).map(rule)).join(",\n");
    let regex = |n| format!(r#"{{"resource": "r{n}", "regex": true, "count": 1}}"#);
    let import = |count| Importer::new().flow(&format!("[{}]", list(count, regex)));
    assert_eq!(rules(import(1_000)).len(), 1_000);
    assert_refused(import(1_001), "at most 1000 regular expressions");

    let other = |n| format!(r#"{{"resource": "r", "limitApp": "other", "count": {n}}}"#);
    let chain =
        r#"{"resource": "r", "limitApp": "a", "count": 1, "strategy": 2, "refResource": "x"}"#;
    let import = |count| Importer::new().flow(&format!("[{}, {chain}]", list(count, other)));
    assert_eq!(rules(import(16)).len(), 17);
    assert_eq!(import(17).unwrap_err().line(), 17);
}
