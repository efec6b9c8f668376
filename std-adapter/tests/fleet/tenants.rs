//! A budget for each key.

use std::{sync::Arc, thread};

use leapstat_std::{
    Instant, ManualClock,
    fleet::FleetError,
    rules::{Counts, InvalidRule},
};

use super::*;

fn engines<const N: usize>(server: &RedisServer, rules: &[Rule]) -> [Engine; N] {
    [(); N].map(|()| engine_of(fleet(&server.url()), rules.to_vec()))
}

/// An engine whose leases and refusals lapse only when its clock is moved.
fn engine_with_clock(server: &RedisServer) -> (Engine, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::new());
    clock.set(Instant::from_secs(20_000 * 86_400));
    let builder = Engine::builder().clock(clock.clone());
    let engine = builder.fleet(fleet(&server.url())).build();
    engine.set_rules(per_tenant(daily(100, 7))).unwrap();
    (engine, clock)
}

#[test]
fn racing_threads_of_three_engines_admit_exactly_each_tenants_limit() {
    let server = RedisServer::start();
    let rate = daily(3_000, 0);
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
fn a_lower_limit_holds_at_once_for_old_keys_and_new() {
    let server = RedisServer::start();
    let [engine] = engines(&server, &per_tenant(daily(100_000, 0)));
    spend(&engine, "old", 60);
    engine.set_rules(per_tenant(daily(100, 0))).unwrap();
    assert_eq!(
        ["old", "new"].map(|name| drain_as(&engine, name)),
        [40, 100]
    );
}

#[test]
fn a_count_follows_its_tenant_from_plan_to_plan_and_instance_to_instance() {
    let server = RedisServer::start();
    let rules = per_tenant(daily(20, 0)).map(|rule| rule.limit_by("plan", [("pro", 50)]));
    let [first, second] = engines(&server, &rules);
    let passed = |(engine, plan): (&Engine, _)| {
        drain(|| {
            engine
                .call("r")
                .keys(&[("tenant", "ann"), ("plan", plan)])
                .enter()
                .map(drop)
        })
    };
    assert_eq!(
        [
            (&first, "free"),
            (&second, "free"),
            (&first, "pro"),
            (&second, "pro")
        ]
        .map(passed),
        [20, 0, 30, 0]
    );
}

#[test]
fn a_call_that_adds_as_it_goes_learns_when_the_fleets_quota_is_gone() {
    let server = RedisServer::start();
    let rules =
        per_tenant(daily(1_000, 0)).map(|rule| rule.counting(Counts::Amount("tokens".into())));
    let [first, second] = engines(&server, &rules);
    let mut entry = first.call("r").keys(&[("tenant", "ann")]).enter().unwrap();
    assert_eq!(entry.add("tokens", 900), Ok(()));
    assert_eq!(remaining(&first, "ann"), 100);
    eventually("it is told to stop", || entry.add("tokens", 50).err());
    assert!(enter_as(&second, "ann").is_err());
}

#[test]
fn a_patient_call_passes_after_the_largest_settlement_and_another_instances_reset() {
    let server = RedisServer::start();
    let ((first, clock), [second]) = (
        engine_with_clock(&server),
        engines(&server, &per_tenant(daily(100, 0))),
    );
    let call = first.call("r").keys(&[("tenant", "ann")]);
    call.clone().enter().unwrap().settle(u32::MAX);
    assert_eq!(remaining(&first, "ann"), 0);
    second.rule("daily").reset(&[("tenant", "ann")]).unwrap();
    clock.advance(Duration::SECOND);
    assert!(call.patient().enter_blocking().is_ok());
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
    for (engine, limits) in [(&first, [3, 5, 4]), (&second, [0; 3])] {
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
        engine_with_clock(&server),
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
    clock.advance(Duration::SECOND);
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
fn a_flood_of_keys_lifts_no_limit() {
    let server = RedisServer::start();
    let builder = Engine::builder().max_origin_limiters(1_024);
    let engine = builder.fleet(fleet(&server.url())).build();
    engine.set_rules(per_tenant(daily(5, 5))).unwrap();
    spend(&engine, "ann", 4);
    for tenant in (0..25_000).map(|number| number.to_string()) {
        drop(
            engine
                .call("r")
                .keys(&[("tenant", &tenant)])
                .within(Duration::ZERO)
                .enter(),
        );
    }
    assert_eq!(["ann", "new"].map(|name| drain_as(&engine, name)), [1, 5]);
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
