//! Instants and durations in whole microseconds, and the clocks that supply them.
//!
//! Arrays and limits take the time as an argument. Only a [`Slot`](crate::Slot) reads a [`Clock`].
//!
//! | You have | Use |
//! |---|---|
//! | a 64-bit counter of any frequency | [`TickClock`] |
//! | a counter that wraps at 16, 24 or 32 bits | [`TickClock`] of a [`WrappingCounter`] |
//! | Embassy | `EmbassyClock`, with the feature `embassy` |
//! | `fugit`'s durations and instants | `From`, with the feature `fugit` |
//! | state that outlives a reset | [`ResumableClock`] of any of these |
//! | a test or a simulation | [`ManualClock`] |

mod clock;
mod duration;
#[cfg(feature = "embassy")]
mod embassy;
#[doc(hidden)]
pub mod extension;
#[cfg(feature = "fugit")]
mod fugit;
mod instant;
mod resumable;
mod ticks;
mod wrapping;

pub use clock::{Clock, ManualClock};
pub use duration::Duration;
#[cfg(feature = "embassy")]
pub use embassy::EmbassyClock;
pub use instant::Instant;
pub use resumable::ResumableClock;
pub use ticks::{Frequency, TickClock, TickCounter};
pub use wrapping::WrappingCounter;
