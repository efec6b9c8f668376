use leapstat::{
    Call, Check, ConcurrencyLimit, Limit, Reason,
    limit::{Permit, Retry},
};

use crate::{at, retry};

#[test]
fn it_admits_exactly_its_limit_whatever_the_weight() {
    let (limit, heavy) = (ConcurrencyLimit::new(2), Call::at(at(0)).weighing(100));
    let _first = Permit::try_new(&limit, heavy).unwrap();
    assert!(limit.peek(&heavy).is_ok());
    let _second = limit.try_acquire().unwrap();

    let refusal = limit.try_acquire().unwrap_err();
    assert_eq!(
        (refusal.reason(), refusal.retry()),
        (Reason::Concurrency, Retry::Unknown)
    );
    assert_eq!(limit.peek(&heavy), Err(refusal));
    assert_eq!(limit.in_use(), 2);
}

#[test]
fn every_way_to_end_frees_the_place_once() {
    let limit = ConcurrencyLimit::new(1);
    limit.try_acquire().unwrap().succeed(at(0));
    limit.try_acquire().unwrap().fail(at(0));
    limit.try_acquire().unwrap().cancel();
    drop(limit.try_acquire().unwrap());
    assert_eq!(limit.in_use(), 0);
}

#[test]
fn a_limit_of_zero_never_admits() {
    assert_eq!(retry(ConcurrencyLimit::new(0).try_acquire()), Retry::Never);
}

#[test]
fn a_lowered_limit_waits_for_calls_to_end() {
    let limit = ConcurrencyLimit::new(2);
    let [first, second] = [(); 2].map(|()| limit.try_acquire().unwrap());
    limit.set_limit(1);
    drop(first);
    assert!(limit.try_acquire().is_err());
    drop(second);
    assert!(limit.try_acquire().is_ok());
}

#[test]
fn a_permit_shows_its_call() {
    let limit = ConcurrencyLimit::new(1);
    let permit = Permit::try_new(&limit, Call::at(at(0)).weighing(7)).unwrap();
    assert!(format!("{permit:?}").contains("weight: 7"));
}
