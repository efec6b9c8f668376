//! Several rules on one resource.

use leapstat::{
    Call, Check, ConcurrencyLimit, Limit, Pace, Pacer, Rate, RateLimit, Reason, WarmUp,
    limit::Outcome,
};

use crate::{after, at, ms};

fn per_second(limit: u32) -> RateLimit {
    RateLimit::new(Rate::per_second(limit))
}

#[test]
fn a_refused_call_uses_no_other_rules_quota() {
    let gate = ConcurrencyLimit::new(0);
    let checks = (
        per_second(1),
        ConcurrencyLimit::new(1),
        Pacer::new(Pace::per_second(1)),
        WarmUp::new(3, ms(10_000)),
        &gate,
        per_second(1),
    );
    let call = Call::at(at(0));
    for _ in 0..3 {
        assert_eq!(checks.acquire(&call).unwrap_err().rule(), 4);
    }
    gate.set_limit(1);
    assert_eq!(checks.acquire(&call).unwrap().1.duration(), ms(0));
}

#[test]
fn a_refused_borrower_shuts_nobody_out() {
    let checks = (per_second(10), ConcurrencyLimit::new(0));
    checks.0.try_acquire(9, at(0)).unwrap();

    let borrower = Call::at(at(900)).weighing(5).prioritized();
    assert!(checks.acquire(&borrower).is_err());
    assert_eq!(checks.0.available(at(900)), 1);
}

#[test]
fn the_first_to_refuse_is_named_and_the_retry_suits_all() {
    let daily = RateLimit::new(Rate::new(1, ms(86_400_000)));
    let checks = (ConcurrencyLimit::new(9), per_second(1), daily);
    let call = Call::at(at(0));
    let _first = checks.acquire(&call).unwrap();

    let refusal = checks.acquire(&call).unwrap_err();
    assert_eq!((refusal.rule(), refusal.reason()), (1, Reason::Rate));
    assert_eq!(refusal.retry(), after(86_400_000));
    assert_eq!(checks.peek(&call), Err(refusal));
}

#[test]
fn nested_rules_are_named_by_their_outer_position() {
    let (shut, call) = (ConcurrencyLimit::new(0), Call::at(at(0)));
    let checks = ((), ((), (), &shut));
    assert_eq!(checks.peek(&call).unwrap_err().rule(), 1);
    assert_eq!(checks.acquire(&call).unwrap_err().rule(), 1);
}

#[test]
fn the_wait_is_the_longest_asked_for() {
    let pacer = |limit| Pacer::new(Pace::per_second(limit));
    let (checks, call) = ((pacer(10), pacer(4), pacer(5)), Call::at(at(0)));
    let waits = [(); 2].map(|()| checks.acquire(&call).unwrap().1);
    assert_eq!(waits.map(|wait| wait.duration()), [ms(0), ms(250)]);
    assert!(!waits[1].is_borrowed());
}

#[test]
fn a_borrower_meets_every_rule() {
    let checks = (per_second(1), ConcurrencyLimit::new(1));
    checks.0.try_acquire(1, at(0)).unwrap();
    let call = Call::at(at(900)).prioritized();

    let (hold, wait) = checks.acquire(&call).unwrap();
    assert_eq!((wait.duration(), wait.is_borrowed()), (ms(100), true));
    assert_eq!(checks.1.in_use(), 1);
    checks.release(hold, &call, Outcome::Abandoned(None));
    assert_eq!(checks.1.in_use(), 0);
}

#[test]
fn an_absent_rule_admits_everything() {
    let call = Call::at(at(0));
    assert!(None::<ConcurrencyLimit>.acquire(&call).is_ok());
    assert!(Some(ConcurrencyLimit::new(0)).acquire(&call).is_err());
}
