//! Accounts against the real script, on a clock that the tests set. These need `redis-server`.

#[path = "../../tests/fleet/redis_server.rs"]
pub(super) mod redis_server;

use std::{collections::BTreeMap, sync::Arc, task::Waker};

use leapstat::{Duration, Instant, Rate, Window};

use self::redis_server::RedisServer;
use super::{
    Fleet, Ledgers,
    account::{Account, Exchange, Failure},
    exchange::{Answer, Order, Request, SCRIPT, command, split},
    ledger::Shape,
    question::{Question, Reply},
};
use crate::rules::{FleetRate, Rule};

/// Noon on 28 February 2028.
const START: Instant = Instant::from_secs(1_835_352_000);
const MINUTE: Duration = Duration::from_secs(60);

struct Script {
    _server: RedisServer,
    connection: redis::Connection,
    hash: String,
    key: u32,
    shape: Shape,
}

impl Script {
    fn start() -> Self {
        let server = RedisServer::start();
        let script = SCRIPT.replace("redis.call('TIME')", "{0, ARGV[2]}");
        Self {
            hash: server.run(&["SCRIPT", "LOAD", &script]),
            connection: server.connect().unwrap(),
            _server: server,
            key: 0,
            shape: Shape::NONE,
        }
    }

    /// Goes on with an empty ledger for `rate`.
    fn open(&mut self, rate: FleetRate) {
        let fleet = Fleet::new("redis://127.0.0.1").unwrap();
        (self.key, self.shape) = (
            self.key + 1,
            Ledgers::new(&fleet, &Rule::new("r", rate), rate).shape,
        );
    }

    fn run(&mut self, request: &Request, now: Instant) -> Answer {
        let mut command = command(
            &self.hash,
            &[(&self.key.to_le_bytes(), request.packed(&self.shape, false))],
        );
        let reply = command
            .arg(now.as_micros())
            .query(&mut self.connection)
            .unwrap();
        Answer::parse(split(reply, 1).remove(0)).unwrap()
    }

    fn ask(&mut self, limit: u32, weight: u32, now: Instant) -> Answer {
        let asks = vec![weight];
        self.run(
            &Request {
                limit,
                asks,
                ..Request::default()
            },
            now,
        )
    }
}

enum Event {
    Call,
    Arrives(Exchange),
    Returns(Exchange, Option<Answer>),
    Round,
}

/// One tenant's calls at these times, spread over so many `instances`. One exchange in `loses` goes
/// astray, unless that is 0. Returns when each call that passed has started.
fn simulate(
    script: &mut Script,
    rate: Rate,
    instances: usize,
    calls: &[Instant],
    loses: u32,
) -> Vec<Instant> {
    script.open(FleetRate::new(rate, 0));
    let (limit, shape, mut random) = (rate.limit(), script.shape, fastrand::Rng::with_seed(1));
    let mut all = Vec::from_iter(
        (0..instances).map(|_| (Account::new("".into(), shape), Vec::<Arc<Question>>::new())),
    );
    let (mut agenda, mut number, mut starts) = (BTreeMap::new(), 0, Vec::new());
    let mut plan = |agenda: &mut BTreeMap<_, _>, time, instance, event| {
        number += 1;
        agenda.insert((time, number), (instance, event));
    };
    calls
        .iter()
        .for_each(|&time| plan(&mut agenda, time, random.usize(..instances), Event::Call));
    (0..instances).for_each(|instance| plan(&mut agenda, START, instance, Event::Round));

    while let Some(((now, _), (instance, event))) = agenda.pop_first() {
        let (account, waiting) = &mut all[instance];
        let (mut sync, later) = (
            account.sync(),
            now + Duration::from_micros(random.u64(100..3_000)),
        );
        let is_lost = loses > 0 && random.u32(..2 * loses) == 0;
        match event {
            Event::Call if sync.spend(1, limit, now, &shape).is_some() => {
                sync.note_call(1, limit, now);
                starts.push(now);
            }
            Event::Call if sync.refusal(1, limit, now).is_some() => {}
            Event::Call => {
                waiting.push(Question::new(1, limit, Order::None, None));
                sync.note_call(1, limit, now);
                sync.ask(waiting.last().unwrap().clone());
            }
            Event::Arrives(exchange) => {
                let answer = (!is_lost).then(|| script.run(&exchange.request, now));
                plan(
                    &mut agenda,
                    later,
                    instance,
                    Event::Returns(exchange, answer),
                );
            }
            Event::Returns(exchange, Some(answer)) if !is_lost => {
                drop(sync.finish(exchange, &answer, now, Duration::from_millis(50), &shape));
            }
            Event::Returns(exchange, _) => drop(sync.fail(exchange, Failure::Lost)),
            Event::Round if now < calls[calls.len() - 1] => {
                plan(&mut agenda, now + Duration::SECOND, instance, Event::Round);
            }
            Event::Round => {}
        }
        waiting.retain(|question| {
            let reply = question.poll(Waker::noop());
            starts.extend(matches!(reply, Some(Reply::Granted(_))).then_some(now));
            reply.is_none()
        });
        if sync.is_due(now) {
            plan(
                &mut agenda,
                later,
                instance,
                Event::Arrives(sync.begin(now)),
            );
        }
    }
    starts
}

/// The most of `times` in any span of `length`.
fn busiest(times: &[Instant], length: Duration) -> usize {
    let within = |(first, &time)| times.partition_point(|&other| other < time + length) - first;
    times.iter().enumerate().map(within).max().unwrap_or(0)
}

/// So many calls in each of four windows: evenly, or with `burst` in the first fiftieth of each.
fn traffic(rate: Rate, each: u64, burst: bool) -> Vec<Instant> {
    let length = rate.length().as_micros() + rate.length().as_micros() / 40;
    let spread = if burst { length / 50 } else { length };
    let time = |call: u64| {
        START + Duration::from_micros(call / each * length + call % each * spread / each)
    };
    (0..4 * each).map(time).collect()
}

#[test]
fn no_span_exceeds_the_limit_a_flood_gets_nine_tenths_and_nine_tenths_all_pass() {
    let mut script = Script::start();
    for rate in [1, 5, 100, 600]
        .map(Rate::per_minute)
        .into_iter()
        .chain([Rate::per_second(500)])
    {
        for instances in [3, 30, 100] {
            let (limit, case) = (rate.limit() as usize, format!("{rate:?} on {instances}"));
            let flood = traffic(rate, (3 * limit as u64).max(60), false);
            let starts = simulate(&mut script, rate, instances, &flood, 0);
            assert!(busiest(&starts, rate.length()) <= limit, "{case}");
            assert!(
                starts.len() * 10 >= 4 * limit * 9,
                "{} under {case}",
                starts.len()
            );

            for burst in [false, true].into_iter().filter(|_| limit > 1) {
                let calls = traffic(rate, limit as u64 * 9 / 10, burst);
                assert_eq!(
                    simulate(&mut script, rate, instances, &calls, 0).len(),
                    calls.len(),
                    "{case}, {burst}"
                );
            }
        }
    }
}

#[test]
fn lost_requests_and_answers_admit_nothing_more() {
    let (mut script, rate) = (Script::start(), Rate::per_minute(600));
    for (instances, burst) in [(1, false), (3, true), (30, false)] {
        let starts = simulate(
            &mut script,
            rate,
            instances,
            &traffic(rate, 1_500, burst),
            10,
        );
        assert!((300..=600).contains(&busiest(&starts, MINUTE)));
    }
}

#[test]
fn buckets_and_months_end_when_they_should() {
    let (mut script, hours) = (Script::start(), |hours: u64| {
        Duration::from_secs(hours * 3_600)
    });
    let in_buckets = Rate::over(1, Window::new(hours(24), 3));
    for (rate, wait) in [
        (FleetRate::per_month(1, 0), hours(36)),
        (FleetRate::new(in_buckets, 0), hours(20)),
        (FleetRate::new(in_buckets.strict(), 0), hours(28)),
        (
            FleetRate::new(Rate::per_day(1), 0),
            hours(24) + Duration::from_millis(250),
        ),
    ] {
        script.open(rate);
        assert_eq!(script.ask(1, 1, START).until_more, wait);
        assert_eq!(
            script
                .ask(1, 1, START + wait - Duration::from_micros(1))
                .grants,
            [false]
        );
        assert_eq!(script.ask(1, 1, START + wait).grants, [true]);
    }
}

#[test]
fn a_debt_is_repaid_first_and_a_refund_from_before_a_reset_gives_nothing() {
    let (mut script, limit) = (Script::start(), 100);
    script.open(FleetRate::new(Rate::per_minute(limit), 0));
    let receipt = script.ask(limit, 100, START).receipt;
    script.run(
        &Request {
            limit,
            owed: 250,
            ..Request::default()
        },
        START,
    );
    let at = |seconds| START + Duration::from_secs(seconds);
    assert_eq!(script.ask(limit, 1, at(179)).grants, [false]);
    assert_eq!(
        [51, 50].map(|weight| script.ask(limit, weight, at(181)).grants[0]),
        [false, true]
    );

    script.open(FleetRate::new(Rate::per_minute(limit), 0));
    let refund = |receipt| Request {
        limit,
        refunds: vec![(receipt, 60)],
        ..Request::default()
    };
    assert_eq!(script.ask(limit, 100, START).receipt, receipt);
    assert_eq!(script.run(&refund(receipt), START).used, 40);
    script.run(
        &Request {
            limit,
            ..Request::of(Order::Reset)
        },
        START,
    );
    script.ask(limit, 100, START);
    assert_eq!(script.run(&refund(receipt), START).used, 100);
}

#[test]
fn a_clock_that_is_set_back_carries_on() {
    let mut script = Script::start();
    script.open(FleetRate::new(Rate::per_minute(2), 0));
    let back = START - Duration::from_secs(3_600);
    assert_eq!(
        [START, back, back].map(|now| script.ask(2, 1, now).grants[0]),
        [true, true, false]
    );
    assert_eq!(
        script.ask(2, 2, back + MINUTE + Duration::SECOND).grants,
        [true]
    );
}

#[test]
fn a_small_debt_keeps_later_calls_in_the_window_no_longer() {
    let (mut script, limit) = (Script::start(), 100);
    script.open(FleetRate::new(Rate::per_minute(limit), 0));
    script.run(
        &Request {
            limit,
            owed: 101,
            ..Request::default()
        },
        START - Duration::from_secs(59),
    );
    for second in 2..200 {
        let answer = script.ask(limit, 1, START + Duration::from_secs(second));
        assert!(answer.used <= 64, "{} after {second} s", answer.used);
    }
}

#[test]
fn charges_from_a_long_outage_do_not_come_back_as_a_debt() {
    let mut script = Script::start();
    script.open(FleetRate::new(Rate::per_minute(1_000), 0));
    let account = Account::new("".into(), script.shape);
    let at = |second| START + Duration::from_secs(second);
    (0..1_200).for_each(|second| account.sync().charge(8, 1_000, at(second), &script.shape));
    assert!((8..=8 * 61).contains(&account.sync().begin(at(1_200)).request.owed));
}

#[test]
fn a_key_with_a_call_in_every_round_trip_gets_onto_its_lease() {
    let (mut script, limit) = (Script::start(), 100_000);
    script.open(FleetRate::new(Rate::per_minute(limit), 0));
    let (account, shape) = (Account::new("".into(), script.shape), script.shape);
    let mut sync = account.sync();
    let ask = |sync: &mut super::account::SyncState| {
        let question = Question::new(1, limit, Order::None, None);
        sync.note_call(1, limit, START);
        sync.ask(question.clone());
        question
    };
    (0..5).for_each(|_| drop(ask(&mut sync)));
    let exchange = sync.begin(START);
    let latecomer = ask(&mut sync);
    let answer = script.run(&exchange.request, START);
    sync.finish(exchange, &answer, START, Duration::ZERO, &shape);
    assert!(matches!(latecomer.withdraw(), Reply::Granted(_)));
    assert!(sync.covers(1, limit, START) && !sync.is_due(START));
}
