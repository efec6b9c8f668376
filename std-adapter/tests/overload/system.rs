//! The rules on CPU usage and load.

use leapstat_std::{Policy, Ratio, Reason, Rule, rules::LoadAverage};

use crate::rig::Rig;

#[test]
fn above_its_threshold_a_rule_admits_only_what_needs_no_queue() {
    let (cpu, load) = (Ratio::percent, LoadAverage::new);
    for (policy, busy) in [
        (Policy::Cpu(cpu(80)), (cpu(81), load(0.))),
        (Policy::Load(load(4.)), (cpu(0), load(4.01))),
    ] {
        let engine = Rig::new([Rule::inbound(policy)]);
        let enter = || engine.call("r").inbound().enter();
        let flood = || Vec::from_iter((0..50).filter_map(|_| enter().ok()));

        // 50 calls of 100 ms in half a second need 10 places.
        engine.set_system_usage(cpu(80), load(4.));
        let calls = flood();
        assert_eq!(calls.len(), 50);
        engine.advance_ms(100);
        drop(calls);

        engine.set_system_usage(busy.0, busy.1);
        let calls = flood();
        assert_eq!(calls.len(), 11);
        assert_eq!(enter().unwrap_err().reason(), Reason::Overload);
        assert!(engine.enter("r").is_ok());

        engine.set_system_usage(cpu(10), load(1.));
        assert!(enter().is_ok());
    }
}
