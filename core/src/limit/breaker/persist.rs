//! A breaker as it is saved: its counts, its state, when it opens for a probe, and from version 2
//! its streak.

use super::{
    Breaker, BreakerObserver,
    BreakerState::{Closed, HalfOpen, Open},
    circuit::Circuit,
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
        self.circuit().counts.describe(shape);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let circuit = self.circuit();
        let word = circuit.word();
        circuit.counts.write_state(writer);
        word.write(writer);
        writer.put(circuit.streak().0);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        self.circuit().counts.read_state(reader);
        self.circuit().read_word(reader);
        let streak = match reader.version() {
            Version::One => 0,
            Version::Two => reader.get(),
        };
        self.streak.store(streak, Relaxed);
    }
}

impl Word {
    pub(super) fn write(self, writer: &mut Writer<'_>) {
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

impl<O: BreakerObserver> Circuit<'_, O> {
    pub(super) fn read_word(&self, reader: &mut Reader<'_>) {
        let state = match reader.get() {
            0 => Closed,
            1 => Open,
            _ => HalfOpen,
        };
        let time = Instant::from_micros(reader.get());
        while self.change(self.word(), state, time).is_none() {}
    }
}
