//! A breaker as it is saved: its counts, its state, when it opens for a probe, and from version 2
//! its streak.

use super::{
    Breaker, BreakerObserver,
    BreakerState::{Closed, HalfOpen, Open},
    state::Word,
};
use crate::{
    atomic::Relaxed,
    persist::{Kind, Reader, Shape, State, Version, Writer},
    time::Instant,
};

impl<O: BreakerObserver, const CAPACITY: usize> State for Breaker<O, CAPACITY> {
    fn describe(&self, shape: &mut Shape) {
        shape.add(Kind::Breaker, &[]);
        self.counts().describe(shape);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let word = self.word();
        self.counts().write_state(writer);
        word.write(writer);
        writer.put(self.streak().0);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        self.counts().read_state(reader);
        self.restore_without_counts(reader);
        let streak = match reader.version() {
            Version::One => 0,
            Version::Two => reader.get(),
        };
        self.streak.store(streak, Relaxed);
    }
}

impl Word {
    fn write(self, writer: &mut Writer<'_>) {
        // A probe does not outlive the program, so its place is saved as free.
        let (state, time) = match self.state() {
            Closed => (0, Instant::ZERO),
            Open => (1, self.time()),
            HalfOpen => (2, Instant::ZERO),
        };
        writer.put(state);
        writer.put(time.as_micros());
    }
}

/// These are for `leapstat-std`, whose breakers can change their windows. They are outside semver.
#[doc(hidden)]
impl<O: BreakerObserver, const CAPACITY: usize> Breaker<O, CAPACITY> {
    pub fn save_without_counts(&self, writer: &mut Writer<'_>) {
        self.word().write(writer);
    }

    pub fn restore_without_counts(&self, reader: &mut Reader<'_>) {
        let state = match reader.get() {
            0 => Closed,
            1 => Open,
            _ => HalfOpen,
        };
        let time = Instant::from_micros(reader.get());
        while self.change(self.word(), state, time).is_none() {}
    }
}
