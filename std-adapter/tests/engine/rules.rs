//! Which rules a call meets, and what a refusal says.

use leapstat_std::{
    BreakerPolicy, Duration, Engine, Pace, Policy, Rate, Reason, Retry, Rule, Threshold, Window,
    rules::{FleetRate, InvalidRule, Ramp},
};

use crate::Rig;

const DAY: Duration = Duration::from_secs(86_400);

#[test]
fn a_refusal_names_the_first_rule_and_the_latest_retry() {
    let rig = Rig::new([
        Rule::new("other", Rate::per_second(0)),
        Rule::new("r", Rate::per_second(1)),
        Rule::new("r", Rate::over(1, Window::new(DAY, 24))),
    ]);
    rig.enter("r").unwrap().finish();
    // A prioritized call can wait for the last half second.
    let sooner = Duration::from_micros(DAY.as_micros() - 499_999);
    for (call, retry) in [(rig.call("r"), DAY), (rig.call("r").prioritized(), sooner)] {
        let refusal = call.enter_blocking().unwrap_err();
        assert_eq!((refusal.rule(), refusal.retry()), (1, Retry::After(retry)));
    }
}

#[test]
fn a_refused_call_uses_no_quota_of_another_rule() {
    let rig = Rig::new([
        Rule::inbound(Rate::new(25, DAY)),
        Rule::new("r", Rate::new(25, DAY)).for_each_origin(),
        Rule::new("r", Rate::per_second(10)),
    ]);
    let second = |_| {
        rig.advance_ms(1_000);
        rig.passes("r", "a")
    };
    assert_eq!([(); 4].map(second), [10, 10, 5, 0]);
}

#[test]
fn a_borrower_that_another_rule_refuses_shuts_nobody_out() {
    let rig = Rig::new([
        Rule::new("r", Rate::per_second(2).with_max_wait(DAY)),
        Rule::new("r", Rate::per_second(0)).for_origin("banned"),
    ]);
    rig.enter("r").unwrap().finish();
    let borrower = rig.call("r").origin("banned").weighing(2).prioritized();
    assert!(borrower.enter_blocking().is_err());
    assert!(rig.enter("r").is_ok());
}

#[test]
fn a_probe_that_another_rule_refuses_does_not_wedge_its_breaker() {
    let breaker = |open_secs| {
        let policy = BreakerPolicy::error_count(0).with_min_calls(1);
        Rule::new("r", policy.with_open_time(Duration::from_secs(open_secs)))
    };
    let rig = Rig::new([breaker(1), breaker(2)]);
    rig.enter("r").unwrap().fail();
    rig.advance_ms(1_000);
    assert_eq!(rig.enter("r").unwrap_err().rule(), 1);
    rig.advance_ms(1_000);
    assert_eq!(rig.passes("r", ""), 100);
}

#[test]
fn each_origin_has_its_own_limit_unless_a_rule_names_it() {
    let rig = Rig::new([
        Rule::new("r", Rate::per_second(2)).for_each_origin(),
        Rule::new("r", Rate::per_second(7)).for_origin("partner"),
        Rule::new("r", BreakerPolicy::error_count(9)).for_origin("b"),
    ]);
    let passes = ["a", "b", "partner", ""].map(|origin| rig.passes("r", origin));
    assert_eq!(passes, [2, 2, 7, 2]);
}

#[test]
fn a_default_applies_to_each_resource_without_a_like_rule_of_its_own() {
    let rig = Rig::new([
        Rule::by_default(Rate::per_second(3)),
        Rule::new("raised", Ramp::new(30, Duration::from_secs(10))),
        Rule::new("unlike", Policy::Concurrency(50)),
        Rule::new("per-origin", Rate::per_second(50)).for_each_origin(),
    ]);
    let passes = ["a", "b", "raised", "unlike", "per-origin"].map(|name| rig.passes(name, "o"));
    assert_eq!(passes, [3, 3, 10, 3, 3]);
}

#[test]
fn inbound_rules_span_resources_come_first_and_never_wait() {
    let rig = Rig::new([
        Rule::new("closed", Rate::per_second(0)),
        Rule::inbound(Rate::per_second(5).with_max_wait(DAY)),
    ]);
    assert_eq!([rig.passes("a", ""), rig.passes("b", "")], [5, 0]);
    assert!(rig.enter("a").is_ok(), "outbound calls are not affected");

    for name in ["a", "closed"] {
        let refusal = rig
            .call(name)
            .inbound()
            .prioritized()
            .enter_blocking()
            .unwrap_err();
        assert_eq!((refusal.reason(), refusal.rule()), (Reason::Overload, 1));
    }
}

#[test]
fn an_inbound_rule_for_each_origin_limits_a_client_across_resources() {
    let rig = Rig::new([Rule::inbound(Rate::per_second(5)).for_each_origin()]);
    let passes = [("a", "x"), ("b", "x"), ("b", "y")].map(|(name, from)| rig.passes(name, from));
    assert_eq!(passes, [5, 0, 5]);
    let refusal = rig.call("c").origin("x").inbound().enter().unwrap_err();
    assert_eq!(refusal.reason(), Reason::Rate);
}

#[test]
fn slow_inbound_calls_shed_load_until_they_leave_the_window() {
    let rig = Rig::new([Rule::inbound(Policy::ResponseTime(Duration::from_millis(
        5,
    )))]);
    let slow = rig.call("a").inbound().enter();
    rig.advance_ms(6);
    drop(slow);
    assert_eq!(rig.passes("b", ""), 0);
    rig.advance_ms(1_000);
    assert_eq!(rig.passes("b", ""), 100);
}

#[test]
fn resources_can_yield_to_each_other() {
    let yields =
        |name, to: &str| Rule::new(name, Policy::Related(to.into(), Threshold::InFlight(1)));
    let rig = Rig::new([yields("read", "write"), yields("write", "read")]);
    let write = rig.enter("write");
    assert_eq!(rig.passes("read", ""), 0);
    drop(write);
    assert_eq!(rig.passes("read", ""), 100);
}

#[test]
fn more_rules_than_an_entry_holds_inline_all_apply() {
    let places = (1..=20).rev().map(Policy::Concurrency);
    let rig = Rig::new(places.map(|policy| Rule::new("r", policy).for_each_origin()));
    let enter = || rig.call("r").origin("a").enter();
    let first = enter();
    assert_eq!(enter().unwrap_err().rule(), 19);
    drop(first);
    assert_eq!(rig.passes("r", "a"), 100);
}

#[test]
fn a_rule_that_cannot_be_enforced_is_refused_with_its_cause() {
    let minutes = |count: u64| Window::new(Duration::from_secs(60 * count), count as usize);
    let (rate, overflow) = (Rate::per_second(1), leapstat_std::OVERFLOW);
    let itself = Policy::Related("r".into(), Threshold::Passes(1));
    let breaker = BreakerPolicy::error_count(1).with_window(minutes(21));
    let cases = [
        (Rule::new("", rate), InvalidRule::EmptyName),
        (Rule::new("r", rate).for_origin(""), InvalidRule::EmptyName),
        (
            Rule::new(overflow, rate),
            InvalidRule::ReservedName(overflow.into()),
        ),
        (
            Rule::new("r", Rate::over(1, minutes(61))),
            InvalidRule::TooManyBuckets(60),
        ),
        (Rule::new("r", breaker), InvalidRule::TooManyBuckets(20)),
        (
            Rule::new("r", Pace::new(1, Duration::ZERO)),
            InvalidRule::ZeroPeriod,
        ),
        (
            Rule::new("r", Ramp::new(1, Duration::ZERO)),
            InvalidRule::WarmUpPeriod,
        ),
        (
            Rule::inbound(Pace::per_second(1)),
            InvalidRule::InboundPacing,
        ),
        (Rule::new("r", itself), InvalidRule::RelatedToItself),
        (
            Rule::by_default(FleetRate::new(rate, 1)),
            InvalidRule::FleetScope,
        ),
        (
            Rule::new("r", FleetRate::new(rate, 1)),
            InvalidRule::NoFleet,
        ),
    ];
    for (rule, cause) in cases {
        let largest = Rule::new("fine", Rate::over(1, minutes(60)).strict());
        assert!(Engine::with_rules([largest.clone()]).is_ok());
        let error = Engine::with_rules([largest, rule]).unwrap_err();
        assert_eq!((error.index(), error.cause()), (1, &cause));
    }
}

#[test]
fn an_inbound_breaker_shows_on_the_inbound_statistics() {
    let rig = Rig::new([Rule::inbound(
        BreakerPolicy::error_count(0).with_min_calls(1),
    )]);
    rig.call("a").inbound().enter().unwrap().fail();
    let breakers: Vec<_> = rig.inbound_stats().breakers().collect();
    assert_eq!(breakers, [(0, leapstat_std::BreakerState::Open)]);
    assert_eq!(rig.stats("a").unwrap().breakers().count(), 0);
}

#[test]
fn a_default_for_a_named_origin_counts_on_each_resource_by_itself() {
    let breaker = BreakerPolicy::error_count(0).with_min_calls(1);
    let rules = [
        Rule::by_default(Rate::per_second(2)).for_each_origin(),
        Rule::by_default(Rate::per_second(5)).for_origin("partner"),
        Rule::by_default(breaker).for_origin("partner"),
        Rule::new("raised", Rate::per_second(9)).for_origin("partner"),
    ];
    let rig = Rig::built(Engine::builder().max_origin_limiters(1), rules);
    assert_eq!(
        ["a", "b", "raised"].map(|name| rig.passes(name, "partner")),
        [5, 5, 9]
    );
    assert_eq!(
        [
            rig.passes("a", "other"),
            rig.key_usage().recent_overflows() as usize
        ],
        [2, 0]
    );

    rig.call("c").origin("partner").enter().unwrap().fail();
    let breakers = |name| rig.resource(name).stats().breakers().collect::<Vec<_>>();
    let [open, closed] = [
        leapstat_std::BreakerState::Open,
        leapstat_std::BreakerState::Closed,
    ];
    assert_eq!(
        ["c", "a", "unused"].map(breakers),
        [open, closed, closed].map(|state| [(2, state)])
    );
}
