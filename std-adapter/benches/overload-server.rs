//! An axum server with a pool of 8 workers, at 4 times its capacity, with and without the adaptive
//! rule. Then what the rule adds to a call, beside a fixed limit.

#[expect(dead_code, reason = "the peers use the rest")]
#[path = "peers/harness.rs"]
mod harness;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Router, body::Body, routing::get};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use leapstat_std::{Engine, Entry, Policy, Rule, middleware::LimitLayer, rules::Adaptive};
use tokio::{
    net::TcpListener,
    runtime::Runtime,
    sync::Semaphore,
    task::JoinSet,
    time::{interval, sleep, timeout},
};

use crate::harness::{Work, medians};

const WORKERS: usize = 8;
const WORK: Duration = Duration::from_millis(40);
/// Clients give up after this long. The pool does their work anyway, as a database would.
const PATIENCE: Duration = Duration::from_secs(1);

fn main() {
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let run = |rules: &[Rule], gap, length| {
        let runtime = Runtime::new().expect("threads can be started");
        runtime.block_on(load(rules, gap, Duration::from_secs(length)))
    };
    let unloaded = run(&[], WORK, 2);
    let unloaded = unloaded[unloaded.len() / 2];
    println!("unloaded: {unloaded:.1?}");
    let (gap, seconds) = (unloaded / WORKERS as u32, 20);
    for (name, rules) in [
        ("adaptive", &[Rule::inbound(Adaptive::new())][..]),
        ("no rule", &[]),
    ] {
        let times = run(rules, gap / 4, seconds);
        let served = 100. * times.len() as f64 * gap.as_secs_f64() / seconds as f64;
        let p99 = times[times.len() * 99 / 100].div_duration_f64(unloaded);
        println!("{name}: {served:.1}% of capacity served, p99 {p99:.2} times the unloaded time");
    }

    for threads in [1, 2] {
        let works = [
            calls("fixed", Policy::Concurrency(20), threads),
            calls("adaptive", Adaptive::new().into(), threads),
        ];
        let times = medians(&works);
        for (work, nanos) in works.iter().zip(&times) {
            let (label, ratio) = (work.label, nanos / times[0]);
            println!(
                "entry and exit on {threads} threads, {label}: {nanos:.0} ns, {ratio:.2} times"
            );
        }
    }
}

/// Sends a request after each `gap`. Returns the times of those served within `length`, in order.
async fn load(rules: &[Rule], gap: Duration, length: Duration) -> Vec<Duration> {
    let pool = Arc::new(Semaphore::new(WORKERS));
    let handler = move || async move {
        let job = tokio::spawn(async move {
            let _worker = pool.acquire().await;
            sleep(WORK).await;
        });
        job.await.expect("the job does not panic");
    };
    let engine = Engine::with_rules(rules.to_vec()).expect("the rules are valid");
    let app = Router::new()
        .route("/", get(handler))
        .layer(LimitLayer::axum(&engine));
    let listener = TcpListener::bind("127.0.0.1:0")
        .await
        .expect("a port is free");
    let address = listener.local_addr().expect("it is bound");
    tokio::spawn(async { axum::serve(listener, app).await });

    let client = Client::builder(TokioExecutor::new()).build_http::<Body>();
    let (end, mut ticks, mut calls) = (Instant::now() + length, interval(gap), JoinSet::new());
    while Instant::now() < end {
        ticks.tick().await;
        let request = client.get(format!("http://{address}/").parse().expect("it is a URI"));
        calls.spawn(async move {
            let start = Instant::now();
            let response = timeout(PATIENCE, request).await.ok()?.ok()?;
            (response.status().is_success() && Instant::now() < end).then(|| start.elapsed())
        });
    }
    let mut times: Vec<_> = calls.join_all().await.into_iter().flatten().collect();
    times.sort_unstable();
    times
}

/// Entry and exit under `policy`.
fn calls(label: &'static str, policy: Policy, threads: usize) -> Work<'static> {
    let engine = Engine::with_rules([Rule::new("r", policy)]).expect("the rule is valid");
    let resource = engine.resource("r");
    Work::new(label, threads, move |_| {
        resource.enter().map(Entry::finish).is_ok()
    })
}
