//! A server that is short of memory, and ledgers that count no more.

use super::*;

/// Fills the server many times over with what a cache would store.
fn crowd(server: &RedisServer) {
    let mut pipeline = redis::pipe();
    for number in 0..3_000 {
        pipeline.set_ex(format!("page:{number}"), "x".repeat(10_000), 3_600);
    }
    pipeline.exec(&mut server.connect().unwrap()).unwrap();
    assert_ne!(server.info("evicted_keys"), "0");
}

fn evicting(policy: &str) -> RedisServer {
    RedisServer::start_with(&format!("maxmemory 8mb\nmaxmemory-policy {policy}"), &[])
}

#[test]
fn long_quotas_survive_the_volatile_policies() {
    for policy in [
        "volatile-lru",
        "volatile-lfu",
        "volatile-random",
        "volatile-ttl",
    ] {
        let server = evicting(policy);
        let start = || {
            engine_of(
                fleet(&server.url()),
                per_tenant(FleetRate::per_month(20, 0)),
            )
        };
        assert_eq!(
            (drain_as(&start(), "ann"), start().fleet_status()),
            (20, FleetStatus::Shared)
        );
        crowd(&server);
        assert_eq!(drain_as(&start(), "ann"), 0, "{policy}");
    }
}

#[test]
fn the_status_says_when_counts_can_be_evicted() {
    let status = |server: &RedisServer| engine(server, daily(5, 0)).fleet_status();
    assert_eq!(status(&evicting("allkeys-lru")), FleetStatus::Evictable);
    assert_eq!(status(&evicting("noeviction")), FleetStatus::Shared);

    // Nothing would delete its ledgers, so they get a time to live.
    let server = evicting("volatile-lru");
    server.run::<()>(&["ACL", "SETUSER", "default", "-scan"]);
    assert_eq!(status(&server), FleetStatus::Evictable);
    assert_eq!(drain_r(&engine(&server, daily(5, 0))), 5);
    assert!(server.run::<i64>(&["TTL", "leapstat:v1:1d/2:1:r:"]) > 86_400);
}

#[test]
fn ledgers_that_count_no_more_go_away_and_others_stay() {
    let server = RedisServer::start();
    let start = |prefix| {
        engine_of(
            fleet(&server.url()).key_prefix(prefix),
            per_tenant(daily(5, 0)),
        )
    };
    for engine in ["s[ho]p*", "shop"].map(start) {
        for tenant in (0..300).map(|number| number.to_string()) {
            enter_as(&engine, &tenant).unwrap();
        }
        for tenant in (10..300).map(|number| number.to_string()) {
            engine.rule("daily").reset(&[("tenant", &tenant)]).unwrap();
        }
    }
    let count = |start: &str| {
        let keys: Vec<String> = server.run(&["KEYS", "*:1d/2:*"]);
        keys.iter().filter(|key| key.starts_with(start)).count()
    };
    let others = count("shop");
    assert!(others > 10);
    eventually("new instances have swept them out", || {
        drop(start("s[ho]p*"));
        (count("s[ho]p*") == 10).then_some(())
    });
    assert_eq!(
        (count("shop"), remaining(&start("s[ho]p*"), "0")),
        (others, 4)
    );
}
