//! Who gets an answer, and to what.

use axum::{Router, body::Body};
use http::Request;
use http_body_util::BodyExt;
use leapstat_std::{Rate, Rule, console::Console};
use serde_json::json;
use tower::ServiceExt;

use crate::{Rig, TOKEN, ask, request, send, status};

const CALLS: [&str; 7] = [
    "refresh", "example", "explain", "command", "source", "preview", "apply",
];

#[test]
fn a_weak_token_is_an_error_and_a_good_one_is_never_printed() {
    let rig = Rig::new([]);
    for token in [
        "",
        "secret",
        "                ",
        "0123456789 abcdef",
        "0123456789abcdeé",
    ] {
        assert!(Console::new(&rig, token).is_err(), "{token:?}");
    }
    assert!(!format!("{:?}", rig.console()).contains(TOKEN));
}

#[tokio::test]
async fn every_call_needs_the_whole_token() {
    let console = Console::new(&Rig::new([]), format!("{TOKEN}\r\n")).unwrap();
    let near = [
        &TOKEN[1..],
        &TOKEN[..15],
        &format!("{TOKEN}0"),
        &TOKEN.to_uppercase(),
        "",
    ];
    let wrong = near.map(|token| format!("Bearer {token}"));
    for call in CALLS {
        for header in wrong
            .iter()
            .chain([&format!("Basic {TOKEN}"), &TOKEN.into()])
        {
            let mut request = request(call, "{}");
            request
                .headers_mut()
                .insert("authorization", header.parse().unwrap());
            assert_eq!(send(&console, request).await.0, 401, "{call} with {header}");
        }
        let elsewhere = Request::post(format!("/?api={call}&token={TOKEN}"))
            .header("cookie", format!("token={TOKEN}"));
        assert_eq!(
            send(&console, elsewhere.body("{}".into()).unwrap()).await.0,
            401
        );
    }
    assert_eq!(status(&console, "refresh", "{}").await, 200);
}

#[tokio::test]
async fn a_request_from_another_origin_is_refused_despite_the_token() {
    let console = Rig::new([]).console();
    for (site, origin, expected) in [
        (
            Some("same-origin"),
            Some("https://behind-a-proxy.test"),
            200,
        ),
        (Some("same-site"), None, 403),
        (Some("cross-site"), Some("http://own.test:81"), 403),
        (None, Some("http://own.test:81"), 200),
        (None, Some("http://own.test:82"), 403),
        (None, Some("null"), 403),
    ] {
        let mut request = request("refresh", "{}");
        for (name, value) in [
            ("host", Some("own.test:81")),
            ("sec-fetch-site", site),
            ("origin", origin),
        ] {
            value.map(|value| request.headers_mut().insert(name, value.parse().unwrap()));
        }
        assert_eq!(
            send(&console, request).await.0,
            expected,
            "{site:?} {origin:?}"
        );
    }
}

#[tokio::test]
async fn it_is_read_only_unless_asked() {
    let rig = Rig::new([Rule::new("r", Rate::per_day(1))]);
    let console = Console::new(&rig, TOKEN).unwrap();
    rig.passes(1, "r", &[]);
    let version = ask(&console, "source", "").await["version"].take();
    let apply = format!("apply&version={}", version.as_str().unwrap());
    assert_eq!(status(&console, &apply, "version = 1").await, 403);
    assert_eq!(
        status(
            &console,
            "command",
            json!({"command": "reset", "rule": "#1"})
        )
        .await,
        403
    );
    assert_eq!(
        ask(&console, "refresh", "{}").await["takes_commands"],
        false
    );
    assert_eq!(rig.passes(1, "r", &[]), 0);
}

#[tokio::test]
async fn bad_input_gets_a_message() {
    let console = Rig::new([]).console();
    for (call, body, expected, words) in [
        ("refresh", "{", 400, "line 1"),
        ("refresh", r#"{"trafic": {}}"#, 400, "unknown field"),
        ("refresh", &"[".repeat(60_000), 400, "bad request"),
        (
            "explain",
            r#"{"keys": [["a", "1"], ["a", "2"]]}"#,
            400,
            "twice",
        ),
        ("explain", &" ".repeat((64 << 10) + 1), 413, "64 KiB"),
        ("preview", &"#".repeat((4 << 20) + 1), 413, "4096 KiB"),
        ("nothing", "{}", 404, "no such call"),
    ] {
        let (status, answer) = send(&console, request(call, body)).await;
        assert_eq!(status, expected, "{answer}");
        assert!(
            answer["error"].as_str().unwrap().contains(words),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn the_page_is_served_under_any_path_and_links_only_by_query() {
    let app = Router::new().nest_service("/ops/limits", Rig::new([]).console());
    let get = async |path: String| {
        let response = app
            .clone()
            .oneshot(Request::get(path).body(Body::empty()).unwrap());
        let (head, body) = response.await.unwrap().into_parts();
        assert_eq!(head.status, 200);
        assert!(
            head.headers["content-security-policy"]
                .to_str()
                .unwrap()
                .contains("default-src 'none'")
        );
        String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap()
    };
    for path in ["/ops/limits", "/ops/limits/"] {
        let page = get(path.into()).await;
        for (link, content) in [
            ("?file=script", "function refresh"),
            ("?file=style", ":root"),
        ] {
            assert!(page.contains(&format!("\"{link}\"")));
            assert!(get(format!("{path}{link}")).await.contains(content));
        }
    }
}
