//! Instants and durations in whole microseconds, and the clocks that supply them.
//!
//! Arrays and limits take the time as an argument. Only a [`Slot`](crate::Slot) reads a [`Clock`].

mod clock;
mod duration;
mod instant;

pub use clock::{Clock, ManualClock};
pub use duration::Duration;
pub use instant::Instant;
