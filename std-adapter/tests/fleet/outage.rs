//! While the server is down, slow or unwilling.

use leapstat_std::fleet::FleetError;

use super::{redis_server::PASSWORD, *};

fn is_shared(status: &FleetStatus) -> bool {
    *status == FleetStatus::Shared
}

fn is_unreachable(status: &FleetStatus) -> bool {
    matches!(status, FleetStatus::Local(FleetError::Connection(_)))
}

#[test]
fn a_killed_server_means_the_local_limit_and_a_restarted_one_learns_the_count() {
    let mut server = RedisServer::start();
    let engine = engine(&server, daily(100, 30));
    (0..10).for_each(|_| engine.enter("r").unwrap().finish());
    server.kill();
    wait_for(&engine, is_unreachable);
    assert_eq!(drain_r(&engine), 20);
    server.restart();
    wait_for(&engine, is_shared);
    assert_eq!(drain_r(&engine), 70);
}

#[test]
fn an_engine_starts_without_its_server() {
    let mut server = RedisServer::start();
    server.kill();
    let engine = engine(&server, daily(100, 30));
    assert!(is_unreachable(&engine.fleet_status()));
    assert_eq!(drain_r(&engine), 30);
    engine.set_rules([Rule::new("r", daily(100, 35))]).unwrap();
    assert_eq!(drain_r(&engine), 5);
    server.restart();
    wait_for(&engine, is_shared);
    assert_eq!(drain_r(&engine), 65);
}

#[test]
fn a_server_that_does_not_answer_means_the_local_limit() {
    let server = RedisServer::start();
    server.run::<()>(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    let impatient = fleet(&server.url()).timeout(Duration::from_millis(300));
    let engine = engine_of(impatient, [Rule::new("r", daily(100, 30))]);
    wait_for(&engine, |status| {
        *status == FleetStatus::Local(FleetError::Timeout)
    });
    assert_eq!(drain_r(&engine), 30);
    server.run::<()>(&["CLIENT", "UNPAUSE"]);
    wait_for(&engine, is_shared);
}

#[test]
fn a_server_error_is_reported_by_its_code() {
    let server = RedisServer::start();
    let engine = engine(&server, daily(100, 30));
    server.run::<()>(&["ACL", "SETUSER", "default", "-evalsha"]);
    let refused = FleetStatus::Local(FleetError::Server("NOPERM".into()));
    wait_for(&engine, |status| *status == refused);
    server.run::<()>(&["ACL", "SETUSER", "default", "+evalsha"]);
    wait_for(&engine, is_shared);
}

#[test]
fn the_commands_in_the_manual_are_enough() {
    let server = RedisServer::start();
    let manual = include_str!("../../../docs/fleet.md");
    let line = manual.lines().find(|line| line.starts_with("ACL SETUSER"));
    server.run::<()>(&line.unwrap().split(' ').collect::<Vec<_>>());
    let url = (server.url() + "/2").replace(&format!(":{PASSWORD}"), "limits:secret");
    let start = |prefix| engine_of(fleet(&url).key_prefix(prefix), per_tenant(daily(100, 0)));
    assert!(manual.contains(r#".key_prefix("shop")"#));
    let engine = start("shop");
    assert_eq!(engine.fleet_status(), FleetStatus::Shared);
    assert_eq!(drain_as(&engine, "ann"), 100);
    engine.rule("daily").reset(&[("tenant", "ann")]).unwrap();
    engine.leave_fleet().unwrap();

    let refused = FleetStatus::Local(FleetError::Server("NOPERM".into()));
    assert_eq!(start("another").fleet_status(), refused);
    for right in ["select", "time"] {
        server.run::<()>(&["ACL", "SETUSER", "limits", &format!("-{right}")]);
        assert_eq!(start("shop").fleet_status(), refused, "without {right}");
        server.run::<()>(&["ACL", "SETUSER", "limits", &format!("+{right}")]);
    }
}

#[test]
fn keys_have_the_local_limit_while_the_server_is_away_and_are_booked_when_it_is_back() {
    let mut server = RedisServer::start();
    let engine = engine_of(fleet(&server.url()), per_tenant(daily(100, 5)));
    spend(&engine, "old", 3);
    server.kill();
    wait_for(&engine, is_unreachable);
    assert_eq!(["old", "new"].map(|name| drain_as(&engine, name)), [2, 5]);
    let reset = engine.rule("daily").reset(&[("tenant", "old")]);
    assert_eq!(reset, Err(leapstat_std::ControlError::Unreachable));
    server.restart();
    assert_eq!(["old", "new"].map(|name| remaining(&engine, name)), [95; 2]);
    assert_eq!(drain_as(&engine, "new"), 95);
}

#[test]
fn leaving_says_if_the_server_has_not_heard() {
    let mut server = RedisServer::start();
    let engine = engine(&server, daily(100, 30));
    server.kill();
    engine.enter("r").unwrap().finish();
    assert!(matches!(
        engine.leave_fleet(),
        Err(FleetError::Connection(_))
    ));
}

#[test]
fn a_wrong_or_missing_password_is_reported_and_never_shown() {
    let server = RedisServer::start();
    for (credentials, options) in [
        (":hunter2@", ""),
        (":hunter2@", "?protocol=resp3"),
        ("", ""),
    ] {
        let url = server.url().replace(&format!(":{PASSWORD}@"), credentials) + options;
        let engine = engine_of(fleet(&url), [Rule::new("r", daily(1, 1))]);
        assert_eq!(
            engine.fleet_status(),
            FleetStatus::Local(FleetError::Authentication)
        );
        assert!(!format!("{:?} {engine:?}", fleet(&url)).contains("hunter2"));
    }
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for (url, cause) in [
        ("hunter2", "did not parse"),
        ("http://:hunter2@127.0.0.1", "did not parse"),
        ("redis://:hunter2@127.0.0.1/hunter2", "database number"),
        ("redis://127.0.0.1?protocol=hunter2", "protocol version"),
    ] {
        let error = Fleet::new(url).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains(cause) && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}
