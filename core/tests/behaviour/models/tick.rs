//! The limits on wrapping ticks, against buckets that count their tokens and never wrap.

use std::{cell::Cell, collections::HashMap};

use leapstat::{
    Duration, Pace,
    tick::{BucketState, SenderLimit, Senders, TickBucket, TickPace, TickRefusal},
};

use super::script::Script;

const HZ: u32 = 1_000;
/// Each sender may use every slot, so the model need not know where one lies.
const SLOTS: usize = 3;

/// Tokens are counted in parts: one takes `parts` of them, and `gain` come with each tick.
#[derive(Clone, Copy, Debug)]
struct Tokens {
    parts: u64,
    gain: u64,
    burst: u64,
    missing: u64,
}

impl Tokens {
    fn pass(&mut self, ticks: u64) {
        self.missing = self.missing.saturating_sub(ticks * self.gain);
    }

    fn take(&mut self, weight: u32) -> Result<(), Option<u32>> {
        let room = self.burst.checked_sub(weight.into()).ok_or(None)? * self.parts;
        if self.missing > room {
            return Err(Some((self.missing - room).div_ceil(self.gain) as u32));
        }
        self.missing += u64::from(weight) * self.parts;
        Ok(())
    }
}

fn advice<T>(answer: Result<T, TickRefusal>) -> Result<T, Option<u32>> {
    answer.map_err(|refusal| refusal.retry_after())
}

/// Runs the script in `bytes`.
pub fn check(bytes: &[u8]) {
    let mut script = Script(bytes);
    // A limit that is a power of two, so that no token's time is rounded.
    let (limit, millis) = (1 << script.up_to(4), 1 + script.up_to(40));
    let (burst, bits) = (1 + script.up_to(6), script.pick(&[32, 24, 16]));
    let pace = Pace::new(limit, Duration::from_millis(millis)).with_burst(burst as u32);
    let pace = TickPace::ignoring_wraps(pace, HZ, bits);
    let full = Tokens {
        parts: millis,
        gain: limit.into(),
        burst,
        missing: 0,
    };

    // The script starts a little before the counter wraps, and takes less than a whole wrap.
    let now = Cell::new((1 << bits) - 300 - script.up_to(255));
    let end = now.get() + 60_000;
    let read = || now.get() % (1 << bits);
    let (state, senders) = (BucketState::new(), Senders::<u8, SLOTS>::new());
    let bucket = TickBucket::new(pace, read, &state);
    let by_sender = SenderLimit::new(pace, read, &senders);
    let (mut all, mut each, mut suppressed) = (full, HashMap::<u8, Tokens>::new(), 0);
    let mut turned_away = 0;

    while script.has_more() && now.get() < end {
        let weight = script.weight();
        match script.up_to(3) {
            0 => {
                let ticks = script.up_to(2 * millis / u64::from(limit) + 1);
                now.set(now.get() + ticks);
                all.pass(ticks);
                each.values_mut().for_each(|tokens| tokens.pass(ticks));
            }
            1 => {
                let expected = all.take(weight).map(|()| suppressed);
                suppressed = if expected.is_ok() { 0 } else { suppressed + 1 };
                assert_eq!(
                    advice(bucket.try_acquire_counting(weight)),
                    expected,
                    "{all:?}"
                );
            }
            _ => {
                let sender = script.up_to(SLOTS as u64 + 1) as u8;
                let has_room = each.len() < SLOTS || each.contains_key(&sender);
                let is_table_full = !has_room && u64::from(weight) <= burst;
                turned_away += u32::from(is_table_full);
                let expected = if !is_table_full {
                    each.entry(sender).or_insert(full).take(weight)
                } else {
                    let least = each.values().map(|tokens| tokens.missing).min();
                    Err(least.map(|missing| missing.div_ceil(full.gain) as u32))
                };
                let answer = by_sender.try_acquire(sender, weight);
                assert_eq!(advice(answer), expected, "{each:?}");
                assert_eq!(answer.is_err_and(|it| it.is_table_full()), is_table_full);
                assert_eq!(by_sender.table_full_count(), turned_away);
            }
        }
        each.retain(|_, tokens| tokens.missing > 0);
        assert_eq!(by_sender.in_use(), each.len());
    }
}
