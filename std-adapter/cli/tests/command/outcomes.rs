//! Requests that are upgraded, broken off or given up.

use crate::{Folder, assert_has, call, column, decide, stored};

const NGINX: &str =
    r#"--log-format=$remote_addr $msec $request_method "$uri" "$args" $status $request_time $rest"#;

#[test]
fn real_servers_tell_a_websocket_from_a_client_that_left() {
    for (log, format) in [("nginx", NGINX), ("caddy", "--format=caddy")] {
        let log = stored(&format!("unusual/{log}.log"));
        let calls = Vec::from_iter(log.lines().take(2).map(|line| call(line, &[format])));
        assert_eq!(
            calls,
            ["/socket 127.0.0.1 ok 0", "/gone 127.0.0.1 abandoned"]
        );
    }
}

#[test]
fn each_servers_codes_are_understood() {
    let traefik = |status| {
        format!(
            r#"{{"ClientAddr":"192.0.2.1:5","DownstreamStatus":{status},"Duration":9000000,"RequestPath":"/a","StartUTC":"2025-03-01T12:00:00Z"}}"#
        )
    };
    let envoy = |method, status| {
        format!(
            r#"[2025-03-01T12:00:00Z] "{method} /a HTTP/2" {status} 0 0 9 - "192.0.2.1" "-" "-" "-" "-""#
        )
    };
    let alb = |status| {
        format!(
            r#"h2 2025-03-01T12:00:00.009Z app/a/1 192.0.2.1:5 - -1 -1 -1 {status} - 0 0 "GET https://a/a HTTP/2.0" "-" - - - "-" "-" "-" 0 2025-03-01T12:00:00Z "forward""#
        )
    };
    for (line, format, outcome) in [
        (traefik(0), "traefik", "ok 0"),
        (traefik(499), "traefik", "abandoned"),
        (traefik(460), "traefik", "ok 9"),
        (envoy("GET", "0 DC"), "envoy", "abandoned"),
        (envoy("GET", "200 DC"), "envoy", "ok 9"),
        (envoy("GET", "200 UC"), "envoy", "failed 9"),
        (envoy("GET", "101 UC"), "envoy", "ok 0"),
        (envoy("CONNECT", "200 -"), "envoy", "ok 0"),
        (alb(460), "alb", "abandoned"),
        (alb(101), "alb", "ok 0"),
    ] {
        let expected = format!("/a 192.0.2.1 {outcome}");
        assert_eq!(call(&line, &["--format", format]), expected, "{line}");
    }
}

#[test]
fn a_caller_leaves_when_it_did_however_long_it_has_waited() {
    let format = ["--log-format=%{msec}t %U %s %{ms}T"];
    let rule = "resource = '/a'\nconcurrency = 1\nmax_wait = '10s'";
    let log = "1740830400000 /a 200 500\n\
               1740830400100 /a 499 200\n\
               1740830400200 /a 499 400\n\
               1740830400300 /a 200 100\n";
    let table = decide(log, rule, &format).clean();
    assert_eq!(
        column(&table, "decision"),
        ["pass", "cancel", "wait", "wait"]
    );
    assert_eq!(column(&table, "wait_ms"), ["0", "200", "300", "300"]);

    let folder = Folder::new()
        .with("log", log)
        .with("rules", format!("[[rule]]\n{rule}"));
    let report = folder.run_with("replay log --rules rules", &format).clean();
    assert_has(&report, "3 waited   75.0%  up to 300 ms; 1 of them gave up");
}
