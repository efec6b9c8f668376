//! The resource, origin and weight that a request gets.

use std::net::SocketAddr;

use axum::{Router, routing};
use http::HeaderValue;
use leapstat_std::{
    Metric, OVERFLOW, Rate, Rule, Statistics,
    middleware::{LimitLayer, UNKNOWN_PEER, UNMATCHED},
};
use tower::ServiceExt;

use crate::{Rig, get, send};

#[tokio::test]
async fn axum_counts_by_route_and_never_by_path() {
    let rig = Rig::new([]);
    let users = Router::new().route("/users/{id}", routing::get(async || ()));
    let app = Router::new()
        .nest("/v1", users)
        .layer(LimitLayer::axum(&rig));
    for path in ["/v1/users/1", "/v1/users/2?x", "/v1/nothing", "/.env", "/"] {
        app.clone().oneshot(get(path)).await.unwrap();
    }

    assert_eq!(rig.resources(), ["/v1/users/{id}", OVERFLOW, UNMATCHED]);
    assert_eq!(rig.count("/v1/users/{id}", Metric::Pass), 2);
    assert_eq!(rig.count(UNMATCHED, Metric::Pass), 3);
}

#[tokio::test]
async fn a_path_selects_a_resource_but_creates_none() {
    let names = ["/ruled", "*"];
    let rig = Rig::new(names.map(|name| Rule::new(name, Rate::per_second(9))));
    let layer = LimitLayer::inbound(&rig).paths(["/listed"]);
    for path in ["/ruled?page=2", "/listed", "/other", "/ruled/", "*"] {
        send(&layer, get(path)).await;
    }

    assert_eq!(
        rig.resources(),
        ["*", "/listed", "/ruled", OVERFLOW, UNMATCHED]
    );
    let passes = ["/ruled", "/listed", UNMATCHED].map(|name| rig.count(name, Metric::Pass));
    assert_eq!(passes, [1, 1, 3]);
}

#[tokio::test]
async fn resource_and_weight_can_be_chosen() {
    let rig = Rig::new([]);
    let layer = LimitLayer::outbound(&rig, "other hosts")
        .resource(|request| Some(request.uri.host()?.into()))
        .weight(|request| request.uri.path().len() as u32);
    send(&layer, get("http://bank.test/abc")).await;
    send(&layer, get("/a")).await;

    assert_eq!(rig.count("bank.test", Metric::Pass), 4);
    assert_eq!(rig.count("other hosts", Metric::Pass), 2);
}

#[tokio::test]
async fn only_a_servers_requests_are_inbound() {
    let rig = Rig::new([Rule::inbound(Rate::per_second(1))]);
    let (server, client) = (LimitLayer::inbound(&rig), LimitLayer::outbound(&rig, "db"));
    for (layer, status) in [(&server, 200), (&server, 503), (&client, 200)] {
        assert_eq!(send(layer, get("/")).await.status(), status);
    }
}

async fn origin(proxies: usize, peer: Option<&str>, forwarded: &[&[u8]]) -> String {
    let rig = Rig::built(leapstat_std::Engine::builder().max_origin_nodes(1), []);
    let mut request = get("/");
    if let Some(peer) = peer {
        let peer: SocketAddr = peer.parse().unwrap();
        request.extensions_mut().insert(peer);
    }
    for line in forwarded {
        let line = HeaderValue::from_bytes(line).unwrap();
        request.headers_mut().append("x-forwarded-for", line);
    }
    let layer = match proxies {
        0 => LimitLayer::inbound(&rig).origin_from_peer(),
        _ => LimitLayer::inbound(&rig).origin_behind_proxies(proxies),
    };
    send(&layer, request).await;

    let mut all = rig.all_origin_stats();
    let used = all.find(|stats| !stats.minute(rig.now()).is_empty());
    used.unwrap().origin().unwrap().into()
}

#[tokio::test]
async fn the_peer_is_named_without_its_port_and_whatever_it_claims() {
    for (peer, name) in [
        (Some("192.0.2.7:4711"), "192.0.2.7"),
        (Some("[::ffff:192.0.2.7]:1"), "192.0.2.7"),
        (Some("[2001:db8:1:2:3:4:5:6]:1"), "2001:db8:1:2::/64"),
        (Some("[64:ff9b::192.0.2.7]:1"), "192.0.2.7"),
        (Some("[64:ff9b:1::192.0.2.7]:1"), "64:ff9b:1::c000:207"),
        (Some("[64:ff9b::1:0:7]:1"), "64:ff9b::/64"),
        (None, UNKNOWN_PEER),
    ] {
        assert_eq!(origin(0, peer, &[b"203.0.113.9"]).await, name);
    }
}

#[tokio::test]
async fn forwarded_addresses_are_counted_from_the_trusted_end() {
    let cases: [(usize, &[&[u8]], &str); 9] = [
        (1, &[b"203.0.113.1, 203.0.113.2"], "203.0.113.2"),
        (
            2,
            &[b"203.0.113.1,203.0.113.2", b"203.0.113.3"],
            "203.0.113.2",
        ),
        (1, &[b"\xff\xfe, 203.0.113.2"], "203.0.113.2"),
        (1, &[b"203.0.113.2:80"], "203.0.113.2"),
        (1, &[b"2001:DB8::1"], "2001:db8::/64"),
        (1, &[b"[2001:db8::1]:80"], "2001:db8::/64"),
        (1, &[b"203.0.113.1, unknown"], "192.0.2.7"),
        (2, &[b"203.0.113.1"], "192.0.2.7"),
        (1, &[], "192.0.2.7"),
    ];
    for (proxies, lines, name) in cases {
        assert_eq!(origin(proxies, Some("192.0.2.7:1"), lines).await, name);
    }
}
