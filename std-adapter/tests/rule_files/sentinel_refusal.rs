//! What is skipped or refused, and how that is reported.

use leapstat_std::{
    Rule,
    rules::{
        MAX_FILE_BYTES, ParseError,
        sentinel::{Import, Importer},
    },
};

use crate::{
    assert_safe_on_a_terminal,
    sentinel_import::{file, fleet_of_three, qps},
};

#[track_caller]
pub(crate) fn assert_refused(import: Result<Import, ParseError>, cause: &str) {
    let error = import.expect_err(cause);
    assert!(error.message().contains(cause), "{error}");
}

#[track_caller]
pub(crate) fn assert_skipped(import: Result<Import, ParseError>, field: &str) {
    let (rules, skipped) = import.unwrap().into_supported();
    let fields: Vec<_> = skipped.iter().map(|skipped| skipped.field()).collect();
    assert_eq!((rules, fields), (vec![], vec![field]));
}

#[test]
fn the_rest_of_a_file_loads_only_on_request() {
    let json = r#"[
        {"resource": "a", "count": 1},
        {"resource": "b", "count": 1, "limitApp": "Other"},

        {"resource": "c", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 1}}
    ]"#;
    let import = Importer::new().flow(json).unwrap();
    let error = import.clone().into_rules().unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 3: rule 2 (\"b\"): `limitApp`: write `default` or `other` in lower case, without \
         spaces (and 1 more)"
    );

    let (rules, skipped) = import.into_supported();
    assert_eq!(rules, [Rule::new("a", qps(1))]);
    assert_eq!(skipped, error.skipped());
    let last = &skipped[1];
    assert_eq!((last.index(), last.line()), (2, 5));
    assert_eq!((last.resource(), last.field()), (Some("c"), "clusterMode"));
}

#[test]
fn unsupported_rules_name_their_field() {
    let flow = |fields: &str| fleet_of_three().flow(&file(fields));
    let looks_ahead = r#"[{"resource": "(?!a).*", "count": 1, "regex": true}]"#;
    assert_skipped(Importer::new().flow(looks_ahead), "regex");
    assert_skipped(flow(r#""count": 1, "limitApp": "DEFAULT""#), "limitApp");
    assert_skipped(flow(r#""count": 1, "limitApp": "other ""#), "limitApp");
    assert_skipped(flow(r#""count": 0.5, "controlBehavior": 3"#), "count");
    let related = r#""count": 1, "strategy": 1, "refResource": "w", "controlBehavior": 2"#;
    assert_skipped(flow(related), "controlBehavior");
    for (fields, field) in [
        (r#""grade": 0"#, "grade"),
        (r#""controlBehavior": 1"#, "controlBehavior"),
        (r#""limitApp": "other""#, "limitApp"),
        (r#""strategy": 1, "refResource": "w""#, "strategy"),
        (r#""strategy": 2, "refResource": "w""#, "strategy"),
        (r#""regex": true"#, "regex"),
        (r#""clusterConfig": {"sampleCount": 100}"#, "sampleCount"),
    ] {
        assert_skipped(
            flow(&format!(r#""count": 1, "clusterMode": true, {fields}"#)),
            field,
        );
    }
}

#[test]
fn a_system_rule_keeps_all_its_thresholds() {
    let json = r#"[{"qps": 9, "highestSystemLoad": 4, "highestCpuUsage": 0.8}]"#;
    let (rules, skipped) = Importer::new().system(json).unwrap().into_supported();
    let policies = [
        qps(9).into(),
        leapstat_std::Policy::Load(leapstat_std::rules::LoadAverage::new(4.)),
        leapstat_std::Policy::Cpu(leapstat_std::Ratio::percent(80)),
    ];
    assert_eq!(rules, policies.map(Rule::inbound));
    assert!(skipped.is_empty());
    let percentage = Importer::new().system(r#"[{"highestCpuUsage": 80}]"#);
    assert!(percentage.unwrap_err().to_string().contains("from 0 to 1"));
}

#[test]
fn a_file_of_another_kind_is_never_misread() {
    let methods = [Importer::flow, Importer::degrade, Importer::system];
    let barest = [
        file(r#""count": 1, "grade": 1"#),
        file(r#""count": 1, "grade": 1, "timeWindow": 5"#),
        r#"[{"qps": 1}]"#.to_owned(),
    ];
    for (kind, json) in barest.iter().enumerate() {
        for (given_as, import) in methods.iter().enumerate() {
            assert_eq!(
                import(&Importer::new(), json).is_ok(),
                kind == given_as,
                "{json}"
            );
        }
    }
    assert_refused(
        Importer::new().flow(&barest[1]),
        "`timeWindow` belongs to a degrade rule",
    );

    for (fields, cause) in [
        (r#""threshold": 5, "controlBehavior": 1"#, "Go dialect"),
        (
            r#""strategy": 1, "retryTimeoutMs": 3000, "threshold": 0.4"#,
            "Go dialect",
        ),
        (r#""metricType": 3, "triggerCount": 100"#, "Go dialect"),
        (r#""count": 5, "grade": 1, "paramIdx": 0"#, "hot-parameter"),
        (r#""count": 5, "intervalSec": 60"#, "gateway"),
    ] {
        for import in methods {
            assert_refused(import(&Importer::new(), &file(fields)), cause);
        }
    }
    let authority = file(r#""limitApp": "shop", "strategy": 0"#);
    assert_refused(Importer::new().flow(&authority), "`count` is missing");
}

#[test]
fn an_invalid_rule_names_its_field() {
    for (fields, cause) in [
        (r#""count": -1"#, "`count`"),
        (r#""count": "NaN""#, "`count`"),
        (r#""count": "1,5""#, "`count`"),
        (r#""count": 1, "COUNT": 2"#, "given twice"),
        (r#""count": 1, "grade": 2"#, "`grade`"),
        (r#""count": 1, "grade": 0.5"#, "`grade`"),
        (r#""count": 1, "controlBehavior": 4"#, "`controlBehavior`"),
        (r#""count": 1, "strategy": 1"#, "`refResource`"),
        (
            r#""count": 1, "controlBehavior": 1, "warmUpPeriodSec": 0"#,
            "`warmUpPeriodSec`",
        ),
        (
            r#""count": 1, "controlBehavior": 2, "maxQueueingTimeMs": 0"#,
            "`maxQueueingTimeMs`",
        ),
        (r#""count": 1, "clusterMode": true"#, "`clusterConfig`"),
        (r#""count": 1, "limitApp": ["a"]"#, "`limitApp`"),
    ] {
        assert_refused(fleet_of_three().flow(&file(fields)), cause);
    }
    for (fields, cause) in [
        (r#""count": 1, "timeWindow": 0"#, "`timeWindow`"),
        (r#""count": 50, "grade": 1, "timeWindow": 1"#, "`count`"),
        (
            r#""count": 1, "timeWindow": 1, "slowRatioThreshold": 50"#,
            "`slowRatioThreshold`",
        ),
    ] {
        assert_refused(Importer::new().degrade(&file(fields)), cause);
    }
    assert_refused(
        Importer::new().flow(r#"[{"resource": " ", "count": 1}]"#),
        "`resource`",
    );
    let reserved = r#"[{"resource": "__total_inbound_traffic__", "count": 1}]"#;
    assert_refused(Importer::new().flow(reserved), "reserved");
}

#[test]
fn a_fault_has_its_place() {
    let first = r#"{"resource": "a", "count": 1}"#;
    for (second, message) in [
        (
            r#"{"resource": "b"}"#,
            "line 3: rule 2 (\"b\"): `count` is missing",
        ),
        ("7", "line 3: rule 2: expected an object, in `{` and `}`"),
        (
            "{count: 1}",
            "line 3: not valid JSON: key must be a string (column 2)",
        ),
    ] {
        let error = Importer::new()
            .flow(&format!("[\r\n{first},\r\n{second}]"))
            .unwrap_err();
        assert_eq!(error.to_string(), message);
    }
    assert_refused(Importer::new().flow(first), "expected a JSON array");
}

#[test]
fn text_past_the_limits_of_nesting_and_size() {
    let nested = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
    let json = file(&format!(r#""count": 1, "note": {nested}"#));
    assert_refused(Importer::new().flow(&json), "recursion limit");
    assert_refused(Importer::new().flow(&nested), "expected an object");
    assert_refused(
        Importer::new().flow(&" ".repeat(MAX_FILE_BYTES + 1)),
        "at most 4 MiB",
    );
}

#[test]
fn messages_quote_names_safely() {
    let json = |fields| format!(r#"[{{"resource": "\u001b[2J\n\u202e", {fields}}}]"#);
    let invalid = Importer::new().flow(&json(r#""count": -1"#)).unwrap_err();
    assert_safe_on_a_terminal(&invalid.to_string());
    let import = Importer::new()
        .flow(&json(r#""count": 1, "regex": true"#))
        .unwrap();
    assert_safe_on_a_terminal(&import.into_rules().unwrap_err().to_string());
}

#[test]
fn a_regex_rule_that_sentinel_drops_does_not_go_live() {
    for behavior in 1..=3 {
        for grade in 0..=1 {
            let fields = format!(
                r#""regex": true, "count": 5, "grade": {grade}, "controlBehavior": {behavior}"#
            );
            assert_skipped(Importer::new().flow(&file(&fields)), "controlBehavior");
            let param = file(&format!(r#"{fields}, "paramIdx": 0"#));
            assert_skipped(Importer::new().param(&param), "controlBehavior");
        }
    }
    let plain = file(r#""regex": true, "count": 5, "controlBehavior": 0"#);
    let rules = Importer::new().flow(&plain).unwrap().into_rules().unwrap();
    assert_eq!(rules.len(), 1);
}

#[test]
fn a_no_break_space_is_named() {
    let json = "[\n{\"resource\":\u{a0}\"r\", \"count\": 1}]";
    assert_refused(Importer::new().flow(json), "column 13 has a no-break space");
}
