//! What the console costs with 10,000 resources and 400,000 keys: a refresh, and a call while it is attached.
//!
//! `cargo bench -p leapstat-std --features console,serde --bench console`

use std::{hint::black_box, sync::Arc, time::Instant};

use http::Request;
use http_body_util::BodyExt;
use leapstat_std::{BreakerPolicy, Duration, Engine, ManualClock, Rate, Rule, console::Console};
use tower::ServiceExt;

const RESOURCES: usize = 10_000;
const KEYS: usize = 400_000;
const TOKEN: &str = "0123456789abcdef";
const ROUNDS: usize = 15;
/// Enough to give every key a call in 20 seconds, and every resource two in each.
const CALLS_PER_SECOND: usize = 20_000;

const VIEWS: [(&str, &str); 4] = [
    ("Now", r#"{"traffic": {}}"#),
    (
        "Now, with a search",
        r#"{"traffic": {"search": "ROUTE/7"}}"#,
    ),
    ("Rules", r#"{"rules": {}}"#),
    ("Explain or Edit", "{}"),
];

struct Load {
    engine: Engine,
    clock: Arc<ManualClock>,
    resources: Vec<String>,
    tenants: Vec<String>,
    calls: usize,
}

impl Load {
    fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        let clock = Arc::new(ManualClock::new());
        let engine = Engine::builder().clock(clock.clone()).build();
        engine.set_rules(rules).unwrap();
        Self {
            engine,
            clock,
            resources: (0..RESOURCES).map(resource).collect(),
            tenants: (0..KEYS).map(|number| format!("tenant-{number}")).collect(),
            calls: 0,
        }
    }

    /// One second of calls, which go to so many `resources` and come from so many `tenants` in turn.
    fn second(&mut self, resources: usize, tenants: usize) {
        for _ in 0..CALLS_PER_SECOND {
            self.calls += 1;
            let keys = [("tenant", &*self.tenants[self.calls % tenants])];
            let call = self.engine.call(&self.resources[self.calls % resources]);
            let entry = call.inbound().keys(&keys).enter();
            self.clock
                .advance(Duration::from_micros(1_000_000 / CALLS_PER_SECOND as u64));
            if let Ok(entry) = entry {
                entry.finish();
            }
        }
    }
}

fn resource(number: usize) -> String {
    format!("/api/v1/route/{number}/items/{{id}}")
}

fn millis(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Each refresh comes in a new second, so that none finds another's work done.
async fn refreshes() {
    let quota = Rule::inbound(Rate::per_day(4)).per("tenant");
    let breakers = Rule::by_default(BreakerPolicy::error_count(10));
    let own = (0..1_000).map(|number| Rule::new(resource(number), Rate::per_second(1)));
    let mut load = Load::new([quota, breakers].into_iter().chain(own));
    let console = Console::new(&load.engine, TOKEN).unwrap();
    (0..60).for_each(|_| load.second(RESOURCES, KEYS));
    assert!(load.engine.all_stats().count() > RESOURCES && load.engine.key_usage().keys() >= KEYS);

    for (view, query) in VIEWS {
        let (mut ours, mut reports, mut bytes, mut report_bytes) = (Vec::new(), Vec::new(), 0, 0);
        for _ in 0..ROUNDS {
            load.second(RESOURCES, KEYS);
            let request =
                Request::post("/?api=refresh").header("authorization", format!("Bearer {TOKEN}"));
            let start = Instant::now();
            let response = console
                .clone()
                .oneshot(request.body(query.to_owned()).unwrap());
            let response = response.await.unwrap();
            assert!(response.status().is_success());
            bytes = bytes.max(response.collect().await.unwrap().to_bytes().len());
            ours.push(millis(start));

            let start = Instant::now();
            report_bytes = black_box(serde_json::to_vec(&load.engine.report()).unwrap()).len();
            reports.push(millis(start));
        }
        let (first, ours, report) = (ours[0], median(ours), median(reports));
        println!(
            "{view:20}{:6.1} KB {ours:6.1} ms, or {:.1}% of a core, and {first:.0} ms at first; {:.2} of a JSON report ({report:.0} ms, {} KB)",
            bytes as f64 / 1e3,
            ours / 10.0,
            ours / report,
            report_bytes / 1_000,
        );
    }
}

/// Seconds with and without a console take turns, on one engine with a rate for each of 50,000 tenants.
fn calls(outcome: &str, limit: u32) {
    let mut load = Load::new([Rule::inbound(Rate::per_day(limit)).per("tenant")]);
    (0..5).for_each(|_| load.second(40, 50_000));
    let round = |_| {
        [true, false].map(|is_attached| {
            let _console = is_attached.then(|| Console::new(&load.engine, TOKEN).unwrap());
            let start = Instant::now();
            load.second(40, 50_000);
            millis(start) * 1e6 / CALLS_PER_SECOND as f64
        })
    };
    let rounds = Vec::from_iter((0..10 * ROUNDS).map(round));
    println!(
        "A call that {outcome}: {:.0} ns without a console, and {:.2} of that with one",
        median(rounds.iter().map(|[_, without]| *without).collect()),
        median(
            rounds
                .iter()
                .map(|[with, without]| with / without)
                .collect()
        ),
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    refreshes().await;
    calls("passes", 1_000_000);
    calls("is refused", 1);
}
