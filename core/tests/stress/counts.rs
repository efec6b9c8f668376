//! What was added is what is counted.
//!
//! Each lap of the ring resets every cell once, under load. The threads meet between laps, so that
//! every bucket can be compared with their own tallies before it is reused.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use leapstat::{
    Admission, Call, ConcurrencyLimit, Instant, LeapArray, Metric, Node, Rate, RateLimit, Slot,
    Statistics,
};

use crate::{Traffic, bucket_of, together, window};

const CELLS: usize = 1_000;
const CALLS_PER_BUCKET: u64 = 10;

fn lap(number: usize) -> Traffic {
    Traffic::over(number * CELLS, CELLS, CALLS_PER_BUCKET)
}

/// The first lap finds its cells empty.
fn summary(laps: usize) -> String {
    let (calls, resets) = ((laps * CELLS) as u64 * CALLS_PER_BUCKET, (laps - 1) * CELLS);
    format!("{calls} calls over {resets} resets")
}

leapstat::events! { enum Size { Small, Large } }

pub(crate) fn array(laps: usize) -> String {
    let array = LeapArray::<Size, CELLS>::new(window(CELLS).length());
    for traffic in (0..laps).map(lap) {
        let added = traffic.run(|added: &mut Vec<[u64; 2]>, number, now| {
            // Large amounts take another path, and are so rare that the sweep finds them behind.
            let (event, amount) = match number % 17 {
                0 => (Size::Large, 1 << 30),
                small => (Size::Small, small),
            };
            array.add(event, amount, now);
            added.resize(CELLS, [0; 2]);
            added[bucket_of(now) % CELLS][event as usize] += amount;
        });
        for (cell, bucket) in array.history(traffic.last_instant()).enumerate() {
            for event in [Size::Small, Size::Large] {
                let rows = added.iter().filter_map(|added| added.get(cell));
                let expected: u64 = rows.map(|row| row[event as usize]).sum();
                assert_eq!(bucket.get(event), expected, "{event:?} in {bucket:?}");
            }
        }
    }
    summary(laps)
}

pub(crate) fn node(laps: usize) -> String {
    const PLACES: u32 = 3;
    const METRICS: [Metric; 5] = {
        use Metric::*;
        [Pass, Block, Success, Exception, OccupiedPass]
    };
    let node = Node::<CELLS, 0>::with_window(window(CELLS).length());
    let rate = RateLimit::new(Rate::over(16, window(2)));
    let (places, running) = (ConcurrencyLimit::new(PLACES), AtomicU32::new(0));

    for traffic in (0..laps).map(lap) {
        let slot = Slot::new((&places, &rate), &node, &traffic);
        let tallies = traffic.run(|tally: &mut [u64; 6], number, now| {
            let mut count = |metric| tally[metric as usize] += 1;
            let call = Call::at(now);
            let call = if number % 7 == 0 {
                call.prioritized()
            } else {
                call
            };
            let entry = match slot.reserve(call) {
                Err(_) => return count(Metric::Block),
                Ok(Admission::Ready(entry)) => entry,
                Ok(Admission::Wait(waiting)) => {
                    count(Metric::OccupiedPass);
                    if number % 2 == 0 || waiting.due() > traffic.last_instant() {
                        return drop(waiting);
                    }
                    waiting.start()
                }
            };
            count(Metric::Pass);
            assert!(running.fetch_add(1, Relaxed) < PLACES);
            running.fetch_sub(1, Relaxed);
            match number % 3 {
                0 => return entry.abandon(),
                1 => entry.finish(),
                _ => {
                    entry.fail();
                    count(Metric::Exception);
                }
            }
            count(Metric::Success);
        });

        let counted = node.snapshot(traffic.last_instant());
        for metric in METRICS {
            let expected: u64 = tallies.iter().map(|tally| tally[metric as usize]).sum();
            assert_eq!(counted.get(metric), expected, "{metric:?}");
        }
        assert_eq!([counted.in_flight(), counted.waiting()], [0, 0]);
        assert_eq!(places.in_use(), 0);
    }
    summary(laps)
}

#[test]
fn an_array_counts_every_add() {
    array(100);
}

/// The largest amounts that are added without looking, and enough of them to wrap the word.
#[test]
fn a_saturated_count_never_wraps() {
    type Counter = LeapArray<(), 1>;
    let array = Counter::new(window(1).length());
    array.add((), u64::MAX, Instant::ZERO);
    together(2, || {
        (0..=1 << 22).for_each(|_| array.add((), 1 << 24, Instant::ZERO));
    });
    assert_eq!(array.sum((), Instant::ZERO), Counter::MAX_COUNT);
}

#[test]
fn a_node_counts_every_call_and_its_gauges_return_to_zero() {
    node(20);
}
