//! Adaptive limits, queues for places, priority, and the rules on CPU and load.

mod adaptive;
mod files;
mod layer;
#[path = "../waiting/paused.rs"]
mod paused;
mod priority;
mod queue;
#[path = "../engine/rig.rs"]
mod rig;
mod system;
