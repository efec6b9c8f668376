use leapstat::{Duration, Instant, LeapArray, leap::Event};

use crate::{at, ms};

leapstat::events! { enum Frame { Sent, Lost } }
use Frame::{Lost, Sent};

type Frames = LeapArray<Frame, 3>;

/// Three buckets of 100 ms.
const fn frames() -> Frames {
    Frames::new(ms(300))
}

#[test]
fn a_count_stays_until_its_bucket_leaves_the_window() {
    static FRAMES: Frames = frames();
    FRAMES.add(Sent, 1, at(99));
    FRAMES.add(Sent, 10, at(100));
    FRAMES.add(Lost, 7, at(100));

    let sent = [99, 100, 299, 300, 399, 400].map(|time| FRAMES.sum(Sent, at(time)));
    assert_eq!(sent, [1, 11, 11, 10, 10, 0]);
    assert_eq!(FRAMES.sum(Lost, at(100)), 7);
}

#[test]
fn any_live_bucket_can_be_read() {
    let frames = frames();
    frames.add(Sent, 1, at(250));
    frames.add(Sent, 2, at(450));
    let (now, sent) = (at(499), |b: leapstat::leap::Bucket<Frame>| {
        (b.start(), b.get(Sent))
    });

    let history: Vec<_> = frames.history(now).map(sent).collect();
    assert_eq!(history, [(at(200), 1), (at(300), 0), (at(400), 2)]);
    assert_eq!(sent(frames.sums(now)), (at(200), 3));
    assert_eq!(sent(frames.current(now)), (at(400), 2));
    assert_eq!(frames.previous(now).map(sent), Some((at(300), 0)));
    assert_eq!(frames.bucket_at(at(299), now).map(sent), Some((at(200), 1)));
    assert_eq!(frames.bucket_at(at(199), now), None);
    assert_eq!(frames.bucket_at(at(500), now), None);
}

#[test]
fn there_are_no_buckets_before_zero() {
    assert_eq!(frames().previous(at(99)), None);
    assert_eq!(frames().history(at(100)).count(), 2);
}

#[test]
fn a_late_add_counts_in_its_own_bucket_or_in_the_one_that_replaced_it() {
    let frames = frames();
    frames.add(Sent, 1, at(300));
    frames.add(Sent, 10, at(200));
    frames.add(Sent, 100, at(0));

    let history: Vec<_> = frames.history(at(300)).map(|b| b.get(Sent)).collect();
    assert_eq!(history, [0, 10, 101]);
}

#[test]
fn an_idle_array_never_comes_back_to_life() {
    for laps in [1, 1 << 16, 1 << 22, 1 << 32] {
        let (frames, later) = (frames(), at(300 * laps));
        frames.add(Lost, 5, at(0));
        assert_eq!(frames.sum(Lost, later), 0);
        frames.add(Sent, 1, later);
        assert_eq!([Sent, Lost].map(|frame| frames.sum(frame, later)), [1, 0]);
    }
}

#[test]
fn a_rare_event_does_not_come_back_when_the_generation_wraps() {
    let frames = frames();
    frames.add(Lost, 5, at(0));
    for lap in 1..(1 << 16) + 3 {
        frames.add(Sent, 1, at(300 * lap));
        if lap > (1 << 16) - 3 {
            let bucket = frames.current(at(300 * lap));
            assert_eq!((bucket.get(Sent), bucket.get(Lost)), (1, 0), "lap {lap}");
        }
    }
}

#[test]
fn a_count_saturates_and_the_next_bucket_starts_afresh() {
    let frames = frames();
    assert_eq!(Frames::MAX_COUNT, (1 << 47) - 1);
    frames.add(Sent, Frames::MAX_COUNT - 1, at(0));
    assert_eq!(frames.sum(Sent, at(0)), Frames::MAX_COUNT - 1);
    for amount in [1, 1, 1 << 24, 1 << 47, 1, u64::MAX] {
        frames.add(Sent, amount, at(0));
        assert_eq!(frames.sum(Sent, at(0)), Frames::MAX_COUNT);
    }
    frames.add(Sent, 1, at(300));
    assert_eq!([Sent, Lost].map(|frame| frames.sum(frame, at(300))), [1, 0]);
}

#[test]
fn the_shortest_buckets_work_at_the_horizon() {
    let array = LeapArray::<(), 2>::new(Duration::from_micros(200));
    array.add((), 1, Instant::MAX - Duration::from_micros(100));
    array.add((), 2, Instant::from_micros(u64::MAX));
    assert_eq!(array.sum((), Instant::MAX), 3);
}

#[test]
fn an_event_outside_its_row_is_never_counted() {
    #[derive(Clone, Copy)]
    struct Code(usize);

    impl Event for Code {
        type Row = [u64; 1];

        fn index(self) -> usize {
            self.0
        }
    }

    let codes = LeapArray::<Code, 1>::new(ms(1));
    codes.add(Code(1), 1, at(0));
    codes.add(Code(1), u64::MAX, at(0));
    assert_eq!([0, 1].map(|code| codes.sum(Code(code), at(0))), [0, 0]);
}

#[test]
fn an_array_shows_its_shape() {
    assert_eq!(frames().length(), ms(300));
    assert!(format!("{:?}", frames()).contains("buckets: 3"));
}
