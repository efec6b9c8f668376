//! Times pieces of work in alternation, so that a noisy machine affects them alike.

use std::{
    hint::black_box,
    ops::Range,
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

const ROUNDS: usize = 21;
const SAMPLE_TIME: Duration = Duration::from_millis(15);
const TRIAL_CALLS: usize = 20_000;

/// Something to time. It makes so many calls on each of its threads, and returns how long it took.
pub(crate) struct Work<'a> {
    pub(crate) label: &'static str,
    /// It is shown, but is no baseline for the row's ratio.
    pub(crate) is_aside: bool,
    run: Box<dyn Fn(usize) -> Duration + 'a>,
}

impl<'a> Work<'a> {
    /// `call` gets a running number and says whether the outcome was the intended one.
    pub(crate) fn new(
        label: &'static str,
        threads: usize,
        call: impl Fn(usize) -> bool + Sync + 'a,
    ) -> Self {
        Self::with_state(label, threads, || (), move |(), index| call(index))
    }

    /// Each thread of each sample has a `state` of its own.
    pub(crate) fn with_state<S>(
        label: &'static str,
        threads: usize,
        state: fn() -> S,
        call: impl Fn(&mut S, usize) -> bool + Sync + 'a,
    ) -> Self
    where
        S: 'a,
    {
        // No two threads or samples get the same numbers, so they make different requests.
        let next = AtomicUsize::new(0);
        let run = move |calls| {
            let start = Barrier::new(threads);
            let work = || {
                let (first, mut state) = (next.fetch_add(calls, Relaxed), state());
                start.wait();
                time(label, first..first + calls, |index| call(&mut state, index))
            };
            thread::scope(|scope| {
                let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
                let own = work();
                let others = others.into_iter().map(|other| other.join().unwrap());
                others.fold(own, Duration::max)
            })
        };
        Self {
            label,
            is_aside: false,
            run: Box::new(run),
        }
    }

    pub(crate) fn aside(mut self) -> Self {
        self.is_aside = true;
        self
    }

    pub(crate) fn nanos_per_call(&self, calls: usize) -> f64 {
        (self.run)(calls).as_nanos() as f64 / calls as f64
    }
}

#[inline(never)]
fn time(label: &str, calls: Range<usize>, mut call: impl FnMut(usize) -> bool) -> Duration {
    let start = Instant::now();
    let intended = calls
        .clone()
        .filter(|&index| call(black_box(index)))
        .count();
    let elapsed = start.elapsed();
    assert_eq!(intended, calls.len(), "{label} did not do what it claims");
    elapsed
}

/// The median time of each piece of work, in nanoseconds per call per thread.
pub(crate) fn medians(works: &[Work<'_>]) -> Vec<f64> {
    let calls_for = |work: &Work<'_>| {
        (SAMPLE_TIME.as_nanos() as f64 / work.nanos_per_call(TRIAL_CALLS)) as usize
    };
    let calls: Vec<usize> = works.iter().map(calls_for).collect();
    let mut samples = vec![Vec::new(); works.len()];
    for _ in 0..ROUNDS {
        for ((work, &calls), samples) in works.iter().zip(&calls).zip(&mut samples) {
            samples.push(work.nanos_per_call(calls.max(1)));
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    };
    samples.into_iter().map(median).collect()
}
