use std::cell::RefCell;

use leapstat::{
    Breaker, BreakerPolicy, Call, Check, ConcurrencyLimit, Duration, Instant, Ratio, Reason,
    Window,
    limit::{
        BreakerState::{self, Closed, HalfOpen, Open},
        Permit, Retry, Trigger,
    },
};

use crate::{after, at, ms, retry};

const FIRST_ERROR: BreakerPolicy = BreakerPolicy::error_count(0).with_min_calls(1);

/// When a breaker that opened at zero lets a probe through.
const PROBE_TIME: Instant = at(10_000);

/// Runs one call for each of `results`, of which `x` is a failure.
fn run(breaker: &Breaker, results: &str, now: Instant) -> BreakerState {
    for result in results.chars() {
        let permit = breaker.try_acquire(now).unwrap();
        match result {
            'x' => permit.fail(now),
            _ => permit.succeed(now),
        }
    }
    breaker.state()
}

fn state_after(policy: BreakerPolicy, results: &str) -> BreakerState {
    run(&Breaker::new(policy), results, at(0))
}

fn opened() -> Breaker {
    let breaker = Breaker::new(FIRST_ERROR);
    assert_eq!(run(&breaker, "x", at(0)), Open);
    breaker
}

#[test]
fn a_policy_has_the_documented_defaults() {
    let policy = BreakerPolicy::error_count(3);
    assert_eq!(policy.trigger(), Trigger::ErrorCount(3));
    assert_eq!(
        (policy.window(), policy.min_calls()),
        (Window::new(ms(10_000), 4), 5)
    );
    assert_eq!(
        (policy.open_time(), policy.probe_timeout()),
        (ms(10_000), ms(60_000))
    );
}

#[test]
fn a_policy_keeps_its_settings() {
    let policy = BreakerPolicy::error_count(3)
        .with_window(Window::new(ms(1), 1))
        .with_min_calls(2)
        .with_open_time(ms(3))
        .with_probe_timeout(ms(4));
    assert_eq!((policy.window().length(), policy.min_calls()), (ms(1), 2));
    assert_eq!((policy.open_time(), policy.probe_timeout()), (ms(3), ms(4)));
}

#[test]
fn a_ratio_is_at_most_all_and_displays_as_a_percentage() {
    assert_eq!(Ratio::percent(12).as_per_million(), 120_000);
    assert_eq!(
        [Ratio::percent(u32::MAX), Ratio::per_million(1_000_001)],
        [Ratio::ALL; 2]
    );
    let shown = [0, 1, 500, 125_000, 1_000_000].map(|n| Ratio::per_million(n).to_string());
    assert_eq!(shown, ["0%", "0.0001%", "0.05%", "12.5%", "100%"]);
}

#[test]
fn a_count_or_ratio_must_be_exceeded() {
    let count = BreakerPolicy::error_count(2);
    assert_eq!(state_after(count, "...xx"), Closed);
    assert_eq!(state_after(count, "...xxx"), Open);

    let ratio = BreakerPolicy::error_ratio(Ratio::percent(50));
    assert_eq!(state_after(ratio, "...xxx"), Closed);
    assert_eq!(state_after(ratio, "...xxxx"), Open);
}

#[test]
fn a_ratio_of_all_trips_when_reached() {
    let all = BreakerPolicy::error_ratio(Ratio::ALL);
    assert_eq!(state_after(all, "xxxxx"), Open);
    assert_eq!(state_after(all, ".xxxxxxxxx"), Closed);
}

#[test]
fn it_judges_at_any_exit_once_it_has_enough_calls() {
    let policy = BreakerPolicy::error_count(0);
    assert_eq!(state_after(policy, "xxxx"), Closed);
    assert_eq!(state_after(policy, "xxxx."), Open);
}

#[test]
fn calls_of_300_us_trip_a_slow_threshold_of_200_us() {
    let state_after_calls_of = |micros| {
        let slow = BreakerPolicy::slow_ratio(Ratio::percent(50), Duration::from_micros(200));
        let breaker = Breaker::new(slow);
        for start in (0..5).map(at) {
            let end = start + Duration::from_micros(micros);
            breaker.try_acquire(start).unwrap().succeed(end);
        }
        breaker.state()
    };
    assert_eq!(
        [200, 201, 300].map(state_after_calls_of),
        [Closed, Open, Open]
    );
}

#[test]
fn a_quick_failure_is_not_slow() {
    assert_eq!(
        state_after(BreakerPolicy::slow_ratio(Ratio::ALL, ms(1)), "xxxxx"),
        Closed
    );
}

#[test]
fn a_call_counts_once_whatever_its_weight_and_not_at_all_without_a_result() {
    let breaker = Breaker::new(BreakerPolicy::error_count(0).with_min_calls(2));
    let heavy = || Permit::try_new(&breaker, Call::at(at(0)).weighing(9)).unwrap();
    heavy().fail(at(0));
    heavy().cancel();
    drop(heavy());
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn old_failures_slide_out_of_the_window() {
    let state_with_second_error_at = |time| {
        let breaker = Breaker::new(BreakerPolicy::error_count(1).with_min_calls(1));
        run(&breaker, "x.", at(2_500));
        run(&breaker, "x", at(time))
    };
    assert_eq!(
        [12_499, 12_500].map(state_with_second_error_at),
        [Open, Closed]
    );
}

#[test]
fn after_the_open_time_one_probe_passes() {
    let breaker = opened();
    let refusal = breaker.try_acquire(at(9_999)).unwrap_err();
    assert_eq!(
        (refusal.reason(), refusal.retry()),
        (Reason::Breaker, after(1))
    );

    assert!(breaker.peek(&Call::at(PROBE_TIME)).is_ok());
    assert_eq!(breaker.state(), Open);
    let _probe = breaker.try_acquire(PROBE_TIME).unwrap();
    assert_eq!(breaker.state(), HalfOpen);
    assert_eq!(retry(breaker.try_acquire(PROBE_TIME)), Retry::Unknown);
}

#[test]
fn a_good_probe_closes_it_and_clears_the_counts() {
    let policy = BreakerPolicy::error_count(1)
        .with_min_calls(1)
        .with_open_time(ms(1));
    let breaker = Breaker::new(policy);
    assert_eq!(run(&breaker, "xx", at(0)), Open);
    assert_eq!(run(&breaker, ".x", at(1)), Closed);
    assert_eq!(run(&breaker, "x", at(1)), Open);
}

#[test]
fn a_bad_probe_reopens_it_from_the_time_it_ends() {
    let breaker = opened();
    breaker.try_acquire(PROBE_TIME).unwrap().fail(at(12_000));
    assert_eq!(retry(breaker.try_acquire(at(12_000))), after(10_000));
}

#[test]
fn only_the_probe_decides() {
    let breaker = Breaker::new(FIRST_ERROR);
    let [good, bad] = [(); 2].map(|()| breaker.try_acquire(at(0)).unwrap());
    run(&breaker, "x", at(0));
    let _probe = breaker.try_acquire(PROBE_TIME).unwrap();
    good.succeed(PROBE_TIME);
    bad.fail(PROBE_TIME);
    assert_eq!(breaker.state(), HalfOpen);
}

#[test]
fn a_probe_refused_by_another_rule_frees_its_place() {
    let breaker = opened();
    let checks = (&breaker, ConcurrencyLimit::new(0));
    assert_eq!(checks.acquire(&Call::at(PROBE_TIME)).unwrap_err().rule(), 1);
    assert_eq!(run(&breaker, ".", PROBE_TIME), Closed);
}

#[test]
fn a_dropped_probe_frees_its_place() {
    let breaker = opened();
    drop(breaker.try_acquire(PROBE_TIME).unwrap());
    assert_eq!(breaker.state(), HalfOpen);
    assert_eq!(run(&breaker, ".", PROBE_TIME), Closed);
}

#[test]
fn a_hung_probe_is_replaced_and_then_cannot_reopen_it() {
    let breaker = opened();
    let hung = breaker.try_acquire(PROBE_TIME).unwrap();
    assert!(breaker.try_acquire(at(69_999)).is_err());

    let probe = breaker.try_acquire(at(70_000)).unwrap();
    hung.fail(at(70_000));
    assert_eq!(breaker.state(), HalfOpen);
    probe.succeed(at(70_000));
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn it_keeps_exact_time_through_thousands_of_changes() {
    let breaker = opened();
    for now in (1..1_100).map(|round| at(round * 10_000)) {
        assert_eq!(run(&breaker, "x", now), Open);
        assert_eq!(retry(breaker.try_acquire(now)), after(10_000));
    }
}

#[test]
fn an_observer_hears_of_each_change_once() {
    let changes = RefCell::new(Vec::new());
    let observer = |from, to| changes.borrow_mut().push((from, to));
    let breaker = Breaker::<_, 4>::with_observer(FIRST_ERROR, observer);
    breaker.try_acquire(at(0)).unwrap().fail(at(0));
    drop(breaker.try_acquire(PROBE_TIME).unwrap());
    breaker.try_acquire(PROBE_TIME).unwrap().succeed(PROBE_TIME);
    assert_eq!(
        changes.take(),
        [(Closed, Open), (Open, HalfOpen), (HalfOpen, Closed)]
    );
}
