//! A ring as it is saved: for each bucket that has counts, its number plus one and those counts.
//! Then a zero.

use super::{AsCell, Event, LeapArray, Position, Ring, Row};
use crate::persist::{Kind, Reader, Shape, State, Writer, by_parts};

impl<R: Row, C> Ring<'_, R, C> {
    const EVENTS: usize = size_of::<R>() / size_of::<u64>();
}

impl<R: Row, C: AsCell> State for Ring<'_, R, C> {
    fn describe(&self, shape: &mut Shape) {
        let bucket = self.bucket.times(1).as_micros();
        shape.add(
            Kind::Ring,
            &[bucket, self.cells.len() as u64, Self::EVENTS as u64],
        );
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        let oldest = *self.numbers(writer.now()).start();
        for cell in self.each_cell() {
            let number = cell.header().number();
            let span = self.bucket.only(number);
            let count = |event| {
                let mut count = [0];
                if cell.read(&span, event, &mut count) == Position::Inside {
                    count[0]
                } else {
                    0
                }
            };
            if number >= oldest && (0..Self::EVENTS).any(|event| count(event) > 0) {
                writer.put(number + 1);
                (0..Self::EVENTS).for_each(|event| writer.put(count(event)));
            }
        }
        writer.put(0);
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        for (index, cell) in self.each_cell().enumerate() {
            // The first bucket that belongs in this cell, so the hint can go on pointing at it.
            while !cell.reset(cell.header(), index as u64) {}
        }
        while let Some(number) = reader.get().checked_sub(1) {
            let Some(bucket) = self.writer(self.bucket.start_of(number)) else {
                return;
            };
            (0..Self::EVENTS).for_each(|event| bucket.raise(event, reader.get()));
        }
    }
}

impl<E: Event, const N: usize> State for LeapArray<E, N> {
    by_parts!(|self| [self.ring()]);
}
