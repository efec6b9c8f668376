//! A budget for each key.

use std::{sync::Arc, thread};

use leapstat_std::{
    ControlError, Instant, ManualClock,
    fleet::FleetError,
    rules::{Counts, InvalidRule},
};

use super::*;

fn engines<const N: usize>(server: &RedisServer, rules: &[Rule]) -> [Engine; N] {
    [(); N].map(|()| engine_of(fleet(&server.url()), rules.to_vec()))
}

/// An engine whose leases are renewed, and come to rest, only when its clock is moved.
fn engine_with_clock(server: &RedisServer, max_keys: usize) -> (Engine, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::new());
    clock.set(Instant::from_secs(20_000 * 86_400));
    let builder = Engine::builder()
        .clock(clock.clone())
        .max_origin_limiters(max_keys);
    let engine = builder.fleet(fleet(&server.url())).build();
    engine.set_rules(per_tenant(daily(100, 7))).unwrap();
    (engine, clock)
}

#[test]
fn racing_threads_of_three_engines_admit_exactly_each_tenants_strict_limit() {
    let server = RedisServer::start();
    let rate = FleetRate::new(Rate::new(3_000, DAY).strict(), 0);
    let engines: [_; 3] = engines(&server, &per_tenant(rate));
    let passed = thread::scope(|scope| {
        let race =
            |tenant| (engines.each_ref()).map(|it| scope.spawn(move || drain_as(it, tenant)));
        let threads = ["ann", "bob"].map(race);
        threads.map(|each| each.map(|it| it.join().unwrap()).iter().sum::<u32>())
    });
    assert_eq!(passed, [3_000; 2]);
}

#[test]
fn first_calls_pass_up_to_a_tenth_without_an_answer() {
    let server = RedisServer::start();
    let [engine] = engines(&server, &per_tenant(daily(200, 0)));
    assert_eq!(engine.fleet_status(), FleetStatus::Shared);
    server.run::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    let passed = (0..200).filter(|_| enter_as(&engine, "ann").is_ok());
    assert_eq!(passed.count(), 20);
    server.run::<()>(&["CLIENT", "UNPAUSE"]);
    assert_eq!(drain_as(&engine, "ann"), 180);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn a_patient_call_waits_for_its_keys_first_lease() {
    let server = RedisServer::start();
    let strict = FleetRate::new(Rate::new(200, DAY).strict(), 0);
    let [engine] = engines(&server, &per_tenant(strict));
    assert!(enter_as(&engine, "ann").is_err());
    let call = engine.call("r").keys(&[("tenant", "bob")]).weighing(50);
    assert!(call.patient().enter_async().await.is_ok());
    assert_eq!(remaining(&engine, "bob"), 150);
}

#[test]
fn keys_and_rules_have_budgets_of_their_own_under_short_names() {
    let server = RedisServer::start();
    let rule = |plan, limit| {
        let rule = Rule::inbound(daily(limit, 0)).per("a").per("b");
        rule.when("plan", [plan])
    };
    let long = "x".repeat(100_000);
    let longer = long.clone() + "y";
    let values = [
        ["1:2", "3"],
        ["1", "2:3"],
        ["3", "1:2"],
        ["{x}\r\n", &long],
        ["{x}\r\n", &longer],
    ];
    let rules = [
        rule("free", 3),
        rule("pro", 5),
        Rule::new("r", daily(4, 0)).for_each_origin(),
    ];
    let [first, second] = engines(&server, &rules);
    // The second engine has one call on credit, as it has not met the key.
    for (engine, limits) in [(&first, [3, 5, 4]), (&second, [1; 3])] {
        for [a, b] in values {
            for (plan, limit) in ["free", "pro"].into_iter().zip(limits) {
                let keys = [("a", a), ("b", b), ("plan", plan)];
                let call = || engine.call("any").inbound().keys(&keys).enter().map(drop);
                assert_eq!(drain(call), limit);
            }
        }
        for origin in ["web", "app"] {
            let call = || engine.call("r").origin(origin).enter().map(drop);
            assert_eq!(drain(call), limits[2]);
        }
    }
    let keys: Vec<String> = server.run(&["KEYS", "*:1d/2:*"]);
    assert_eq!(Vec::from_iter(keys.iter().map(String::len)), [49; 12]);

    let twice = first.set_rules([rule("free", 3), rule("free", 4)]);
    assert_eq!(twice.unwrap_err().cause(), &InvalidRule::FleetTwice);
}

#[test]
fn what_remains_and_a_reset_hold_on_every_engine() {
    let server = RedisServer::start();
    let ((first, clock), [second]) = (
        engine_with_clock(&server, 100),
        engines(&server, &per_tenant(daily(100, 0))),
    );
    let ann = [("tenant", "ann")];
    let known = |engine: &Engine| engine.call("r").keys(&ann).quotas().remove(0);
    assert_eq!(
        (known(&first).remaining(), known(&first).more_in()),
        (100, None)
    );
    spend(&first, "ann", 30);
    assert_eq!(remaining(&first, "ann"), 70);
    assert_eq!(remaining(&second, "ann"), 70);
    assert_eq!(known(&second).remaining(), 70);
    assert!(known(&second).more_in().unwrap() > Duration::from_secs(3_600));
    assert_eq!(drain_as(&first, "ann"), 70);
    assert_eq!(known(&first).remaining(), 0);

    second.rule("daily").reset(&ann).unwrap();
    assert_eq!(known(&second).remaining(), 100);
    clock.advance(Duration::from_secs(5));
    spend(&first, "ann", 1);
    assert_eq!(drain_as(&first, "ann"), 99);
}

#[test]
fn calls_settle_and_count_failures_in_a_month() {
    let server = RedisServer::start();
    let [engine] = engines(&server, &per_tenant(FleetRate::per_month(1_000, 0)));
    for (tenant, settled, left) in [("ann", 50, 950), ("bob", 1_200, 0)] {
        let keys = [("tenant", tenant)];
        let mut entry = engine.call("r").keys(&keys).weighing(400).enter().unwrap();
        assert_eq!(remaining(&engine, tenant), 600);
        entry.settle(settled);
        drop(entry);
        assert_eq!(remaining(&engine, tenant), left);
    }

    let failures = per_tenant(daily(100, 0)).map(|rule| rule.counting(Counts::Failures));
    engine.set_rules(failures).unwrap();
    for number in 0..30 {
        let enter = || engine.call("r").keys(&[("tenant", "ann")]).enter().ok();
        let entry = eventually("a call passes", enter);
        if number % 2 == 0 {
            remaining(&engine, "ann");
        }
        match number % 3 {
            0 => entry.fail(),
            _ => entry.finish(),
        }
    }
    assert_eq!(remaining(&engine, "ann"), 90);
}

#[test]
fn a_reload_keeps_the_count_of_a_named_rule_and_changes_its_limit() {
    let server = RedisServer::start();
    let [engine] = engines(&server, &per_tenant(daily(10, 0)));
    assert_eq!(drain_as(&engine, "ann"), 10);
    let edited = per_tenant(daily(25, 0)).map(|rule| rule.unless("tenant", ["staff"]));
    engine.set_rules(edited.clone()).unwrap();
    assert_eq!(drain_as(&engine, "ann"), 15);

    // A new name is a new budget, here as on an engine that starts with it.
    let renamed = edited.map(|rule| rule.named("other"));
    engine.set_rules(renamed.clone()).unwrap();
    assert_eq!(drain_as(&engine, "ann"), 25);
    let [later] = engines(&server, &renamed);
    let quota = later.rule("other").quota(&[("tenant", "ann")]).unwrap();
    assert_eq!(quota.remaining(), 0);
}

#[test]
fn leaving_reports_every_key_and_gives_every_lease_back() {
    let server = RedisServer::start();
    let [first, second] = engines(&server, &per_tenant(daily(1_000, 4)));
    let tenants = Vec::from_iter((0..1_000).map(|number| number.to_string()));
    for tenant in &tenants {
        spend(&first, tenant, 3);
    }
    first.leave_fleet().unwrap();
    assert_eq!(first.fleet_status(), FleetStatus::Local(FleetError::Left));
    assert_eq!(drain_as(&first, "0"), 1);
    assert_eq!(first.leave_fleet(), Ok(()));
    assert!(tenants.iter().all(|it| remaining(&second, it) == 997));
    assert_eq!(drain_as(&second, "999"), 997);
}

#[test]
fn a_full_engine_makes_room_by_forgetting_keys_that_rest() {
    let server = RedisServer::start();
    let (engine, clock) = engine_with_clock(&server, 2);
    spend(&engine, "ann", 30);
    assert_eq!(drain_as(&engine, "bob"), 100);
    assert_eq!(drain_as(&engine, "cat"), 7);
    let quota = |tenant| engine.rule("daily").quota(&[("tenant", tenant)]);
    assert_eq!(quota("cat").err(), Some(ControlError::Full));

    let remaining_when_there_is_room = |tenant| {
        eventually("a key has made room", || {
            clock.advance(Duration::SECOND);
            Some(quota(tenant).ok()?.remaining())
        })
    };
    assert_eq!(remaining_when_there_is_room("cat"), 100);
    assert_eq!(remaining_when_there_is_room("ann"), 70);
    // A key that has run out is kept, or it would come back with new credit.
    assert!(enter_as(&engine, "bob").is_err());
}

#[cfg(feature = "toml")]
#[test]
fn a_rule_file_has_keys_and_months() {
    use leapstat_std::rules::{from_toml, to_toml};

    let file =
        "[[rule]]\ninbound = true\nper = 'tenant'\nfleet_rate = '1,000 a month'\nlocal_limit = 9\n";
    let rules = from_toml(file).unwrap();
    assert_eq!(
        rules,
        [Rule::inbound(FleetRate::per_month(1_000, 9)).per("tenant")]
    );
    assert_eq!(from_toml(&to_toml(&rules)).unwrap(), rules);
    let words =
        "per calendar month of UTC across the fleet; an instance on its own admits 9 per month";
    assert!(rules[0].to_string().contains(words), "{}", rules[0]);
    let error = from_toml(&format!("{file}strict = true")).unwrap_err();
    assert!(error.to_string().contains("does not slide"), "{error}");
}
