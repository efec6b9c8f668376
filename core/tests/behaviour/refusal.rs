use leapstat::{
    Breaker, BreakerPolicy, Call, Check, Duration, Instant, Pace, Pacer, Rate, RateLimit, Reason,
    Refusal, WarmUp, Window,
    limit::{Permit, Retry},
};

use crate::{after, ms};

#[test]
fn it_says_why_and_when_in_words() {
    let barely = Retry::After(Duration::from_micros(1));
    for (reason, retry, text) in [
        (
            Reason::Rate,
            after(250),
            "rate limit reached; retry in 250 ms",
        ),
        (
            Reason::Pacing,
            barely,
            "too many calls queued; retry in 1 ms",
        ),
        (
            Reason::Concurrency,
            Retry::Unknown,
            "too many calls in flight",
        ),
        (Reason::Breaker, Retry::Unknown, "circuit breaker is open"),
        (
            Reason::Overload,
            Retry::Never,
            "overloaded; this call can never pass",
        ),
        (Reason::Custom, Retry::Unknown, "refused by a custom check"),
    ] {
        assert_eq!(Refusal::new(reason, retry).to_string(), text);
    }
}

#[test]
fn only_a_known_time_is_a_time_to_wait() {
    let waits = [Retry::Unknown, after(5), Retry::Never]
        .map(|retry| Refusal::new(Reason::Custom, retry).retry_after());
    assert_eq!(waits, [None, Some(ms(5)), None]);
}

#[test]
fn it_is_small() {
    assert!(size_of::<Result<(), Refusal>>() <= 24);
}

/// A lone caller makes calls of which every fifth fails, and obeys each refusal. If `is_earliest`,
/// it also tries a microsecond too soon.
fn obey(check: impl Check, is_earliest: bool) {
    let (mut now, mut refusals) = (Instant::from_micros(123), 0);
    for round in 0..100 {
        let call = Call::at(now).weighing(1 + round % 3);
        let permit = Permit::try_new(&check, call).unwrap_or_else(|refusal| {
            refusals += 1;
            now = now + refusal.retry_after().expect("no time to retry");
            let too_soon = call.arriving(now - Duration::from_micros(1));
            assert!(!is_earliest || Permit::try_new(&check, too_soon).is_err());
            Permit::try_new(&check, call.arriving(now)).expect("refused again")
        });
        now = now + ms(7);
        match round % 5 {
            0 => permit.fail(now),
            _ => permit.succeed(now),
        }
    }
    assert!(refusals >= 5, "the check hardly refused");
}

#[test]
fn a_lone_caller_that_obeys_the_retry_time_passes() {
    let rate = || RateLimit::new(Rate::per_second(7));
    let slow = || RateLimit::<7>::sized(Rate::over(20, Window::new(ms(60_000), 6)).strict());
    let pacer = || Pacer::new(Pace::per_second(7));
    let policy = BreakerPolicy::error_count(1).with_open_time(ms(1_234));

    obey(rate(), true);
    obey(slow(), true);
    obey(pacer(), true);
    obey(Breaker::new(policy), true);
    obey((rate(), pacer(), slow(), Breaker::new(policy)), true);
    obey(WarmUp::new(12, ms(5_000)), false);
    obey(WarmUp::paced(12, ms(5_000), ms(0)), false);
}

#[test]
fn two_refusals_keep_the_first_cause_and_the_later_retry() {
    let first = Refusal::new(Reason::Rate, after(5)).by_rule(3);
    let with = |retry| first.and(Err(Refusal::new(Reason::Breaker, retry)));
    assert_eq!(
        [first.and(Ok(())), with(Retry::Unknown), with(after(4))],
        [first; 3]
    );
    assert_eq!(
        with(after(6)),
        Refusal::new(Reason::Rate, after(6)).by_rule(3)
    );
    assert_eq!(with(Retry::Never).retry(), Retry::Never);
}

#[test]
fn a_long_wait_is_told_in_seconds() {
    let told = |micros| {
        let retry = Retry::After(leapstat::Duration::from_micros(micros));
        Refusal::new(Reason::Rate, retry).to_string()
    };
    assert_eq!(told(9_999_000), "rate limit reached; retry in 9999 ms");
    assert_eq!(told(10_000_001), "rate limit reached; retry in 11 s");
}
