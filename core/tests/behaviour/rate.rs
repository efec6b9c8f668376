//! A rate over a window of buckets.

use leapstat::{
    Call, Check, Duration, Instant, Limit, Rate, RateLimit, Reason, Window,
    limit::{Outcome, Permit, Retry},
};

use crate::{after, at, ms, retry};

fn in_halves(limit: u32) -> Rate {
    Rate::over(limit, Window::new(ms(1_000), 2))
}

fn per_second(limit: u32) -> RateLimit {
    RateLimit::new(in_halves(limit))
}

/// A limit of 10 a second, all used at time zero.
fn full(max_wait: Duration) -> RateLimit {
    let limit = RateLimit::new(in_halves(10).with_max_wait(max_wait));
    limit.try_acquire(10, at(0)).unwrap();
    limit
}

#[test]
fn a_rate_keeps_its_settings() {
    let rate = Rate::new(7, ms(60_000));
    assert_eq!(
        (rate.limit(), rate.window()),
        (7, Window::new(ms(60_000), 2))
    );
    assert_eq!((rate.is_strict(), rate.max_wait()), (false, ms(500)));

    let rate = rate.strict().with_max_wait(ms(9)).with_limit(8);
    assert_eq!(
        (rate.limit(), rate.is_strict(), rate.max_wait()),
        (8, true, ms(9))
    );
}

#[test]
fn it_admits_exactly_its_limit_by_weight() {
    let limit = per_second(10);
    assert!(limit.try_acquire(7, at(0)).is_ok());
    assert_eq!(
        limit.try_acquire(4, at(0)).unwrap_err().reason(),
        Reason::Rate
    );
    assert!(limit.try_acquire(3, at(0)).is_ok());
    assert!(limit.try_acquire(1, at(0)).is_err());
}

#[test]
fn room_returns_a_bucket_at_a_time() {
    let limit = per_second(10);
    limit.try_acquire(6, at(499)).unwrap();
    limit.try_acquire(4, at(500)).unwrap();

    let available = [999, 1_000, 1_499, 1_500].map(|time| limit.available(at(time)));
    assert_eq!(available, [0, 6, 6, 10]);
    assert_eq!(retry(limit.try_acquire(6, at(700))), after(300));
    assert_eq!(retry(limit.try_acquire(7, at(700))), after(800));
}

#[test]
fn the_retry_time_is_that_of_the_first_bucket_with_room() {
    let limit = RateLimit::<10>::sized(Rate::over(10, Window::new(ms(1_000), 10)));
    for bucket in 0..10 {
        limit.try_acquire(1, at(bucket * 100)).unwrap();
    }
    for weight in 1..=10 {
        let wait = u64::from(weight) * 100 - 50;
        assert_eq!(retry(limit.try_acquire(weight, at(950))), after(wait));
    }
}

#[test]
fn a_call_heavier_than_the_limit_can_never_pass() {
    assert_eq!(retry(per_second(10).try_acquire(11, at(0))), Retry::Never);
    assert_eq!(retry(per_second(10).reserve(11, at(0))), Retry::Never);
    assert_eq!(retry(per_second(0).try_acquire(1, at(0))), Retry::Never);
}

#[test]
fn the_largest_limit_does_not_overflow() {
    let limit = per_second(u32::MAX);
    assert!(limit.try_acquire(u32::MAX, at(0)).is_ok());
    assert_eq!(retry(limit.try_acquire(1, at(0))), after(1_000));
    assert_eq!(retry(limit.try_acquire(u32::MAX, at(500))), after(500));
}

#[test]
fn only_a_strict_window_holds_over_every_span() {
    let busiest_second = |rate| {
        let limit = RateLimit::new(rate);
        let times = (490..3_000).filter(|&time| limit.try_acquire(1, at(time)).is_ok());
        let times: Vec<_> = times.collect();
        let from = |start: &u64| {
            times
                .iter()
                .filter(|t| (*start..start + 1_000).contains(t))
                .count()
        };
        times.iter().map(from).max()
    };
    assert_eq!(busiest_second(in_halves(10)), Some(20));
    assert_eq!(busiest_second(in_halves(10).strict()), Some(10));
}

#[test]
fn a_look_takes_nothing() {
    let limit = per_second(1);
    assert!(limit.peek(&Call::at(at(0))).is_ok());
    assert!(limit.try_acquire(1, at(0)).is_ok());
    assert!(limit.peek(&Call::at(at(5_000))).is_ok());
    assert_eq!(retry(limit.peek(&Call::at(at(0)))), after(1_000));
}

#[test]
fn a_late_call_counts_in_the_newest_bucket() {
    let limit = per_second(2);
    limit.try_acquire(1, at(5_000)).unwrap();
    limit.try_acquire(1, at(0)).unwrap();
    assert_eq!(retry(limit.try_acquire(1, at(5_500))), after(500));
}

#[test]
fn an_idle_limit_is_empty_however_long_it_was_idle() {
    for buckets in [2, 256, 1 << 16, 1 << 22, 1 << 23, 1 << 32] {
        let (limit, later) = (full(ms(0)), at(500 * buckets));
        assert!(limit.try_acquire(10, later).is_ok());
        assert!(limit.try_acquire(1, later).is_err());
    }
}

#[test]
fn a_changed_limit_keeps_what_was_taken() {
    let limit = full(ms(0));
    limit.set_limit(12);
    assert_eq!((limit.limit(), limit.available(at(0))), (12, 2));
    limit.set_limit(3);
    assert_eq!(limit.available(at(999)), 0);
    assert_eq!(limit.available(at(1_000)), 3);
}

#[test]
fn another_number_can_share_the_count() {
    let (limit, call) = (per_second(3), Call::at(at(0)));
    let background = limit.with_limit(1);
    Permit::try_new(&background, call).unwrap().cancel();
    assert!(background.acquire(&call).is_ok());
    assert!(background.peek(&call).is_err());
    assert!(background.acquire(&call).is_err());
    assert_eq!(limit.available(at(0)), 2);
}

#[test]
fn only_a_cancelled_call_gives_its_quota_back() {
    let limit = per_second(10);
    let take = |weight| Permit::try_new(&limit, Call::at(at(0)).weighing(weight)).unwrap();
    let cancelled = take(4);
    take(1).succeed(at(0));
    take(1).fail(at(0));
    drop(take(1));
    limit.try_acquire(2, at(500)).unwrap();

    cancelled.cancel();
    assert_eq!([500, 1_000].map(|time| limit.available(at(time))), [5, 8]);
}

#[test]
fn a_give_back_after_its_bucket_has_gone_frees_nothing() {
    let limit = per_second(1);
    let old = Permit::try_new(&limit, Call::at(at(0))).unwrap();
    limit.try_acquire(1, at(1_000)).unwrap();
    old.cancel();
    assert_eq!(limit.available(at(1_000)), 0);
}

#[test]
fn priority_borrows_only_when_it_must_and_only_below_the_maximum_wait() {
    assert_eq!(per_second(1).reserve(1, at(600)), Ok(Duration::ZERO));
    assert_eq!(full(ms(500)).reserve(1, at(501)), Ok(ms(499)));
    assert_eq!(retry(full(ms(500)).reserve(1, at(500))), after(500));

    let within = |wait| full(ms(500)).peek(&Call::at(at(600)).prioritized().within(ms(wait)));
    assert!(within(400).is_ok());
    assert!(within(399).is_err());
}

#[test]
fn borrowers_fill_future_buckets_in_turn() {
    let limit = full(ms(5_000));
    let waits = [6, 4, 1, 10].map(|weight| limit.reserve(weight, at(600)));
    assert_eq!(waits, [400, 400, 1_400, 2_400].map(|wait| Ok(ms(wait))));
}

#[test]
fn an_ordinary_call_never_overtakes_a_borrower() {
    let limit = per_second(10);
    limit.try_acquire(9, at(0)).unwrap();
    assert_eq!(limit.reserve(8, at(600)), Ok(ms(400)));

    assert_eq!(limit.available(at(999)), 0);
    assert_eq!(retry(limit.try_acquire(1, at(999))), after(1));
    assert_eq!(limit.available(at(1_000)), 2);
}

#[test]
fn a_cancelled_borrower_gives_its_quota_back() {
    let (limit, call) = (full(ms(500)), Call::at(at(600)).weighing(10).prioritized());
    let (hold, wait) = limit.acquire(&call).unwrap();
    assert!(wait.is_borrowed());
    limit.release(hold, &call, Outcome::Cancelled);
    assert_eq!(limit.available(at(1_000)), 10);
}

#[test]
fn borrowing_without_end_never_wraps_round_to_the_present() {
    let longest = Window::new(Instant::MAX - Instant::ZERO, 1);
    let limit = RateLimit::new(Rate::over(1, longest).with_max_wait(Duration::MAX));
    let waits = (0..5_000).filter_map(|_| limit.reserve(1, at(0)).ok());
    assert!(waits.is_sorted_by(|earlier, later| earlier < later));
}
