//! One traffic through the real layer, and its log through a replay.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    body::{self, Body},
    extract::ConnectInfo,
    http::{Request, StatusCode},
    routing::any,
};
use chrono::DateTime;
use fastrand::Rng;
use leapstat_std::{Clock, Engine, Instant, Refusal, middleware::LimitLayer, rules};
use tokio::{
    sync::watch,
    task::{JoinSet, yield_now},
    time::{sleep, timeout},
};
use tower::ServiceExt;

use crate::{Folder, column};

/// None of these makes a call wait. Times are long, so that two events seldom share a millisecond.
const RULES: &str = r#"
    { name = "client", resource = "/users/{id}", each_origin = true, rate = "3 per 10s" },
    { name = "places", resource = "/files/{*rest}", concurrency = 1 },
    { name = "errors", resource = "/search", error_ratio = "30%", open_time = "10s", window = "100s" },
    { name = "slow", resource = "/users/me", slow_ratio = "50%", slower_than = "1500ms", open_time = "10s", window = "100s" },
    { name = "writes", inbound = true, when = { method = "POST" }, per = "host", rate = "5 per 10s" },
    { name = "pages", inbound = true, per = "query:page", missing = "skip", rate = "15 per 10s" },
    { name = "guesses", resource = "/users/{id}", per = "query:page", counts = "failures", rate = "2 per 10s", limit_by = { method = { POST = 1 } } },
    { name = "logins", resource = "/login", each_origin = true, counts = "failures", rate = "3 a minute" },
    { name = "secret", inbound = true, when = { path = { prefix = "/files/secret/" } }, deny = true },
"#;

const WAITING_RULES: &str = r#"
    { name = "paced", resource = "/orders", pace = "1 per 2s", max_wait = "3s" },
    { name = "queue", resource = "/export", concurrency = 1, max_wait = "2s" },
"#;

const ROUTES: [&str; 7] = [
    "/users/{id}",
    "/users/me",
    "/files/{*rest}",
    "/search",
    "/login",
    "/orders",
    "/export",
];
const PATHS: [&str; 10] = [
    "/users/7",
    "/users/8",
    "/users/me",
    "/files/a/b",
    "/files/a/../%73ecret/b",
    "/search",
    "/search",
    "/login",
    "/orders",
    "/export",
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

/// In Unix milliseconds.
const EPOCH: u64 = 1_740_830_400_000;
/// The status of a request whose caller leaves before the response.
const GAVE_UP: u16 = 499;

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
    /// What the layer decided, as the columns `decision`, `wait_ms` and `rule` would have it.
    decision: String,
}

/// As a server without limits would answer and log it.
fn traffic() -> Vec<Exchange> {
    let (mut rng, mut start) = (Rng::with_seed(7), EPOCH);
    let request = |_| {
        start += rng.u64(1..400);
        Exchange {
            start,
            end: start + rng.u64(1..3_000),
            client: rng.choice(CLIENTS).unwrap(),
            method: rng.choice(["GET", "GET", "GET", "POST"]).unwrap(),
            host: rng.choice(HOSTS).unwrap(),
            uri: [rng.choice(PATHS).unwrap(), rng.choice(QUERIES).unwrap()].concat(),
            status: rng.choice([200, 200, 401, 500, GAVE_UP]).unwrap(),
            decision: String::new(),
        }
    };
    (0..1_500).map(request).collect()
}

/// Tokio's paused clock, from the [`EPOCH`].
struct TokioClock(tokio::time::Instant);

impl Clock for TokioClock {
    fn now(&self) -> Instant {
        Instant::from_millis(EPOCH + self.0.elapsed().as_millis() as u64)
    }
}

/// What the handler is to do, and where it says when it started.
#[derive(Clone)]
struct Work(u16, Duration, watch::Sender<Option<tokio::time::Instant>>);

async fn handle(Extension(Work(status, time, started)): Extension<Work>) -> StatusCode {
    started.send_replace(Some(tokio::time::Instant::now()));
    sleep(if status == GAVE_UP { 2 * time } else { time }).await;
    StatusCode::from_u16(status).unwrap()
}

/// In the order in which the requests arrived.
async fn serve(traffic: &[Exchange], rules: &str) -> Vec<Exchange> {
    let clock = Arc::new(TokioClock(tokio::time::Instant::now()));
    let engine = Engine::builder().clock(clock).build();
    engine.set_rules(rules::from_toml(rules).unwrap()).unwrap();
    let app = (ROUTES.iter())
        .fold(Router::new(), |app, route| app.route(route, any(handle)))
        .layer(LimitLayer::axum(&engine).origin_behind_proxies(1));
    let exchange = |sent: &Exchange| exchange(app.clone(), engine.clone(), sent.clone());
    let mut log = JoinSet::from_iter(traffic.iter().map(exchange))
        .join_all()
        .await;
    log.sort_by_key(|it| it.start);
    log
}

async fn exchange(app: Router, engine: Engine, sent: Exchange) -> Exchange {
    sleep(Duration::from_millis(sent.start - EPOCH)).await;
    // In a replay, whatever else is due in this millisecond comes before an arrival.
    for _ in 0..4 {
        yield_now().await;
    }
    let (arrival, time) = (
        tokio::time::Instant::now(),
        Duration::from_millis(sent.end - sent.start),
    );
    let (started, start) = watch::channel(None);
    let request = Request::builder()
        .method(sent.method)
        .uri(&sent.uri)
        .header("host", sent.host)
        .header("x-forwarded-for", format!("203.0.113.9, {}", sent.client))
        .extension(ConnectInfo(SocketAddr::from(([10, 0, 0, 1], 5))))
        .extension(Work(sent.status, time, started));
    let patience = if sent.status == GAVE_UP {
        time
    } else {
        Duration::from_secs(60)
    };
    let response = app.oneshot(request.body(Body::empty()).unwrap());
    let (status, refusal) = match timeout(patience, response).await {
        Ok(response) => {
            let (head, body) = response.unwrap().into_parts();
            body::to_bytes(body, usize::MAX).await.unwrap();
            (
                head.status.as_u16(),
                head.extensions.get::<Refusal>().copied(),
            )
        }
        Err(_) => (GAVE_UP, None),
    };
    let wait = start.borrow().map(|start| (start - arrival).as_millis());
    Exchange {
        end: engine.now().as_millis(),
        status,
        decision: match (refusal, wait) {
            (Some(refusal), _) => format!("block 0 {}", engine.rule_name(refusal).unwrap()),
            (None, Some(0)) => "pass 0 ".into(),
            (None, Some(wait)) => format!("wait {wait} "),
            (None, None) => format!("cancel {} ", time.as_millis()),
        },
        ..sent
    }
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
    let at = |time| DateTime::from_timestamp_millis(time as i64).unwrap();
    let iso = |time| at(time).format("%FT%T%.3fZ");
    let seconds = |millis| format!("{}.{:03}", millis / 1_000, millis % 1_000);
    let (started, ended, millis) = (iso(*start), iso(*end), end - start);
    let (stamp, took) = (seconds(*end), seconds(millis));
    let (list, request) = (
        format!("203.0.113.9, {client}"),
        format!("{method} {uri} HTTP/1.1"),
    );
    let status = match (*status, format) {
        (GAVE_UP, "envoy" | "caddy" | "w3c") => 0,
        (GAVE_UP, "alb") => 460,
        _ => *status,
    };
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
        "istio" => format!(
            r#"[{started}] "{request}" {status} - via_upstream - "-" 0 0 {millis} - "{list}" "-" "-" "{host}" "-" inbound|80|| - 10.0.0.9:80 10.0.0.1:5 - -"#
        ),
        "haproxy" => format!(
            r#"{client}:5 [{}] web shop/one 0/0/0/0/{millis} {} 1/1/0/0/0 0/0 "{method} https://{host}{uri} HTTP/2.0""#,
            at(*start).format("%d/%b/%Y:%T%.3f"),
            match status {
                GAVE_UP => "400 0 - - CH--".into(),
                _ => format!("{status} 0 - - ----"),
            }
        ),
        "w3c" => format!(
            "#Fields: date time c-ip cs-method cs-host cs-uri sc-status time-taken\n\
             {} {client} {method} {host} {uri} {status:03} {millis}",
            at(*end).format("%F %T%.3f"),
        ),
        _ => unreachable!(),
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_of_the_layers_own_log_decides_as_the_layer_did() {
    let rules = format!("rule = [{RULES}]");
    let served = serve(&traffic(), &rules).await;
    assert_eq!(kinds(&served).len(), 10, "{:?}", kinds(&served));
    assert_replays_as(&served, &rules, &served);
}

/// A server that makes calls wait logs their waits too, so this log is from one without limits.
#[tokio::test(start_paused = true)]
async fn a_replay_foretells_who_waits_and_who_gives_up() {
    let (log, rules) = (traffic(), format!("rule = [{RULES}{WAITING_RULES}]"));
    let served = serve(&log, &rules).await;
    assert_eq!(kinds(&served).len(), 14, "{:?}", kinds(&served));
    assert_replays_as(&log, &rules, &served);
}

/// Each of `pass`, `wait`, `cancel` and the names of refusing rules that is in `served`.
fn kinds(served: &[Exchange]) -> BTreeSet<&str> {
    let words = served.iter().flat_map(|it| it.decision.split_whitespace());
    BTreeSet::from_iter(words.filter(|&word| word != "block" && word.parse::<u64>().is_err()))
}

fn assert_replays_as(log: &[Exchange], rules: &str, served: &[Exchange]) {
    const NGINX: &str = r#"--log-format=$remote_addr $msec $http_host "$request" $status $http_x_forwarded_for $request_time"#;
    const APACHE: &str = r#"--log-format=%a %{msec}t %{Host}i "%r" %>s %{X-Forwarded-For}i %D"#;
    const FIELDS: &str = "--field=end=at,duration_ms=ms,header:x-forwarded-for=via,request=line,host=host,status=code";

    // A server logs a request when it ends.
    let mut log = Vec::from_iter(log);
    log.sort_by_key(|it| it.end);
    for (format, options) in [
        ("nginx", &[NGINX, "--proxies=1"][..]),
        ("apache", &[APACHE, "--proxies=1"]),
        ("caddy", &["--format=caddy", "--proxies=1"]),
        ("traefik", &["--format=traefik"]),
        ("json", &[FIELDS]),
        ("envoy", &["--format=envoy"]),
        ("istio", &["--format=envoy"]),
        ("alb", &["--format=alb"]),
        ("haproxy", &["--format=haproxy"]),
        ("w3c", &["--format=w3c"]),
    ] {
        let lines: Vec<_> = log.iter().map(|it| line(format, it)).collect();
        let folder = Folder::new()
            .with("log", lines.join("\n"))
            .with("rules.toml", rules);
        let table = folder
            .run_with("replay log --rules rules.toml --decisions -", options)
            .clean();
        let [words, waits, rules] = ["decision", "wait_ms", "rule"].map(|it| column(&table, it));
        assert_eq!(words.len(), served.len());
        for (row, exchange) in served.iter().enumerate() {
            let replayed = [words[row], waits[row], rules[row]].join(" ");
            assert_eq!(replayed, exchange.decision, "{}", line(format, exchange));
        }
    }
}
