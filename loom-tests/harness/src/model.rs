//! Some shared state, the callers that race on it, and what must hold afterwards.

use std::{
    env, fmt,
    sync::{Arc, Mutex},
};

use itertools::Itertools;
use loom::{model::Builder, thread};

use crate::interrupt::interrupted;

/// Raises every model's preemption bound by this many.
const DEEPER: &str = "LEAPSTAT_LOOM_DEEPER";

/// Nested interrupts share one stack, for which loom's default is too small.
const INTERRUPT_STACK: usize = 1 << 16;

type Caller<S, R> = Arc<dyn Fn(&S) -> R + Send + Sync>;
type Verdict<S, R> = Arc<dyn Fn(&S, &[R]) + Send + Sync>;

/// Callers that race on a state `S`, and each return an `R`.
#[must_use = "a model does nothing until it is checked"]
pub struct Model<S, R> {
    setup: Arc<dyn Fn() -> S + Send + Sync>,
    callers: Vec<Caller<S, R>>,
    preemptions: Option<usize>,
}

impl<S: Send + Sync + 'static, R: Send + 'static> Model<S, R> {
    /// A model in which each execution starts from a fresh `setup()`.
    pub fn new(setup: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self {
            setup: Arc::new(setup),
            callers: Vec::new(),
            preemptions: None,
        }
    }

    /// Adds a caller.
    pub fn caller(mut self, caller: impl Fn(&S) -> R + Send + Sync + 'static) -> Self {
        self.callers.push(Arc::new(caller));
        self
    }

    /// Bounds loom's preemptions, instead of at 2 for two callers and 1 for more.
    pub fn preemptions(mut self, bound: usize) -> Self {
        self.preemptions = Some(bound);
        self
    }

    /// Explores both ways. `verdict` gets the final state, and the results in the callers' order.
    pub fn check(&self, verdict: impl Fn(&S, &[R]) + Clone + Send + Sync + 'static) {
        self.check_interrupts(verdict.clone());
        self.check_threads(verdict);
    }

    /// Runs the callers as threads under loom, which varies the schedule and what each load sees.
    pub fn check_threads(&self, verdict: impl Fn(&S, &[R]) + Send + Sync + 'static) {
        let verdict: Verdict<S, R> = Arc::new(verdict);
        let default = if self.callers.len() <= 2 { 2 } else { 1 };
        let deeper = env::var(DEEPER).map_or(0, |extra| extra.parse().expect(DEEPER));
        let mut builder = builder();
        builder.preemption_bound = Some(self.preemptions.unwrap_or(default) + deeper);

        // Loom remembers only a word's last access, so it misses the race between a load and a later
        // thread's load-then-write. Each caller therefore gets a turn at going first.
        for first in 0..self.callers.len() {
            let (setup, verdict, mut callers) =
                (self.setup.clone(), verdict.clone(), self.callers.clone());
            callers.rotate_left(first);
            builder.check(move || {
                let state = Arc::new(setup());
                let spawn = |caller: &Caller<S, R>| {
                    let (caller, state) = (caller.clone(), state.clone());
                    thread::spawn(move || caller(&state))
                };
                let others = callers[1..].iter().map(spawn).collect_vec();
                let mut results = vec![callers[0](&state)];
                results.extend(others.into_iter().map(|other| other.join().unwrap()));
                results.rotate_right(first);
                verdict(&state, &results);
            });
        }
    }

    /// Stops each caller at each of its steps in turn, and runs the next there, which is stopped
    /// likewise, in every order.
    ///
    /// A stopped caller cannot move until those above it have returned, so one that waited for it
    /// would spin until loom's limit on branches fails the test.
    pub fn check_interrupts(&self, verdict: impl Fn(&S, &[R]) + Send + Sync + 'static) {
        let verdict: Verdict<S, R> = Arc::new(verdict);
        for order in (0..self.callers.len()).permutations(self.callers.len()) {
            let mut stops = vec![0; order.len()];
            // An odometer: a caller's stop moves on once it has tried every stop of those above it.
            while let Some(level) = self.run_nested(&order, &stops, &verdict) {
                stops[level] += 1;
                stops[level + 1..].fill(0);
            }
        }
    }

    /// One execution. Returns the last position in `order` whose caller has a later step to stop at.
    fn run_nested(
        &self,
        order: &[usize],
        stops: &[usize],
        verdict: &Verdict<S, R>,
    ) -> Option<usize> {
        let level = |(&index, &stop): (&usize, _)| Level {
            index,
            stop,
            caller: self.callers[index].clone(),
        };
        let levels: Arc<[_]> = order.iter().zip(stops).map(level).collect();
        let last_stopped = Arc::new(Mutex::new(None));
        let (setup, verdict, report) = (self.setup.clone(), verdict.clone(), last_stopped.clone());

        let execution = move || {
            let nest = Arc::new(Nest {
                state: setup(),
                levels: levels.clone(),
                results: Mutex::default(),
                last_stopped: report.clone(),
            });
            let bottom = nest.clone();
            let thread = thread::Builder::new().stack_size(INTERRUPT_STACK);
            let thread = thread.spawn(move || bottom.run(0)).unwrap();
            thread.join().unwrap();

            let mut results = nest.results.lock().unwrap();
            results.sort_by_key(|&(index, _)| index);
            let results = results.drain(..).map(|(_, result)| result).collect_vec();
            verdict(&nest.state, &results);
        };
        builder().check(execution);
        *last_stopped.lock().unwrap()
    }
}

/// A set-up's atomic operations count as branches too, and the longest need more than loom's default.
fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.max_branches = 2_000;
    builder
}

impl<S, R> fmt::Debug for Model<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").finish_non_exhaustive()
    }
}

/// A caller, and the step at which the next one interrupts it.
struct Level<S, R> {
    index: usize,
    stop: usize,
    caller: Caller<S, R>,
}

/// One execution of callers that interrupt one another.
struct Nest<S, R> {
    state: S,
    levels: Arc<[Level<S, R>]>,
    results: Mutex<Vec<(usize, R)>>,
    last_stopped: Arc<Mutex<Option<usize>>>,
}

impl<S: 'static, R: 'static> Nest<S, R> {
    fn run(self: Arc<Self>, position: usize) {
        let level = &self.levels[position];
        let work = || (level.caller)(&self.state);
        let (result, was_stopped) = if position + 1 < self.levels.len() {
            let nest = self.clone();
            interrupted(work, level.stop, move || nest.run(position + 1))
        } else {
            (work(), false)
        };
        self.results.lock().unwrap().push((level.index, result));
        let mut last_stopped = self.last_stopped.lock().unwrap();
        *last_stopped = last_stopped.max(was_stopped.then_some(position));
    }
}
