//! What the core does for one caller at a time, through its public API and on a manual clock.

mod adaptive;
mod any_span;
mod array;
mod breaker;
mod combined;
mod concurrency;
mod giving_up;
pub mod models;
mod monthly;
mod node;
mod notices;
mod outcomes;
mod pacer;
mod percentile;
mod persist;
mod rate;
mod refusal;
mod samples;
mod seeded;
mod senders;
mod sleep;
mod slot;
mod tick_bucket;
mod time;
mod traffic;
mod warm_up;
mod window;

use leapstat::{Duration, Instant, Refusal, limit::Retry};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// This many milliseconds after zero.
const fn at(millis: u64) -> Instant {
    Instant::from_millis(millis)
}

/// The advice in what must be a refusal.
#[track_caller]
fn retry<T>(answer: Result<T, Refusal>) -> Retry {
    answer.map(drop).expect_err("the call was admitted").retry()
}

const fn after(millis: u64) -> Retry {
    Retry::After(ms(millis))
}
