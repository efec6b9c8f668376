//! Promise 2 for a rate: no window holds more than the limit, and the ledger forgets nothing.

use harness::Model;
use leapstat::{Call, Check, Duration, Rate, RateLimit, limit::Outcome};

use crate::{at, span, window};

type Limiter = RateLimit<4>;

/// One call, which arrives at the start of `bucket`.
#[derive(Clone, Copy, Debug)]
struct Ask {
    bucket: u64,
    weight: u32,
    prioritized: bool,
    cancelled: bool,
}

fn take(weight: u32, bucket: u64) -> Ask {
    Ask {
        bucket,
        weight,
        prioritized: false,
        cancelled: false,
    }
}

fn borrow(weight: u32, bucket: u64) -> Ask {
    Ask {
        prioritized: true,
        ..take(weight, bucket)
    }
}

impl Ask {
    fn then_cancel(self) -> Self {
        Self {
            cancelled: true,
            ..self
        }
    }

    /// `None` if it is refused or cancelled.
    fn run(self, limiter: &Limiter) -> Option<Admitted> {
        let call = Call::at(at(self.bucket)).weighing(self.weight);
        let call = if self.prioritized {
            call.prioritized()
        } else {
            call
        };
        let (hold, wait) = limiter.acquire(&call).ok()?;
        assert!(self.prioritized || wait.duration() == Duration::ZERO);
        if self.cancelled {
            limiter.release(hold, &call, Outcome::Cancelled);
            return None;
        }
        Some(Admitted {
            weight: self.weight,
            start: self.bucket + wait.duration().as_secs(),
            waited: wait.is_borrowed(),
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Admitted {
    weight: u32,
    /// The bucket in which it was told to start.
    start: u64,
    waited: bool,
}

/// Calls made one after another, and then callers that race, each with some calls of its own.
#[derive(Clone, Copy)]
struct Race {
    rate: Rate,
    before: &'static [Ask],
}

fn rate(limit: u32, buckets: u64) -> Rate {
    Rate::over(limit, window(buckets)).with_max_wait(span(2 * buckets))
}

impl Race {
    fn on(rate: Rate) -> Self {
        Self { rate, before: &[] }
    }

    fn after(self, before: &[Ask]) -> Self {
        let before = before.to_vec().leak();
        Self { before, ..self }
    }

    /// Checks exactness, and then `expect` of what the racing callers were admitted.
    fn check(self, callers: &[&[Ask]], expect: fn(&[Admitted]) -> bool) {
        let asks = callers.iter().copied().flatten().chain(self.before);
        let latest = asks.map(|ask| ask.bucket).max().unwrap();
        let mut model = Model::new(move || {
            let limiter = Limiter::sized(self.rate);
            let earlier = run_all(self.before, &limiter);
            (limiter, earlier)
        });
        for asks in callers.iter().map(|asks| asks.to_vec()) {
            model = model.caller(move |(limiter, _)| run_all(&asks, limiter));
        }
        model.check(move |(limiter, earlier), results| {
            let racing = results.concat();
            assert!(expect(&racing), "unexpected: {racing:?}");
            let mut counted = earlier
                .iter()
                .map(|call| (call.start, call.weight))
                .collect();
            let books = Books::of(limiter, self.rate, latest, &racing);
            assert!(
                books.explain(&racing, &mut counted),
                "{racing:?} in {books:?}"
            );
        });
    }
}

fn run_all(asks: &[Ask], limiter: &Limiter) -> Vec<Admitted> {
    asks.iter().filter_map(|ask| ask.run(limiter)).collect()
}

/// What a limiter says after a race.
#[derive(Debug)]
struct Books {
    limit: u32,
    buckets: u64,
    /// The newest bucket that any caller has seen start.
    latest: u64,
    /// Buckets from the last one used, each with the room in the window that ends there.
    room: Vec<(u64, u32)>,
}

impl Books {
    fn of(limiter: &Limiter, rate: Rate, latest: u64, racing: &[Admitted]) -> Self {
        let buckets = (rate.window().buckets() + usize::from(rate.is_strict())) as u64;
        let last = racing.iter().map(|call| call.start).fold(latest, u64::max);
        // A borrower that was then refused or cancelled can have closed the first few buckets.
        let is_closed = |&bucket: &u64| limiter.peek(&Call::at(at(bucket)).weighing(0)).is_err();
        let open = (last..).find(|bucket| !is_closed(bucket)).unwrap();
        assert!(open <= last + buckets);
        let room = |bucket| (bucket, limiter.available(at(bucket)));
        Self {
            limit: rate.limit(),
            buckets,
            latest,
            room: (open..open + buckets).map(room).collect(),
        }
    }

    /// Whether `calls` can be placed so that no window is over the limit and the room is as stated.
    ///
    /// A borrower counts where it starts. Any other call may count later, if it was overtaken.
    fn explain(&self, calls: &[Admitted], counted: &mut Vec<(u64, u32)>) -> bool {
        let Some((call, rest)) = calls.split_first() else {
            let used = |end: u64| -> u32 {
                let inside = |bucket| (bucket..bucket + self.buckets).contains(&end);
                let calls = counted.iter().filter(|&&(bucket, _)| inside(bucket));
                calls.map(|&(_, weight)| weight).sum()
            };
            return counted.iter().all(|&(end, _)| used(end) <= self.limit)
                && (self.room.iter()).all(|&(end, room)| used(end) + room == self.limit);
        };
        let last = if call.waited { call.start } else { self.latest };
        (call.start..=last).any(|bucket| {
            counted.push((bucket, call.weight));
            let explained = self.explain(rest, counted);
            counted.pop();
            explained
        })
    }
}

fn weight(calls: &[Admitted]) -> u32 {
    calls.iter().map(|call| call.weight).sum()
}

fn starts(calls: &[Admitted]) -> Vec<u64> {
    let mut starts: Vec<_> = calls.iter().map(|call| call.start).collect();
    starts.sort_unstable();
    starts
}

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
    let two = &[borrow(1, 1); 2];
    Race::on(rate(2, 2))
        .after(&[take(1, 0), take(1, 1)])
        .check(&[two, &two[..1]], |calls| starts(calls) == [2, 3, 4]);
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
