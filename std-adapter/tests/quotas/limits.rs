//! Missing keys, limits that a call's keys choose, and named amounts.

use leapstat_std::{
    ControlError, Engine, Entry, Pace, Policy, Rate, Reason, Rule,
    rules::{Counts, InvalidRule, Missing, Pattern},
};

use crate::{passes, rig::Rig};

#[test]
fn calls_without_a_key_share_one_state_unless_the_rule_says_otherwise() {
    for (missing, passed, judged) in [
        (Missing::Share, 3, 200),
        (Missing::Skip, 100, 100),
        (Missing::Deny, 0, 200),
    ] {
        for rule in [
            |it: Rule| it.per("origin").per("resource"),
            Rule::for_each_origin,
        ] {
            let rig = Rig::new([rule(Rule::inbound(Rate::per_day(3))).if_missing(missing)]);
            assert_eq!(
                [passes(rig.call("r")), passes(rig.call("r").origin("a"))],
                [passed, 3]
            );
            let stats = rig.rule_stats().remove(0);
            assert_eq!((stats.judged(), stats.missing_keys()), (judged, 100));
        }
    }
    let denying = Rule::new("r", Rate::per_day(3))
        .per("key")
        .if_missing(Missing::Deny);
    assert_eq!(
        Rig::new([denying.clone()]).enter("r").unwrap_err().reason(),
        Reason::Denied
    );
    let shadow = Rig::new([denying.shadow()]);
    assert_eq!(
        (shadow.passes(&[]), shadow.rule_stats()[0].refused()),
        (100, 100)
    );
}

#[test]
fn a_condition_can_ask_whether_a_key_is_there() {
    let rule = |limit, is_present| {
        Rule::inbound(Rate::per_day(limit)).when("key", [Pattern::present(is_present)])
    };
    let rig = Rig::new([rule(1, false), rule(5, true)]);
    assert_eq!(
        [rig.passes(&[("key", "")]), rig.passes(&[("key", "a")])],
        [1, 5]
    );
}

#[test]
fn rules_that_have_met_no_call_are_listed() {
    let typo = Rule::new("rr", Rate::per_day(1));
    let rig = Rig::new([Rule::new("r", Rate::per_day(1)), typo.clone()]);
    rig.passes(&[]);
    assert_eq!(rig.unused_rules(), [("#2".into(), typo)]);
}

fn by_plan(policy: impl Into<Policy>) -> Rig {
    let rule = Rule::inbound(policy).per("tenant");
    Rig::new([rule
        .limit_by("plan", [("pro", 50), ("business", 90)])
        .limit_from("deal")])
}

#[test]
fn one_count_follows_a_tenant_through_every_limit() {
    let in_buckets = Rate::over(
        20,
        leapstat_std::Window::new(leapstat_std::Duration::from_secs(86_400), 24),
    );
    for policy in [
        Rate::per_day(20).into(),
        in_buckets.into(),
        Policy::Monthly(20),
    ] {
        let rig = by_plan(policy);
        let passed = |tenant, plan, deal| {
            rig.advance_ms(60_000);
            rig.passes(&[("tenant", tenant), ("plan", plan), ("deal", deal)])
        };
        assert_eq!(
            ["business", "pro", "free"].map(|plan| passed("a", plan, "")),
            [90, 0, 0]
        );
        assert_eq!(
            ["Free", "trial", "", "pro"].map(|plan| passed("b", plan, "")),
            [20, 0, 0, 30]
        );
        assert_eq!(
            [" 55", "-1", "1e3", "0", "99999999999"].map(|deal| passed("b", "pro", deal)),
            [5, 0, 0, 0, 100]
        );
        assert_eq!(rig.rule_stats()[0].bad_limits(), 200);
    }
}

#[test]
fn a_burst_scales_with_the_limit_and_so_do_places() {
    let keys = |tenant, plan| [("tenant", tenant), ("plan", plan)];
    let rig = by_plan(Rate::per_minute(10).with_burst(4));
    assert_eq!(
        [
            rig.passes(&keys("a", "free")),
            rig.passes(&keys("b", "pro"))
        ],
        [4, 20]
    );

    let rig = by_plan(Policy::Concurrency(2));
    let enter = |plan| {
        Vec::from_iter(
            (0..100).flat_map(|_| rig.call("r").inbound().keys(&keys("a", plan)).enter()),
        )
    };
    let running = ["free", "pro", "free"].map(enter);
    assert_eq!(running.each_ref().map(Vec::len), [2, 48, 0]);
    let quota = rig
        .call("r")
        .inbound()
        .keys(&keys("a", "business"))
        .quotas()
        .remove(0);
    assert_eq!((quota.limit(), quota.remaining()), (90, 40));
}

#[test]
fn a_client_cannot_choose_its_limit() {
    for key in ["header:x-limit", "query:limit", "Cookie:limit", "path"] {
        let error =
            Engine::with_rules([Rule::inbound(Rate::per_day(1)).limit_from(key)]).unwrap_err();
        assert_eq!(*error.cause(), InvalidRule::LimitFromClient(key.into()));
    }
}

#[test]
fn an_operator_names_a_rule_by_its_number_and_hears_of_a_mistyped_key() {
    let rig = Rig::new([
        Rule::new("x", Policy::Deny),
        Rule::inbound(Rate::per_day(2)).per("tenant"),
    ]);
    assert_eq!([rig.passes(&[("tenant", "acme")]), rig.passes(&[])], [2, 2]);
    assert_eq!(
        rig.rule("#2").reset(&[("tenant", "amce")]),
        Err(ControlError::NothingSpent)
    );
    for label in ["#0", "#3"] {
        assert_eq!(
            rig.rule(label).reset(&[]),
            Err(ControlError::NoSuchRule(label.into()))
        );
    }
    for worst in rig.rule("#2").most_refused().unwrap() {
        rig.rule("#2").reset(&worst.keys()).unwrap();
    }
    assert_eq!([rig.passes(&[("tenant", "acme")]), rig.passes(&[])], [2, 2]);
}

fn metered(policy: impl Into<Policy>) -> Rig {
    let tokens = Rule::new("r", policy).counting(Counts::Amount("tokens".into()));
    Rig::new([tokens, Rule::new("r", Rate::per_day(60))])
}

#[test]
fn a_call_pays_what_it_has_used_of_an_amount() {
    type Script = fn(Entry<'_>);
    fn adding<'r>(mut entry: Entry<'r>, chunks: &[u32]) -> Entry<'r> {
        chunks
            .iter()
            .for_each(|&chunk| entry.add("tokens", chunk).unwrap());
        entry
    }
    let scripts: [(u32, Script, u32); 10] = [
        (400, |entry| entry.finish(), 400),
        (400, |entry| entry.abandon(), 400),
        (400, |entry| entry.fail(), 0),
        (400, |entry| entry.reject(), 0),
        (0, |entry| entry.finish(), 0),
        (400, |entry| adding(entry, &[10, 20]).abandon(), 30),
        (400, |entry| adding(entry, &[300, 300, 300]).fail(), 900),
        (0, |entry| adding(entry, &[1, 5]).finish(), 6),
        (
            400,
            |entry| adding(entry, &[500]).settle_amount("tokens", 450),
            450,
        ),
        (
            400,
            |entry| adding(entry, &[10]).settle_amount("other", 7),
            10,
        ),
    ];
    let policies: [Policy; 3] = [
        Rate::per_day(1_000).into(),
        Policy::Monthly(1_000),
        Rate::per_day(1_000).with_burst(1_000).into(),
    ];
    for policy in policies {
        for (number, (estimate, script, paid)) in scripts.into_iter().enumerate() {
            let rig = metered(policy.clone());
            script(
                rig.call("r")
                    .amounts(&[("tokens", estimate)])
                    .enter()
                    .unwrap(),
            );
            let spent = rig
                .call("r")
                .quotas()
                .into_iter()
                .map(|it| it.limit() - it.remaining());
            assert_eq!(
                Vec::from_iter(spent),
                [paid, 1],
                "script {number} under {policy}"
            );
        }
    }
}

#[test]
fn an_estimate_of_nothing_needs_one_left() {
    for policy in [
        Policy::from(Rate::per_day(10)),
        Pace::per_second(10).with_burst(10).into(),
    ] {
        let rig = metered(policy);
        let mut entry = rig.enter("r").unwrap();
        assert_eq!(entry.add("tokens", 9), Ok(()));
        assert_eq!(entry.add("tokens", 1).unwrap_err().rule(), 0);
        assert_eq!(rig.passes(&[]), 0);
    }
}

fn tokens(rate: impl Into<Policy>) -> Rule {
    Rule::new("r", rate)
        .per("user")
        .counting(Counts::Amount("tokens".into()))
}

#[test]
fn a_refund_that_outlasts_its_row_takes_nothing_from_later_calls() {
    let rig = Rig::new([tokens(Rate::per_minute(1_000))]);
    let enter = |user: &str, estimate| {
        let (keys, amounts) = ([("user", user)], [("tokens", estimate)]);
        rig.call("r")
            .keys(&keys)
            .amounts(&amounts)
            .owned()
            .enter()
            .unwrap()
    };
    let stream = enter("ann", 300);
    rig.clock.advance(leapstat_std::Duration::from_secs(63));
    // These sweep her idle row out.
    (0..5_000).for_each(|user| enter(&user.to_string(), 1).finish());
    enter("ann", 150).finish();
    rig.clock.advance(leapstat_std::Duration::from_secs(7));
    enter("ann", 150).finish();
    stream.fail();
    assert_eq!(
        rig.call("r").keys(&[("user", "ann")]).quotas()[0].remaining(),
        700
    );
}

#[test]
fn a_call_in_flight_is_still_charged_after_its_rule_has_changed_its_period() {
    for later in [
        Rate::per_hour(1_000).into(),
        Policy::Monthly(1_000),
        Rate::per_hour(1_000).with_burst(1_000).into(),
    ] {
        let rig = Rig::new([tokens(Rate::per_minute(1_000))]);
        let call = rig
            .call("r")
            .keys(&[("user", "ann")])
            .amounts(&[("tokens", 100)]);
        let mut entry = call.clone().enter().unwrap();
        rig.set_rules([tokens(Rate::per_day(1_000))]).unwrap();
        rig.set_rules([tokens(later)]).unwrap();
        assert!(entry.add("tokens", 400).is_ok());
        assert_eq!(call.quotas()[0].remaining(), 600);
        assert!(entry.add("tokens", 600).is_err());
    }
}

#[test]
fn more_rules_than_the_store_has_pages_all_keep_their_limits() {
    let clock = std::sync::Arc::new(leapstat_std::ManualClock::new());
    let engine = Engine::builder()
        .clock(clock)
        .max_origin_limiters(1_000)
        .build();
    let names = ["a", "b", "c", "d", "e", "f"];
    engine
        .set_rules(names.map(|name| Rule::new(name, Rate::per_day(3)).per("user")))
        .unwrap();
    for expected in [3, 0] {
        for name in names {
            for user in 0..20 {
                assert_eq!(
                    passes(engine.call(name).keys(&[("user", &user.to_string())])),
                    expected,
                    "{name}"
                );
            }
        }
    }
}
