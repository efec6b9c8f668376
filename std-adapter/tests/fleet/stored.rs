//! What servers keep from one release to the next: the names of keys, and their ledgers.

use leapstat_std::{
    Window,
    rules::{Counts, Pattern},
};

use super::*;

const KEY: &str = "leapstat:v1:1d/2:1:r:";

/// An instance of the first release reports 300 calls under 1,000 a day, and leases 130.
fn first_release(server: &RedisServer) -> redis::RedisResult<()> {
    let mut command = redis::cmd("EVAL");
    command
        .arg((include_str!("released/exchange-1.lua"), 1, KEY, "released"))
        .arg((DAY.as_micros() / 2, 2, 1, 10))
        .arg((1, 1_000, 3_600_000_000_u32, 300, 300, 0, 100, 1, 0, 0));
    command.exec(&mut server.connect()?)
}

/// An instance of the second reports 300 calls under `key`, and leases 10.
fn second_release(
    server: &RedisServer,
    key: &str,
    bucket: Duration,
    buckets: u32,
) -> redis::RedisResult<()> {
    let shape = [bucket.as_micros() as f64, buckets.into(), 1., 10., 1e6];
    let report = [
        2., 1e3, 3.6e9, 300., 300., 0., 0., 100., 1., 10., 0., 0., 0., 0., 0.,
    ];
    let numbers = Vec::from_iter(
        shape
            .iter()
            .chain(&report)
            .flat_map(|number| number.to_le_bytes()),
    );
    let mut command = redis::cmd("EVAL");
    command
        .arg((include_str!("released/exchange-2.lua"), 1, key, "released"))
        .arg(numbers);
    command.exec(&mut server.connect()?)
}

#[test]
fn counts_of_the_first_release_carry_over_and_its_instances_cannot_spoil_them() {
    let server = RedisServer::start();
    first_release(&server).unwrap();
    assert_eq!(drain_r(&engine(&server, daily(1_000, 0))), 570);
    assert_eq!(
        [server.run::<i64>(&["TTL", KEY]), server.run(&["HLEN", KEY])],
        [-1, 1]
    );
    assert!(first_release(&server).is_err());
    assert_eq!(drain_r(&engine(&server, daily(1_000, 0))), 0);
}

#[test]
fn counts_of_the_second_release_carry_over_in_every_kind_of_window() {
    let (server, half) = (RedisServer::start(), Duration::from_secs(43_200));
    let strict = FleetRate::new(Rate::over(1_000, Window::new(DAY, 2)).strict(), 0);
    for (rate, key, bucket, buckets) in [
        (
            daily(1_000, 0),
            "leapstat:v2:1d/2:a94d78c4bab19c3211b9f55cf9fd81e2",
            half,
            2,
        ),
        (
            strict,
            "leapstat:v2:1d/2/strict:a94d78c4bab19c3211b9f55cf9fd81e2",
            half,
            3,
        ),
        (
            FleetRate::per_month(1_000, 0),
            "leapstat:v2:month:a94d78c4bab19c3211b9f55cf9fd81e2",
            Duration::ZERO,
            1,
        ),
    ] {
        second_release(&server, key, bucket, buckets).unwrap();
        assert_eq!(
            remaining(&engine_of(fleet(&server.url()), per_tenant(rate)), "ann"),
            690,
            "{key}"
        );
        assert!(second_release(&server, key, bucket, buckets).is_err());
    }
}

/// It has 300 booked, and a lease of 10 that has lapsed.
#[test]
fn a_ledger_of_version_3_opens_whole() {
    let (server, mut command) = (RedisServer::start(), redis::cmd("HSET"));
    command
        .arg((KEY, "ledger"))
        .arg(&include_bytes!("released/ledger-3.bin")[..]);
    command.exec(&mut server.connect().unwrap()).unwrap();
    assert_eq!(drain_r(&engine(&server, daily(1_000, 0))), 690);
}

#[test]
fn the_names_of_keys_never_change() {
    let server = RedisServer::start();
    let by_conditions = Rule::new("r", FleetRate::per_month(9, 0))
        .for_each_origin()
        .per("tenant")
        .when("plan", [Pattern::prefix("t"), "free".into()])
        .unless("origin", [Pattern::network("10.0.0.0/8").unwrap()])
        .counting(Counts::Calls);
    let [by_name] = per_tenant(daily(9, 0));
    let strict = FleetRate::new(Rate::per_minute(9).strict(), 0);
    let shadow = Rule::new("r", strict).for_origin("web").shadow();
    let plain = Rule::new("r", FleetRate::per_month(9, 0));
    let engine = engine_of(
        fleet(&server.url()),
        [by_name, by_conditions, shadow, plain],
    );
    let keys = [("tenant", "ann"), ("plan", "free")];
    drop(engine.call("r").origin("web").keys(&keys).enter().unwrap());
    engine.leave_fleet().unwrap();

    let mut keys: Vec<String> = server.run(&["KEYS", "*"]);
    keys.retain(|key| !key.contains("probe"));
    keys.sort();
    let expected = [
        "leapstat:v1:month:1:r:",
        "leapstat:v2:1d/2:a94d78c4bab19c3211b9f55cf9fd81e2",
        "leapstat:v2:1m/2/strict:0dccc6ff6eaddead1486d36f581cde1f",
        "leapstat:v2:month:fc951948a9c4e9459de253c68c45d00c",
    ];
    assert_eq!(keys, expected);
}
