//! An operator's view and commands.

use leapstat_std::{BreakerPolicy, BreakerState, ControlError, Pace, Policy, Rate, Rule};

use crate::{Rig, passes};

#[test]
fn an_abuser_stands_out_among_50_000_clients_and_fades() {
    let rig = Rig::new([Rule::inbound(Rate::per_day(0)).named("shut")]);
    let call = |origin: &str| rig.call("r").inbound().origin(origin).enter().unwrap_err();
    for client in 0..50_000 {
        call(&client.to_string());
        if client % 25 == 0 {
            call("abuser");
        }
    }
    rig.advance_ms(599_000);
    let worst = rig.rule("shut").most_refused().unwrap().remove(0);
    assert_eq!(worst.keys(), [("origin", "abuser")]);
    assert!((1_200..=2_000).contains(&worst.refusals()));
    rig.advance_ms(1_000);
    assert_eq!(rig.rule("shut").most_refused(), Ok(Vec::new()));
}

#[test]
fn a_long_key_is_listed_by_its_start() {
    let rig = Rig::new([Rule::by_default(Rate::per_day(0)).per("k").named("shut")]);
    rig.passes(&[("k", &"€".repeat(9_000))]);
    let worst = rig.rule("shut").most_refused().unwrap().remove(0);
    assert_eq!(worst.keys(), [("resource", "r"), ("k", &"€".repeat(85))]);
}

#[test]
fn a_reset_gives_one_key_its_quota_under_one_rule() {
    let rate = Rate::per_day(3);
    let policies: [(Policy, usize); 4] = [
        (rate.into(), 3),
        (rate.with_burst(3).into(), 3),
        (Policy::Monthly(3), 3),
        (Pace::per_day(3).into(), 1),
    ];
    for (policy, limit) in policies {
        let rig = Rig::new([Rule::by_default(policy).per("k").named("own")]);
        let passes = || ["1", "2"].map(|value| rig.passes(&[("k", value)]));
        assert_eq!(passes(), [limit, limit]);
        rig.rule("own")
            .reset(&[("resource", "r"), ("k", "2")])
            .unwrap();
        assert_eq!(passes(), [0, limit]);
    }
}

#[test]
fn a_breaker_stays_as_it_is_held_through_reloads_and_idleness() {
    let rules =
        |calls| [Rule::by_default(BreakerPolicy::error_count(0).with_min_calls(calls)).named("b")];
    let (rig, keys) = (Rig::new(rules(2)), [("resource", "r")]);
    let state = || rig.stats("r").unwrap().breakers().next().unwrap().1;
    rig.rule("b").hold_open(&keys).unwrap();
    rig.set_rules(rules(1)).unwrap();
    rig.advance_ms(86_400_000);
    assert_eq!(
        (passes(rig.call("other")), rig.passes(&[]), state()),
        (100, 0, BreakerState::Open)
    );

    rig.rule("b").hold_closed(&keys).unwrap();
    for _ in 0..9 {
        rig.enter("r").unwrap().fail();
    }
    rig.rule("b").release(&keys).unwrap();
    rig.enter("r").unwrap().fail();
    assert_eq!(state(), BreakerState::Open);
}

#[test]
fn a_command_that_cannot_work_says_why() {
    let rules = [
        Rule::new("r", Rate::per_day(1)).per("k").named("rate"),
        Rule::new("r", Policy::Concurrency(1)).named("places"),
    ];
    let rig = Rig::new(rules);
    let errors = [
        rig.rule("missing").reset(&[]),
        rig.rule("rate").reset(&[]),
        rig.rule("rate").hold_open(&[("k", "1")]),
        rig.rule("places").reset(&[]),
    ];
    let expected = [
        ControlError::NoSuchRule("missing".into()),
        ControlError::MissingKey("k".into()),
        ControlError::WrongKind,
        ControlError::WrongKind,
    ];
    assert_eq!(errors, expected.map(Err));
}
