//! One traffic through the real layer, and its log through a replay.

use std::{
    collections::BTreeSet,
    future::poll_fn,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use axum::{
    Extension, Router,
    body::{self, Body},
    extract::ConnectInfo,
    http::{Request, StatusCode},
    routing::any,
};
use chrono::DateTime;
use fastrand::Rng;
use leapstat_std::{Clock, Engine, Instant, ManualClock, Refusal, middleware::LimitLayer, rules};
use tower::ServiceExt;

use crate::{Folder, column};

const RULES: &str = r#"rule = [
    { name = "client", resource = "/users/{id}", each_origin = true, rate = "3/s" },
    { name = "places", resource = "/files/{*rest}", concurrency = 2 },
    { name = "errors", resource = "/search", error_ratio = "40%", open_time = "1s" },
    { name = "slow", resource = "/users/me", slow_ratio = "50%", slower_than = "150ms", open_time = "1s" },
    { name = "writes", inbound = true, when = { method = "POST" }, per = "host", rate = "4/s" },
    { name = "pages", inbound = true, per = "query:page", missing = "skip", rate = "6/s" },
    { name = "guesses", resource = "/users/{id}", per = "query:page", counts = "failures", rate = "2/s", limit_by = { method = { POST = 1 } } },
    { name = "secret", inbound = true, when = { path = { prefix = "/files/secret/" } }, deny = true },
]"#;

const ROUTES: [&str; 4] = ["/users/{id}", "/users/me", "/files/{*rest}", "/search"];
const PATHS: [&str; 7] = [
    "/users/7",
    "/users/8",
    "/users/me",
    "/files/a/b",
    "/files/a/../%73ecret/b",
    "/search",
    "/search",
];
const QUERIES: [&str; 4] = ["", "", "?page=1", "?a=b&page=%31"];
const CLIENTS: [&str; 5] = [
    "192.0.2.1",
    "::ffff:192.0.2.1",
    "192.0.2.2",
    "2001:db8::1",
    "2001:db8::2",
];
const HOSTS: [&str; 3] = ["shop.example", "SHOP.example:443", "www.example"];

/// A request and its answer. Times are in Unix milliseconds.
#[derive(Clone)]
struct Exchange {
    start: u64,
    end: u64,
    client: &'static str,
    method: &'static str,
    host: &'static str,
    uri: String,
    status: u16,
    /// The name of the rule that refused it, if one did.
    rule: String,
}

/// With the answers that the handler would give.
fn traffic() -> Vec<Exchange> {
    let (mut rng, mut start) = (Rng::with_seed(7), 1_740_830_400_000);
    let request = |_| {
        start += rng.u64(1..40);
        Exchange {
            start,
            end: start + rng.u64(1..300),
            client: rng.choice(CLIENTS).unwrap(),
            method: rng.choice(["GET", "GET", "GET", "POST"]).unwrap(),
            host: rng.choice(HOSTS).unwrap(),
            uri: [rng.choice(PATHS).unwrap(), rng.choice(QUERIES).unwrap()].concat(),
            status: rng.choice([200, 404, 500]).unwrap(),
            rule: String::new(),
        }
    };
    (0..1_500).map(request).collect()
}

/// In the order in which the requests ended, as a server logs them.
fn serve(traffic: Vec<Exchange>) -> Vec<Exchange> {
    let clock = Arc::new(ManualClock::new());
    clock.set(Instant::from_millis(traffic[0].start));
    let engine = Engine::builder().clock(clock.clone()).build();
    engine.set_rules(rules::from_toml(RULES).unwrap()).unwrap();
    let handlers_clock = clock.clone();
    let handler = any(move |Extension(it): Extension<Exchange>| {
        let (clock, status) = (
            handlers_clock.clone(),
            StatusCode::from_u16(it.status).unwrap(),
        );
        poll_fn(move |_| {
            if clock.now().as_millis() < it.end {
                Poll::Pending
            } else {
                Poll::Ready(status)
            }
        })
    });
    let app = (ROUTES.iter())
        .fold(Router::new(), |app, route| {
            app.route(route, handler.clone())
        })
        .layer(LimitLayer::axum(&engine).origin_behind_proxies(1));

    let exchange = async |sent: &Exchange| {
        let request = Request::builder()
            .method(sent.method)
            .uri(&sent.uri)
            .header("host", sent.host)
            .header("x-forwarded-for", format!("203.0.113.9, {}", sent.client))
            .extension(ConnectInfo(SocketAddr::from(([10, 0, 0, 1], 5))))
            .extension(sent.clone());
        let response = app.clone().oneshot(request.body(Body::empty()).unwrap());
        let (head, body) = response.await.unwrap().into_parts();
        body::to_bytes(body, usize::MAX).await.unwrap();
        let refusal = head.extensions.get::<Refusal>();
        Exchange {
            end: clock.now().as_millis(),
            status: head.status.as_u16(),
            rule: refusal
                .and_then(|&it| engine.rule_name(it))
                .unwrap_or_default(),
            ..sent.clone()
        }
    };
    let times: BTreeSet<_> = traffic.iter().flat_map(|it| [it.start, it.end]).collect();
    let (mut running, mut log) = (Vec::<Pin<Box<_>>>::new(), Vec::new());
    let mut arrivals = traffic.iter().peekable();
    for time in times {
        clock.set(Instant::from_millis(time));
        running.extend(
            arrivals
                .next_if(|it| it.start == time)
                .map(|it| Box::pin(exchange(it))),
        );
        running.retain_mut(|it| {
            let answer = it.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            answer.map(|ended| log.push(ended)).is_pending()
        });
    }
    assert_eq!(log.len(), traffic.len());
    log
}

fn line(format: &str, exchange: &Exchange) -> String {
    let Exchange {
        start,
        end,
        client,
        method,
        host,
        uri,
        status,
        ..
    } = exchange;
    let iso = |time| {
        DateTime::from_timestamp_millis(time as i64)
            .unwrap()
            .format("%FT%T%.3fZ")
    };
    let seconds = |millis| format!("{}.{:03}", millis / 1_000, millis % 1_000);
    let (started, ended, millis) = (iso(*start), iso(*end), end - start);
    let (stamp, took) = (seconds(*end), seconds(millis));
    let (list, request) = (
        format!("203.0.113.9, {client}"),
        format!("{method} {uri} HTTP/1.1"),
    );
    match format {
        "nginx" => format!(r#"10.0.0.1 {stamp} {host} "{request}" {status} {list} {took}"#),
        "apache" => format!(r#"10.0.0.1 {start} {host} "{request}" {status} {list} {millis}000"#),
        "caddy" => format!(
            r#"{{"ts":{stamp},"request":{{"remote_ip":"10.0.0.1","method":"{method}","host":"{host}","uri":"{uri}","headers":{{"X-Forwarded-For":["{list}"]}}}},"duration":{took},"status":{status}}}"#
        ),
        "traefik" => format!(
            r#"{{"ClientAddr":"10.0.0.1:5","ClientHost":"{list}","DownstreamStatus":{status},"Duration":{},"RequestHost":"{host}","RequestMethod":"{method}","RequestPath":"{uri}","StartUTC":"{started}"}}"#,
            millis * 1_000_000
        ),
        "json" => format!(
            r#"{{"at":"{ended}","ms":{millis},"via":"{list}","line":"{request}","host":"{host}","code":{status}}}"#
        ),
        "envoy" => format!(
            r#"[{started}] "{request}" {status} - 0 0 {millis} - "{list}" "-" "-" "{host}" "-""#
        ),
        "alb" => format!(
            r#"https {ended} app/a/1 {client}:5 - 0.000 {took} 0.000 {status} - 0 0 "{method} https://{host}{uri} HTTP/1.1" "-" - - - "-" "-" "-" 0 {started} "forward""#
        ),
        _ => unreachable!(),
    }
}

#[test]
fn a_replay_of_the_log_decides_as_the_layer_did() {
    const NGINX: &str = r#"--log-format=$remote_addr $msec $http_host "$request" $status $http_x_forwarded_for $request_time"#;
    const APACHE: &str = r#"--log-format=%a %{msec}t %{Host}i "%r" %>s %{X-Forwarded-For}i %D"#;
    const FIELDS: &str = "--field=end=at,duration_ms=ms,header:x-forwarded-for=via,request=line,host=host,status=code";

    let log = serve(traffic());
    let outcomes: BTreeSet<_> = log.iter().map(|it| &it.rule).collect();
    assert_eq!(
        outcomes.len(),
        9,
        "some pass, and each rule refuses: {outcomes:?}"
    );
    for (format, options) in [
        ("nginx", &[NGINX, "--proxies=1"][..]),
        ("apache", &[APACHE, "--proxies=1"]),
        ("caddy", &["--format=caddy", "--proxies=1"]),
        ("traefik", &["--format=traefik", "--proxies=1"]),
        ("json", &[FIELDS]),
        ("envoy", &["--format=envoy"]),
        ("alb", &["--format=alb"]),
    ] {
        let lines: Vec<_> = log.iter().map(|it| line(format, it)).collect();
        let folder = Folder::new()
            .with("log", lines.join("\n"))
            .with("rules.toml", RULES);
        let table = folder
            .run_with("replay log --rules rules.toml --decisions -", options)
            .clean();
        let rows = column(&table, "row");
        assert_eq!(rows.len(), log.len());
        for (row, rule) in rows.into_iter().zip(column(&table, "rule")) {
            let index = row.parse::<usize>().unwrap() - 1;
            assert_eq!(rule, log[index].rule, "{}", lines[index]);
        }
    }
}
