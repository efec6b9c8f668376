//! Races calls on a rate limit, and audits what it admitted against what it says is left.

use harness::Model;
use leapstat::{Call, Check, Duration, Rate, RateLimit, limit::Outcome};

use crate::{at, span, window};

pub(super) type Limiter = RateLimit<4>;

/// One call, which arrives at the start of `bucket`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ask {
    bucket: u64,
    weight: u32,
    prioritized: bool,
    cancelled: bool,
}

pub(super) fn take(weight: u32, bucket: u64) -> Ask {
    Ask {
        bucket,
        weight,
        prioritized: false,
        cancelled: false,
    }
}

pub(super) fn borrow(weight: u32, bucket: u64) -> Ask {
    Ask {
        prioritized: true,
        ..take(weight, bucket)
    }
}

impl Ask {
    pub(super) fn then_cancel(self) -> Self {
        Self {
            cancelled: true,
            ..self
        }
    }

    /// `None` if it is refused or cancelled.
    pub(super) fn run(self, limiter: &Limiter) -> Option<Admitted> {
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
pub(super) struct Admitted {
    weight: u32,
    /// The bucket in which it was told to start.
    start: u64,
    waited: bool,
}

/// Calls made one after another, and then callers that race, each with some calls of its own.
#[derive(Clone, Copy)]
pub(super) struct Race {
    rate: Rate,
    before: &'static [Ask],
}

pub(super) fn rate(limit: u32, buckets: u64) -> Rate {
    Rate::over(limit, window(buckets)).with_max_wait(span(2 * buckets))
}

impl Race {
    pub(super) fn on(rate: Rate) -> Self {
        Self { rate, before: &[] }
    }

    pub(super) fn after(self, before: &[Ask]) -> Self {
        let before = before.to_vec().leak();
        Self { before, ..self }
    }

    /// Checks exactness, and then `expect` of what the racing callers were admitted.
    pub(super) fn check(self, callers: &[&[Ask]], expect: fn(&[Admitted]) -> bool) {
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

pub(super) fn weight(calls: &[Admitted]) -> u32 {
    calls.iter().map(|call| call.weight).sum()
}

pub(super) fn starts(calls: &[Admitted]) -> Vec<u64> {
    let mut starts: Vec<_> = calls.iter().map(|call| call.start).collect();
    starts.sort_unstable();
    starts
}
