//! Rules in plain words.

use leapstat_std::{
    BreakerPolicy, Duration, Pace, Policy, Rate, Ratio, Rule, Threshold, Window,
    rules::{FleetRate, Ramp},
};

use crate::{HOSTILE_NAMES, assert_safe_on_a_terminal};

#[test]
fn every_policy() {
    let secs = Duration::from_secs;
    let daily = Rate::over(1_000, Window::new(secs(86_400), 24));
    let related = |threshold| Policy::Related("w".into(), threshold);
    let cases: [(Policy, &str); 13] = [
        (Rate::per_second(10).into(), "at most 10 per second"),
        (
            daily.strict().with_max_wait(secs(2)).into(),
            "at most 1000 per day, strictly, counted in 24 buckets; \
             a prioritized call waits under 2s",
        ),
        (
            Pace::new(1, secs(5)).into(),
            "1 per 5s, evenly spaced; a call waits up to 500ms",
        ),
        (
            Ramp::new(9, secs(60)).into(),
            "at most 9 per second after warming up for 1m",
        ),
        (
            Ramp::new(9, secs(5)).paced(secs(1)).into(),
            "at most 9 per second after warming up for 5s, evenly spaced; a call waits up to 1s",
        ),
        (
            BreakerPolicy::error_ratio(Ratio::percent(50)).into(),
            "a breaker opens for 10s when more than 50% of calls fail, \
             out of at least 5 in 10s (4 buckets); a probe has 1m",
        ),
        (
            BreakerPolicy::error_count(3)
                .with_window(Window::new(secs(1), 1))
                .into(),
            "a breaker opens for 10s when more than 3 calls fail, \
             out of at least 5 in 1s (1 bucket); a probe has 1m",
        ),
        (
            BreakerPolicy::slow_ratio(Ratio::ALL, secs(2)).into(),
            "a breaker opens for 10s when all calls take over 2s, \
             out of at least 5 in 10s (4 buckets); a probe has 1m",
        ),
        (
            Policy::ResponseTime(secs(1)),
            "refused while the average response time is above 1s",
        ),
        (
            related(Threshold::Passes(5)),
            "refused while \"w\" passes 5 or more per second",
        ),
        (
            related(Threshold::InFlight(2)),
            "refused while \"w\" has 2 or more calls in flight",
        ),
        (
            FleetRate::new(Rate::per_second(90), 30).into(),
            "at most 90 per second across the fleet; an instance on its own admits 30 per second",
        ),
        (
            FleetRate::new(Rate::per_second(90), u32::MAX).into(),
            "at most 90 per second across the fleet; an instance on its own admits everything",
        ),
    ];
    for (policy, words) in cases {
        assert_eq!(policy.to_string(), words);
    }
}

#[test]
fn every_scope() {
    let one = || Policy::Concurrency(1);
    for (rule, words) in [
        (Rule::new("r", one()).for_origin("o"), "\"r\" from \"o\""),
        (Rule::by_default(one()), "each resource, by default"),
        (
            Rule::by_default(one()).for_each_origin(),
            "each resource from each origin, by default",
        ),
        (
            Rule::inbound(one()).for_each_origin(),
            "all inbound calls from each origin",
        ),
    ] {
        assert_eq!(rule.to_string(), format!("{words}: at most 1 at once"));
    }
}

#[test]
fn names_stay_text() {
    for name in HOSTILE_NAMES {
        let policy = Policy::Related(name.into(), Threshold::InFlight(1));
        assert_safe_on_a_terminal(&Rule::new(name, policy).for_origin(name).to_string());
    }
}
