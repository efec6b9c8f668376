//! A primary and a replica that Redis Sentinel watches.

use std::net::TcpListener;

use leapstat_std::fleet::FleetError;

use super::{
    redis_server::PASSWORD,
    replication::{start_replicable, wait_for_copy},
    *,
};

/// A primary, its replica and their sentinel, which takes a server for dead after so many milliseconds.
fn start(patience: u32) -> [RedisServer; 3] {
    let primary = start_replicable("");
    let replica = start_replicable(&format!("replicaof 127.0.0.1 {}", primary.port));
    wait_for_copy(&primary, &replica);
    let config = format!(
        "sentinel monitor Limits 127.0.0.1 {} 1\nsentinel auth-pass Limits {PASSWORD}\n\
         sentinel down-after-milliseconds Limits {patience}\nsentinel failover-timeout Limits 5000",
        primary.port
    );
    let sentinel = RedisServer::start_with(&config, &["--sentinel"]);
    eventually("the sentinel knows of the replica", || {
        sentinel.info("master0").contains("slaves=1").then_some(())
    });
    [primary, replica, sentinel]
}

#[test]
fn after_a_planned_failover_nobody_counts_on_the_old_primary() {
    let [primary, replica, sentinel] = start(60_000);
    let start = || {
        let fleet = Fleet::sentinel([sentinel.url()], format!("redis://:{PASSWORD}@Limits"));
        engine_of(
            fleet.unwrap().timeout(Duration::from_secs(60)),
            per_tenant(daily(20, 0)),
        )
    };
    let old = start();
    spend(&old, "ann", 5);
    wait_for_copy(&primary, &replica);
    // Otherwise the sentinel would end the old primary's writes itself, some seconds later.
    primary.run::<()>(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]);
    eventually("the failover starts", || {
        sentinel
            .try_run::<()>(&["SENTINEL", "FAILOVER", "Limits"])
            .ok()
    });
    eventually("the instance has moved", || {
        let clients: String = primary.run(&["CLIENT", "LIST"]);
        let has_moved = !["evalsha", "scan", "script", "hget"]
            .iter()
            .any(|it| clients.contains(it));
        (has_moved && replica.info("role") == "master").then_some(())
    });
    assert_eq!(primary.info("role"), "master");
    assert_eq!(
        [&start(), &old].map(|engine| drain_as(engine, "ann")),
        [15, 0]
    );
}

#[test]
fn counts_survive_a_killed_primary_though_the_first_sentinel_is_silent() {
    let [mut primary, replica, sentinel] = start(1_500);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("redis://{}", silent.local_addr().unwrap());
    let fleet = |sentinels: &[&str]| {
        Fleet::sentinel(sentinels, format!("redis://:{PASSWORD}@Limits/3")).unwrap()
    };
    let first = engine_of(
        fleet(&[&silent_url, &sentinel.url()]),
        per_tenant(daily(100, 0)),
    );
    let patient = |fleet: Fleet| fleet.timeout(Duration::from_secs(60));
    let second = engine_of(
        patient(fleet(&[&sentinel.url()])),
        per_tenant(daily(100, 0)),
    );

    assert_eq!(remaining(&first, "ann"), 100);
    drop(first);
    spend(&second, "ann", 40);
    assert_eq!(remaining(&second, "ann"), 60);
    wait_for_copy(&primary, &replica);
    primary.kill();
    assert_eq!(remaining(&second, "ann"), 60);
    assert_eq!(replica.info("role"), "master");
    assert!(replica.info("db3").starts_with("keys="));
    assert_eq!(drain_as(&second, "ann"), 60);
}

#[test]
fn a_list_without_sentinels_is_refused() {
    let fleet = Fleet::sentinel([""; 0], "redis://name");
    assert!(matches!(fleet, Err(FleetError::Url(_))));
}
