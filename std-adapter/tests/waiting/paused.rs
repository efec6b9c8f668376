//! An engine whose clock is Tokio's, which jumps ahead whenever every task sleeps.

use std::{sync::Arc, time::Duration};

use leapstat_std::{Clock, Engine, EngineBuilder, Instant, Rule};

struct TokioClock(tokio::time::Instant);

impl Clock for TokioClock {
    fn now(&self) -> Instant {
        Instant::ZERO + self.0.elapsed().into()
    }
}

pub(crate) fn engine(rules: impl IntoIterator<Item = Rule>) -> Engine {
    built(Engine::builder(), rules)
}

pub(crate) fn built(builder: EngineBuilder, rules: impl IntoIterator<Item = Rule>) -> Engine {
    let clock = Arc::new(TokioClock(tokio::time::Instant::now()));
    let engine = builder.clock(clock).build();
    engine.set_rules(rules).unwrap();
    engine
}

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
