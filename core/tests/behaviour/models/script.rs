//! Turns bytes into choices: mostly ordinary ones, now and then an extreme.

use leapstat::{Call, Duration, Instant, Window};

const YEAR: u64 = 365 * 86_400_000_000;

/// Any bytes are a valid script. Once they run out, every choice is the first one.
pub(super) struct Script<'a>(pub(super) &'a [u8]);

impl Script<'_> {
    pub(super) fn has_more(&self) -> bool {
        !self.0.is_empty()
    }

    /// A number from 0 to `most`, from as few bytes as can reach it.
    pub(super) fn up_to(&mut self, most: u64) -> u64 {
        let wanted = (u64::BITS - most.leading_zeros()).div_ceil(8) as usize;
        let (bytes, rest) = self.0.split_at(wanted.min(self.0.len()));
        self.0 = rest;
        let number = bytes.iter().fold(0, |sum, &b| sum << 8 | u64::from(b));
        most.checked_add(1).map_or(number, |bound| number % bound)
    }

    pub(super) fn one_in(&mut self, chances: u64) -> bool {
        self.up_to(chances - 1) == chances - 1
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.up_to(choices.len() as u64 - 1) as usize]
    }

    /// Removes one of `items`, if there are any.
    pub(super) fn take<T>(&mut self, items: &mut Vec<T>) -> Option<T> {
        let last = items.len().checked_sub(1)?;
        Some(items.remove(last - self.up_to(last as u64) as usize))
    }

    /// Usually up to `usual`; otherwise next to a power of two, or to the end of `bits` bits.
    pub(super) fn amount(&mut self, usual: u64, bits: u32) -> u64 {
        let most = u64::MAX >> (u64::BITS - bits);
        match self.up_to(15) {
            14 => (1 << self.up_to(u64::from(bits) - 1)) - 1 + self.up_to(2),
            15 => most - self.up_to(2),
            _ => self.up_to(usual),
        }
    }

    pub(super) fn limit(&mut self) -> u32 {
        self.amount(12, 32) as u32
    }

    pub(super) fn weight(&mut self) -> u32 {
        if self.one_in(2) {
            self.amount(4, 32) as u32
        } else {
            1
        }
    }

    /// Usually a whole number of half `unit`s, up to three units, or a microsecond more.
    pub(super) fn duration(&mut self, unit: Duration) -> Duration {
        let halves = (unit.as_micros() / 2).saturating_mul(self.amount(6, 64));
        Duration::from_micros(halves.saturating_add(self.one_in(4).into()))
    }

    /// A window of `buckets`, each from the shortest length to the longest.
    pub(super) fn window(&mut self, buckets: usize) -> Window {
        let longest = Instant::MAX.as_micros() / buckets as u64;
        let bucket = self.pick(&[
            500_000,
            100,
            101,
            1_000,
            250_000,
            1_000_000,
            1 << 32,
            longest,
        ]);
        Window::new(Duration::from_micros(bucket * buckets as u64), buckets)
    }

    pub(super) fn call(&mut self, now: Instant, unit: Duration) -> Call {
        let call = Call::at(now).weighing(self.weight());
        match self.up_to(7) {
            0..=2 => call,
            3 => call.inbound(),
            4 => call.within(self.duration(unit)),
            5 => call.prioritized().within(self.duration(unit)),
            6 => call.prioritized().inbound(),
            _ => call.prioritized(),
        }
    }

    /// The next time on a clock that may break its contract.
    pub(super) fn step(&mut self, now: Instant, bucket: Duration) -> Instant {
        let back = match self.up_to(31) {
            28 => 1,
            29 | 30 => self.up_to(bucket.as_micros()),
            31 => bucket.as_micros().saturating_mul(self.amount(5, 64)),
            _ => return self.step_forward(now, bucket),
        };
        now - Duration::from_micros(back)
    }

    /// The next time on a monotonic clock.
    pub(super) fn step_forward(&mut self, now: Instant, bucket: Duration) -> Instant {
        let bucket = bucket.as_micros().max(1);
        let to_boundary = bucket - now.as_micros() % bucket;
        let ahead = match self.up_to(255) {
            0..16 => 0,
            16..48 => 1,
            48..128 => self.up_to(bucket / 2),
            128..176 => to_boundary,
            176..208 => to_boundary - 1,
            208..244 => bucket.saturating_mul(self.up_to(7)),
            244..250 => bucket.saturating_mul(self.up_to(255)),
            // Where a generation, a stamp or a truncated bucket number would come round again.
            250..254 => bucket.saturating_mul((1 + self.up_to(5)) << self.pick(&[16, 22, 23, 32])),
            254 => YEAR * self.up_to(30),
            _ => self.pick(&[YEAR, Instant::MAX.as_micros() / 2, u64::MAX]),
        };
        now + Duration::from_micros(ahead)
    }
}
