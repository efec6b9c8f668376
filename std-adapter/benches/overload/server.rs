//! A pool of workers behind a queue, and its clients, in simulated time.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use fastrand::Rng;

use crate::scenario::{Phase, Scenario};

/// How many stretches of time a run is recorded in.
const SLICES: usize = 240;
/// Calls are counted by their slowdown, in this many steps to the unit.
const STEPS: f64 = 100.;

/// What stands in front of the server. Times are in microseconds.
pub(crate) trait Guard {
    type Pass;

    fn enter(&mut self, now: u64, is_prioritized: bool) -> Option<Self::Pass>;

    fn exit(&mut self, pass: Self::Pass, now: u64, end: End);

    fn limit(&self) -> f64;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    Answer,
    Timeout,
    HangUp,
    Bounce,
}

/// A call's slowdown is its time as a multiple of the unloaded mean, had its own work been average.
pub(crate) struct Score {
    /// Calls answered in time, in percent of those offered or of the capacity, whichever is less.
    pub(crate) served: f64,
    pub(crate) mean: f64,
    pub(crate) p99: f64,
    /// The percentage of all calls that were admitted, and of those that then bounced.
    pub(crate) admitted: f64,
    pub(crate) bounced: f64,
    /// The percentage of prioritized calls that were admitted.
    pub(crate) prioritized: f64,
    pub(crate) slices: Vec<Slice>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Slice {
    /// At its start.
    pub(crate) limit: f64,
    pub(crate) offered: f64,
    pub(crate) answered: f64,
    pub(crate) slowdowns: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    WorkDone(u32),
    End(u32, End),
    Hit(u32),
    /// With the number of attempts that are left.
    Retry(u32),
}

struct Request<P> {
    /// `None` once its client has gone. The server does not notice, and does the work anyway.
    pass: Option<P>,
    arrival: u64,
    slowdown: f32,
    retries: u32,
}

struct Run<'a, G: Guard> {
    scenario: &'a Scenario,
    guard: &'a mut G,
    random: Rng,
    now: u64,
    slice_length: u64,
    agenda: BinaryHeap<Reverse<(u64, Event)>>,
    requests: Vec<Request<G::Pass>>,
    queue: VecDeque<u32>,
    busy: u32,
    bounced: f64,
    slices: Vec<Slice>,
    by_slowdown: Vec<u32>,
    /// Offered and admitted.
    prioritized: [f64; 2],
}

pub(crate) fn run<G: Guard>(scenario: &Scenario, guard: &mut G) -> Score {
    let length: u64 = scenario.phases.iter().map(Phase::micros).sum();
    let mut run = Run {
        scenario,
        guard,
        random: Rng::with_seed(scenario.seed),
        now: 0,
        slice_length: length / SLICES as u64 + 1,
        agenda: BinaryHeap::new(),
        requests: Vec::new(),
        queue: VecDeque::new(),
        busy: 0,
        bounced: 0.,
        slices: vec![Slice::default(); SLICES],
        by_slowdown: vec![0; 1_000 * STEPS as usize],
        prioritized: [0.; 2],
    };
    // Apart from the rest, so that every guard meets the same arrivals.
    let mut arrivals = run.random.fork();
    let (mut start, mut possible) = (0, 0.);
    for phase in &scenario.phases {
        let (end, mut time) = (start + phase.micros(), start as f64);
        run.now = start;
        run.dispatch(phase);
        for offered in 0.. {
            let gaps = match phase.batch {
                0 => -(1. - arrivals.f64()).ln(),
                batch if offered % batch == 0 => batch.into(),
                _ => 0.,
            };
            time += gaps * 1e6 / phase.rate / f64::from(1 + scenario.hits);
            run.advance_to(end.min(time as u64), phase);
            if run.now == end {
                possible += scenario.possible(phase, offered);
                break;
            }
            let is_prioritized = scenario.prioritized > 0. && arrivals.f64() < scenario.prioritized;
            run.arrive(scenario.retries, is_prioritized, phase);
        }
        start = end;
    }
    run.score(possible)
}

impl<G: Guard> Run<'_, G> {
    fn slice(&mut self) -> &mut Slice {
        &mut self.slices[(self.now / self.slice_length) as usize]
    }

    fn schedule(&mut self, millis: f64, event: Event) {
        let mut time = self.now + (millis * 1e3) as u64;
        if let Some([period, length]) = self
            .scenario
            .pauses
            .map(|it| it.map(|millis| (millis * 1e3) as u64))
        {
            let rest = period - time % period;
            time += if rest < length { rest } else { 0 };
        }
        self.agenda.push(Reverse((time, event)));
    }

    fn advance_to(&mut self, end: u64, phase: &Phase) {
        while let Some(&Reverse((time, event))) = self.agenda.peek()
            && time <= end
        {
            self.agenda.pop();
            self.now = time;
            match event {
                Event::WorkDone(id) => {
                    self.busy -= 1;
                    if phase.delay > 0.
                        && phase
                            .slow_share
                            .is_none_or(|share| self.random.f64() < share)
                    {
                        self.schedule(phase.delay, Event::End(id, End::Answer));
                    } else {
                        self.end(id, End::Answer, phase);
                    }
                    self.dispatch(phase);
                }
                Event::End(id, end) => self.end(id, end, phase),
                Event::Hit(id) => {
                    if let Some(pass) = self.requests[id as usize].pass.take() {
                        self.guard.exit(pass, time, End::Answer);
                    }
                }
                Event::Retry(retries) => self.arrive(retries, false, phase),
            }
        }
        self.now = end;
    }

    fn arrive(&mut self, retries: u32, is_prioritized: bool, phase: &Phase) {
        let pass = self.guard.enter(self.now, is_prioritized);
        if self.slice().offered == 0. {
            self.slice().limit = self.guard.limit();
        }
        self.slice().offered += 1.;
        if is_prioritized {
            self.prioritized[0] += 1.;
            self.prioritized[1] += f64::from(pass.is_some());
        }
        if pass.is_none() {
            return self.retry(retries, phase);
        }
        let id = self.requests.len() as u32;
        self.requests.push(Request {
            pass,
            arrival: self.now,
            slowdown: 0.,
            retries,
        });
        if let Some(timeout) = self.scenario.timeout {
            self.schedule(timeout, Event::End(id, End::Timeout));
        }
        if self.scenario.hang_ups > 0. && self.random.f64() < self.scenario.hang_ups {
            let patience = phase.work * self.random.f64();
            self.schedule(patience, Event::End(id, End::HangUp));
        }
        if let Some(share) = self.scenario.bounce.filter(|_| self.busy >= phase.workers) {
            self.bounced += 1.;
            return self.schedule(phase.work * share, Event::End(id, End::Bounce));
        }
        // A stream keeps its place to the end of the run, and needs no worker.
        let is_stream = id % 100 == 99 && id / 100 < self.scenario.streams;
        if self.scenario.hits > 0 && self.random.u32(..=self.scenario.hits) > 0 {
            self.schedule(phase.work / 50., Event::Hit(id));
        } else if !is_stream {
            self.queue.push_back(id);
            self.dispatch(phase);
        }
    }

    fn retry(&mut self, retries: u32, phase: &Phase) {
        if let Some(left) = retries.checked_sub(1) {
            let pause = 10. * phase.work * self.random.f64();
            self.schedule(pause, Event::Retry(left));
        }
    }

    fn dispatch(&mut self, phase: &Phase) {
        while (self.busy < phase.workers || self.scenario.is_time_shared)
            && let Some(id) = self.queue.pop_front()
        {
            self.busy += 1;
            let crowding = self.queue.len() as f64 / f64::from(phase.workers);
            let sharing = (f64::from(self.busy) / f64::from(phase.workers)).max(1.);
            let drag = sharing + self.scenario.thrashing * crowding * crowding;
            let request = &mut self.requests[id as usize];
            let lost = (self.now - request.arrival) as f64 / 1e3 + phase.work * (drag - 1.);
            request.slowdown = (1. + lost / (phase.work + phase.delay)) as f32;
            let work = phase.work * drag * self.scenario.spread.draw(&mut self.random);
            self.schedule(work, Event::WorkDone(id));
        }
    }

    fn end(&mut self, id: u32, end: End, phase: &Phase) {
        let request = &mut self.requests[id as usize];
        let (slowdown, retries) = (f64::from(request.slowdown), request.retries);
        let Some(pass) = request.pass.take() else {
            return;
        };
        self.guard.exit(pass, self.now, end);
        if end == End::Answer {
            let slice = self.slice();
            slice.answered += 1.;
            slice.slowdowns += slowdown;
            let step = ((slowdown * STEPS).ceil() as usize).min(self.by_slowdown.len() - 1);
            self.by_slowdown[step] += 1;
        } else {
            self.retry(retries, phase);
        }
    }

    fn score(self, possible: f64) -> Score {
        let total = |part: fn(&Slice) -> f64| self.slices.iter().map(part).sum::<f64>();
        let (answered, slowdowns) = (
            total(|slice| slice.answered),
            total(|slice| slice.slowdowns),
        );
        let mut below = 0.;
        let p99 = self.by_slowdown.iter().position(|&count| {
            below += f64::from(count);
            below >= 0.99 * answered
        });
        Score {
            served: 100. * answered / possible,
            mean: slowdowns / answered,
            p99: p99.map_or(f64::NAN, |step| step as f64 / STEPS),
            admitted: 100. * self.requests.len() as f64 / total(|slice| slice.offered),
            bounced: 100. * self.bounced / self.requests.len() as f64,
            prioritized: 100. * self.prioritized[1] / self.prioritized[0],
            slices: self.slices,
        }
    }
}
