mod breaker;
mod clock;
mod concurrency;
mod control;
mod node;
mod pacer;
mod rate;
mod table;
mod warm_up;

use crate::race::Scenario;

pub static ALL: [&Scenario; 10] = [
    &control::SCENARIO,
    &clock::SCENARIO,
    &node::SCENARIO,
    &rate::PLAIN,
    &rate::BORROWING,
    &concurrency::SCENARIO,
    &pacer::SCENARIO,
    &warm_up::SCENARIO,
    &breaker::SCENARIO,
    &table::SCENARIO,
];
