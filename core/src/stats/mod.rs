//! What happened to the calls of one resource: a [`Node`] records it, and [`Statistics`] reads it.

mod counts;
mod export;
mod node;
mod readings;

pub use counts::{Counts, Metric, Second, Snapshot};
pub use export::SecondCursor;
pub use node::{Node, NodeView};
pub use readings::Statistics;

pub(crate) use node::Loan;
