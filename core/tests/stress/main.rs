//! The promises under real threads, more of them than there are cores, on 1 ms buckets.
//!
//! Time moves with each call rather than with the wall clock, so a run makes the same number of
//! calls and resets on any machine. `docs/protocol.md` has the command for the long run.

mod counts;
mod limits;

use std::{
    num::NonZero,
    sync::{
        Barrier,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use leapstat::{Clock, Duration, Instant, Window};

const BUCKET_MICROS: u64 = 1_000;

fn window(buckets: usize) -> Window {
    Window::new(
        Duration::from_micros(BUCKET_MICROS * buckets as u64),
        buckets,
    )
}

fn bucket_of(time: Instant) -> usize {
    (time.as_micros() / BUCKET_MICROS) as usize
}

/// Runs `work` on `threads` threads that start together, and returns what each returned.
fn together<R: Send>(threads: usize, work: impl Fn() -> R + Sync) -> Vec<R> {
    let start = Barrier::new(threads);
    let start_and_work = || {
        start.wait();
        work()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(start_and_work)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// A stretch of time, handed out as numbered calls. It is relaxed, so it hides no missing ordering.
struct Traffic {
    next: AtomicU64,
    end: u64,
    calls_per_bucket: u64,
}

impl Traffic {
    fn over(first_bucket: usize, buckets: usize, calls_per_bucket: u64) -> Self {
        Self {
            next: AtomicU64::new(first_bucket as u64 * calls_per_bucket),
            end: (first_bucket + buckets) as u64 * calls_per_bucket,
            calls_per_bucket,
        }
    }

    /// Makes every call, given its number and time, and returns each thread's own tally.
    fn run<T: Default + Send>(&self, call: impl Fn(&mut T, u64, Instant) + Sync) -> Vec<T> {
        let cores = thread::available_parallelism().map_or(2, NonZero::get);
        together(4 * cores, || {
            let mut tally = T::default();
            loop {
                let number = self.next.fetch_add(1, Relaxed);
                if number >= self.end {
                    return tally;
                }
                call(&mut tally, number, self.time_of(number));
            }
        })
    }

    fn time_of(&self, number: u64) -> Instant {
        Instant::from_micros(number * BUCKET_MICROS / self.calls_per_bucket)
    }

    /// The time of the latest call that has begun.
    fn latest(&self) -> Instant {
        self.time_of(self.next.load(Relaxed).min(self.end) - 1)
    }

    fn last_instant(&self) -> Instant {
        self.time_of(self.end - 1)
    }
}

impl Clock for Traffic {
    fn now(&self) -> Instant {
        self.time_of(self.next.load(Relaxed))
            .min(self.last_instant())
    }
}

#[test]
#[ignore = "makes 150 million calls; run it in a release build"]
fn long_run() {
    println!("array: {}", counts::array(10_000));
    println!("node: {}", counts::node(2_000));
    println!("rate: {}", limits::rate(2_500_000));
    println!("any span: {}", limits::any_span(2_500_000));
}
