//! The keys that a request has, and the requests that are skipped or denied.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use axum::{Router, body::Body, extract::ConnectInfo, routing};
use http::{HeaderValue, Request};
use leapstat_std::{
    Policy, Rate, Rule,
    middleware::{AMBIGUOUS, LimitLayer, QuotaHeaders, client_name},
    rules::{Missing, Pattern},
};
use tower::ServiceExt;

use crate::{Rig, get, get_with, send};

/// The value that a rule sees, as its operator is told it.
async fn value(key: &str, request: Request<Body>) -> Option<String> {
    let rig = Rig::new([Rule::inbound(Rate::per_second(0))
        .per(key)
        .if_missing(Missing::Skip)
        .named("none")]);
    send(&LimitLayer::inbound(&rig), request).await;
    let refused = rig.rule("none").most_refused().unwrap();
    Some(refused.first()?.keys()[0].1.into())
}

#[tokio::test]
async fn every_spelling_of_a_path_is_one_key() {
    for (sent, path) in [
        ("/admin/x?a=/b", "/admin/x"),
        ("/%61dmin%2fx", "/admin/x"),
        ("//admin///x", "/admin/x"),
        ("/./admin/./x", "/admin/x"),
        ("/public/../admin/x", "/admin/x"),
        ("/public/%2e%2E%2Fadmin/x", "/admin/x"),
        ("/../../admin/x", "/admin/x"),
        ("http://other.test/admin/x", "/admin/x"),
        ("/admin/x/..", "/admin/"),
        ("/admin/.", "/admin/"),
        ("/admin/..", "/"),
        ("/.well-known/...", "/.well-known/..."),
        ("/%2561dmin+%zz", "/%61dmin+%zz"),
        ("/admin/%ff", "/admin/\u{fffd}"),
    ] {
        assert_eq!(value("path", get(sent)).await.unwrap(), path, "{sent}");
    }
}

#[tokio::test]
async fn a_host_has_no_case_port_or_final_dot_and_the_urls_comes_first() {
    for (target, header, host) in [
        ("/", "API.Test.:8080", "api.test"),
        ("/", "[2001:DB8::1]:80", "[2001:db8::1]"),
        ("/", "No Host", "no host"),
        ("http://Api.Test:1/", "other.test", "api.test"),
    ] {
        let request = get_with(target, &[("host", header)]);
        assert_eq!(value("host", request).await.unwrap(), host);
    }
    assert_eq!(value("host", get("/")).await, None);
}

#[tokio::test]
async fn a_header_counts_in_any_case_and_even_if_it_is_not_text() {
    let lines = [("x-key", "a, b"), ("X-Key", "a, b")];
    let found = value("header:X-KEY", get_with("/", &lines)).await;
    assert_eq!(found.unwrap(), "a, b");
    assert_eq!(value("header:x-ke", get_with("/", &lines)).await, None);
    assert_eq!(value("header:no name", get_with("/", &lines)).await, None);

    let mut request = get("/");
    let bytes = HeaderValue::from_bytes(b"a\xff").unwrap();
    request.headers_mut().insert("x-key", bytes);
    assert_eq!(value("header:x-key", request).await.unwrap(), "a\u{fffd}");
}

#[tokio::test]
async fn a_querys_names_and_values_are_decoded() {
    for (target, user) in [
        ("/?superuser=x&user=a+b%26c", Some("a b&c")),
        ("/?%75ser=ann&user=%61nn", Some("ann")),
        ("/?user=ann&%75ser=bob", Some(AMBIGUOUS)),
        ("/?user=ann&user", Some(AMBIGUOUS)),
        ("/?user&user=", None),
        ("/?User=ann&x=user=ann", None),
        ("/", None),
    ] {
        let found = value("query:user", get(target)).await;
        assert_eq!(found.as_deref(), user, "{target}");
    }
}

#[tokio::test]
async fn every_spelling_of_a_cookie_is_one_key() {
    for (lines, id) in [
        (&["id2=x; sid=y;id=abc"][..], Some("abc")),
        (&["id=abc", "id=z"], Some(AMBIGUOUS)),
        (&["id=abc; id="], Some(AMBIGUOUS)),
        (&["id=; id=\"\""], None),
        (&["theme=dark", " id = abc "], Some("abc")),
        (&["id; id=abc; id=\"abc\""], Some("abc")),
        (&["%69d=%61bc"], Some("abc")),
        (&["id=YQ=="], Some("YQ==")),
        (&["id=\""], Some("\"")),
        (&["ID=abc; x=id=abc"], None),
    ] {
        let headers = Vec::from_iter(lines.iter().map(|&line| ("cookie", line)));
        let found = value("cookie:id", get_with("/", &headers)).await;
        assert_eq!(found.as_deref(), id, "{lines:?}");
    }
}

/// For each kind of key, a request that gives these two values.
fn repeating([a, b]: [&str; 2]) -> [(&'static str, Request<Body>); 3] {
    let cookies = format!("id={a}; id={b}");
    [
        ("query:id", get(&format!("/a?id={a}&id={b}"))),
        ("cookie:id", get_with("/a", &[("cookie", &cookies)])),
        ("header:id", get_with("/a", &[("id", a), ("id", b)])),
    ]
}

#[tokio::test]
async fn a_made_up_value_beside_the_real_one_gets_no_fresh_quota_in_either_order() {
    let per = |key| {
        Rule::inbound(Rate::per_day(1))
            .per(key)
            .if_missing(Missing::Skip)
    };
    let rig = Rig::new(["query:id", "cookie:id", "header:id"].map(per));
    let layer = LimitLayer::inbound(&rig);
    for (values, status) in [
        (["x", "ann"], 200),
        (["y", "ann"], 429),
        (["ann", "z"], 429),
    ] {
        for (key, request) in repeating(values) {
            assert_eq!(
                send(&layer, request).await.status(),
                status,
                "{key} {values:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_second_value_escapes_no_condition_and_chooses_no_limit() {
    let rules: [fn(&str) -> Rule; 3] = [
        |key| Rule::new("/a", Policy::Deny).when(key, ["ann"]),
        |key| Rule::inbound(Policy::Deny).unless(key, ["x"]),
        |key| Rule::by_default(Rate::per_day(9)).limit_by(key, [("ann", 0)]),
    ];
    for rule in rules {
        for (key, request) in [["x", "ann"], ["ann", "x"]].into_iter().flat_map(repeating) {
            let response = send(&LimitLayer::inbound(&Rig::new([rule(key)])), request).await;
            assert_eq!(response.status(), 400, "{}", rule(key));
            assert_eq!(
                *response.body(),
                format!("the request has several values for {key}\n")
            );
        }
    }
}

#[tokio::test]
async fn several_values_are_no_fault_to_a_shadow_or_to_a_rule_for_other_calls() {
    let deny = |resource| Rule::new(resource, Policy::Deny).when("query:id", ["ann"]);
    let rig = Rig::new([
        deny("/a").shadow(),
        deny("/a").for_origin("shop"),
        deny("/b"),
    ]);
    let response = send(&LimitLayer::inbound(&rig), get("/a?id=ann&id=bob")).await;
    assert_eq!(response.status(), 200);
}

#[tokio::test]
async fn very_long_values_are_told_apart_by_their_ends_and_none_escapes() {
    let rig = Rig::reading(
        "[[rule]]
        inbound = true
        when = { path = { regex = '/a+' } }
        per = ['header:x-key', 'query:q', 'cookie:id']
        rate = '1/s'",
    );
    let (layer, long) = (LimitLayer::inbound(&rig), "a".repeat(20_000));
    for ends in [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]] {
        let [key, query, id] = ends.map(|end| format!("{long}{end}"));
        let (target, cookie) = (format!("/{long}?q={query}"), format!("id={id}"));
        for status in [200, 429] {
            let request = get_with(&target, &[("x-key", &key), ("cookie", &cookie)]);
            assert_eq!(send(&layer, request).await.status(), status, "{ends:?}");
        }
    }
}

#[tokio::test]
async fn inside_a_nested_router_the_path_is_still_whole() {
    let rig = Rig::new([Rule::inbound(Policy::Deny).when("path", ["/v1/a"])]);
    let inner = Router::new().route("/a", routing::get(async || ()));
    let app = Router::new().nest("/v1", inner.layer(LimitLayer::axum(&rig)));
    assert_eq!(app.oneshot(get("/v1/a")).await.unwrap().status(), 403);
}

#[tokio::test]
async fn a_condition_on_the_resource_holds_for_whatever_reaches_a_route() {
    let admin = Rule::inbound(Policy::Deny).when("resource", [Pattern::prefix("/admin/")]);
    let rig = Rig::new([admin]);
    let app = Router::new().route("/admin/{id}", routing::get(async || ()));
    let response = app.layer(LimitLayer::axum(&rig)).oneshot(get("/admin/.."));
    assert_eq!(response.await.unwrap().status(), 403);
}

#[tokio::test]
async fn an_own_key_replaces_a_usual_one_and_is_worked_out_only_while_a_rule_mentions_it() {
    let (rig, asked) = (Rig::new([]), Arc::new(AtomicU32::new(0)));
    let count = asked.clone();
    let layer = LimitLayer::inbound(&rig)
        .key("method", |_| None)
        .key("method", move |_| {
            count.fetch_add(1, Relaxed);
            Some("DELETE".into())
        })
        .quota_headers(QuotaHeaders::Draft11);
    assert_eq!(send(&layer, get("/")).await.status(), 200);
    assert_eq!(asked.load(Relaxed), 0);

    let deny = Rule::inbound(Policy::Deny).when("method", ["DELETE"]);
    rig.set_rules([deny]).unwrap();
    assert_eq!(send(&layer, get("/")).await.status(), 403);
    assert_eq!(asked.load(Relaxed), 1);
}

#[test]
fn an_own_function_can_name_the_client_as_the_layer_does() {
    let peer: SocketAddr = "[2001:db8::7]:80".parse().unwrap();
    let lines = [
        ("x-forwarded-for", "x, 192.0.2.7"),
        ("x-forwarded-for", "10.0.0.1"),
    ];
    let (mut request, _) = get_with("/", &lines).into_parts();
    assert_eq!(client_name(&request, 0), "__unknown_peer__");
    request.extensions.insert(ConnectInfo(peer));
    assert_eq!(
        [0, 1, 2, 3].map(|proxies| client_name(&request, proxies)),
        ["2001:db8::/64", "10.0.0.1", "192.0.2.7", "2001:db8::/64"]
    );
}

#[tokio::test]
async fn head_is_no_way_around_a_rule_for_get() {
    let rig = Rig::new([Rule::inbound(Rate::per_second(1)).when("method", ["GET"])]);
    let layer = LimitLayer::inbound(&rig);
    for (method, is_served) in [("GET", true), ("HEAD", false), ("POST", true)] {
        let request = Request::builder().method(method).body(Body::empty());
        let response = send(&layer, request.unwrap()).await;
        assert_eq!(response.status().is_success(), is_served, "{method}");
    }
}

#[tokio::test]
async fn a_skipped_request_meets_no_rule_and_counts_nowhere() {
    let rig = Rig::new([Rule::inbound(Rate::per_second(0))]);
    let layer = LimitLayer::inbound(&rig)
        .skip(|request| request.uri.path() == "/health")
        .quota_headers(QuotaHeaders::Draft11);
    let before = rig.report();
    let response = send(&layer, get("/health")).await;
    assert_eq!(response.body(), "ok");
    assert!(response.headers().is_empty());
    assert_eq!(rig.report(), before);
    assert_eq!(send(&layer, get("/other")).await.status(), 503);
}

#[tokio::test]
async fn a_denied_request_gets_403_and_no_time_or_quota() {
    let rig = Rig::new([
        Rule::inbound(Rate::per_second(1)).per("method"),
        Rule::inbound(Policy::Deny).unless("header:x-team", ["ops"]),
    ]);
    let layer = LimitLayer::inbound(&rig).quota_headers(QuotaHeaders::Draft11);
    for status in [200, 429] {
        let response = send(&layer, get("/")).await;
        assert_eq!(response.status(), 403);
        assert_eq!(response.body(), "not allowed; this call can never pass\n");
        assert_eq!(Vec::from_iter(response.headers().keys()), ["content-type"]);

        let allowed = get_with("/", &[("x-team", "ops")]);
        assert_eq!(send(&layer, allowed).await.status(), status);
    }
}
