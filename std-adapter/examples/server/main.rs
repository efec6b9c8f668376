//! An axum API on loopback: plans for 50,000 tenants from a rule file that it reloads, a flaky bank
//! behind a breaker, metrics, counts that survive a restart, and the console on a port of its own.
//!
//! ```sh
//! cargo run -p leapstat-std --all-features --example server -- --demo
//! curl -i -H 'x-tenant: t0' localhost:3000/users/7
//! curl localhost:3000/metrics localhost:3000/report
//! ```
//!
//! It prints the console's address, and then its events. `--help` lists its options.

mod api;
mod bank;
mod demo;
mod folder;
mod tenants;

use std::{
    error::Error,
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use axum::{Json, Router, http::header::CONTENT_TYPE, routing::get};
use clap::Parser;
use leapstat_std::{
    Engine, Reload, RuleWatcher, SavedState, WatchError,
    console::Console,
    prometheus::{Exporter, Options},
};
use tokio::{net::TcpListener, signal};
use tracing::{error, info, warn};

use self::folder::Folder;

#[derive(Parser)]
#[command(name = "server", about = "An API on loopback that leapstat protects")]
struct Arguments {
    /// Make up traffic, in which one tenant floods
    #[arg(long)]
    demo: bool,
    /// The API's port; 0 is any free one
    #[arg(long, default_value_t = 3000)]
    port: u16,
    /// The console's port
    #[arg(long, default_value_t = 3001)]
    console_port: u16,
    /// Where to keep the rules, the counts, the token and the metric log [default: beside the program]
    #[arg(long)]
    folder: Option<PathBuf>,
    /// The URL of a Redis server, for any fleet rules in the rule file
    #[cfg(feature = "fleet")]
    #[arg(long)]
    fleet: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    let Err(error) = run(Arguments::parse()).await else {
        return ExitCode::SUCCESS;
    };
    error!("{error}");
    ExitCode::FAILURE
}

async fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let stopped = stop_signal()?;
    let (public, private) = (
        listen(arguments.port).await?,
        listen(arguments.console_port).await?,
    );
    let folder = Folder::open(arguments.folder)?;

    let builder = Engine::builder()
        .restore(SavedState::read(folder.counts())?)
        .percentiles(|resource| resource == "bank");
    #[cfg(feature = "fleet")]
    let builder = match arguments.fleet {
        Some(url) => builder.fleet(leapstat_std::fleet::Fleet::new(url)?),
        None => builder,
    };
    let (engine, exporter) = builder.build_with_prometheus(Options::new());
    let watcher = RuleWatcher::start(&engine, folder.rules(), Duration::from_secs(1), log_reload)?;
    folder.keep_up_to_date(&engine)?;

    let token = folder.token()?;
    let console = Console::new(&engine, &token)?
        .with_commands()
        .with_file(&watcher);

    let metrics = async move || ([(CONTENT_TYPE, Exporter::CONTENT_TYPE)], exporter.text());
    let (bank, reported) = (bank::Bank::start(&engine).await?, engine.clone());
    let api = api::routes(&engine, tenants::Tenants::sample(), bank)
        // Added after the layer, so that they answer under any load. The proxy should hide them.
        .route("/metrics", get(metrics))
        .route("/report", get(async move || Json(reported.report())));

    println!("The API is on http://{}", public.local_addr()?);
    println!("Its rules are in {}", folder.rules().display());
    println!(
        "The console is on http://{}/#token={}",
        private.local_addr()?,
        token.trim()
    );
    tokio::select! {
        result = serve(public, api.clone()) => result?,
        result = serve(private, Router::new().route_service("/", console)) => result?,
        () = demo::run(api), if arguments.demo => {}
        () = stopped => {}
    }
    engine.save(folder.counts())?;
    #[cfg(feature = "fleet")]
    engine
        .leave_fleet()
        .unwrap_or_else(|error| warn!("{error}"));
    info!("the counts are saved");
    Ok(())
}

async fn listen(port: u16) -> Result<TcpListener, String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    listener.map_err(|error| format!("cannot listen on port {port}: {error}; see --help"))
}

async fn serve(listener: TcpListener, routes: Router) -> io::Result<()> {
    let routes = routes.into_make_service_with_connect_info::<SocketAddr>();
    axum::serve(listener, routes).await
}

/// Ctrl-C, or the signal by which a service manager stops a program.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    })
}

fn log_reload(result: Result<Reload, WatchError>) {
    // The engine traces the rules that it loads.
    match result {
        Ok(reload) => reload.warnings().iter().for_each(|it| warn!("{it}")),
        Err(error) => warn!("{error}; the old rules stay in force"),
    }
}
