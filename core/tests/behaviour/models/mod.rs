//! Reference models: slow, plain restatements of the core, built on lists of events.
//!
//! Each `check` reads a script of operations and clock steps from bytes, runs it on the real thing
//! and on its model, and panics where they differ. The seeded tests supply random bytes, and the
//! fuzz targets, which compile this same directory, supply libFuzzer's.

pub mod array;
pub mod combined;
pub mod limit;
pub mod node;
pub mod persist;
pub mod samples;
pub mod tick;

mod driver;
mod log;
mod rules;
mod script;
mod span;
