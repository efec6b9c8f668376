//! The serialized form of a report, which other programs rely on.

use leapstat_std::{BreakerPolicy, Engine, OVERFLOW, Rule, report::Report};
use serde_json::{Value, json};

use crate::Rig;

#[test]
fn a_report_keeps_its_shape_and_reads_back() {
    let breaker = Rule::new("pay", BreakerPolicy::error_count(0).with_min_calls(1));
    let rig = Rig::built(
        Engine::builder().percentiles(|_| true).max_origin_nodes(10),
        [breaker],
    );
    let entry = rig.call("pay").origin("ann").inbound().enter().unwrap();
    rig.advance_ms(1);
    entry.fail();
    rig.advance_ms(10_000);
    let _probe = rig.call("pay").weighing(2).enter().unwrap();
    rig.enter("pay").unwrap_err();

    let report = rig.report();
    let json = serde_json::to_value(&report).unwrap();
    let pay = json!({
        "resource": "pay", "origin": null, "in_flight": 1, "waiting": 0,
        "second": {
            "pass": 2, "block": 1, "success": 0, "exception": 0, "occupied_pass": 0,
            "average_response_us": null, "min_response_us": null,
        },
        "minute": {
            "pass": 3, "block": 1, "success": 1, "exception": 1, "occupied_pass": 0,
            "average_response_us": 1_000, "min_response_us": 1_000,
        },
        "breakers": [{ "rule": 0, "state": "half_open" }],
        "percentiles": { "p50_us": 1_008, "p90_us": 1_008, "p99_us": 1_008 },
    });
    assert_eq!(json["unix_ms"], 10_001);
    assert_eq!(json["resources"][0]["resource"], OVERFLOW);
    assert_eq!(json["resources"][1], pay);
    assert_eq!(json["origins"][1]["origin"], "ann");
    assert_eq!(json["inbound"]["minute"]["pass"], 1);
    assert_eq!(serde_json::from_value::<Report>(json).unwrap(), report);
}

#[test]
fn a_report_of_the_first_release_still_reads_and_all_its_fields_are_still_written() {
    /// Whether `new` has all that `old` has, with the same values.
    fn extends(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Object(new), Value::Object(old)) => {
                (old.iter()).all(|(field, old)| new.get(field).is_some_and(|new| extends(new, old)))
            }
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| extends(new, old))
            }
            _ => new == old,
        }
    }
    let old: Value = serde_json::from_str(include_str!("report_1.json")).unwrap();
    let read: Report = serde_json::from_value(old.clone()).unwrap();
    assert!(extends(&serde_json::to_value(read).unwrap(), &old));
}
