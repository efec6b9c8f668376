//! An engine on a manual clock. Each suite adds the readings that it needs.

use std::{ops::Deref, sync::Arc};

use leapstat_std::{Duration, Engine, EngineBuilder, ManualClock, Rule};

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) clock: Arc<ManualClock>,
}

impl Rig {
    pub(crate) fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self::built(Engine::builder(), rules)
    }

    pub(crate) fn built(builder: EngineBuilder, rules: impl IntoIterator<Item = Rule>) -> Self {
        let clock = Arc::new(ManualClock::new());
        let engine = builder.clock(clock.clone()).build();
        engine.set_rules(rules).unwrap();
        Self { engine, clock }
    }

    pub(crate) fn advance_ms(&self, millis: u64) {
        self.clock.advance(Duration::from_millis(millis));
    }
}

impl Deref for Rig {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
