use leapstat::{
    Call, Check, Duration, Instant, Limit, WarmUp,
    limit::{Permit, Retry},
};

use crate::{after, at, ms, retry};

/// Takes all that is allowed at the start of each second, and returns how much that was.
fn saturate(limit: &WarmUp, seconds: std::ops::Range<u64>) -> Vec<usize> {
    let admitted = |now| {
        (0..1_000)
            .take_while(|_| limit.reserve(1, now).is_ok())
            .count()
    };
    seconds.map(Instant::from_secs).map(admitted).collect()
}

/// 30 a second when warm. It starts with 120 tokens, and is warm at 60.
fn cold() -> WarmUp {
    WarmUp::new(30, ms(4_000))
}

#[test]
fn it_rises_from_a_third_to_the_full_limit_in_about_one_period() {
    // The tokens are 120, 110, 99, 86, 70 and 48; the limit is 1800 / (2 × tokens − 60).
    assert_eq!(saturate(&cold(), 0..8), [10, 11, 13, 16, 22, 30, 30, 30]);
}

#[test]
fn it_cools_when_idle() {
    let limit = cold();
    saturate(&limit, 0..8);
    let limits = [8, 9, 10].map(|second| limit.current_limit(Instant::from_secs(second)));
    assert_eq!(limits, [30, 11, 10]);
}

#[test]
fn it_warms_only_under_at_least_a_third_of_the_limit() {
    let limit_after = |weight| {
        let limit = cold();
        for second in 0..20 {
            limit.reserve(weight, Instant::from_secs(second)).unwrap();
        }
        limit.current_limit(at(20_000))
    };
    assert_eq!(limit_after(9), 11);
    assert!(limit_after(10) > 15);
}

#[test]
fn a_small_limit_admits_at_least_one_and_cools_again() {
    let limit = WarmUp::new(2, ms(4_000));
    assert_eq!(saturate(&limit, 0..6), [1, 1, 1, 1, 2, 2]);
    assert_eq!(saturate(&limit, 60..61), [1]);
}

#[test]
fn a_limit_of_zero_never_admits() {
    assert_eq!(
        retry(WarmUp::new(0, ms(4_000)).reserve(1, at(0))),
        Retry::Never
    );
}

#[test]
fn without_a_period_it_starts_warm() {
    assert_eq!(WarmUp::new(30, Duration::ZERO).current_limit(at(0)), 30);
}

#[test]
fn the_largest_settings_still_start_at_a_third() {
    assert_eq!(
        WarmUp::new(u32::MAX, Duration::MAX).current_limit(Instant::MAX),
        u32::MAX / 3
    );
}

#[test]
fn a_call_that_fits_only_when_warm_is_not_told_never() {
    assert_eq!(retry(cold().reserve(30, at(0))), Retry::Unknown);
    assert_eq!(retry(cold().reserve(31, at(0))), Retry::Never);
}

#[test]
fn priority_does_not_borrow() {
    let limit = cold();
    limit.reserve(10, at(0)).unwrap();
    assert_eq!(
        retry(limit.acquire(&Call::at(at(900)).prioritized())),
        after(100)
    );
}

#[test]
fn a_cancelled_call_neither_uses_quota_nor_warms_it() {
    let limit = cold();
    for _ in 0..2 {
        Permit::try_new(&limit, Call::at(at(0)).weighing(10))
            .unwrap()
            .cancel();
    }
    assert_eq!(limit.current_limit(at(1_000)), 10);
}

#[test]
fn the_full_limit_can_change() {
    let limit = cold();
    limit.set_limit(90);
    assert_eq!((limit.limit(), limit.current_limit(at(0))), (90, 30));
}

#[test]
fn with_pacing_the_turns_draw_closer() {
    let limit = WarmUp::paced(30, ms(4_000), ms(500));
    let (mut now, mut gaps) = (at(0), Vec::new());
    while now < at(10_000) {
        let wait = limit.reserve(1, now).unwrap();
        gaps.push(wait.as_millis());
        now = now + wait;
    }
    assert_eq!(gaps[..3], [0, 100, 100]);
    assert_eq!(gaps.last(), Some(&33));
}
