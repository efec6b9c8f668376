//! One tenant's count under the example server's rules, over real HTTP.
#![cfg(all(feature = "persist", feature = "toml"))]

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
};

use axum::{Router, routing::get};
use leapstat_std::{
    Engine, ManualClock, SavedState,
    middleware::{LimitLayer, QuotaHeaders},
    rules,
};

const RULES: &str = include_str!("../../examples/server/rules.toml");

/// A plan, and any limit of the tenant's own, as a database would have them.
type Contract = Arc<Mutex<(&'static str, Option<u32>)>>;

/// Sends one request to a server on `engine`, and returns what its headers say is left of the day.
async fn left(engine: &Engine, contract: &Contract) -> u32 {
    let (plans, deals) = (contract.clone(), contract.clone());
    let layer = LimitLayer::axum(engine)
        .origin(|_| Some("192.0.2.7".into()))
        .key("tenant", |_| Some("acme".into()))
        .key("plan", move |_| Some(plans.lock().unwrap().0.into()))
        .key("daily_limit", move |_| {
            Some(deals.lock().unwrap().1?.to_string().into())
        })
        .quota_headers(QuotaHeaders::Draft11);
    let app = Router::new().route("/", get(async || "ok")).layer(layer);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(axum::serve(listener, app).into_future());
    let ask = move || {
        let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        stream
            .write_all(b"GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let response = tokio::task::spawn_blocking(ask).await.unwrap();
    server.abort();
    let (_, day) = response.split_once("\"day\";r=").unwrap();
    day.split(';').next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_count_follows_an_upgrade_a_downgrade_an_override_a_reload_and_a_restart() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(ManualClock::new()));
    let (file, contract) = (folder.path().join("quotas.bin"), Contract::default());
    let edited = RULES.replace("\"100 a day\"", "\"120 per 2d\"");
    let start = |text: &str| {
        let saved = SavedState::read(&file).unwrap();
        let engine = Engine::builder()
            .clock(clock.clone())
            .restore(saved)
            .build();
        engine.set_rules(rules::from_toml(text).unwrap()).unwrap();
        engine
    };
    let engine = start(RULES);
    for (terms, expected) in [
        (("free", None), 99),
        (("pro", None), 498),
        (("free", None), 97),
        (("free", Some(800)), 796),
    ] {
        *contract.lock().unwrap() = terms;
        assert_eq!(left(&engine, &contract).await, expected);
    }
    engine
        .set_rules(rules::from_toml(&edited).unwrap())
        .unwrap();
    assert_eq!(left(&engine, &contract).await, 795);
    engine.save(&file).unwrap();
    *contract.lock().unwrap() = ("free", None);
    assert_eq!(left(&start(&edited), &contract).await, 114);
}
