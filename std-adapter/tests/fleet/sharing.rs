//! While the server is up.

use std::thread;

use leapstat_std::{Policy, Retry, rules::InvalidRule};

use super::*;

#[test]
fn racing_threads_of_three_engines_admit_exactly_the_limit() {
    let server = RedisServer::start();
    let rate = daily(20_000, 0);
    let engines = [(); 3].map(|()| engine(&server, rate));
    let passed: u32 = thread::scope(|scope| {
        let twice = engines.iter().chain(&engines);
        let threads: Vec<_> = twice.map(|each| scope.spawn(|| drain_r(each))).collect();
        threads.into_iter().map(|each| each.join().unwrap()).sum()
    });
    assert_eq!(passed, 20_000);
}

#[test]
fn the_first_call_after_set_rules_is_shared() {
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
        assert_eq!(
            engine
                .call("r")
                .origin("banned")
                .enter()
                .unwrap_err()
                .rule(),
            1
        );
    }
    assert_eq!(drain_r(&engine), 50);
}

#[test]
fn a_heavy_call_is_not_kept_out_by_its_own_instances_lease() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(1_000, 0));
    (0..10).for_each(|_| engine.enter("r").unwrap().finish());
    assert!(engine.call("r").weighing(990).enter().is_ok());
}

#[test]
fn a_call_that_will_not_wait_passes_only_on_a_lease_which_a_busy_key_gets() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(10_000, 10_000));
    let hasty = || engine.call("r").within(Duration::ZERO).enter().map(drop);
    assert_eq!(hasty().unwrap_err().retry(), Retry::Unknown);
    eventually("it has a lease", || hasty().ok());
    server.run::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    assert_eq!(hasty(), Ok(()));
    let short = engine
        .call("r")
        .weighing(500)
        .within(Duration::from_millis(20));
    assert_eq!(
        short
            .clone()
            .patient()
            .enter_blocking()
            .unwrap_err()
            .retry(),
        Retry::Unknown
    );
    assert_eq!(short.enter().unwrap_err().retry(), Retry::Unknown);
    server.run::<()>(&["CLIENT", "UNPAUSE"]);
    engine.leave_fleet().unwrap();
    assert_eq!(drain_r(&super::engine(&server, daily(10_000, 0))), 9_998);
}

#[test]
fn patient_calls_wait_for_the_fleets_room() {
    let server = RedisServer::start();
    let rate = FleetRate::new(Rate::new(4, Duration::from_millis(100)), 0);
    let engines = [(); 2].map(|()| engine(&server, rate));
    let wait = |engine: &Engine| engine.resource("r").wait_blocking().is_ok();
    thread::scope(|scope| {
        let threads = Vec::from_iter(
            engines
                .iter()
                .cycle()
                .take(20)
                .map(|it| scope.spawn(move || wait(it))),
        );
        assert!(threads.into_iter().all(|thread| thread.join().unwrap()));
    });
}

#[test]
fn a_shadow_delays_nobody_and_counts_what_the_server_refuses() {
    let server = RedisServer::start();
    let engine = engine_of(fleet(&server.url()), [Rule::new("r", daily(3, 0)).shadow()]);
    server.run::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    (0..10).for_each(|_| engine.enter("r").unwrap().finish());
    server.run::<()>(&["CLIENT", "UNPAUSE"]);
    engine.leave_fleet().unwrap();
    assert_eq!(engine.rule_stats()[0].refused(), 7);
}

#[test]
fn a_flushed_script_is_loaded_again() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(5, 0));
    server.run::<()>(&["SCRIPT", "FLUSH"]);
    assert!(engine.enter("r").is_ok());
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
fn names_and_prefixes_keep_budgets_apart() {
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
    let keys: Vec<String> = server.run(&["KEYS", "*:v1:*"]);
    assert_eq!(keys.len(), 8);
    assert!(keys.contains(&"one:v1:1d/2:3:a:b:c".into()), "{keys:?}");
}

#[test]
fn the_last_handle_to_drop_gives_the_lease_back_and_hangs_up() {
    let server = RedisServer::start();
    let resource = engine(&server, daily(1_000, 0)).resource("r");
    for _ in 0..200 {
        resource.enter().unwrap().finish();
    }
    drop(resource);
    eventually("only this connection is left", || {
        let clients: String = server.run(&["CLIENT", "LIST"]);
        (clients.lines().count() == 1).then_some(())
    });
    assert_eq!(drain_r(&engine(&server, daily(1_000, 0))), 800);
}

#[test]
fn calls_on_a_lease_do_not_allocate() {
    let server = RedisServer::start();
    let resource = engine(&server, daily(1_000_000, 0)).resource("r");
    (0..5_000).for_each(|_| resource.enter().unwrap().finish());
    let calls = || (0..100).for_each(|_| resource.enter().unwrap().finish());
    // Those that have it renewed may.
    eventually("none allocates", || {
        (allocation_counter::measure(calls).count_total == 0).then_some(())
    });
}

#[test]
fn a_short_windows_ledger_has_a_time_to_live() {
    let server = RedisServer::start();
    engine(&server, FleetRate::new(Rate::per_minute(5), 0))
        .enter("r")
        .unwrap()
        .finish();
    assert!((1..=122).contains(&server.run::<i64>(&["TTL", "leapstat:v1:1m/2:1:r:"])));
}

#[tokio::test]
async fn a_key_that_holds_something_else_spoils_no_other_in_its_round_trip() {
    let server = RedisServer::start();
    server.run::<()>(&["SET", "leapstat:v1:1d/2:1:a:", "not a ledger"]);
    let engine = engine_of(
        fleet(&server.url()),
        ["a", "b", "c"].map(|name| Rule::new(name, daily(5, 1))),
    );
    let passes = async |name| engine.call(name).enter_async().await.is_ok();
    let passed = futures_util::future::join_all(["a", "a", "b", "b", "c", "c"].map(passes)).await;
    assert_eq!(
        (passed[0] != passed[1], &passed[2..]),
        (true, &[true; 4][..])
    );
    assert_eq!(engine.fleet_status(), FleetStatus::Shared);
}
