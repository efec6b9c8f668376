//! An axum server on loopback, with a rules file that it reloads, metrics, and a flaky bank behind
//! a breaker.
//!
//! ```sh
//! cargo run -p leapstat-std --all-features --example server [PORT [RULES.toml]]
//! ```
//!
//! Try `/users/7`, `/pay`, `/metrics` and `/report`. It writes Sentinel's metric log to standard
//! output, and events to standard error.

mod bank;

use std::{
    env,
    error::Error,
    io,
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
    thread,
    time::Duration,
};

use axum::{Json, Router, extract::Path, http::header::CONTENT_TYPE, routing::get};
use leapstat_std::{
    Engine, MetricLog,
    middleware::LimitLayer,
    prometheus::{Exporter, Options},
    rules,
};
use tokio::net::TcpListener;
use tracing::{error, info, warn};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/server/rules.toml");

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let Err(error) = serve().await else {
        return ExitCode::SUCCESS;
    };
    error!("{error}");
    ExitCode::FAILURE
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let port = arguments.next().map_or(Ok(3000), |port| port.parse());
    let port: u16 = port.map_err(|_| "usage: server [PORT [RULES.toml]]")?;
    let rules_file = arguments.next().unwrap_or(RULES.into());

    let (engine, exporter) = Engine::builder()
        .percentiles(|resource| resource == "bank")
        .build_with_prometheus(Options::new());
    engine.set_rules(rules::read_toml(&rules_file)?)?;
    keep_reloading(engine.clone(), rules_file);
    keep_logging(&engine);

    let bank = bank::Bank::start(&engine).await?;
    let metrics = async move || ([(CONTENT_TYPE, Exporter::CONTENT_TYPE)], exporter.text());
    let app = Router::new()
        .route(
            "/users/{id}",
            get(async |Path(id): Path<u64>| format!("user {id}\n")),
        )
        .route("/pay", get(async move || bank.pay().await))
        .layer(LimitLayer::axum(&engine).origin_from_peer())
        // Added after the layer, so that they answer under any load.
        .route("/metrics", get(metrics))
        .route("/report", get(async move || Json(engine.report())));

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    info!("listening on http://{}", listener.local_addr()?);
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    Ok(axum::serve(listener, app).await?)
}

/// A bad file is reported once, and leaves the old rules in force.
fn keep_reloading(engine: Engine, file: String) {
    let mut last = Ok(engine.rules());
    every_second(move || {
        let read = rules::read_toml(&file).map_err(|error| error.to_string());
        if read != last {
            match &read {
                // The engine traces its own result.
                Ok(rules) => drop(engine.set_rules(rules.clone())),
                Err(error) => warn!("{error}; the old rules stay in force"),
            }
            last = read;
        }
    });
}

fn keep_logging(engine: &Engine) {
    let mut log = MetricLog::new(engine, io::stdout());
    every_second(move || {
        if let Err(error) = log.write_completed() {
            warn!("cannot write the metric log: {error}");
        }
    });
}

/// On a thread of its own, since files block.
fn every_second(mut work: impl FnMut() + Send + 'static) {
    thread::spawn(move || {
        loop {
            thread::sleep(Duration::from_secs(1));
            work();
        }
    });
}
