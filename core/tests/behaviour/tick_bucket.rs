//! The small bucket's rounding, wrapping and settings. The reference model has its decisions.

use std::cell::Cell;

use leapstat::{
    Duration, Pace, Persist,
    tick::{BucketState, TickBucket, TickPace, TickPaceError},
};

use crate::ms;

#[test]
fn a_rate_is_never_too_fast_and_within_a_thousandth() {
    const BURST: u32 = 100;
    for (limit, hz, bits) in [
        (7, 1_000, 32),
        (3, 32_768, 24),
        (48_001, 1_000, 32),
        (999, 32_768, 16),
    ] {
        let (state, now) = (BucketState::new(), Cell::new(0));
        let pace = TickPace::ignoring_wraps(Pace::per_second(limit).with_burst(BURST), hz, bits);
        let bucket = TickBucket::new(pace, || now.get() % (1 << bits), &state);
        let mut admitted = 0;
        for tick in 0..=10 * hz {
            now.set(u64::from(tick));
            while bucket.try_acquire(1).is_ok() {
                admitted += 1;
            }
        }
        let (refilled, most) = (admitted - BURST, 10 * limit);
        assert!(
            (most - most / 1_000 - 1..=most).contains(&refilled),
            "{refilled} of {most}"
        );
    }
}

#[test]
fn any_idle_time_delays_a_burst_by_little_more_than_it_takes_to_fill() {
    let pace = TickPace::ignoring_wraps(Pace::new(1, ms(10)).with_burst(3), 1_000, 8);
    for idle in 0..1_000 {
        let (state, now) = (BucketState::new(), Cell::new(0));
        let bucket = TickBucket::new(pace, || now.get() % 256, &state);
        assert_eq!(bucket.try_acquire(3), Ok(()));

        now.set(u64::from(idle));
        let wait = bucket
            .try_acquire(3)
            .err()
            .map(|refusal| refusal.retry_after().unwrap());
        // Just short of a whole wrap, the counter seems to have stepped back.
        let until_full = (1_024 + 30 - idle) % 256;
        assert_eq!(wait, (1..=33).contains(&until_full).then_some(until_full));
    }
}

#[test]
fn a_counter_that_steps_back_a_little_frees_no_tokens() {
    let pace = TickPace::new(Pace::per_second(10).with_burst(5), 1_000);
    let (state, now) = (BucketState::new(), Cell::new(1_000));
    let bucket = TickBucket::new(pace, || now.get(), &state);
    assert_eq!(bucket.try_acquire(5), Ok(()));
    for back in 0..=500 / 8 {
        now.set(1_000 - u64::from(back));
        let refusal = bucket.try_acquire(1).unwrap_err();
        assert_eq!(refusal.retry_after(), Some(100 + back));
    }
}

#[test]
fn a_limit_of_zero_admits_nothing() {
    let state = BucketState::new();
    let bucket = TickBucket::new(TickPace::new(Pace::per_second(0), 1), || 0, &state);
    let refusal = bucket.try_acquire(1).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "rate limit reached; this call can never pass"
    );
}

#[test]
fn settings_that_a_counter_cannot_count_are_errors() {
    let error = |pace, hz, bits| TickPace::try_ignoring_wraps(pace, hz, bits).err();
    for (hz, bits) in [(0, 32), (1, 0), (1, 33), (1, u32::MAX)] {
        assert_eq!(
            error(Pace::per_second(1), hz, bits),
            Some(TickPaceError::NoSuchCounter)
        );
    }
    let burst = |burst| Pace::per_second(1_000).with_burst(burst);
    assert_eq!(error(burst(32_768), 1_000, 16), None);
    assert_eq!(
        error(burst(32_769), 1_000, 16),
        Some(TickPaceError::TooDeep)
    );
    let never = Pace::new(1, Duration::MAX).with_burst(u32::MAX);
    assert_eq!(error(never, u32::MAX, 1), Some(TickPaceError::TooDeep));
}

#[test]
fn a_counter_so_fast_that_a_sleeper_would_starve_is_an_error() {
    let error = |pace, hz| TickPace::try_new(pace, hz).err();
    let too_fast = Some(TickPaceError::CounterTooFast);
    assert_eq!(error(Pace::per_minute(1), 1_000_000), too_fast);
    assert_eq!(error(Pace::per_minute(1), 1_000_000 >> 6), None);
    assert_eq!(error(Pace::per_second(10).with_burst(5), 1_000_000), None);
    assert_eq!(error(Pace::per_hour(1), 32_768), None);
}

/// Linux starts its jiffies five minutes before they wrap.
#[test]
fn a_new_or_reset_bucket_is_full_wherever_its_counter_starts() {
    let pace = TickPace::new(Pace::new(1, ms(600_000)).with_burst(2), 250);
    let jiffies = (1 << 32) - 300 * 250;
    for start in (0..1 << 32).step_by(100_003).chain([jiffies]) {
        let (state, now) = (BucketState::new(), Cell::new(start));
        let bucket = TickBucket::new(pace, || now.get(), &state);
        assert_eq!(bucket.try_acquire(2), Ok(()), "from {start}");
        assert!(bucket.try_acquire(1).is_err());

        bucket.reset();
        now.set(start + (1 << 32) - 1);
        assert_eq!(bucket.try_acquire(2), Ok(()), "from {start}");
    }
}

/// One of the 2³² times marks an unused bucket.
#[test]
fn a_bucket_that_is_next_full_at_the_reserved_time_waits_one_tick_more() {
    const RESERVED: u64 = 0xAAAA_AAAB;
    let pace = TickPace::new(Pace::new(1, ms(10)), 1_000);
    for start in RESERVED - 20..RESERVED + 20 {
        let state = BucketState::new();
        let bucket = TickBucket::new(pace, || start, &state);
        assert_eq!(bucket.try_acquire(1), Ok(()));
        let wait = 10 + u32::from(start + 10 == RESERVED);
        assert_eq!(bucket.try_acquire(1).unwrap_err().retry_after(), Some(wait));
    }
}
