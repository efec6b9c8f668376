//! Promise 2 for a rate without buckets: no span holds more than the limit, wherever it starts.

use std::sync::Mutex;

use harness::Model;
use leapstat::{
    Call, Check, Duration, Instant, Limit, ManualClock, Persist, Rate, RateLimit,
    limit::{Notice, Outcome},
    time::ResumableClock,
};

const LENGTH: u64 = 1_000;

/// One call, which arrives at so many milliseconds.
#[derive(Clone, Copy)]
enum Ask {
    Take(u32, u64),
    Borrow(u32, u64),
    Cancel(u32, u64),
}

use Ask::{Borrow, Cancel, Take};

#[derive(Clone, Copy, Debug)]
struct Admitted {
    weight: u32,
    start: u64,
    has_waited: bool,
}

fn ms(millis: u64) -> Instant {
    Instant::from_millis(millis)
}

fn limiter(limit: u32) -> RateLimit {
    let length = Duration::from_millis(LENGTH);
    RateLimit::new(Rate::new(limit, length).with_max_wait(length + length))
}

impl Ask {
    fn call(self) -> Call {
        match self {
            Take(weight, time) | Cancel(weight, time) => Call::at(ms(time)).weighing(weight),
            Borrow(weight, time) => Call::at(ms(time)).weighing(weight).prioritized(),
        }
    }

    fn run(self, limiter: &RateLimit) -> Option<Admitted> {
        let call = self.call();
        let (hold, wait) = limiter.acquire(&call).ok()?;
        if let Cancel(..) = self {
            limiter.release(hold, &call, Outcome::Cancelled);
            return None;
        }
        Some(Admitted {
            weight: call.weight(),
            start: (call.arrival() + wait.duration()).as_millis(),
            has_waited: wait.is_borrowed(),
        })
    }
}

fn run_all(asks: &[Ask], limiter: &RateLimit) -> Vec<Admitted> {
    asks.iter().filter_map(|ask| ask.run(limiter)).collect()
}

/// Whether `calls` can join `placed` so that no span holds more than `limit`. A borrower counts
/// where it starts. Any other call may count at a later one of `times`, if it was overtaken.
fn fit(calls: &[Admitted], placed: &mut Vec<(u64, u32)>, times: &[u64], limit: u32) -> bool {
    let Some((call, rest)) = calls.split_first() else {
        let from = |start: u64| -> u32 {
            let inside = |(time, _): &&(u64, u32)| (start..start + LENGTH).contains(time);
            placed.iter().filter(inside).map(|(_, weight)| weight).sum()
        };
        return placed.iter().all(|&(start, _)| from(start) <= limit);
    };
    let later = times
        .iter()
        .filter(|&&it| it > call.start && !call.has_waited);
    [call.start].iter().chain(later).any(|&time| {
        placed.push((time, call.weight));
        let fits = fit(rest, placed, times, limit);
        placed.pop();
        fits
    })
}

/// Races `callers` after the calls `before`, and checks that they were admitted one of `expected`
/// weights. Then audits every span, also with the room that is offered just before each call leaves.
fn race(limit: u32, before: &[Ask], callers: &[&[Ask]], expected: &'static [u32]) {
    let racing = callers.iter().copied().flatten();
    let times: Vec<_> = racing.map(|ask| ask.call().arrival().as_millis()).collect();
    let before = before.to_vec();
    let mut model = Model::new(move || {
        let limiter = limiter(limit);
        let earlier = run_all(&before, &limiter);
        (limiter, earlier)
    });
    for asks in callers.iter().map(|asks| asks.to_vec()) {
        model = model.caller(move |(limiter, _)| run_all(&asks, limiter));
    }
    model.check(move |(limiter, earlier), results| {
        let racing = results.concat();
        let weight = racing.iter().map(|call| call.weight).sum();
        assert!(expected.contains(&weight), "unexpected: {racing:?}");

        let latest = *times.iter().max().unwrap();
        // An overtaken call can also count as of when an earlier one left.
        let gone = earlier.iter().map(|call| call.start + LENGTH);
        let times = [times.clone(), gone.filter(|&time| time <= latest).collect()].concat();
        let ends = earlier
            .iter()
            .chain(&racing)
            .map(|call| call.start + LENGTH);
        let mut probes: Vec<_> = ends.map(|end| latest.max(end - 1)).collect();
        probes.sort_unstable();
        probes.dedup();
        let mut placed: Vec<_> = earlier.iter().map(|it| (it.start, it.weight)).collect();
        for time in probes {
            placed.push((time, limiter.available(ms(time))));
            let fits = fit(&racing, &mut placed, &times, limit);
            assert!(fits, "{racing:?} among {placed:?}");
            placed.pop();
        }
    });
}

/// Five calls that each have a tally, so the next one reuses the first's.
const RING: &[Ask] = &[
    Take(1, 0),
    Take(1, 210),
    Take(1, 420),
    Take(1, 630),
    Take(1, 840),
];

#[test]
fn first_calls_agree_on_an_anchor() {
    race(
        2,
        &[],
        &[&[Take(1, 7)], &[Take(1, 400)], &[Take(1, 900)]],
        &[2],
    );
}

#[test]
fn a_seal_shuts_out_a_stalled_admission() {
    race(3, &[Take(1, 0)], &[&[Take(2, 0)], &[Take(1, 300)]], &[1, 2]);
}

#[test]
fn room_that_leaves_is_taken_once() {
    race(5, RING, &[&[Take(1, 1_000)], &[Take(1, 1_100)]], &[1]);
}

#[test]
fn a_late_call_counts_after_the_tally_that_it_cannot_see() {
    race(5, RING, &[&[Take(1, 999)], &[Cancel(1, 1_000)]], &[0, 1]);
}

#[test]
fn a_late_call_counts_after_a_window_that_has_lapsed() {
    race(
        2,
        &[Take(2, 0)],
        &[&[Take(2, 999)], &[Cancel(1, 5_000)]],
        &[0, 2],
    );
}

#[test]
fn an_ordinary_call_never_rides_on_a_borrowed_tally() {
    race(5, RING, &[&[Borrow(2, 900)], &[Take(1, 950)]], &[2]);
    race(
        2,
        &[Take(2, 0)],
        &[&[Borrow(1, 900)], &[Take(1, 950)]],
        &[1],
    );
}

#[test]
fn borrowers_share_out_the_room_to_come() {
    race(5, RING, &[&[Borrow(1, 900)], &[Borrow(1, 900)]], &[2]);
}

#[test]
fn a_refund_leaves_later_calls_their_time() {
    let asks = [Cancel(10, 0)];
    race(100, &[Take(1, 0)], &[&asks, &[Take(9, 100)]], &[9]);
}

#[test]
fn a_lead_is_never_read_by_another_slope() {
    let even = || {
        let limiter = limiter(40);
        run_all(&[Take(1, 0), Take(1, 25), Take(1, 50)], &limiter);
        limiter
    };
    Model::new(even)
        .caller(|limiter| {
            limiter
                .with_limit(400)
                .acquire(&Take(1, 900).call())
                .is_ok()
        })
        .caller(|limiter| limiter.available(ms(1_010)) <= 38)
        .check(|_, answers| assert_eq!(answers, [true; 2]));
}

fn settle(limiter: &RateLimit, weight: u32, time: u64) -> bool {
    let call = Take(0, time).call();
    let (mut hold, _) = limiter.acquire(&call).unwrap();
    limiter.notify(&mut hold, &call, Notice::Settled(weight, ms(time)));
    true
}

#[test]
fn a_debt_is_counted_again_exactly_once() {
    for (cost, due) in [(14, 1_000), (34, 3_000)] {
        let in_debt = move || Some(limiter(10)).filter(|it| settle(it, cost, 0)).unwrap();
        let take = move |limiter: &RateLimit| Take(4, due).run(limiter).is_some();
        Model::new(in_debt)
            .caller(take)
            .caller(take)
            .check(move |limiter, passed| {
                assert_ne!(passed[0], passed[1]);
                assert_eq!(limiter.available(ms(due)), 2);
            });
    }
}

#[test]
fn settlements_that_race_add_up() {
    let used = || Some(limiter(10)).filter(|it| settle(it, 8, 0)).unwrap();
    Model::new(used)
        .caller(|limiter| settle(limiter, 3, 0))
        .caller(|limiter| settle(limiter, 4, 0))
        .preemptions(1)
        .check(|limiter, _| {
            let available = [999, 1_000].map(|time| limiter.available(ms(time)));
            assert_eq!(available, [0, 5]);
        });
}

#[test]
fn a_refund_that_races_a_reset_takes_nothing_from_later_calls() {
    Model::new(|| limiter(4))
        .caller(|limiter| Cancel(1, 0).run(limiter).is_none())
        .caller(|limiter| {
            limiter.reset();
            Take(3, 0).run(limiter).is_some()
        })
        .check(|limiter, _| assert_eq!(limiter.available(ms(0)), 1));
}

#[test]
fn the_room_of_a_refund_is_taken_once_though_the_head_returns_to_its_old_value() {
    let call = Call::at(ms(300)).weighing(2);
    let full = move || {
        let limiter = limiter(10);
        run_all(&[Take(5, 0), Take(3, 300)], &limiter);
        let hold = Mutex::new(limiter.acquire(&call).ok());
        (limiter, hold)
    };
    Model::new(full)
        .caller(move |(limiter, _)| limiter.acquire(&call).is_ok())
        .caller(move |(limiter, hold)| {
            let (hold, _) = hold.lock().unwrap().take().unwrap();
            limiter.release(hold, &call, Outcome::Cancelled);
            limiter.acquire(&call).is_ok()
        })
        .preemptions(3)
        .check(|_, passed| assert_ne!(passed, [true; 2]));
}

#[test]
fn a_late_caller_does_not_move_the_rest_of_a_debt() {
    let in_debt = || {
        let (limiter, call) = (limiter(10), Call::at(ms(0)).weighing(0));
        let (mut hold, _) = limiter.acquire(&call).unwrap();
        limiter.notify(&mut hold, &call, Notice::Settled(39, ms(0)));
        limiter
    };
    Model::new(in_debt)
        .caller(|limiter| Take(1, 3_000).run(limiter))
        .caller(|limiter| Take(5, 0).run(limiter))
        .check(|limiter, _| assert_eq!(limiter.available(ms(3_999)), 0));
}

#[test]
fn a_save_keeps_the_tally_that_a_borrower_is_reusing() {
    let full = || {
        let limiter = limiter(5);
        run_all(&[0, 210, 420, 630, 840].map(|time| Take(1, time)), &limiter);
        limiter
    };
    Model::new(full)
        .caller(|limiter| Borrow(1, 850).run(limiter).and(None))
        .caller(|limiter| {
            let (mut bytes, clock) = ([0; 75], ManualClock::new());
            clock.set(ms(850));
            limiter.save(&clock, &mut bytes).ok().map(|_| bytes)
        })
        .check_interrupts(|_, saves| {
            let (restored, clock) = (limiter(5), ResumableClock::new(ManualClock::new()));
            restored
                .restore(&saves[1].unwrap(), &clock, Duration::ZERO)
                .unwrap();
            assert_eq!(restored.available(ms(850)), 0);
        });
}
