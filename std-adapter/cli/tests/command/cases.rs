//! The small files under `../logs/cases`, each of which is easy to misread.

use crate::{Folder, Run, assert_has, column};

const HOST_FIRST: &str =
    r#"$host - $remote_addr - $remote_user [$time_local] "$request" $status $bytes_sent"#;
const FORWARDED: &str = r#"%{X-Forwarded-For}i %l %u %t "%r" %>s %b"#;

fn replay(log: &str, options: &[&str]) -> Run {
    let folder = Folder::new()
        .with_log("log", &format!("cases/{log}.log"))
        .with_log("rules.toml", "cases/rules.toml");
    folder.run_with("replay log --rules rules.toml --decisions -", options)
}

#[test]
fn the_second_request_is_refused() {
    for (log, options) in [
        ("route", &[][..]),
        ("ipv6", &[]),
        ("mapped-and-port", &[]),
        ("request-forms", &[]),
        ("vhost", &[]),
        ("caddy", &["--format", "caddy"]),
        ("host-then-dash", &["--log-format", HOST_FIRST]),
        ("forwarded-list", &["--log-format", FORWARDED]),
        (
            "forwarded-list",
            &["--log-format", FORWARDED, "--proxies=2"],
        ),
    ] {
        let table = replay(log, options).clean();
        assert_eq!(column(&table, "decision"), ["pass", "block"], "{log}");
    }
}

#[test]
fn a_format_that_was_not_named_gets_the_option_to_try() {
    replay("host-then-dash", &[]).fails("--log-format");
    replay("forwarded-list", &[]).fails("--log-format");
    replay("caddy", &[]).fails("try --format caddy");
    replay("caddy", &["--format=traefik"]).fails("try --format caddy");
    replay("route", &["--format=envoy"]).fails("try --format log");
}

fn replay_under(rules: &str, log: &str, format: &str) -> Run {
    let folder = Folder::new()
        .with_log("log", &format!("cases/{log}.log"))
        .with_log("rules.toml", &format!("cases/{rules}.toml"));
    folder.run(&format!(
        "replay log --rules rules.toml --decisions - --format {format}"
    ))
}

#[test]
fn each_log_gets_the_decisions_that_a_server_would_make() {
    for (log, rules, format, second) in [
        ("istio-one-more-field", "one-at-once", "envoy", "pass"),
        ("istio", "one-at-once", "envoy", "pass"),
        ("caddy-websocket", "one-at-once", "caddy", "pass"),
        ("traefik-behind-proxy", "one-a-minute", "traefik", "pass"),
        ("wrong-passwords", "failed-logins", "log", "block"),
        ("docker-wrapped", "one-a-minute", "log", "block"),
        ("kubernetes-wrapped", "one-a-minute", "log", "block"),
        ("vhost-without-port", "one-a-minute", "log", "block"),
        ("haproxy", "one-a-minute", "haproxy", "block"),
        ("w3c", "one-a-minute", "w3c", "block"),
    ] {
        let table = replay_under(rules, log, format).clean();
        assert_eq!(column(&table, "decision"), ["pass", second], "{log}");
    }
    replay_under("one-per-token", "caddy-redacted", "caddy")
        .fails(r#"the log hides the key "header:authorization""#);
}

#[test]
fn each_rule_file_loads_or_names_its_fault() {
    let check = |option: &str, name: &str| {
        let folder = Folder::new().with_log(name, &format!("cases/{name}"));
        folder.run(&format!("check {option} {name}"))
    };
    let param = check("--sentinel-param", "dashboard-param.json").clean();
    assert_has(&param, "\"item\"");
    assert_has(&param, "3 per second");
    let authority = check("--sentinel-authority", "dashboard-authority.json").warns("allow list");
    assert_has(&authority, "\"web\"");
    check("--sentinel-flow", "paced-regex-flow.json")
        .fails(r#"("/u/.*"): `controlBehavior`: Sentinel drops"#);

    let run = check("--rules", "no-break-space.toml");
    assert_has(&run.stderr, "line 2: ");
    run.fails("has a no-break space");
}
