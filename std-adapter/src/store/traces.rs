//! What is remembered of the keys that have lost their rows, in one word each.
//!
//! A trace never tells of less than its key has spent. It can tell of more: it is rounded up, two keys
//! can have one fingerprint, and keys that find their bucket full share its first word.

use leapstat::{Duration, Instant};

use super::Key;

/// So large that few buckets overflow before nearly all are full.
const BUCKET: usize = 64;

/// Weight that a key has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trace {
    pub(crate) weight: u32,
    /// It was all spent by this time.
    pub(crate) time: Instant,
    /// It counts until this one.
    pub(crate) idle_from: Instant,
}

impl Trace {
    /// The sum of the parts of a limiter's `history`, if it has any.
    pub(crate) fn of(
        idle_from: Instant,
        history: impl FnOnce(&mut dyn FnMut(u32, Instant)),
    ) -> Option<Self> {
        let (mut weight, mut time) = (0_u32, Instant::ZERO);
        history(&mut |more, until| (weight, time) = (weight.saturating_add(more), time.max(until)));
        (weight > 0).then_some(Self {
            weight,
            time,
            idle_from,
        })
    }
}

/// `idle_from:32 | weight:16 | fingerprint:16`, in whole seconds and 11 significant bits. Zero is empty.
#[derive(Clone, Copy)]
struct Slot(u64);

impl Slot {
    const MANTISSA_BITS: u32 = 11;

    fn new(weight: u32, idle_from: Instant, fingerprint: u16) -> Self {
        let seconds = idle_from.as_micros().div_ceil(Duration::SECOND.as_micros());
        // From the weight less one, so that to fill the lost bits with ones rounds it up.
        let below = weight.saturating_sub(1);
        let exponent = (u32::BITS - below.leading_zeros()).saturating_sub(Self::MANTISSA_BITS);
        let weight = (exponent + 1) << Self::MANTISSA_BITS | below >> exponent;
        Self(seconds.min(u32::MAX.into()) << 32 | u64::from(weight) << 16 | u64::from(fingerprint))
    }

    /// Its weight and the time until which that counts, if it still does at `now`.
    fn live(self, now: Instant) -> Option<(u32, Instant)> {
        let (weight, idle_from) = (
            u32::from((self.0 >> 16) as u16),
            Instant::from_secs(self.0 >> 32),
        );
        let exponent = (weight >> Self::MANTISSA_BITS).checked_sub(1)?;
        let weight = u64::from(weight % (1 << Self::MANTISSA_BITS) + 1) << exponent;
        (now < idle_from).then(|| (weight.try_into().unwrap_or(u32::MAX), idle_from))
    }

    fn fingerprint(self) -> u16 {
        self.0 as u16
    }
}

/// What tells of no less than either.
fn larger(one: (u32, Instant), other: (u32, Instant)) -> (u32, Instant) {
    (one.0.max(other.0), one.1.max(other.1))
}

/// The traces of one quota's keys, in one shard.
#[derive(Clone)]
pub(crate) struct Traces {
    /// Keys whose salted hashes fall in the same one of `resolution` equal ranges share a trace.
    pub(crate) salt: u32,
    pub(crate) resolution: u64,
    /// The shortest time for which any has counted.
    pub(crate) shortest: Duration,
    /// None counts from this time on.
    pub(crate) idle_from: Instant,
    /// Buckets of [`Slot`]s. There is at least one word.
    pub(crate) words: Box<[u64]>,
}

impl Traces {
    /// With as many whole buckets as fit in `bytes`, or else one small one.
    pub(crate) fn with_room(bytes: usize) -> Self {
        let words = match bytes / size_of::<Slot>() {
            words @ ..BUCKET => words.max(1),
            words => words - words % BUCKET,
        };
        Self {
            salt: 0,
            resolution: 1 << u32::BITS,
            shortest: Duration::MAX,
            idle_from: Instant::ZERO,
            words: vec![0; words].into(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.words)
    }

    /// The words of the bucket for `key`, and its fingerprint there.
    fn locate(&self, key: Key) -> (std::ops::Range<usize>, u16) {
        let range = (u64::from(key.hash() ^ self.salt) * self.resolution) >> u32::BITS;
        let length = self.words.len().min(BUCKET);
        let buckets = (self.words.len() / length) as u64;
        let start = (range % buckets) as usize * length;
        (start..start + length, (range / buckets) as u16)
    }

    /// The positions of the words that can hold the trace of `key`: the shared one, and its own.
    fn positions(&self, key: Key) -> impl Iterator<Item = usize> {
        let (bucket, fingerprint) = self.locate(key);
        let shared = bucket.start;
        bucket.filter(move |&at| at == shared || Slot(self.words[at]).fingerprint() == fingerprint)
    }

    pub(super) fn get(&self, key: Key, now: Instant) -> Option<Trace> {
        let found = self
            .positions(key)
            .filter_map(|at| Slot(self.words[at]).live(now));
        found.reduce(larger).map(|(weight, idle_from)| Trace {
            weight,
            time: idle_from - self.shortest,
            idle_from,
        })
    }

    pub(crate) fn insert(&mut self, key: Key, trace: Trace, now: Instant) {
        let (bucket, fingerprint) = self.locate(key);
        let live = |at: usize| Slot(self.words[at]).live(now);
        let at = (self.positions(key).nth(1))
            .or_else(|| bucket.clone().skip(1).find(|&at| live(at).is_none()))
            .unwrap_or(bucket.start);
        let (weight, idle_from) = live(at)
            .into_iter()
            .fold((trace.weight, trace.idle_from), larger);
        self.words[at] = Slot::new(weight, idle_from, fingerprint).0;
        self.shortest = self.shortest.min(trace.idle_from - trace.time);
        self.idle_from = self.idle_from.max(idle_from);
    }

    /// Forgets `key`, unless it shares its trace.
    pub(super) fn remove(&mut self, key: Key) {
        for at in Vec::from_iter(self.positions(key).skip(1)) {
            self.words[at] = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_is_exact_up_to_2048_and_then_rounded_up_by_under_a_thousandth() {
        let kept = |weight| {
            Slot::new(weight, Instant::MAX, 0)
                .live(Instant::ZERO)
                .unwrap()
                .0
        };
        assert!((1..=2_048).all(|weight| kept(weight) == weight));
        let large = (2_049..=u32::MAX).step_by(99_991).chain([u32::MAX]);
        for weight in large {
            assert!((weight..=weight.saturating_add(weight / 1_000)).contains(&kept(weight)));
        }
    }
}
