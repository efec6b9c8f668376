//! While the server is up.

use std::thread;

use leapstat_std::{Policy, Retry, rules::InvalidRule};

use super::*;

#[test]
fn racing_threads_of_three_engines_admit_exactly_a_strict_limit() {
    let server = RedisServer::start();
    let rate = FleetRate::new(Rate::new(20_000, DAY).strict(), 0);
    let engines = [(); 3].map(|()| engine(&server, rate));
    let passed: u32 = thread::scope(|scope| {
        let twice = engines.iter().chain(&engines);
        let threads: Vec<_> = twice.map(|each| scope.spawn(|| drain_r(each))).collect();
        threads.into_iter().map(|each| each.join().unwrap()).sum()
    });
    assert_eq!(passed, 20_000);
}

#[test]
fn the_first_call_after_set_rules_has_a_lease() {
    let server = RedisServer::start();
    let engine = Engine::builder().fleet(fleet(&server.url())).build();
    assert_eq!(engine.fleet_status(), FleetStatus::Unused);
    engine.set_rules([Rule::new("r", daily(5, 0))]).unwrap();
    assert_eq!(engine.fleet_status(), FleetStatus::Shared);
    assert!(engine.enter("r").is_ok());

    engine.set_rules([]).unwrap();
    assert_eq!(engine.fleet_status(), FleetStatus::Unused);
}

#[test]
fn two_rules_cannot_book_on_one_budget() {
    let engine = engine(&RedisServer::start(), daily(5, 0));
    let twice = [5, 9].map(|limit| Rule::new("r", daily(limit, 0)));
    let error = engine.set_rules(twice).unwrap_err();
    assert_eq!(
        (error.index(), error.cause()),
        (1, &InvalidRule::FleetTwice)
    );
}

#[test]
fn a_rule_that_is_removed_and_put_back_finds_its_count() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(100, 0));
    assert!(engine.enter("r").is_ok());
    engine.set_rules([]).unwrap();
    engine.set_rules([Rule::new("r", daily(100, 0))]).unwrap();
    assert_eq!(drain_r(&engine), 99);
}

#[test]
fn a_reload_changes_the_limit_and_keeps_the_count() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(10, 1));
    assert_eq!(drain_r(&engine), 10);
    engine.set_rules([Rule::new("r", daily(25, 2))]).unwrap();
    assert_eq!(drain_r(&engine), 15);
    engine.set_rules([Rule::new("r", daily(0, 2))]).unwrap();
    assert_eq!(engine.enter("r").unwrap_err().retry(), Retry::Never);
}

#[test]
fn a_call_that_a_later_rule_refuses_uses_no_quota() {
    let server = RedisServer::start();
    let banned = Rule::new("r", Policy::Concurrency(0)).for_origin("banned");
    let engine = engine_of(fleet(&server.url()), [Rule::new("r", daily(50, 0)), banned]);
    for _ in 0..500 {
        eventually("the later rule refuses", || {
            let refusal = engine.call("r").origin("banned").enter().unwrap_err();
            (refusal.rule() == 1).then_some(())
        });
    }
    // A refund can still be on its way when the fleet first looks full.
    let mut passed = 0;
    eventually("the whole limit has passed", || {
        passed += drain_r(&engine);
        (passed == 50).then_some(())
    });
}

#[test]
fn a_heavy_call_gets_a_lease_beside_another_rule() {
    let server = RedisServer::start();
    let rate = FleetRate::new(Rate::new(1_000, DAY).strict(), 0);
    let rules = [Rule::new("r", rate), Rule::new("r", Policy::Concurrency(9))];
    let engine = engine_of(fleet(&server.url()), rules);
    eventually("the lease has grown to fit", || {
        engine.call("r").weighing(60).enter().ok().map(drop)
    });
}

#[test]
fn a_prioritized_call_does_not_wait() {
    let mut server = RedisServer::start();
    server.kill();
    let clock = std::sync::Arc::new(leapstat_std::ManualClock::new());
    let engine = Engine::builder()
        .clock(clock.clone())
        .fleet(fleet(&server.url()))
        .build();
    engine
        .set_rules([Rule::new("r", FleetRate::new(Rate::per_second(9), 1))])
        .unwrap();
    assert!(engine.enter("r").is_ok());
    clock.advance(Duration::from_millis(900));
    assert!(engine.call("r").prioritized().enter_blocking().is_err());
}

#[test]
fn names_and_prefixes_keep_budgets_apart_and_keys_expire() {
    let server = RedisServer::start();
    let names = [("a:b", "c"), ("a", "b:c"), ("a\r\nFLUSHALL '{x}\0", "é")];
    for prefix in ["one", "two"] {
        let rule = |(resource, origin)| Rule::new(resource, daily(3, 0)).for_origin(origin);
        let rules = names
            .map(rule)
            .into_iter()
            .chain([Rule::inbound(daily(4, 0))]);
        let engine = engine_of(fleet(&server.url()).key_prefix(prefix), rules);
        for (resource, origin) in names {
            assert_eq!(
                drain(|| engine.call(resource).origin(origin).enter().map(drop)),
                3
            );
        }
        assert_eq!(drain(|| engine.call("any").inbound().enter().map(drop)), 4);
    }
    let keys: Vec<String> = server.run(&["KEYS", "*"]);
    assert_eq!(keys.len(), 8);
    assert!(keys.contains(&"one:v1:1d/2:3:a:b:c".into()), "{keys:?}");
    for key in keys {
        assert!((86_000..87_000).contains(&server.run::<i64>(&["TTL", &key])));
    }
}

#[test]
fn the_last_handle_to_drop_gives_the_lease_back_and_hangs_up() {
    let server = RedisServer::start();
    let resource = engine(&server, daily(1_000, 0)).resource("r");
    for _ in 0..200 {
        eventually("a call passes", || resource.enter().ok().map(drop));
    }
    drop(resource);
    eventually("only this connection is left", || {
        let clients: String = server.run(&["CLIENT", "LIST"]);
        (clients.lines().count() == 1).then_some(())
    });
    assert_eq!(drain_r(&engine(&server, daily(1_000, 0))), 800);
}

#[test]
fn calls_do_not_allocate() {
    let server = RedisServer::start();
    let resource = engine(&server, daily(1_000, 0)).resource("r");
    drop(resource.enter());
    let calls = || (0..5_000).for_each(|_| drop(resource.enter()));
    assert_eq!(allocation_counter::measure(calls).count_total, 0);
}
