//! The smallest limits: token buckets that run on a counter's own ticks.
//!
//! Each is two `static`s. The limit holds the settings and never changes, so it stays in flash. Its
//! state starts as zeros, so it costs no flash at all. No call divides.
//!
//! | To limit | Use | With |
//! |---|---|---|
//! | all calls together | [`TickBucket`] | [`BucketState`] |
//! | each sender apart | [`SenderLimit`] | [`Senders`] |
//!
//! # The counter
//!
//! These limits read the counter themselves, through a function that returns its ticks as a `u64`.
//! It must be readable from every context that calls. It may step back, as between two cores, by an
//! eighth of the time that the bucket takes to fill. If the hardware's counter has fewer bits, extend
//! it with a [`WrappingCounter`](crate::time::WrappingCounter), or see [`TickPace::ignoring_wraps`].
//!
//! A bucket stores 32 bits of a time, which repeat after 2³² ticks: 36 hours at 32,768 Hz. A fast pace
//! spends some bits on fractions of a tick, so at 1,000 a second they repeat after 68 minutes. A
//! bucket that is idle for a multiple of that can be mistaken for one that is still refilling, for about
//! as long as it takes to fill. That never admits too much. [`TickPace::new`] rejects a counter so
//! fast that this would be likely.

mod bucket;
mod pace;
mod refusal;
mod sender;

pub use bucket::{BucketState, TickBucket};
pub use pace::{TickPace, TickPaceError};
pub use refusal::TickRefusal;
pub use sender::{Sender, SenderLimit, Senders};
