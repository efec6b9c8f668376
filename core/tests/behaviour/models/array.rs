//! A leap array against a list of events.

use std::ops::Range;

use leapstat::{Instant, LeapArray, leap::Bucket};

use super::{
    log::{Log, only},
    script::Script,
};

leapstat::events! { enum Kind { Common, Other, Rare } }

const KINDS: [Kind; 3] = [Kind::Common, Kind::Other, Kind::Rare];

/// How many resets bring a cell's generation round again.
const GENERATIONS: u64 = 1 << 16;

/// Runs the script in `bytes`.
pub fn check(bytes: &[u8]) {
    let mut script = Script(bytes);
    let shapes = [run::<2>, run::<1>, run::<5>];
    script.pick(&shapes)(script);
}

fn run<const N: usize>(mut script: Script<'_>) {
    let window = script.window(N);
    let array = LeapArray::<Kind, N>::new(window.length());
    let mut log = Log::new(window.bucket_length(), N);
    let mut now = Instant::ZERO;
    // Going round takes milliseconds, so few scripts do it, and only once.
    let mut may_go_round = script.one_in(128);

    while script.has_more() {
        match script.up_to(15) {
            0..=5 => {
                let (kind, amount) = (script.pick(&KINDS), script.amount(9, 64));
                array.add(kind, amount, now);
                log.add(kind as usize, amount, now);
            }
            6..=10 => now = script.step(now, window.bucket_length()),
            11 if may_go_round => {
                may_go_round = false;
                for _ in 0..GENERATIONS - 2 + script.up_to(3) {
                    now = now + window.length();
                    array.add(Kind::Common, 0, now);
                }
                log.add(Kind::Common as usize, 0, now);
            }
            _ => compare(&array, &log, script.step(now, window.bucket_length()), now),
        }
        let expected = expect(&log, log.window(now));
        assert_eq!(read(array.sums(now)), expected, "at {now:?} in {log:?}");
    }
}

type Reading = (Instant, [u64; 3]);

fn read(bucket: Bucket<Kind>) -> Reading {
    (bucket.start(), KINDS.map(|kind| bucket.get(kind)))
}

fn expect(log: &Log, buckets: Range<u64>) -> Reading {
    let counts = KINDS.map(|kind| log.sum(kind as usize, buckets.clone()));
    (log.start_of(buckets.start), counts)
}

fn compare<const N: usize>(array: &LeapArray<Kind, N>, log: &Log, now: Instant, time: Instant) {
    let history: Vec<_> = log.window(now).map(|n| expect(log, only(n))).collect();
    let from_newest = |back| history.iter().rev().nth(back).copied();
    let start = log.start_of(log.bucket_of(time));
    let at_time = history.iter().find(|bucket| bucket.0 == start).copied();

    assert_eq!(array.history(now).map(read).collect::<Vec<_>>(), history);
    assert_eq!(Some(read(array.current(now))), from_newest(0));
    assert_eq!(array.previous(now).map(read), from_newest(1));
    assert_eq!(array.bucket_at(time, now).map(read), at_time);
}
