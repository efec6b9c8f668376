//! What `to_toml` writes, `from_toml` reads back.

use leapstat_std::{
    BreakerPolicy, Duration, Instant, Pace, Policy, Rate, Ratio, Rule, Threshold, Window,
    rules::{Adaptive, Counts, FleetRate, LoadAverage, Missing, Pattern, Ramp, from_toml, to_toml},
};

use crate::{
    HOSTILE_NAMES, assert_safe_on_a_terminal, toml_format::VERSION_1, toml_keys::VERSION_1_KEYS,
};

const LIMITS: [u32; 4] = [0, 1, 1_000, u32::MAX];
const MICROS: [u64; 7] = [0, 1, 1_001, 500_000, 60_000_000, 90_000_000, u64::MAX];

fn assert_round_trip(rules: &[Rule]) {
    let text = to_toml(rules);
    let read = from_toml(&text).unwrap();
    assert_eq!(read.len(), rules.len());
    for (read, written) in read.iter().zip(rules) {
        assert_eq!(read, written);
    }
    text.split('\n').for_each(assert_safe_on_a_terminal);
}

fn windows() -> [Window; 5] {
    [
        Window::new(Duration::from_micros(101), 1),
        Window::new(Duration::SECOND, 2),
        Window::new(Duration::from_secs(10), 4),
        Window::new(Duration::from_secs(86_400), 20),
        Window::new(Duration::from_micros(Instant::MAX.as_micros()), 3),
    ]
}

fn policies(limit: u32, time: Duration, window: Window) -> Vec<Policy> {
    let rate = Rate::over(limit, window).with_max_wait(time);
    let ramp = Ramp::new(limit, Duration::from_secs(time.as_secs().max(1)));
    let ratio = Ratio::per_million(limit);
    let breaker = |policy: BreakerPolicy| policy.with_window(window).with_min_calls(limit);
    let related = |threshold| Policy::Related("other".into(), threshold);
    vec![
        rate.into(),
        rate.strict().into(),
        FleetRate::new(Rate::over(limit, window).strict(), limit / 3).into(),
        Policy::Concurrency(limit),
        Pace::new(limit, window.length()).with_max_wait(time).into(),
        Pace::new(limit, window.length())
            .with_max_wait(time)
            .with_burst(limit)
            .into(),
        Policy::Monthly(limit),
        Policy::Deny,
        Adaptive::new()
            .with_floor(limit.max(1))
            .with_ceiling(u32::MAX)
            .into(),
        Adaptive::new()
            .with_floor(1)
            .with_ceiling(limit.max(1))
            .into(),
        Policy::Cpu(ratio),
        Policy::Load(LoadAverage::new(f64::from(limit) / 1_000.)),
        ramp.into(),
        ramp.paced(time).into(),
        breaker(BreakerPolicy::error_ratio(ratio).with_open_time(time)).into(),
        breaker(BreakerPolicy::error_count(limit).with_probe_timeout(time)).into(),
        breaker(BreakerPolicy::slow_ratio(ratio, time)).into(),
        Policy::ResponseTime(time),
        related(Threshold::Passes(limit)),
        related(Threshold::InFlight(limit)),
        related(Threshold::ResponseTime(time)),
    ]
}

#[test]
fn every_policy_with_ordinary_and_extreme_settings() {
    for limit in LIMITS {
        for time in MICROS.map(Duration::from_micros) {
            let policies = windows()
                .into_iter()
                .flat_map(|window| policies(limit, time, window));
            let queued = [Policy::Concurrency(limit), Adaptive::new().into()];
            let queued = queued.map(|policy| Rule::new("r", policy).with_queue(time));
            let rules: Vec<_> = policies
                .map(|policy| Rule::new("r", policy))
                .chain(queued)
                .collect();
            assert_round_trip(&rules);
        }
    }
}

#[test]
fn every_scope_and_kind_of_origin() {
    let rate = Rate::per_second(1);
    for rule in [
        Rule::new("r", rate),
        Rule::by_default(rate),
        Rule::inbound(rate),
    ] {
        assert_round_trip(&[
            rule.clone().for_each_origin(),
            rule.clone().for_origin("o"),
            rule,
        ]);
    }
    assert_round_trip(&[]);
}

#[test]
fn every_combination_of_the_keys_that_all_rules_have() {
    let additions: [fn(Rule) -> Rule; 11] = [
        |rule| rule.named("n"),
        |rule| rule.per("a"),
        |rule| rule.per("header:b").for_each_origin(),
        |rule| rule.when("a", ["x"]).when("b.c", ["y", "z"]),
        |rule| rule.unless("a", [Pattern::prefix("x")]),
        |rule| rule.counting(Counts::Calls),
        |rule| rule.shadow(),
        |rule| rule.per("c").if_missing(Missing::Skip),
        |rule| rule.limit_by("a.b", [("x y", 0), ("z", u32::MAX)]),
        |rule| rule.limit_from("deal"),
        |rule| rule.when("d", [true, false].map(Pattern::present)),
    ];
    let policies: [Policy; 3] = [
        Rate::per_day(1).into(),
        FleetRate::new(Rate::per_day(9), 3).into(),
        FleetRate::per_month(9, 3).into(),
    ];
    for chosen in 0..1 << additions.len() {
        let is_chosen = |&(bit, _): &(usize, _)| chosen >> bit & 1 == 1;
        for policy in &policies {
            let additions = additions.iter().enumerate().filter(is_chosen);
            let rule = additions.fold(Rule::inbound(policy.clone()), |rule, (_, add)| add(rule));
            assert_round_trip(&[rule.clone().counting(Counts::Failures)]);
            let denying = rule.clone().per("e").if_missing(Missing::Deny);
            assert_round_trip(&[denying.counting(Counts::Amount("a:\"b".into()))]);
            assert_round_trip(&[rule]);
        }
    }
}

#[test]
fn every_pattern_and_the_texts_that_look_like_one() {
    let networks = [
        "0.0.0.0/0",
        "10.1.2.3",
        "2001:db8::/32",
        "::ffff:10.0.0.0/104",
    ];
    let regexes = ["", r#"\d+\\"'"#, "(?i)a|\n"];
    let texts = [
        "/a/*",
        "10.0.0.0/8",
        "2001:db8::/64",
        "get",
        "GET,PUT",
        "GET",
    ];
    let patterns = (networks.map(Pattern::network).into_iter())
        .chain(regexes.map(Pattern::regex))
        .map(Result::unwrap)
        .chain(texts.map(Pattern::from))
        .chain(["", "*"].map(Pattern::prefix));
    let rule = |pattern: Pattern| Rule::inbound(Policy::Deny).when("method", [pattern]);
    assert_round_trip(&Vec::from_iter(patterns.map(rule)));
}

#[test]
fn hostile_keys_and_values() {
    let rule = |name: &str| {
        let rule = Rule::inbound(Policy::Deny).named(name).per(name);
        let rule = rule.when(name, [name]);
        rule.unless(name, [Pattern::prefix(name), name.into()])
    };
    assert_round_trip(&HOSTILE_NAMES.map(rule));
    assert_round_trip(&["a,b", "minute"].map(rule));
}

#[test]
fn hostile_names() {
    let rule = |name: &str| {
        Rule::new(name, Policy::Related(name.into(), Threshold::InFlight(1))).for_origin(name)
    };
    assert_round_trip(&HOSTILE_NAMES.map(rule));
    let every_character: String = (char::MIN..=char::MAX).step_by(7).collect();
    assert_round_trip(&[Rule::new(every_character, Policy::Concurrency(1))]);
}

#[test]
fn whatever_a_slip_of_the_finger_leaves_valid() {
    let mut valid = 0;
    for rule in [VERSION_1, VERSION_1_KEYS]
        .iter()
        .flat_map(|file| file.split("\n\n"))
    {
        for at in 0..rule.len() {
            for typed in ["", "0", ".", ",", "é"] {
                if let Ok(rules) = from_toml(&[&rule[..at], typed, &rule[at + 1..]].concat()) {
                    assert_round_trip(&rules);
                    valid += rules.len();
                }
            }
        }
    }
    assert!(valid > 500, "{valid}");
}

#[test]
fn defaults_are_left_out() {
    let rules = [Rule::new("r", Rate::per_second(10)).for_each_origin()];
    let text =
        "version = 1\n\n[[rule]]\nresource = \"r\"\neach_origin = true\nrate = \"10 per second\"\n";
    assert_eq!(to_toml(&rules), text);
}
