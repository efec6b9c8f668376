//! Which calls a rule judges, and by which state.

use leapstat_std::{
    Engine, Policy, Rate, Reason, Retry, Rule,
    rules::{InvalidRule, Pattern},
};

use crate::{Rig, passes};

fn daily(limit: u32) -> Rule {
    Rule::inbound(Rate::per_day(limit))
}

#[test]
fn each_combination_of_values_has_its_own_state() {
    let rig = Rig::new([daily(2).per("a").per("b")]);
    for [a, b] in [
        ["x", "y"],
        ["y", "x"],
        ["x", "x"],
        ["y", "y"],
        ["xy", "z"],
        ["x", "yz"],
    ] {
        assert_eq!(rig.passes(&[("a", a), ("b", b)]), 2);
        assert_eq!(rig.passes(&[("b", b), ("other", "1"), ("a", a)]), 0);
    }
    assert_eq!(
        [
            rig.passes(&[("a", "x")]),
            rig.passes(&[("a", "x"), ("b", "")])
        ],
        [2, 0]
    );
}

#[test]
fn all_of_when_must_hold_and_not_all_of_unless() {
    let rule = daily(0)
        .when("a", ["1", "2"])
        .when("b", ["1"])
        .unless("c", ["1"])
        .unless("d", ["1"]);
    let rig = Rig::new([rule]);
    let is_judged =
        |[a, b, c, d]: [&str; 4]| rig.passes(&[("a", a), ("b", b), ("c", c), ("d", d)]) == 0;
    assert!(
        [
            ["1", "1", "", ""],
            ["2", "1", "1", ""],
            ["1", "1", "2", "1"]
        ]
        .into_iter()
        .all(is_judged)
    );
    assert!(
        ![["3", "1", "", ""], ["1", "", "", ""], ["1", "1", "1", "1"]]
            .into_iter()
            .any(is_judged)
    );
}

#[track_caller]
fn assert_matches(patterns: Vec<Pattern>, matching: &[&str], others: &[&str]) {
    let rig = Rig::new([daily(0).when("k", patterns)]);
    let matches = |value: &&&str| {
        rig.call("r")
            .inbound()
            .keys(&[("k", value)])
            .enter()
            .is_err()
    };
    let matched: Vec<_> = matching
        .iter()
        .chain(others)
        .filter(matches)
        .copied()
        .collect();
    assert_eq!(matched, matching);
}

#[test]
fn prefixes_match_however_they_nest() {
    let prefixes = ["/a/b", "/a/", "/c", "/a/z"].map(Pattern::prefix);
    assert_matches(
        prefixes.into(),
        &["/a/", "/a/c", "/a/bb", "/c"],
        &["/a", "/b", "/d", ""],
    );
    assert_matches(vec![Pattern::prefix("")], &["x"], &[""]);
}

#[test]
fn networks_match_addresses_and_clients_as_the_layer_names_them() {
    let networks = [
        "10.1.0.0/16",
        "10.0.0.0/8",
        "192.0.2.7",
        "2001:db8::/32",
        "::1",
    ];
    assert_matches(
        networks
            .map(|network| Pattern::network(network).unwrap())
            .into(),
        &[
            "10.0.0.0",
            "10.255.255.255",
            "::ffff:10.2.0.1",
            "192.0.2.7",
            "2001:db8:1:2::/64",
            "::/64",
        ],
        &[
            "9.255.255.255",
            "11.0.0.0",
            "192.0.2.8",
            "2001:db9::/64",
            "0.0.0.0/0",
            "::/0",
            "::2",
            "ten",
        ],
    );
    assert!(
        ["10.0.0.1/8", "10.0.0.0/33", "10/8", ""]
            .map(Pattern::network)
            .iter()
            .all(Result::is_err)
    );
}

#[cfg(feature = "regex")]
#[test]
fn a_regex_matches_the_whole_value() {
    let hostile = "a".repeat(50_000) + "!";
    let regexes = ["a|ab", "/admin/.*", "(a+)+"].map(|regex| Pattern::regex(regex).unwrap());
    assert_matches(
        regexes.into(),
        &["ab", "/admin/\nx"],
        &["abc", "x/admin/", &hostile],
    );
    assert!(
        ["(", "a)|(b", "(a{1000}){1000}"]
            .map(Pattern::regex)
            .iter()
            .all(Result::is_err)
    );
}

#[test]
fn the_rules_that_a_call_meets_admit_it_together_or_take_nothing() {
    let per_second = Rule::inbound(Rate::per_second(2))
        .per("tenant")
        .when("plan", ["free"]);
    let rig = Rig::new([daily(5).per("tenant"), per_second]);
    let second = |_| {
        rig.advance_ms(1_000);
        rig.passes(&[("tenant", "acme"), ("plan", "free")])
    };
    assert_eq!([(); 4].map(second), [2, 2, 1, 0]);
    let refusal = rig
        .call("r")
        .inbound()
        .keys(&[("tenant", "acme")])
        .enter()
        .unwrap_err();
    assert_eq!(refusal.reason(), Reason::Rate);
}

#[test]
fn a_denial_comes_first_and_takes_no_room() {
    let allow_list = Rule::new("r", Policy::Deny).unless("origin", ["ann"]);
    let rig = Rig::new([daily(0).for_each_origin(), allow_list]);
    for origin in ["bob", ""] {
        let refusal = rig
            .call("r")
            .origin(origin)
            .inbound()
            .patient()
            .enter_blocking()
            .unwrap_err();
        assert_eq!(
            (refusal.reason(), refusal.retry(), refusal.rule()),
            (Reason::Denied, Retry::Never, 1)
        );
    }
    assert_eq!(rig.key_usage().keys(), 0);
    assert!(rig.call("r").origin("ann").enter().is_ok());
}

#[test]
fn a_resource_that_has_no_room_is_still_judged_by_its_name() {
    let admin = Rule::by_default(Policy::Deny).when("resource", [Pattern::prefix("/admin/")]);
    let rig = Rig::built(
        Engine::builder().max_resources(0),
        [admin, daily(1).per("resource")],
    );
    assert_eq!(
        ["/admin/x", "/a", "/b", "/a"].map(|name| passes(rig.call(name))),
        [0, 1, 1, 0]
    );
}

#[test]
fn a_rule_with_keys_or_a_shadow_only_adds() {
    let own = || Rule::new("r", Rate::per_day(50));
    for extra in [
        own().per("k"),
        own().when("k", ["1"]),
        own().unless("k", ["2"]),
        own().shadow(),
    ] {
        let rig = Rig::new([Rule::by_default(Rate::per_day(3)), extra.clone()]);
        assert_eq!(rig.passes(&[("k", "1")]), 3);
        let rig = Rig::new([
            Rule::new("r", Rate::per_day(3)).for_each_origin(),
            extra.for_origin("a"),
        ]);
        assert_eq!(passes(rig.call("r").origin("a").keys(&[("k", "1")])), 3);
    }
    let rig = Rig::new([Rule::by_default(Rate::per_day(3)).when("k", ["1"]), own()]);
    assert_eq!(
        ["r", "s"].map(|name| passes(rig.call(name).keys(&[("k", "1")]))),
        [3, 3]
    );
}

#[test]
fn each_of_a_thousand_tenants_meets_its_own_rule() {
    let rule = |tenant: u32| {
        daily(tenant % 50)
            .when("plan", ["custom"])
            .when("tenant", [tenant.to_string()])
    };
    let rig = Rig::new((0..1_000).map(rule));
    let passes = |tenant| rig.passes(&[("tenant", tenant), ("plan", "custom")]);
    assert_eq!(["7", "999", "1000"].map(passes), [7, 49, 100]);
}

#[test]
fn a_name_carries_a_rule_s_state_through_a_change_of_conditions() {
    let rig = Rig::new([daily(5).per("k"), daily(9).per("k")]);
    assert_eq!(rig.passes(&[("k", "1")]), 5);
    let named = |limit| daily(limit).per("k").named("daily");
    rig.set_rules([named(5)]).unwrap();
    rig.set_rules([named(7).unless("k", ["2"])]).unwrap();
    assert_eq!(
        [rig.passes(&[("k", "1")]), rig.passes(&[("k", "2")])],
        [2, 100]
    );
    assert_eq!(rig.rule_stats()[0].refused(), 95 + 98);
}

#[test]
fn what_could_never_work_is_refused() {
    let many = (0..9).fold(daily(1), |rule, key| rule.per(key.to_string()));
    for (rules, cause) in [
        (
            vec![daily(1).named("a"), daily(2).named("a")],
            InvalidRule::NameTwice("a".into()),
        ),
        (vec![daily(1).named("#1")], InvalidRule::BadName),
        (vec![many], InvalidRule::BadKeys("per")),
        (
            vec![daily(1).when("k", ["1"]).when("k", ["2"])],
            InvalidRule::BadKeys("when"),
        ),
        (
            vec![daily(1).unless("k", [""])],
            InvalidRule::EmptyCondition("unless"),
        ),
    ] {
        assert_eq!(*Engine::with_rules(rules).unwrap_err().cause(), cause);
    }
}
