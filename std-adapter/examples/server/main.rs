//! An axum API on loopback: plans for 50,000 tenants from a rule file that it reloads, a flaky bank
//! behind a breaker, metrics, and an operator's controls on a port of their own.
//!
//! ```sh
//! cargo run -p leapstat-std --all-features --example server [PORT [RULES.toml [OPERATOR_PORT]]]
//! curl -i -H 'x-tenant: t0' localhost:3000/users/7
//! curl localhost:3000/metrics localhost:3000/report
//! curl localhost:$OPERATOR_PORT/rules/second/most-refused
//! curl -X PUT "localhost:$OPERATOR_PORT/rules/day/reset?tenant=t0"
//! ```
//!
//! It writes Sentinel's metric log to standard output, and events to standard error. Those name
//! the operator's port, which by default is any free one.

mod api;
mod bank;
mod operator;
mod tenants;

use std::{
    env,
    error::Error,
    io,
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
    thread,
    time::Duration,
};

use axum::{Json, Router, http::header::CONTENT_TYPE, routing::get};
use leapstat_std::{
    Engine, MetricLog, Reload, RuleWatcher, WatchError,
    prometheus::{Exporter, Options},
};
use tokio::net::TcpListener;
use tracing::{error, info, warn};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/server/rules.toml");
const SECOND: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let Err(error) = run().await else {
        return ExitCode::SUCCESS;
    };
    error!("{error}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let port = port_or(3000, arguments.next())?;
    let rules_file = arguments.next().unwrap_or(RULES.into());
    let operator_port = port_or(0, arguments.next())?;

    let (engine, exporter) = Engine::builder()
        .percentiles(|resource| resource == "bank")
        .build_with_prometheus(Options::new());
    let _watcher = RuleWatcher::start(&engine, rules_file, SECOND, log_reload)?;
    keep_logging(&engine);

    let tenants = tenants::Tenants::sample();
    let controls = operator::routes(&engine, tenants.clone());
    let metrics = async move || ([(CONTENT_TYPE, Exporter::CONTENT_TYPE)], exporter.text());
    let api = api::routes(&engine, tenants, bank::Bank::start(&engine).await?)
        // Added after the layer, so that they answer under any load. The proxy should hide them.
        .route("/metrics", get(metrics))
        .route("/report", get(async move || Json(engine.report())));

    let (public, private) = (listen(port).await?, listen(operator_port).await?);
    info!("listening on http://{}", public.local_addr()?);
    info!(
        "the operator's controls are on http://{}",
        private.local_addr()?
    );
    tokio::try_join!(serve(public, api), serve(private, controls))?;
    Ok(())
}

fn port_or(default: u16, argument: Option<String>) -> Result<u16, &'static str> {
    let port = argument.map_or(Ok(default), |port| port.parse());
    port.map_err(|_| "usage: server [PORT [RULES.toml [OPERATOR_PORT]]]")
}

async fn listen(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await
}

async fn serve(listener: TcpListener, routes: Router) -> io::Result<()> {
    let routes = routes.into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, routes).await
}

fn log_reload(result: Result<Reload, WatchError>) {
    // The engine traces the rules that it loads.
    match result {
        Ok(reload) => reload.warnings().iter().for_each(|it| warn!("{it}")),
        Err(error) => warn!("{error}; the old rules stay in force"),
    }
}

/// On a thread of its own, since files block.
fn keep_logging(engine: &Engine) {
    let mut log = MetricLog::new(engine, io::stdout());
    thread::spawn(move || {
        loop {
            thread::sleep(SECOND);
            if let Err(error) = log.write_completed() {
                warn!("cannot write the metric log: {error}");
            }
        }
    });
}
