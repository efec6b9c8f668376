//! Comments, stray fields and fractions in Sentinel's files, and files of the wrong kind.

use leapstat_std::{
    Rule,
    rules::{WarningKind, sentinel::Importer},
};

use crate::{
    sentinel_import::{METHODS, file, fleet_of_three, qps, rules},
    sentinel_refusal::assert_refused,
};

#[test]
fn comments_are_skipped_but_not_in_a_name() {
    let json = "// 下单 \"\n[ /* one\n ** two */ {\n\
        \"resource\": \"http://a/*b*/\", // as an editor lets people write it\n\
        \"count\": 10\n} // , {\"resource\": \"off\"}\n] // end";
    for line_end in ["\n", "\r\n", "\r"] {
        let rules = rules(Importer::new().flow(&json.replace('\n', line_end)));
        assert_eq!(rules, [Rule::new("http://a/*b*/", qps(10))]);
    }
    assert_eq!(rules(Importer::new().flow("/* none yet */")), []);
}

#[test]
fn a_fault_after_or_in_a_comment_has_its_line() {
    for (json, line, cause) in [
        ("/*\n\n*/ [{\"resource\": \"r\"}]", 3, "`count` is missing"),
        ("/*\n*/ [\n/ one\n]", 3, "a comment starts with"),
        ("[\n]\n\n/* [{}]\n\n", 4, "never ends"),
        ("/* [{}]", 1, "never ends"),
        ("[\n# one\n]", 2, "expected value"),
        (
            "[\n{\"count: 1},\n\n{\"resource\": \"/a\"}]",
            2,
            "control character",
        ),
    ] {
        let error = Importer::new().flow(json).unwrap_err();
        assert_eq!(error.line(), line, "{error}");
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn stray_fields_change_nothing_and_warn_if_they_seem_to() {
    let [flow, degrade, system, param, authority] = METHODS;
    let breaker = r#""grade": 1, "count": 0.5, "timeWindow": 5"#;
    let full_flow = r#""count": 1, "strategy": 0, "controlBehavior": 0"#;
    for (import, fields, stray, warns) in [
        (degrade, breaker, r#""strategy": 0"#, false),
        (
            degrade,
            breaker,
            r#""strategy": 0, "controlBehavior": 0"#,
            false,
        ),
        (degrade, breaker, r#""paramIdx": 0"#, true),
        (flow, full_flow, r#""timeWindow": 5"#, true),
        (flow, r#""count": 1"#, r#""durationInSec": 60"#, true),
        (system, r#""qps": 1"#, r#""strategy": 0"#, false),
        (
            param,
            r#""count": 1, "paramIdx": 0"#,
            r#""strategy": 0"#,
            false,
        ),
        (
            authority,
            r#""limitApp": "a", "strategy": 1"#,
            r#""grade": 1"#,
            false,
        ),
    ] {
        let read = |fields: &str| import(&Importer::new(), &file(fields));
        let with_stray = read(&format!("{fields}, {stray}"));
        let warnings = with_stray.as_ref().expect(stray).warnings();
        let kinds = Vec::from_iter(warnings.iter().map(|warning| warning.kind()));
        assert_eq!(kinds, Vec::from_iter(warns.then_some(WarningKind::Ignored)));
        assert_eq!(rules(with_stray), rules(read(fields)), "{stray}");
    }
}

#[test]
fn a_file_loads_only_as_its_own_kind_and_is_otherwise_named() {
    let usual = r#""limitApp": "default", "grade": 1, "count": 1"#;
    let files = [
        (format!(r#"{usual}, "strategy": 0"#), "a flow rule"),
        (
            format!(r#"{usual}, "timeWindow": 5, "strategy": 0"#),
            "a degrade rule",
        ),
        (r#""qps": 1, "limitApp": "default""#.into(), "a system rule"),
        (
            format!(r#"{usual}, "paramIdx": 0, "controlBehavior": 0, "clusterMode": false"#),
            "a hot-parameter rule",
        ),
        (
            r#""limitApp": "a", "strategy": 0"#.into(),
            "an authority rule",
        ),
    ];
    for (kind, (fields, name)) in files.iter().enumerate() {
        for (given_as, import) in METHODS.iter().enumerate() {
            let import = import(&Importer::new(), &file(fields));
            if kind == given_as {
                assert_eq!(rules(import).len(), 1);
            } else {
                assert_refused(import, name);
            }
        }
    }
}

#[test]
fn a_kind_that_is_not_imported_is_refused_as_that_kind() {
    for (json, kind) in [
        (
            file(r#""count": 1}, {"resource": "s", "count": 1, "paramItem": {"parseStrategy": 0}"#),
            "a gateway rule",
        ),
        (
            r#"[{"apiName": "shop", "predicateItems": [{"pattern": "/a"}]}]"#.into(),
            "a gateway API definition",
        ),
        (
            file(
                r#""threshold": 9, "refResource": "w", "controlBehavior": 1, "warmUpPeriodSec": 5"#,
            ),
            "the Go dialect",
        ),
        (
            file(r#""threshold": 9, "paramIndex": 0, "durationInSec": 1, "burstCount": 0"#),
            "the Go dialect",
        ),
    ] {
        for import in METHODS {
            assert_refused(import(&Importer::new(), &json), kind);
        }
    }
}

#[test]
fn a_fraction_that_becomes_zero_is_a_warning() {
    let [flow, degrade, system, param, _] = METHODS;
    let item = r#""paramIdx": 0, "count": 1, "paramFlowItemList": [{"object": "a", "count": N}]"#;
    for (import, fields) in [
        (flow, r#""count": N"#),
        (flow, r#""count": N, "grade": 0"#),
        (flow, r#""count": N, "controlBehavior": 1"#),
        (flow, r#""count": N, "strategy": 1, "refResource": "w""#),
        (
            flow,
            r#""count": N, "clusterMode": true, "clusterConfig": {}"#,
        ),
        (degrade, r#""count": N, "timeWindow": 5"#),
        (degrade, r#""count": N, "timeWindow": 5, "grade": 2"#),
        (system, r#""qps": N"#),
        (system, r#""maxThread": N"#),
        (system, r#""avgRt": N"#),
        (param, r#""count": N, "paramIdx": 0"#),
        (param, item),
    ] {
        let warnings = |count| {
            let import = import(&fleet_of_three(), &file(&fields.replace('N', count)));
            import.unwrap().warnings().to_vec()
        };
        let [warning] = &warnings("0.2")[..] else {
            panic!("{fields}")
        };
        assert_eq!(warning.kind(), WarningKind::RoundedToZero);
        let message = warning.to_string();
        assert!(message.starts_with("line 1: rule 1"), "{message}");
        assert!(message.contains("0.2 means 0"), "{message}");
        assert_eq!([warnings("0"), warnings("1.2")], [[], []], "{fields}");
    }
    let paced = Importer::new().flow(&file(r#""count": 0.2, "controlBehavior": 2"#));
    assert_eq!(paced.unwrap().warnings(), []);
}

#[test]
fn the_dashboards_records_give_the_rules_inside_them() {
    let importer = Importer::new();
    let exported = |rule| format!(r#"[{{"app": "shop", "id": 1, "count": 9, "rule": {rule}}}]"#);
    let param = r#"{"resource": "r", "paramIdx": 0, "count": 3.0}"#;
    assert_eq!(
        rules(importer.param(&exported(param))),
        rules(importer.param(&format!("[{param}]")))
    );
    let authority = r#"{"resource": "r", "limitApp": "web", "strategy": 1}"#;
    assert_eq!(
        rules(importer.authority(&exported(authority))),
        rules(importer.authority(&format!("[{authority}]")))
    );
    assert_refused(importer.degrade(&exported(param)), "hot-parameter");

    let stray = file(r#""count": 10, "rule": {"owner": "ann"}"#);
    assert_eq!(rules(importer.flow(&stray)), [Rule::new("r", qps(10))]);
}
