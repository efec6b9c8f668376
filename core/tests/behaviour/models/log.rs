//! A sliding window as a list of events.

use std::ops::Range;

use leapstat::{Duration, Instant, LeapArray};

pub(super) const MAX_COUNT: u64 = LeapArray::<(), 1>::MAX_COUNT;

#[derive(Clone, Debug)]
struct Event {
    bucket: u64,
    kind: usize,
    amount: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Log {
    bucket_micros: u64,
    buckets: u64,
    /// In the order of their buckets.
    events: Vec<Event>,
}

impl Log {
    pub(super) fn new(bucket_length: Duration, buckets: usize) -> Self {
        Self {
            bucket_micros: bucket_length.as_micros(),
            buckets: buckets as u64,
            events: Vec::new(),
        }
    }

    pub(super) fn bucket_of(&self, time: Instant) -> u64 {
        time.as_micros() / self.bucket_micros
    }

    pub(super) fn start_of(&self, bucket: u64) -> Instant {
        Instant::from_micros(bucket * self.bucket_micros)
    }

    pub(super) fn window(&self, now: Instant) -> Range<u64> {
        let end = self.bucket_of(now) + 1;
        end.saturating_sub(self.buckets)..end
    }

    /// Of buckets that are whole windows apart, only the newest is kept, and it gets the event.
    pub(super) fn add(&mut self, kind: usize, amount: u64, time: Instant) {
        let (own, buckets) = (self.bucket_of(time), self.buckets);
        if buckets == 0 {
            return;
        }
        let is_rival = |event: &Event| event.bucket % buckets == own % buckets;
        let newest_rival = self.events.iter().rfind(|event| is_rival(event));
        let bucket = newest_rival.map_or(own, |event| event.bucket.max(own));
        self.events
            .retain(|event| !is_rival(event) || event.bucket == bucket);
        let event = Event {
            bucket,
            kind,
            amount,
        };
        self.events.insert(self.position_of(bucket + 1), event);
    }

    /// Undoes an add, if it is in the bucket of its own time.
    pub(super) fn take_back(&mut self, kind: usize, amount: u64, time: Instant) {
        let added = (self.bucket_of(time), kind, amount);
        let mut events = self.events.iter_mut();
        if let Some(event) = events.find(|event| (event.bucket, event.kind, event.amount) == added)
        {
            event.amount = 0;
        }
    }

    pub(super) fn clear(&mut self) {
        self.events.iter_mut().for_each(|event| event.amount = 0);
    }

    /// Each bucket saturates on its own.
    pub(super) fn sum(&self, kind: usize, buckets: Range<u64>) -> u64 {
        self.among(buckets)
            .chunk_by(|a, b| a.bucket == b.bucket)
            .map(|bucket| amounts(bucket, kind).fold(0, u64::saturating_add))
            .map(|count| count.min(MAX_COUNT))
            .sum()
    }

    pub(super) fn least(&self, kind: usize, buckets: Range<u64>) -> Option<u64> {
        amounts(self.among(buckets), kind).min()
    }

    fn among(&self, buckets: Range<u64>) -> &[Event] {
        &self.events[self.position_of(buckets.start)..self.position_of(buckets.end)]
    }

    fn position_of(&self, bucket: u64) -> usize {
        self.events.partition_point(|event| event.bucket < bucket)
    }
}

fn amounts(events: &[Event], kind: usize) -> impl Iterator<Item = u64> {
    let of_kind = events.iter().filter(move |event| event.kind == kind);
    of_kind.map(|event| event.amount)
}

pub(super) fn only(bucket: u64) -> Range<u64> {
    bucket..bucket + 1
}
