//! The serialized form of a report, which other programs rely on.

use leapstat_std::{BreakerPolicy, Engine, OVERFLOW, Rule, report::Report};
use serde_json::json;

use crate::Rig;

#[test]
fn a_report_keeps_its_shape_and_reads_back() {
    let breaker = Rule::new("pay", BreakerPolicy::error_count(0).with_min_calls(1));
    let rig = Rig::built(Engine::builder().percentiles(|_| true), [breaker]);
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
