//! The servers that `.ci/load` drives with wrk. It prints a line with a name and a URL for each.
//!
//! A name is `server/variant`, and each variant is compared with that server's `bare` one.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    error::Error,
    future::{Ready, ready},
    io,
    sync::{Arc, Mutex},
};

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    response::Response,
    routing::get,
};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use leapstat_std::{Engine, Instant, Rate, Rule, middleware::LimitLayer, prometheus::Options};
use serde_json::json;
use tokio::net::TcpListener;
use tower::{Layer, Service, service_fn, util::MapRequestLayer};

const LIMIT: Rate = Rate::per_second(10_000);
const NEVER_REACHED: Rate = Rate::per_second(1_000_000_000);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let hello = || Router::new().route("/", get(async || "hello"));
    let json = || Router::new().route("/", get(list_orders));
    let plain = Engine::with_rules([Rule::new("/", NEVER_REACHED)])?;
    let (exported, _exporter) = Engine::builder().build_with_prometheus(Options::new());
    exported.set_rules(plain.rules())?;

    for (name, app) in [
        ("axum/bare", hello()),
        ("axum/bare-again", hello()),
        (
            "axum/empty-layer",
            hello().layer(MapRequestLayer::new(|request: Request| request)),
        ),
        ("axum/layer", hello().layer(LimitLayer::axum(&plain))),
        (
            "axum/layer-and-exporter",
            hello().layer(LimitLayer::axum(&exported)),
        ),
        ("axum-json/bare", json()),
        ("axum-json/layer", json().layer(LimitLayer::axum(&plain))),
        ("limited", limited()?),
    ] {
        tokio::spawn(axum::serve(listen(name).await?, app).into_future());
    }
    serve_with_hyper("hyper/bare", service_fn(say_hello)).await?;
    let limited = LimitLayer::inbound(&plain).layer(service_fn(say_hello));
    serve_with_hyper("hyper/layer", limited).await?;
    println!();
    std::future::pending().await
}

/// About as little work as a real endpoint does: it builds and serializes 50 records.
async fn list_orders() -> Json<Vec<serde_json::Value>> {
    let order = |id: u32| json!({ "id": id, "customer": format!("customer {id}"), "paid": true });
    Json((0..50).map(order).collect())
}

fn say_hello(_: Request<Incoming>) -> Ready<Result<Response<String>, Infallible>> {
    ready(Ok(Response::new("hello".into())))
}

async fn serve_with_hyper<S, B>(name: &str, service: S) -> io::Result<()>
where
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: Body<Data: Send, Error = Infallible> + Send + 'static,
{
    let listener = listen(name).await?;
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            let service = TowerToHyperService::new(service.clone());
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
        }
    });
    Ok(())
}

async fn listen(name: &str) -> io::Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{name} http://{}/", listener.local_addr()?);
    Ok(listener)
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
    Json(json!({ "limit": limit, "buckets": buckets, "passed": passed }))
}
