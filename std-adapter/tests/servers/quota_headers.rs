//! What a client is told is left.

use std::convert::Infallible;

use axum::body::Body;
use http::{HeaderMap, Response};
use leapstat_std::{
    Duration, Engine, Pace, Policy, Rate, Rule, SavedState,
    middleware::{LimitLayer, QuotaHeaders},
};
use tower::{Layer, ServiceExt, service_fn};

use crate::{Rig, from_header, get, get_with, send};

const DRAFT: [&str; 2] = ["ratelimit-policy", "ratelimit"];
const X: [&str; 3] = [
    "x-ratelimit-limit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
];

/// All the lines of each of these headers.
fn lines<const N: usize>(headers: &HeaderMap, names: [&str; N]) -> [String; N] {
    names.map(|name| {
        let lines = headers.get_all(name).iter().map(|it| it.to_str().unwrap());
        Vec::from_iter(lines).join("\n")
    })
}

fn layer(rig: &Rig, headers: QuotaHeaders) -> LimitLayer {
    from_header(LimitLayer::inbound(rig)).quota_headers(headers)
}

async fn ask(layer: &LimitLayer, user: &str) -> (u16, HeaderMap) {
    let response = send(layer, get_with("/a", &[("x-user", user)])).await;
    (response.status().as_u16(), response.headers().clone())
}

/// With rules that are no quota beside two that are.
fn second_and_day() -> Rig {
    Rig::new(
        [
            Rule::new("/a", Rate::per_second(2)).named("second"),
            Rule::new("/a", Rate::per_day(3)),
            Rule::new("/a", Rate::per_day(1)).shadow(),
            Rule::new("/a", Policy::Concurrency(1)),
            Rule::new("/b", Rate::per_day(1)),
        ]
        .map(Rule::for_each_origin),
    )
}

#[tokio::test]
async fn the_drafts_headers_have_each_quota_on_passed_and_refused_responses() {
    let rig = second_and_day();
    let layer = layer(&rig, QuotaHeaders::Draft11);
    let policy = r##""second";q=2;w=1, "#2";q=3;w=86400"##;
    for (wait_ms, status, left) in [
        (0, 200, r##""second";r=1;t=1, "#2";r=2;t=86400"##),
        (0, 200, r##""second";r=0;t=1, "#2";r=1;t=86400"##),
        (0, 429, r##""second";r=0;t=1, "#2";r=1;t=86400"##),
        (1_500, 200, r##""second";r=1;t=1, "#2";r=0;t=86399"##),
        (1_000, 429, r##""second";r=2, "#2";r=0;t=86398"##),
    ] {
        rig.advance_ms(wait_ms);
        let (got, headers) = ask(&layer, "ann").await;
        assert_eq!(lines(&headers, DRAFT), [policy, left]);
        assert_eq!(got, status);
    }
    let stranger = ask(&layer, "").await.1;
    assert_eq!(lines(&stranger, DRAFT)[0], policy);
}

#[tokio::test]
async fn the_older_headers_have_the_quota_with_least_left() {
    let rig = second_and_day();
    let layer = layer(&rig, QuotaHeaders::XRateLimit);
    for (wait_ms, user, status, told) in [
        (0, "ann", 200, ["2", "1", "1"]),
        (1_000, "ann", 200, ["3", "1", "86399"]),
        (0, "ann", 200, ["3", "0", "86399"]),
        (0, "ann", 429, ["3", "0", "86399"]),
        (0, "bob", 200, ["2", "1", "1"]),
    ] {
        rig.advance_ms(wait_ms);
        let (got, headers) = ask(&layer, user).await;
        assert_eq!(lines(&headers, X), told);
        assert_eq!(got, status);
    }
}

#[tokio::test]
async fn a_quota_of_nothing_promises_no_reset() {
    let rig = Rig::new([0, 1].map(|limit| Rule::new("/a", Rate::per_second(limit))));
    let (_, headers) = ask(&layer(&rig, QuotaHeaders::XRateLimit), "ann").await;
    assert_eq!(lines(&headers, X), ["0", "0", ""]);
}

#[tokio::test]
async fn a_rules_name_stays_text() {
    let name = "a\";r=9, \\ü%\r\nx: y";
    let rig = Rig::new([Rule::new("/a", Rate::per_second(0)).named(name)]);
    let layer = layer(&rig, QuotaHeaders::Draft11);
    let grpc = get_with("/a", &[("content-type", "application/grpc")]);
    let response = send(&layer, grpc).await;

    let text = "a%22;r=9, %5C%C3%BC%25%0D%0Ax: y";
    let [left, message] = lines(response.headers(), ["ratelimit", "grpc-message"]);
    assert_eq!(left, format!("\"{text}\";r=0"));
    assert!(message.ends_with(&format!("(rule {text})")), "{message}");
}

#[tokio::test]
async fn a_backends_own_quota_is_not_hidden() {
    for (headers, name, own, sent) in [
        (
            QuotaHeaders::Draft11,
            DRAFT[1],
            "\"b\";r=0",
            "\"b\";r=0\n\"#1\";r=4;t=1",
        ),
        (QuotaHeaders::XRateLimit, X[1], "3", "3"),
        (QuotaHeaders::XRateLimit, X[1], "9", "4"),
    ] {
        let rig = Rig::new([Rule::new("/a", Rate::per_second(5))]);
        let backend = service_fn(async |_| {
            Ok::<_, Infallible>(
                Response::builder()
                    .header(name, own)
                    .body(Body::empty())
                    .unwrap(),
            )
        });
        let response = layer(&rig, headers).layer(backend).oneshot(get("/a")).await;
        assert_eq!(lines(response.unwrap().headers(), [name]), [sent]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_has_waited_is_told_too() {
    let rig = Rig::new([
        Rule::new("/a", Pace::per_second(10)),
        Rule::new("/a", Rate::per_day(5)).for_each_origin(),
    ]);
    let layer = layer(&rig, QuotaHeaders::Draft11);
    for left in [4, 3] {
        let [told] = lines(&ask(&layer, "ann").await.1, ["ratelimit"]);
        assert!(told.contains(&format!("\"#2\";r={left};")), "{told}");
    }
}

#[tokio::test]
async fn under_every_kind_of_quota_what_is_promised_passes_and_no_more() {
    let period = Duration::from_millis(7_400);
    let at_once = Pace::new(3, period).with_max_wait(Duration::ZERO);
    let policies: [Policy; 6] = [
        Rate::new(3, period).into(),
        Rate::new(3, period).strict().into(),
        Rate::new(3, Duration::from_millis(100)).into(),
        at_once.into(),
        at_once.with_burst(5).into(),
        Policy::Monthly(4),
    ];
    // In the second engine, no key has a state to itself.
    for (policy, room) in policies.iter().flat_map(|it| [(it, 100), (it, 0)]) {
        let rule = Rule::new("/a", policy.clone()).for_each_origin();
        let rig = Rig::built(Engine::builder().max_origin_limiters(room), [rule]);
        let layer = layer(&rig, QuotaHeaders::XRateLimit);
        let mut waits = 0;
        for _ in 0..40 {
            let (status, headers) = ask(&layer, "ann").await;
            assert_eq!(status, 200, "{policy:?}");
            let [_, left, reset] = lines(&headers, X).map(|it| it.parse::<u64>().unwrap());
            if left == 0 {
                assert_eq!(ask(&layer, "ann").await.0, 429, "{policy:?}");
                rig.advance_ms(reset * 1_000);
                waits += 1;
            }
            rig.advance_ms(7);
        }
        assert!(waits >= 8, "{policy:?}");
    }
}

#[tokio::test]
async fn a_client_is_told_the_same_after_a_restart() {
    let rules = || [Rule::inbound(Rate::per_day(2)).for_each_origin()];
    let (old, folder) = (Rig::new(rules()), tempfile::tempdir().unwrap());
    ask(&layer(&old, QuotaHeaders::XRateLimit), "ann").await;
    let path = folder.path().join("state");
    old.save(&path).unwrap();

    let saved = SavedState::read(&path).unwrap();
    let new = Rig::built(Engine::builder().restore(saved), rules());
    let layer = layer(&new, QuotaHeaders::XRateLimit);
    for (user, status, remaining) in [("ann", 200, "0"), ("ann", 429, "0"), ("bob", 200, "1")] {
        let (answer, headers) = ask(&layer, user).await;
        assert_eq!((answer, &*lines(&headers, X)[1]), (status, remaining));
    }
}
