mod adaptive;
mod any_span;
mod array;
mod breaker;
mod clock;
mod concurrency;
mod control;
mod node;
mod pacer;
mod persist;
mod rate;
mod samples;
mod settling;
mod table;
mod tick;
mod warm_up;

use crate::race::Scenario;

pub static ALL: &[&Scenario] = &[
    &control::SCENARIO,
    &clock::SCENARIO,
    &clock::OVERFLOWS,
    &array::SCENARIO,
    &node::SCENARIO,
    &any_span::SCENARIO,
    &rate::PLAIN,
    &rate::BORROWING,
    &rate::MONTHLY,
    &settling::SCENARIO,
    &concurrency::SCENARIO,
    &adaptive::SCENARIO,
    &pacer::SCENARIO,
    &pacer::BURSTING,
    &warm_up::SCENARIO,
    &breaker::SCENARIO,
    &table::SCENARIO,
    &tick::BUCKET,
    &tick::SENDERS,
    &tick::FULL_TABLE,
    &samples::SCENARIO,
    &persist::SCENARIO,
];
