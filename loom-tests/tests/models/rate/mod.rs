//! Promise 2 for a rate over buckets: no window holds more than the limit, and the ledger forgets nothing.

mod any_span;
mod race;

use harness::Model;
use leapstat::{Call, Check, Limit};

use self::race::{Limiter, Race, borrow, rate, starts, take, weight};
use crate::{at, span};

#[test]
fn a_limit_holds_within_a_bucket() {
    let one = &[take(1, 0)];
    Race::on(rate(2, 2)).check(&[one, one, one], |calls| calls.len() == 2);
}

#[test]
fn a_limit_holds_across_a_boundary() {
    Race::on(rate(2, 2)).check(&[&[take(1, 0)], &[take(1, 1)], &[take(1, 1)]], |calls| {
        calls.len() == 2
    });
}

#[test]
fn a_limit_holds_across_two_boundaries() {
    Race::on(rate(1, 2)).check(&[&[take(1, 0)], &[take(1, 1)], &[take(1, 2)]], |calls| {
        !calls.is_empty()
    });
}

#[test]
fn weights_fit_exactly_across_a_boundary() {
    Race::on(rate(7, 2)).after(&[take(1, 0)]).check(
        &[&[take(4, 0), take(1, 1)], &[take(5, 1), take(1, 1)]],
        |calls| weight(calls) == 6,
    );
}

#[test]
fn room_that_leaves_the_window_is_taken_once() {
    Race::on(rate(2, 2)).after(&[take(1, 0), take(1, 1)]).check(
        &[&[take(1, 2), take(1, 3)], &[take(1, 2), take(1, 3)]],
        |calls| calls.len() == 2,
    );
}

#[test]
fn a_strict_limit_holds_over_one_more_bucket() {
    Race::on(rate(2, 2).strict())
        .after(&[take(1, 0)])
        .check(&[&[take(1, 1)], &[take(1, 2)]], |calls| calls.len() == 1);
}

#[test]
fn a_limit_holds_across_an_idle_window() {
    Race::on(rate(2, 2))
        .after(&[take(1, 0)])
        .check(&[&[take(1, 0)], &[take(2, 5), take(1, 6)]], |calls| {
            !calls.is_empty()
        });
}

#[test]
fn borrowers_share_out_future_buckets() {
    let one = &[borrow(1, 0)];
    Race::on(rate(2, 2))
        .after(&[take(2, 0)])
        .check(&[one, one], |calls| starts(calls) == [2, 2]);
    Race::on(rate(1, 2))
        .after(&[take(1, 0)])
        .check(&[one, one], |calls| starts(calls) == [2]);
    let one = &[borrow(1, 1)];
    Race::on(rate(2, 2))
        .after(&[take(1, 0), take(1, 1)])
        .check(&[one, one], |calls| starts(calls) == [2, 3]);
}

#[test]
fn a_borrower_counts_an_ordinary_call_that_slips_in() {
    Race::on(rate(3, 2))
        .after(&[take(1, 0), take(1, 1)])
        .check(&[&[borrow(2, 1)], &[take(1, 1)]], |calls| {
            weight(calls) >= 2
        });
}

#[test]
fn an_ordinary_call_never_rides_on_a_borrowed_bucket() {
    Race::on(rate(3, 2))
        .after(&[take(3, 0)])
        .check(&[&[borrow(1, 0)], &[take(1, 0)], &[take(1, 1)]], |calls| {
            starts(calls) == [2]
        });
}

#[test]
fn a_borrower_races_the_start_of_its_bucket() {
    Race::on(rate(2, 2))
        .after(&[take(2, 0)])
        .check(&[&[borrow(1, 1)], &[take(1, 2)], &[take(1, 2)]], |calls| {
            calls.len() >= 2
        });
}

#[test]
fn a_late_call_is_admitted_to_a_bucket_that_has_started() {
    Race::on(rate(2, 2)).check(&[&[take(1, 0)], &[take(1, 1)]], |calls| calls.len() == 2);
    Race::on(rate(4, 2))
        .after(&[take(4, 0), borrow(1, 1)])
        .check(&[&[take(1, 2), take(1, 1)], &[borrow(1, 1)]], |calls| {
            calls.len() == 3
        });
}

#[test]
fn a_give_back_races_an_advance() {
    Race::on(rate(4, 2))
        .after(&[take(1, 0)])
        .check(&[&[take(2, 0).then_cancel()], &[take(1, 1)]], |calls| {
            calls.len() == 1
        });
}

#[test]
fn a_give_back_takes_nothing_from_a_reused_tally() {
    Race::on(rate(3, 2)).check(
        &[&[take(1, 0).then_cancel()], &[take(1, 1), take(1, 2)]],
        |calls| calls.len() == 2,
    );
    Race::on(rate(3, 2)).check(&[&[take(1, 0).then_cancel()], &[take(2, 2)]], |calls| {
        calls.len() == 1
    });
}

#[test]
fn a_give_back_races_admissions() {
    Race::on(rate(2, 2)).check(
        &[&[take(1, 0).then_cancel()], &[take(1, 0)], &[take(1, 0)]],
        |calls| !calls.is_empty(),
    );
}

#[test]
fn a_cancelled_borrower_gives_back_its_own_room() {
    Race::on(rate(2, 2))
        .after(&[take(2, 0)])
        .check(&[&[borrow(1, 1).then_cancel()], &[borrow(2, 1)]], |calls| {
            calls.len() == 1
        });
}

#[test]
fn the_room_is_read_correctly_during_an_advance() {
    let full = || {
        let limiter = Limiter::sized(rate(2, 2));
        take(2, 1).run(&limiter).unwrap();
        limiter
    };
    Model::new(full)
        .caller(|limiter| assert_eq!(limiter.available(at(2)), 0))
        .caller(|limiter| assert!(take(1, 2).run(limiter).is_none()))
        .caller(|limiter| assert!(take(0, 2).run(limiter).is_some()))
        .check(|_, _| {});
}

/// The room is neither one bucket nor a whole window away, so the ledger must search for it.
#[test]
fn the_time_to_retry_is_right_during_an_advance() {
    let full = || {
        let limiter = Limiter::sized(rate(1, 4));
        take(1, 2).run(&limiter).unwrap();
        take(0, 3).run(&limiter).unwrap();
        limiter
    };
    Model::new(full)
        .caller(|limiter| {
            let refusal = limiter.peek(&Call::at(at(5))).unwrap_err();
            assert_eq!(refusal.retry_after(), Some(span(1)));
        })
        .caller(|limiter| assert!(take(0, 4).run(limiter).is_some()))
        .check(|_, _| {});
}

#[test]
fn any_long_gap_empties_the_window() {
    let one = &[take(1, 1 << 22)];
    Race::on(rate(1, 2))
        .after(&[take(1, 0)])
        .check(&[one, one], |calls| calls.len() == 1);
}

#[test]
fn a_changed_limit_keeps_the_count() {
    for (old, new) in [(2, 1), (1, 2)] {
        Model::new(move || Limiter::sized(rate(old, 2)))
            .caller(|limiter| (0..2).filter_map(|n| take(1, n).run(limiter)).count())
            .caller(move |limiter| {
                limiter.set_limit(new);
                take(1, 1).run(limiter).into_iter().count()
            })
            .check(|limiter, admitted| {
                let admitted = admitted.iter().sum::<usize>() as u32;
                assert!((1..=2).contains(&admitted));
                limiter.set_limit(3);
                assert_eq!(limiter.available(at(1)), 3 - admitted);
            });
    }
}
