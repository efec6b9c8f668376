//! A node, recorded into by a slot, against lists of events.

use std::{cell::Cell, ops::Range};

use leapstat::{
    Admission, Call, Check, Clock, Duration, Instant, ManualClock, Metric, Node, Observer, Pace,
    Pacer, Rate, RateLimit, Slot, Statistics, Window,
    limit::{Threshold, TrafficLimit, Wait},
    stats::Counts,
};

use super::{
    log::{Log, MAX_COUNT, only},
    script::Script,
};

const METRICS: [Metric; 6] = [
    Metric::Pass,
    Metric::Success,
    Metric::ResponseTime,
    Metric::Block,
    Metric::Exception,
    Metric::OccupiedPass,
];

/// Runs the script in `bytes`.
pub fn check(bytes: &[u8]) {
    let mut script = Script(bytes);
    let shapes = [run::<2, 60>, run::<3, 2>, run::<1, 0>];
    script.pick(&shapes)(script);
}

/// Learns what the checks asked of a call, which the model takes as given.
#[derive(Default)]
struct LastWait(Cell<Wait>);

impl Observer for LastWait {
    fn on_wait(&self, _: &Call, wait: Wait) {
        self.0.set(wait);
    }
}

fn run<const BUCKETS: usize, const SECONDS: usize>(mut script: Script<'_>) {
    let window = script.window(BUCKETS);
    let bucket = window.bucket_length();
    let node = Node::<BUCKETS, SECONDS>::with_window(window.length());
    let mut model = Model::new(window, SECONDS);

    // The limit's buckets need not be the node's.
    let rate_window = [window, script.window(2)][usize::from(script.one_in(3))];
    let rate = Rate::over(script.limit(), rate_window).with_max_wait(script.duration(bucket));
    let pace = Pace::new(script.limit(), bucket).with_max_wait(script.duration(bucket));
    let pacer = script.one_in(3).then(|| Pacer::new(pace));
    let (clock, last_wait) = (ManualClock::new(), LastWait::default());
    let slot = Slot::new((RateLimit::new(rate), pacer), (&node, &last_wait), &clock);
    let (mut waiting, mut running) = (Vec::new(), Vec::new());

    while script.has_more() {
        let now = clock.now();
        match script.up_to(15) {
            0..=5 => {
                let call = script.call(now, bucket);
                let weight = u64::from(call.weight());
                match slot.reserve(call) {
                    Err(_) => model.add(Metric::Block, weight, now),
                    Ok(Admission::Ready(entry)) => {
                        model.add(Metric::Pass, weight, now);
                        running.push((entry, weight, now));
                    }
                    Ok(Admission::Wait(call)) => {
                        let ticket = model.wait(weight, last_wait.0.get(), now);
                        waiting.push((call, ticket));
                    }
                }
            }
            6 | 7 => match script.take(&mut waiting) {
                Some((_, ticket)) if script.one_in(3) => model.cancel(&ticket),
                Some((call, ticket)) => {
                    let start = now.max(ticket.due);
                    model.start(&ticket, start);
                    running.push((call.start(), ticket.weight, start));
                }
                None => {}
            },
            8..=10 => match (script.take(&mut running), script.up_to(3)) {
                (None, _) => {}
                (Some((entry, ..)), 3) => entry.abandon(),
                (Some((entry, weight, start)), ending) => {
                    if ending == 2 {
                        entry.fail();
                        model.add(Metric::Exception, weight, now);
                    }
                    model.add(Metric::Success, weight, now);
                    model.add(Metric::ResponseTime, (now - start).as_micros(), now);
                }
            },
            11..=13 => clock.set(script.step(now, bucket)),
            14 => model.compare_traffic_limit(&node, running.len() as u64, &mut script, now),
            _ => model.compare_history(&node, script.step(now, Duration::SECOND)),
        }
        model.compare_snapshot(&node, running.len() as u64, clock.now());
    }
}

/// A call that was told to wait.
struct Ticket {
    weight: u64,
    due: Instant,
    kind: Kind,
}

enum Kind {
    Queued,
    /// Borrowed from one of the node's next buckets, where its pass is already written.
    Booked,
    /// Borrowed from too near or too far for that, so it passes when it starts.
    Unbooked,
}

#[derive(Debug)]
struct Model {
    shape: Window,
    second: Log,
    minute: Log,
    booked: Log,
    unbooked: u64,
}

/// The six metrics, and the shortest response time.
type Reading = ([u64; 6], Option<u64>);

fn read(counts: Counts) -> Reading {
    let least = counts.min_response_time().map(Duration::as_micros);
    (METRICS.map(|metric| counts.get(metric)), least)
}

fn expect(log: &Log, buckets: Range<u64>) -> Reading {
    let least = log.least(Metric::ResponseTime as usize, buckets.clone());
    let sums = METRICS.map(|metric| log.sum(metric as usize, buckets.clone()));
    (sums, least.map(|micros| micros.min(MAX_COUNT - 1)))
}

impl Model {
    fn new(shape: Window, seconds: usize) -> Self {
        Self {
            shape,
            second: Log::new(shape.bucket_length(), shape.buckets()),
            minute: Log::new(Duration::SECOND, seconds),
            booked: Log::new(shape.bucket_length(), 2 * shape.buckets()),
            unbooked: 0,
        }
    }

    fn add(&mut self, metric: Metric, amount: u64, time: Instant) {
        self.second.add(metric as usize, amount, time);
        self.minute.add(metric as usize, amount, time);
    }

    fn wait(&mut self, weight: u64, wait: Wait, now: Instant) -> Ticket {
        let due = now + wait.duration();
        let ahead = self.second.bucket_of(due) - self.second.bucket_of(now);
        let kind = if !wait.is_borrowed() {
            Kind::Queued
        } else if (1..=self.shape.buckets() as u64).contains(&ahead) {
            self.booked.add(0, weight, due);
            Kind::Booked
        } else {
            self.unbooked += weight;
            Kind::Unbooked
        };
        if wait.is_borrowed() {
            self.add(Metric::OccupiedPass, weight, now);
        }
        Ticket { weight, due, kind }
    }

    fn cancel(&mut self, ticket: &Ticket) {
        match ticket.kind {
            Kind::Queued => {}
            Kind::Booked => self.booked.take_back(0, ticket.weight, ticket.due),
            Kind::Unbooked => self.unbooked -= ticket.weight,
        }
    }

    fn start(&mut self, ticket: &Ticket, time: Instant) {
        if let Kind::Booked = ticket.kind {
            self.minute.add(Metric::Pass as usize, ticket.weight, time);
        } else {
            self.cancel(ticket);
            self.add(Metric::Pass, ticket.weight, time);
        }
    }

    fn second_window(&self, now: Instant) -> Reading {
        let (mut sums, least) = expect(&self.second, self.second.window(now));
        sums[Metric::Pass as usize] += self.booked.sum(0, self.second.window(now));
        (sums, least)
    }

    fn compare_snapshot(&self, node: &impl Statistics, in_flight: u64, now: Instant) {
        let snapshot = node.snapshot(now);
        let future = self.second.window(now).end..u64::MAX;
        let waiting = self.booked.sum(0, future) + self.unbooked;
        assert_eq!(
            (
                read(snapshot.counts()),
                snapshot.in_flight(),
                snapshot.waiting()
            ),
            (self.second_window(now), in_flight, waiting),
            "at {now:?} in {self:?}"
        );
    }

    fn compare_history(&self, node: &impl Statistics, now: Instant) {
        let (minute, second) = (&self.minute, &self.second);
        assert_eq!(read(node.minute(now)), expect(minute, minute.window(now)));

        assert_eq!(node.history(now).count(), minute.window(now).count());
        for (real, number) in node.history(now).zip(minute.window(now)) {
            assert_eq!(real.start(), minute.start_of(number));
            assert_eq!(read(real.counts()), expect(minute, only(number)));
        }
        let previous = now.as_secs().saturating_sub(1)..now.as_secs();
        assert_eq!(read(node.previous_second(now)), expect(minute, previous));

        let successes = |number| second.sum(Metric::Success as usize, only(number));
        let peak = u128::from(second.window(now).map(successes).max().unwrap());
        let rate = peak * 1_000_000 / u128::from(self.shape.bucket_length().as_micros());
        assert_eq!(u128::from(node.peak_success_rate(now)), rate);
    }

    fn compare_traffic_limit(
        &self,
        node: &impl Statistics,
        in_flight: u64,
        script: &mut Script<'_>,
        now: Instant,
    ) {
        let [passes, successes, micros, ..] = self.second_window(now).0.map(u128::from);
        let (limit, weight) = (script.limit(), script.weight());
        let slow = script.duration(self.shape.bucket_length());
        let (threshold, refuses) = script.pick(&[
            (
                Threshold::Passes(limit),
                weight > 0 && passes + u128::from(weight) > limit.into(),
            ),
            (Threshold::InFlight(limit), in_flight >= limit.into()),
            (
                Threshold::ResponseTime(slow),
                successes > 0 && micros > successes * u128::from(slow.as_micros()),
            ),
        ]);
        let answer = TrafficLimit::new(node, threshold).peek(&Call::at(now).weighing(weight));
        assert_eq!(answer.is_err(), refuses, "{threshold:?} in {self:?}");
    }
}
