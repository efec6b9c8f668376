//! What is kept.

use std::thread;

use leapstat_std::{BreakerPolicy, Duration, Engine, Instant, Pace, Policy, Rate, Reason, Rule};

use crate::{Process, START, passes, spend};

const DAY: Duration = Duration::from_secs(86_400);

fn daily(limit: u32) -> Rule {
    Rule::new("r", Rate::per_day(limit)).for_each_origin()
}

#[test]
fn a_quota_with_400_of_1000_used_admits_600_wherever_its_state_lies() {
    let policies: [Policy; 4] = [
        Rate::per_day(1_000).into(),
        Rate::per_day(1_000).strict().into(),
        Rate::per_day(1_000).with_burst(1_000).into(),
        Policy::Monthly(1_000),
    ];
    let scopes: [fn(Policy) -> Rule; 3] = [
        |policy| Rule::new("r", policy),
        Rule::by_default,
        Rule::inbound,
    ];
    let audiences: [fn(Rule) -> Rule; 5] = [
        |rule| rule,
        |rule| rule.for_origin("ann"),
        Rule::for_each_origin,
        |rule| rule.per("tenant"),
        |rule| rule.when("tenant", ["acme"]),
    ];
    for policy in &policies {
        for rule in scopes
            .iter()
            .flat_map(|scope| audiences.map(|audience| audience(scope(policy.clone()))))
        {
            fn call(engine: &Engine) -> leapstat_std::CallBuilder<'static, '_> {
                engine
                    .call("r")
                    .inbound()
                    .origin("ann")
                    .keys(&[("tenant", "acme")])
            }
            let first = Process::new([rule.clone()]);
            spend(call(&first), 400);
            assert_eq!(passes(call(&first.restart().restart())), 600, "{rule}");
        }
    }
}

#[test]
fn the_time_between_two_processes_counts() {
    let first = Process::new([daily(10)]);
    spend(first.call("r").origin("ann"), 10);
    let next = Process::start(
        Engine::builder().restore(first.saved()),
        START + DAY,
        [daily(10)],
    );
    assert_eq!(passes(next.call("r").origin("ann")), 10);
}

#[test]
fn a_clock_that_starts_again_from_zero_carries_on() {
    let first = Process::new([daily(10), Rule::new("r", Pace::per_second(1))]);
    spend(first.call("r").origin("ann"), 1);
    let next = Process::start(
        Engine::builder().restore(first.saved()),
        Instant::ZERO,
        first.rules(),
    );
    assert_eq!(next.system_time(next.now()), std::time::UNIX_EPOCH);
    assert_eq!(
        next.enter("r").unwrap_err().retry_after(),
        Some(Duration::SECOND)
    );
    next.clock.advance(Duration::SECOND);
    assert!(next.call("r").origin("ann").weighing(10).enter().is_err());
    spend(next.call("r").origin("ann"), 9);
}

#[test]
fn changed_rules_keep_what_a_reload_would() {
    let hourly = Rule::new("r", Rate::per_hour(500)).for_each_origin();
    let changes = [
        (vec![daily(1_200)], 800),
        (vec![hourly.clone()], 100),
        (
            vec![Rule::new("other", Rate::per_second(1)), hourly, daily(700)],
            100,
        ),
    ];
    for (rules, left) in changes {
        let first = Process::new([
            Rule::new("r", Policy::Monthly(400)).for_each_origin(),
            daily(1_000),
        ]);
        spend(first.call("r").origin("ann"), 400);
        let next = first.deploy(rules.clone());
        first.set_rules(rules).unwrap();
        assert_eq!(
            [&first, &next].map(|it| passes(it.call("r").origin("ann"))),
            [left; 2]
        );
    }
}

#[test]
fn rules_that_came_in_different_reloads_are_all_kept() {
    let monthly = Rule::new("r", Policy::Monthly(50)).for_each_origin();
    let first = Process::new([daily(100)]);
    spend(first.call("r").origin("ann"), 60);
    first.set_rules([monthly, daily(100)]).unwrap();
    spend(first.call("r").origin("ann"), 5);
    let left = first.restart().call("r").origin("ann").quotas();
    assert_eq!(
        Vec::from_iter(left.iter().map(|quota| quota.remaining())),
        [45, 35]
    );
}

#[test]
fn rules_whose_conditions_have_parted_are_all_kept() {
    let (short, long) = (
        daily(10).per("origin").named("a"),
        Rule::new("r", Policy::Monthly(20))
            .for_each_origin()
            .per("origin")
            .named("b"),
    );
    let first = Process::new([short.clone(), long.clone()]);
    first
        .set_rules([short, long.unless("origin", ["staff"])])
        .unwrap();
    (0..99).for_each(|key| spend(first.call("r").origin(&key.to_string()), 4));
    let next = first.restart();
    for key in 0..99 {
        let left = next.call("r").origin(&key.to_string()).quotas();
        assert_eq!(
            Vec::from_iter(left.iter().map(|quota| quota.remaining())),
            [6, 16]
        );
    }
}

#[test]
fn calls_in_flight_keep_their_weight_but_not_their_place() {
    let first = Process::new([
        daily(10),
        Rule::new("r", Policy::Concurrency(1)).for_each_origin(),
    ]);
    let _running = first.call("r").origin("ann").enter().unwrap();
    assert_eq!(passes(first.restart().call("r").origin("ann")), 9);
}

#[test]
fn open_and_held_breakers_stay_so() {
    let breaker = BreakerPolicy::error_count(0)
        .with_min_calls(1)
        .with_open_time(Duration::from_secs(60));
    let rules = [
        Rule::by_default(breaker).for_each_origin(),
        Rule::new("held", breaker).named("held"),
    ];
    let first = Process::new(rules.clone());
    first.call("r").origin("ann").enter().unwrap().fail();
    spend(first.call("r").origin("bob"), 1);
    first.rule("held").hold_open(&[]).unwrap();

    let next = Process::start(
        Engine::builder().restore(first.saved()),
        START + Duration::from_secs(20),
        rules,
    );
    (0..1_000).for_each(|index| spend(next.call("r").origin(&index.to_string()), 1));
    let refusal = next.call("r").origin("ann").enter().unwrap_err();
    assert_eq!(refusal.retry_after(), Some(Duration::from_secs(40)));
    assert_eq!(next.enter("held").unwrap_err().reason(), Reason::Breaker);
    spend(next.call("r").origin("bob"), 1);
}

#[test]
fn keys_past_the_cap_get_no_fresh_quota() {
    let capped = |most| Engine::builder().max_origin_limiters(most);
    let first = Process::start(capped(1), START, [daily(1)]);
    let passing = |engine: &Engine| {
        (0..2_000)
            .filter(|index| engine.call("r").origin(&index.to_string()).enter().is_ok())
            .count()
    };
    assert!(passing(&first) > 1_950 && first.key_usage().keys() <= 1_024);
    for builder in [capped(1), capped(5_000), Engine::builder()] {
        assert_eq!(
            passing(&Process::start(
                builder.restore(first.saved()),
                START,
                [daily(1)]
            )),
            0
        );
    }
}

#[test]
fn a_save_among_calls_has_all_that_was_counted_before_it() {
    const KEYS: u32 = 100_000;
    let first = Process::new([daily(9)]);
    let spend_all = |engine: &Engine, keys: std::ops::Range<u32>| {
        keys.for_each(|key| spend(engine.call("r").origin(&key.to_string()), 1 + key % 8));
    };
    spend_all(&first, 0..KEYS);
    let next = thread::scope(|scope| {
        scope.spawn(|| spend_all(&first, KEYS..KEYS + 30_000));
        first.restart()
    });
    for key in 0..KEYS {
        let left = next.call("r").origin(&key.to_string()).quotas()[0].remaining();
        assert_eq!(left, 8 - key % 8, "{key}");
    }
}

#[test]
fn what_has_expired_takes_no_room() {
    let first = Process::new([daily(9)]);
    (0..1_000).for_each(|key| spend(first.call("r").origin(&key.to_string()), 1));
    first.clock.advance(DAY + Duration::from_secs(200));
    assert_eq!(first.restart().key_usage().keys(), 0);
}
