//! The servers that `.ci/load` drives with wrk. It prints a line with a name and a URL for each.
//!
//! All do as little as a handler can, which shows the layer's cost at its largest.

use std::{
    collections::BTreeMap,
    error::Error,
    sync::{Arc, Mutex},
};

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    routing::get,
};
use leapstat_std::{Engine, Instant, Rate, Rule, middleware::LimitLayer, prometheus::Options};
use tokio::net::TcpListener;
use tower::util::MapRequestLayer;

const LIMIT: Rate = Rate::per_second(10_000);
const NEVER_REACHED: Rate = Rate::per_second(1_000_000_000);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let hello = || Router::new().route("/", get(async || "hello"));
    let plain = Engine::with_rules([Rule::new("/", NEVER_REACHED)])?;
    let (exported, _exporter) = Engine::builder().build_with_prometheus(Options::new());
    exported.set_rules(plain.rules())?;

    for (name, app) in [
        ("bare", hello()),
        ("bare-again", hello()),
        (
            "empty-layer",
            hello().layer(MapRequestLayer::new(|request: Request| request)),
        ),
        ("layer", hello().layer(LimitLayer::axum(&plain))),
        (
            "layer-and-exporter",
            hello().layer(LimitLayer::axum(&exported)),
        ),
        ("limited", limited()?),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        println!("{name} http://{}/", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, app).into_future());
    }
    println!();
    std::future::pending().await
}

/// Counts the requests that pass without relying on the engine's statistics.
#[derive(Clone)]
struct Witness {
    engine: Engine,
    /// By the buckets that a request was in just before the layer and just after it.
    passed: Arc<Mutex<BTreeMap<[u64; 2], u64>>>,
}

fn limited() -> Result<Router, Box<dyn Error>> {
    let (engine, exporter) = Engine::builder().build_with_prometheus(Options::new());
    engine.set_rules([Rule::new("/", LIMIT)])?;
    let witness = Witness {
        engine: engine.clone(),
        passed: Arc::default(),
    };
    let layer = LimitLayer::axum(&engine).origin_from_peer();
    let stamp = MapRequestLayer::new(move |mut request: Request| {
        request.extensions_mut().insert(engine.now());
        request
    });
    Ok(Router::new()
        .route("/", get(pass))
        .layer((stamp, layer))
        .route("/metrics", get(async move || exporter.text()))
        .route("/witness", get(testify))
        .with_state(witness))
}

async fn pass(State(witness): State<Witness>, Extension(before): Extension<Instant>) {
    let bucket = |time: Instant| time.as_micros() / LIMIT.window().bucket_length().as_micros();
    let span = [before, witness.engine.now()].map(bucket);
    *witness.passed.lock().unwrap().entry(span).or_default() += 1;
}

async fn testify(State(witness): State<Witness>) -> Json<serde_json::Value> {
    let passed: Vec<_> = witness.passed.lock().unwrap().clone().into_iter().collect();
    let (limit, buckets) = (LIMIT.limit(), LIMIT.window().buckets());
    Json(serde_json::json!({ "limit": limit, "buckets": buckets, "passed": passed }))
}
