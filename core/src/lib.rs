//! Lock-free sliding-window statistics and limits, without `std`, an allocator or floating point.
//!
//! ```
//! use leapstat::{Instant, Rate, RateLimit};
//!
//! // Built at compile time; callable from any thread or interrupt.
//! static UPLINK: RateLimit = RateLimit::new(Rate::per_second(2));
//!
//! let now = Instant::from_millis(100);
//! assert!(UPLINK.try_acquire(2, now).is_ok());
//!
//! let refusal = UPLINK.try_acquire(1, now).unwrap_err();
//! assert_eq!(refusal.retry_after().unwrap().as_millis(), 1_000);
//! ```
//!
//! Each layer uses only those before it, and each is useful alone.
//!
//! | Layer | Start at | Job |
//! |---|---|---|
//! | [`time`] | [`Clock`] | microsecond instants and where they come from |
//! | [`persist`] | [`Persist`] | resetting state, and keeping it across a reset of the chip |
//! | [`leap`] | [`LeapArray`] | counts of your own events over a sliding window |
//! | [`stats`] | [`Node`] | passes, blocks, errors and response times of one resource |
//! | [`limit`] | [`RateLimit`], [`Breaker`] | exact admission |
//! | [`slot`] | [`Slot`] | checks a call, then records its outcome when its [`Entry`] drops |
//! | [`percentile`] | [`Percentiles`] | p50, p99 and the like of response time, over a sliding window |
//! | [`sample`] | [`Samples`] | minimum, maximum and mean of signed values, over a sliding window |
//! | [`tick`] | [`TickBucket`](tick::TickBucket) | the smallest limits, on a counter's own wrapping ticks |
//! | [`table`] | [`Table`] | named resources and origins, in a fixed capacity |
//!
//! # Promises
//!
//! 1. No count is lost or counted twice, also while a bucket is being reset.
//! 2. A limit of N never admits N + 1, whatever the interleaving.
//! 3. No caller waits for another: a thread or interrupt stopped anywhere stalls nobody.
//! 4. Nothing allocates, panics, sleeps or uses floating point at run time.
//! 5. The size of everything is known at compile time.
//!
//! # Targets without 64-bit atomics
//!
//! On Cortex-M and 32-bit RISC-V, each single load, add or compare-and-swap of a 64-bit word runs
//! inside `critical_section::with`. The final binary must provide a
//! [`critical-section`](https://docs.rs/critical-section) implementation. No section spans more
//! than one word operation.
//!
//! # Features
//!
//! - `defmt`: `defmt::Format` for every public data and error type.
//! - `embassy`: `time::EmbassyClock`, the clock and timer of `embassy-time`, and conversions for
//!   its times.
//! - `fugit`: conversions for the durations and instants of `fugit`.
//! - `serde`: `Serialize` and `Deserialize` for readings: [`Bucket`](leap::Bucket),
//!   [`Snapshot`](stats::Snapshot), [`Counts`](stats::Counts), [`Second`](stats::Second),
//!   [`Summary`](sample::Summary), [`Distribution`](percentile::Distribution) and
//!   [`BreakerState`](limit::BreakerState).

#![no_std]
#![forbid(unsafe_code)]
#![warn(clippy::float_arithmetic)]
#![cfg_attr(not(test), warn(clippy::indexing_slicing, clippy::unwrap_used))]

#[macro_use]
mod atomic;
mod arithmetic;
#[cfg(feature = "serde")]
mod wire;

pub mod leap;
pub mod limit;
pub mod percentile;
pub mod persist;
pub mod sample;
pub mod slot;
pub mod stats;
pub mod table;
pub mod tick;
pub mod time;

#[doc(no_inline)]
pub use crate::{
    leap::{LeapArray, Window},
    limit::{
        AdaptiveLimit, Breaker, BreakerPolicy, Call, Check, ConcurrencyLimit, Limit, Pace, Pacer,
        Rate, RateLimit, Ratio, Reason, Refusal, WarmUp,
    },
    percentile::Percentiles,
    persist::Persist,
    sample::Samples,
    slot::{Admission, Entry, Observer, Slot},
    stats::{Metric, Node, Statistics},
    table::Table,
    time::{Clock, Duration, Instant, ManualClock},
};
