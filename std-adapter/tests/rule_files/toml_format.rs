//! What a rule file means.

use std::sync::Arc;

use leapstat_std::{
    BreakerPolicy, Duration, Engine, ManualClock, Pace, Policy, Rate, Ratio, Rule, Threshold,
    Window,
    rules::{FleetRate, Ramp, from_toml},
};

pub(crate) const VERSION_1: &str = include_str!("version_1.toml");

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

fn policy(keys: &str) -> Policy {
    let rules = from_toml(&format!("[[rule]]\nresource = 'r'\n{keys}"));
    rules.unwrap_or_else(|error| panic!("{keys}: {error}"))[0]
        .policy()
        .clone()
}

/// Every default is spelled out, so that a change to one in code cannot change stored files.
#[test]
fn version_1_keeps_its_meaning() {
    let rate = |limit, seconds, buckets| {
        Rate::over(limit, Window::new(secs(seconds), buckets)).with_max_wait(millis(500))
    };
    let exact = |limit, seconds| Rate::new(limit, secs(seconds)).with_max_wait(millis(500));
    let breaker = |policy: BreakerPolicy| {
        policy
            .with_window(Window::new(secs(10), 4))
            .with_min_calls(5)
            .with_open_time(secs(10))
            .with_probe_timeout(secs(60))
    };
    let tuned = BreakerPolicy::error_count(20)
        .with_window(Window::new(secs(60), 6))
        .with_min_calls(50)
        .with_open_time(secs(30))
        .with_probe_timeout(secs(5));
    let slow = BreakerPolicy::slow_ratio(Ratio::ALL, Duration::from_micros(200));
    let related =
        |name: &str, threshold| Rule::new("reports", Policy::Related(name.into(), threshold));
    let expected = [
        Rule::new("checkout", exact(10, 1)),
        Rule::new(
            "checkout",
            rate(1_000, 86_400, 24).strict().with_max_wait(secs(2)),
        )
        .for_each_origin(),
        Rule::new("checkout", Policy::Concurrency(8)).for_origin("partner"),
        Rule::new("mail", Pace::new(1, secs(5)).with_max_wait(millis(500))),
        Rule::new("sms", Pace::new(3, secs(600)).with_max_wait(secs(5_400))),
        Rule::new("cache", Ramp::new(300, secs(60))),
        Rule::new("index", Ramp::new(50, secs(10)).paced(millis(250))),
        Rule::new(
            "payments",
            breaker(BreakerPolicy::error_ratio(Ratio::per_million(125_000))),
        ),
        Rule::new("payments", tuned),
        Rule::new("search", breaker(slow)),
        related("checkout", Threshold::Passes(5)),
        related("checkout", Threshold::InFlight(2)),
        related("search", Threshold::ResponseTime(millis(80))),
        Rule::new("/static/*", FleetRate::new(rate(1_000, 1, 10), 300)),
        Rule::by_default(exact(100, 60)),
        Rule::inbound(Policy::ResponseTime(millis(250))),
    ];
    assert_eq!(from_toml(VERSION_1).unwrap(), expected);
}

#[test]
fn rates_read_as_people_say_them() {
    for (text, limit, period) in [
        ("10/s", 10, secs(1)),
        (" 10 / sec ", 10, secs(1)),
        ("10 Per Second", 10, secs(1)),
        ("10.0 a second", 10, secs(1)),
        ("0/s", 0, secs(1)),
        ("60 an hour", 60, secs(3_600)),
        ("1,000,000 a day", 1_000_000, secs(86_400)),
        ("1_000/week", 1_000, secs(604_800)),
        ("5/10s", 5, secs(10)),
        ("5 every 2 minutes", 5, secs(120)),
        ("7\u{a0}per\u{a0}500ms", 7, millis(500)),
        ("4294967295/min", u32::MAX, secs(60)),
    ] {
        assert_eq!(
            policy(&format!("rate = '{text}'")),
            Rate::new(limit, period).into(),
            "{text}"
        );
    }
}

#[test]
fn a_fractional_pace_is_exact() {
    for (text, limit, seconds) in [
        ("0.2/s", 1, 5),
        ("2.5/s", 5, 2),
        (".5/m", 1, 120),
        ("0.001/s", 1, 1_000),
        ("1.0010/s", 1_001, 1_000),
        ("10 per 20s", 10, 20),
    ] {
        let expected = Pace::new(limit, secs(seconds));
        assert_eq!(
            policy(&format!("pace = '{text}'")),
            expected.into(),
            "{text}"
        );
    }
}

#[test]
fn durations_and_percentages_are_exact() {
    for (text, micros) in [
        ("200µs", 200),
        ("0.3ms", 300),
        ("1,500 MS", 1_500_000),
        ("1.000001s", 1_000_001),
        ("2 minutes", 120_000_000),
    ] {
        let expected = Policy::ResponseTime(Duration::from_micros(micros));
        assert_eq!(
            policy(&format!("response_time = '{text}'")),
            expected,
            "{text}"
        );
    }
    for (text, parts) in [("0%", 0), ("0.0001%", 1), ("29 %", 290_000)] {
        let expected = BreakerPolicy::error_ratio(Ratio::per_million(parts));
        assert_eq!(
            policy(&format!("error_ratio = '{text}'")),
            expected.into(),
            "{text}"
        );
    }
}

#[test]
fn a_flag_that_is_false_is_as_if_left_out() {
    let keys =
        "default = false\ninbound = false\neach_origin = false\nrate = '1/s'\nstrict = false";
    let rules = from_toml(&format!("[[rule]]\nresource = 'r'\n{keys}")).unwrap();
    assert_eq!(rules, [Rule::new("r", Rate::per_second(1))]);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    assert_eq!(from_toml(&windows).unwrap(), from_toml(VERSION_1).unwrap());
}

#[test]
fn a_file_can_hold_no_rules() {
    for text in ["version = 1", "# [[rule]]", "rule = []"] {
        assert_eq!(from_toml(text), Ok(Vec::new()), "{text}");
    }
}

#[test]
fn an_edited_file_keeps_what_was_counted() {
    let file = |limit| from_toml(&format!("[[rule]]\nresource = 'r'\nrate = '{limit}/s'")).unwrap();
    let engine = Engine::builder()
        .clock(Arc::new(ManualClock::new()))
        .build();
    let admitted = || (0..20).filter(|_| engine.enter("r").is_ok()).count();
    engine.set_rules(file(10)).unwrap();
    assert_eq!(admitted(), 10);
    engine.set_rules(file(12)).unwrap();
    assert_eq!(admitted(), 2);
}

#[test]
fn the_examples_in_the_manual_are_valid() {
    let manual = include_str!("../../../docs/rules.md");
    let blocks: Vec<_> = manual
        .split("```")
        .filter_map(|block| block.strip_prefix("toml"))
        .collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        assert_eq!(
            from_toml(block).unwrap().len(),
            block.matches("[[rule]]").count()
        );
    }
}
