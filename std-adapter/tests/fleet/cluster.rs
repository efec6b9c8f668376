//! A Redis Cluster of three primaries, each with a replica.

use leapstat_std::fleet::FleetError;

use super::{
    redis_server::PASSWORD,
    replication::{Cluster, id_of},
    *,
};

fn engine_on(urls: &[String]) -> Engine {
    let fleet = Fleet::cluster(urls)
        .unwrap()
        .timeout(Duration::from_secs(60));
    engine_of(
        fleet.interval(Duration::from_millis(10)),
        per_tenant(daily(20, 0)),
    )
}

fn tenants() -> Vec<String> {
    (0..30).map(|number| format!("tenant {number}")).collect()
}

/// Moves a key's slot as a resharding does, and calls `midway` when the key has gone ahead.
fn move_slot(key: &str, [from, to]: [&RedisServer; 2], midway: impl FnOnce()) {
    let slot = from.run::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
    to.run::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id_of(from)]);
    from.run::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id_of(to)]);
    let port = to.port.to_string();
    from.run::<()>(&[
        "MIGRATE",
        "127.0.0.1",
        &port,
        key,
        "0",
        "60000",
        "AUTH",
        PASSWORD,
    ]);
    midway();
    for node in [to, from] {
        node.run::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &id_of(to)]);
    }
}

#[test]
fn counts_spread_over_the_primaries_and_survive_a_resharding_and_a_failover() {
    let mut cluster = Cluster::start();
    let wrong = engine_on(&[cluster.urls()[0].replace(PASSWORD, "hunter2")]);
    let refused = FleetStatus::Local(FleetError::Authentication);
    assert_eq!(wrong.fleet_status(), refused);

    let [first, second] = [(); 2].map(|()| engine_on(&cluster.urls()));
    let tenants = tenants();
    // With a local limit of 0, a call that fell back would be refused.
    let call_all = |engine, left| {
        for tenant in &tenants {
            enter_as(engine, tenant).unwrap();
            assert_eq!(remaining(engine, tenant), left);
        }
    };
    call_all(&first, 19);
    let keys = |node: &RedisServer| node.run::<Vec<String>>(&["KEYS", "*:1d/2:*"]);
    let [from, to, _] = &cluster.primaries;
    assert!(cluster.primaries.iter().all(|node| keys(node).len() >= 3));

    move_slot(&keys(from)[0], [from, to], || {
        // As a new primary would, it has no script.
        to.run::<()>(&["SCRIPT", "FLUSH"]);
        call_all(&first, 18);
    });
    call_all(&first, 17);
    call_all(&second, 16);

    cluster.wait_for_copies();
    cluster.primaries[0].kill();
    for tenant in &tenants {
        assert_eq!([&first, &second].map(|it| remaining(it, tenant)), [16; 2]);
    }
    assert_eq!(cluster.replicas[0].info("role"), "master");
    wait_for(&first, |status| *status == FleetStatus::Shared);
}

#[test]
fn a_dead_primary_sends_only_its_own_keys_to_the_local_limit_and_a_hung_replica_none() {
    let mut cluster = Cluster::start();
    for node in cluster.nodes() {
        node.run::<()>(&["CONFIG", "SET", "cluster-node-timeout", "600000"]);
    }
    cluster.replicas[1].run::<()>(&["CLIENT", "PAUSE", "600000", "ALL"]);
    let (engine, tenants) = (engine_on(&cluster.urls()), tenants());
    assert_eq!(engine.fleet_status(), FleetStatus::Shared);
    let passed = || {
        tenants
            .iter()
            .filter(|it| enter_as(&engine, it).is_ok())
            .count()
    };
    assert_eq!(passed(), 30);

    let lost: Vec<String> = cluster.primaries[0].run(&["KEYS", "*:1d/2:*"]);
    cluster.primaries[0].kill();
    assert_eq!(passed(), 30 - lost.len());
    assert!(matches!(
        engine.fleet_status(),
        FleetStatus::Partial(FleetError::Connection(_))
    ));
}

#[test]
fn a_dead_cluster_is_reported_without_its_addresses() {
    let mut server = RedisServer::start();
    server.kill();
    let status = format!("{:?}", engine_on(&[server.url()]).fleet_status());
    assert!(
        status.contains("Connection") && !status.contains("127.0"),
        "{status}"
    );
    assert!(matches!(Fleet::cluster([""; 0]), Err(FleetError::Url(_))));
}
