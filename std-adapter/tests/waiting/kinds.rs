//! Every kind of line, for the tests and the benchmark of many waiters.

use std::time::Duration;

use leapstat_std::{Engine, Pace, Policy, Rate, Rule, rules::Ramp};

type Kind = (&'static str, fn() -> Vec<Rule>);

pub(crate) const KINDS: [Kind; 7] = [
    ("rate", || vec![Rule::new("r", Rate::per_second(100))]),
    ("pace", || vec![Rule::new("r", Pace::per_second(1_000))]),
    ("burst", || {
        vec![Rule::new("r", Rate::per_second(100).with_burst(10))]
    }),
    ("warm-up", || {
        vec![Rule::new(
            "r",
            Ramp::new(100, leapstat_std::Duration::SECOND),
        )]
    }),
    ("places", || vec![Rule::new("r", Policy::Concurrency(10))]),
    ("by-tenant", || {
        vec![Rule::new("r", Pace::per_second(10)).for_each_origin()]
    }),
    ("two-lines", || {
        let own = Rule::new("r", Pace::per_second(10)).for_each_origin();
        vec![own, Rule::new("r", Rate::per_second(100))]
    }),
];

/// The call with this `number` among so many `waiters`, of whom each tenant has ten.
pub(crate) async fn serve(engine: Engine, number: usize, waiters: usize) {
    let tenant = (number % (waiters / 10)).to_string();
    let call = engine.call("r").origin(&tenant).patient();
    let entry = call.enter_async().await.unwrap();
    tokio::time::sleep(Duration::from_millis(5)).await;
    entry.finish();
}
