//! Models of the core's atomic protocols, and of the adapter's store, lines and clock.
//! `docs/protocol.md` is the guide.

extern crate leapstat_loom as leapstat;
extern crate loom as harness;

mod adaptive;
mod array;
mod breaker;
mod clock;
mod controls;
mod detached_array;
mod keys;
mod limits;
#[expect(dead_code, reason = "the engine uses more of it")]
#[expect(clippy::modulo_one, reason = "a model has one of each")]
#[path = "../../../std-adapter/src/lines.rs"]
mod lines;
mod node;
mod persist;
mod progress;
mod rate;
mod samples;
#[expect(dead_code, unused_imports, reason = "the engine uses more of it")]
#[path = "../../../std-adapter/src/store/mod.rs"]
mod store;
#[path = "../../../std-adapter/src/sync.rs"]
mod sync;
mod table;
mod tick;
mod time;
mod waiting;

use leapstat::{Duration, Instant, Window};

/// Every model's bucket length, so that a bucket's number is its start in seconds.
const BUCKET: Duration = Duration::SECOND;

/// The start of a bucket.
fn at(bucket: u64) -> Instant {
    Instant::ZERO + span(bucket)
}

fn span(buckets: u64) -> Duration {
    Duration::from_micros(BUCKET.as_micros() * buckets)
}

fn window(buckets: u64) -> Window {
    Window::new(span(buckets), buckets as usize)
}
