//! The leap array: counts of events over a sliding window of buckets.
//!
//! A *bucket* is a span of time that starts at a multiple of its length; its *number* is its start
//! divided by that length. A *window* is the current bucket and those just before it. An array
//! keeps each live bucket in a *cell*, and reuses the cell when the bucket has left the window.

mod array;
mod cell;
#[doc(hidden)]
pub mod detached;
mod event;
mod persist;
mod ring;
mod window;
mod word;

pub use array::{Bucket, LeapArray};
pub use event::{Event, Row};
pub use window::{Window, WindowError};

pub(crate) use cell::{AsCell, OwnedCell};
pub(crate) use event::zeros;
pub(crate) use ring::Ring;
pub(crate) use window::{BucketLength, BucketNumber, Position, Span, valid};
pub(crate) use word::MAX_COUNT;
