//! Promise 1: no count is lost or counted twice. Amounts are distinct bits, so a sum names its adds.

use harness::Model;
use leapstat::LeapArray;

use crate::{at, span};

/// With one cell, every new bucket is a lap of the ring, and resets that cell.
type OneCell = LeapArray<(), 1>;

/// What an array holds from before the race. It must never show in a later bucket.
const OLD: u64 = 1 << 8;

fn used<const N: usize>() -> LeapArray<(), N> {
    let array = LeapArray::new(span(N as u64));
    array.add((), OLD, at(0));
    array
}

fn add<const N: usize>(amount: u64, bucket: u64) -> impl Fn(&LeapArray<(), N>) {
    move |array| array.add((), amount, at(bucket))
}

fn count<const N: usize>(array: &LeapArray<(), N>, bucket: u64) -> u64 {
    array.current(at(bucket)).get(())
}

#[track_caller]
fn assert_holds(count: u64, all_of: u64, any_of: u64) {
    assert_eq!(count & !any_of, all_of, "the count is {count:#b}");
}

#[test]
fn a_reset_loses_nothing() {
    Model::new(used::<1>)
        .caller(add(1, 1))
        .caller(add(4, 1))
        .caller(add(16, 1))
        .check(|array, _| assert_eq!(count(array, 1), 21));
}

#[test]
fn a_late_add_counts_in_its_own_bucket_or_the_newer_one() {
    Model::new(used::<1>)
        .caller(add(1, 0))
        .caller(add(4, 1))
        .caller(add(16, 1))
        .check(|array, _| assert_holds(count(array, 1), 20, 1));
}

#[test]
fn a_late_add_after_a_reset_is_not_dropped() {
    Model::new(used::<1>)
        .caller(|array: &OneCell| {
            array.add((), 1, at(1));
            array.add((), 4, at(0));
        })
        .caller(add(16, 1))
        .check(|array, _| assert_eq!(count(array, 1), 21));
}

#[test]
fn two_laps_lose_nothing() {
    Model::new(used::<1>)
        .caller(add(1, 1))
        .caller(add(4, 2))
        .caller(add(16, 2))
        .check(|array, _| assert_holds(count(array, 2), 20, 1));
}

#[test]
fn three_laps_lose_nothing() {
    Model::new(used::<1>)
        .caller(|array: &OneCell| {
            array.add((), 1, at(1));
            array.add((), 4, at(3));
        })
        .caller(|array: &OneCell| {
            array.add((), 16, at(2));
            array.add((), 64, at(3));
        })
        .check(|array, _| assert_holds(count(array, 3), 68, 17));
}

leapstat::events! { enum Traffic { Rare, Busy } }

type TwoEvents = LeapArray<Traffic, 1>;

/// Only the sweep brings the rare counter up to date, and a stalled add can fail its CAS.
#[test]
fn the_sweep_outlasts_a_stalled_add() {
    Model::new(|| TwoEvents::new(span(1)))
        .caller(|array| array.add(Traffic::Rare, 1, at(0)))
        .caller(|array| {
            (1..=2).for_each(|lap| array.add(Traffic::Busy, 1, at(lap)));
            array.add(Traffic::Rare, 4, at(2));
        })
        .check(|array, _| {
            assert_holds(array.sum(Traffic::Rare, at(2)), 4, 1);
            array.add(Traffic::Rare, 16, at(3));
            assert_eq!(array.sum(Traffic::Rare, at(3)), 16);
        });
}

#[test]
fn a_stalled_sweep_erases_nothing() {
    let setup = || {
        let array = TwoEvents::new(span(1));
        array.add(Traffic::Busy, 1, at(1));
        array
    };
    Model::new(setup)
        .caller(|array| array.add(Traffic::Busy, 1, at(2)))
        .caller(|array| array.add(Traffic::Rare, 1, at(2)))
        .caller(|array| array.add(Traffic::Rare, 4, at(3)))
        .check(|array, _| assert_holds(array.sum(Traffic::Rare, at(3)), 4, 1));
}

#[test]
fn a_reader_never_sees_an_old_lap() {
    Model::new(used::<1>)
        .caller(add(1, 1))
        .caller(add(4, 1))
        .caller(|array| assert_holds(count(array, 1), 0, 5))
        .check(|array, _| assert_eq!(count(array, 1), 5));
}

#[test]
fn a_reader_never_sees_a_newer_lap() {
    Model::new(used::<1>)
        .caller(add(1, 1))
        .caller(add(4, 1))
        .caller(|array| assert_holds(count(array, 0), 0, OLD))
        .check(|array, _| assert_eq!(count(array, 0), 0));
}

#[test]
fn a_reader_sees_its_own_add() {
    let add_and_read = |amount| {
        move |array: &OneCell| {
            array.add((), amount, at(1));
            assert_holds(count(array, 1), amount, 5 - amount);
        }
    };
    Model::new(used::<1>)
        .caller(add_and_read(1))
        .caller(add_and_read(4))
        .check(|_, _| {});
}

/// A new cell's header says bucket 0, so a stale one must not be taken for the real bucket 0.
#[test]
fn neighbouring_buckets_keep_their_own_counts() {
    Model::new(used::<2>)
        .caller(add(1, 0))
        .caller(add(4, 1))
        .caller(add(16, 1))
        .check(|array, _| assert_eq!([count(array, 0), count(array, 1)], [OLD + 1, 20]));
}

/// Each caller finds its cell from the one that the hint names, which can be ahead of it or behind.
#[test]
fn callers_at_different_times_each_find_their_own_cell() {
    let setup = || {
        let array = used::<3>();
        array.add((), 64, at(4));
        array
    };
    Model::new(setup)
        .caller(add(1, 3))
        .caller(|array: &LeapArray<(), 3>| {
            array.add((), 4, at(5));
            array.add((), 16, at(3));
        })
        .check(|array, _| assert_eq!([3, 4, 5].map(|bucket| count(array, bucket)), [17, 64, 4]));
}

/// Too much for a plain `fetch_add`, so it takes the other path, as every add does on a small chip.
const LARGE: u64 = 1 << 30;

#[test]
fn large_adds_race_resets() {
    Model::new(used::<1>)
        .caller(add(LARGE, 1))
        .caller(add(4 * LARGE, 2))
        .caller(add(1, 2))
        .check(|array, _| assert_holds(count(array, 2), 4 * LARGE + 1, LARGE));
}

/// It must not pair the swept counter with an older header, and so put the counter further behind.
#[test]
fn a_large_add_races_a_sweep() {
    Model::new(|| TwoEvents::new(span(1)))
        .caller(|array| array.add(Traffic::Rare, LARGE, at(0)))
        .caller(|array| (1..=2).for_each(|lap| array.add(Traffic::Busy, 1, at(lap))))
        .check(|array, _| {
            array.add(Traffic::Rare, 1, at(2));
            assert_holds(array.sum(Traffic::Rare, at(2)), 1, LARGE);
        });
}

#[test]
fn a_count_saturates_and_never_wraps() {
    const NEARLY: u64 = OneCell::MAX_COUNT - 1;
    let setup = || {
        let array = OneCell::new(span(1));
        array.add((), NEARLY, at(0));
        array
    };
    Model::new(setup)
        .caller(add(2, 0))
        .caller(add(u64::MAX, 0))
        .caller(|array| assert!((NEARLY..=OneCell::MAX_COUNT).contains(&count(array, 0))))
        .check(|array, _| assert_eq!(count(array, 0), OneCell::MAX_COUNT));
}

#[test]
fn saturation_ends_with_its_bucket() {
    let setup = || {
        let array = OneCell::new(span(1));
        array.add((), u64::MAX, at(0));
        array
    };
    Model::new(setup)
        .caller(add(1, 0))
        .caller(add(4, 1))
        .check(|array, _| assert_holds(count(array, 1), 4, 1));
}
