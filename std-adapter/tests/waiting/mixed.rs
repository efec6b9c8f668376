//! Rules of every kind, under callers of every kind. Both are read from bytes, as a fuzzer gives them.

use std::{cell::RefCell, rc::Rc};

use futures_util::FutureExt;
use leapstat_std::{
    BreakerPolicy, Duration, Engine, Pace, Policy, Quota, Rate, Ratio, Rule, Statistics, Threshold,
    Window,
    rules::{Adaptive, Counts, Origins, Ramp},
};
use tokio::{
    task::{LocalSet, spawn_local},
    time::{sleep, timeout},
};

use super::paused::{built, engine, ms};

/// Each gives whole milliseconds between turns, so that the timer is never late.
const LIMITS: [u32; 5] = [5, 10, 20, 50, 100];
const ORIGINS: [&str; 4] = ["a", "b", "c", "banned"];
const MAX_WEIGHT: u32 = 3;
const QUIET_LIMIT: u32 = 1_000_000;
/// A flood has more than this.
const MAX_KEYS: usize = 2_048;

struct Script<'a>(&'a [u8]);

impl Script<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.0
            .split_off_first()
            .map_or(0, |&byte| usize::from(byte) % bound)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// A rule, given its limit.
fn any_rule(script: &mut Script<'_>) -> impl Fn(u32) -> Rule + use<> {
    let (kind, audience) = (script.below(15), script.below(8));
    let max_wait = Duration::from_millis(script.pick(&[0, 50, 500, 3_000]));
    move |limit| {
        let policy: Policy = match kind {
            0 => Rate::per_second(limit).into(),
            1 => Rate::over(limit, Window::new(Duration::from_millis(600), 2))
                .strict()
                .into(),
            2..=4 => Pace::per_second(limit).with_max_wait(max_wait).into(),
            // A bucket whose rate is lowered may seem full again, so these stay as they are.
            5 => Pace::per_second(20)
                .with_burst(5)
                .with_max_wait(max_wait)
                .into(),
            6 => Policy::Concurrency(limit / 5),
            7 => Ramp::new(limit + 10, Duration::SECOND).into(),
            8 => Ramp::new(limit, Duration::SECOND).paced(max_wait).into(),
            9 => BreakerPolicy::slow_ratio(Ratio::percent(limit), Duration::from_millis(50))
                .with_open_time(Duration::SECOND)
                .into(),
            10 => Policy::Monthly(limit + 20),
            11 => Policy::ResponseTime(Duration::from_millis(limit.into())),
            12 => Policy::Concurrency(limit / 5),
            13 => Adaptive::new().with_ceiling(limit / 5 + 1).into(),
            _ => Policy::Related("other".into(), Threshold::InFlight(limit)),
        };
        let rule = Rule::new("r", policy).with_queue(match kind {
            12 => max_wait + Duration::from_millis(20),
            13 => max_wait,
            _ => Duration::ZERO,
        });
        match audience {
            0..=2 => rule.for_each_origin(),
            3 if kind <= 5 => rule.counting(Counts::Calls),
            4 => rule.shadow(),
            _ => rule,
        }
    }
}

/// The most calls that it lets run at once, if it limits that.
fn places(rule: &Rule) -> Option<u32> {
    match *rule.policy() {
        Policy::Concurrency(limit) => Some(limit),
        Policy::Adaptive(adaptive) => Some(adaptive.ceiling()),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug)]
struct Start {
    number: usize,
    millis: u64,
    origin: &'static str,
    weight: u32,
    ended: Option<u64>,
}

type Log = Rc<RefCell<Vec<Start>>>;

/// Notes a call from its start until this drops.
struct Work(Engine, Log, usize);

impl Drop for Work {
    fn drop(&mut self) {
        self.1.borrow_mut()[self.2].ended = Some(self.0.now().as_millis());
    }
}

fn any_caller(script: &mut Script<'_>, engine: Engine, log: Log) -> impl Future + use<> {
    let (origin, weight) = (
        script.pick(&ORIGINS),
        script.pick(&[1, 1, 1, 0, MAX_WEIGHT]),
    );
    let (way, patience) = (script.below(6), script.pick(&[1, 30, 400, 2_000, 60_000]));
    let (length, fails) = script.pick(&[(0, false), (0, true), (20, false), (300, false)]);
    async move {
        let work = async {
            let (millis, position) = (engine.now().as_millis(), log.borrow().len());
            log.borrow_mut().push(Start {
                number: position,
                millis,
                origin,
                weight,
                ended: None,
            });
            let _work = Work(engine.clone(), log.clone(), position);
            sleep(ms(length)).await;
            if fails { Err(()) } else { Ok(()) }
        };
        let call = engine.call("r").origin(origin).weighing(weight);
        let call = match way {
            0 => call.within(ms(0)),
            1 => call.patient(),
            2 => call.patient().within(ms(700)),
            3 => call.prioritized(),
            _ => call,
        };
        let _ = timeout(ms(patience), call.timeout(ms(100)).run_async(work)).await;
    }
}

/// A call that joins a line if it must, and is then never polled again.
async fn stalling(engine: Engine, origin: &str) {
    let call = engine.call("r").origin(origin).patient();
    let is_spent =
        |quota: &Quota| quota.remaining() == 0 && quota.more_in() > Some(Duration::from_millis(20));
    if call.quotas().iter().any(is_spent) {
        assert!(
            call.enter_async().await.is_err(),
            "it has passed a spent quota"
        );
    }
    std::future::pending::<()>().await;
}

fn flood(engine: &Engine, number: usize) {
    for key in 0..MAX_KEYS * 5 / 4 {
        drop(
            engine
                .call("flood")
                .origin(&format!("{number}/{key}"))
                .enter(),
        );
    }
}

/// Checks one state of `rule`, given the calls that it has admitted, and how many calls of all had
/// started at each of its `resets`.
fn audit(rule: &Rule, starts: &[Start], resets: &[usize]) {
    let weight = |start: &Start| {
        u64::from(if *rule.counts() == Counts::Calls {
            1
        } else {
            start.weight
        })
    };
    let starts: Vec<_> = starts
        .iter()
        .filter(|start| places(rule).is_some() || weight(start) > 0)
        .collect();
    for (position, last) in starts.iter().enumerate() {
        let mut sum = 0;
        for first in starts[..=position].iter().rev() {
            if resets
                .iter()
                .any(|&reset| first.number < reset && reset <= last.number)
            {
                break;
            }
            sum += weight(first);
            let span = last.millis - first.millis;
            let paced = |limit: u32| span * u64::from(limit) / 1_000;
            let most = match rule.policy() {
                Policy::Rate(rate) if span < rate.length().as_millis() => rate.limit().into(),
                Policy::Pace(pace) => {
                    paced(pace.limit()) + pace.burst().map_or(weight(last), u64::from)
                }
                Policy::WarmUp(ramp) if ramp.max_wait().is_none() && span < 1_000 => {
                    ramp.limit().into()
                }
                // A booked turn can go to a call that starts late in it.
                Policy::WarmUp(ramp) if ramp.max_wait().is_some() => {
                    paced(ramp.limit()) + 1 + 2 * u64::from(MAX_WEIGHT)
                }
                Policy::Monthly(limit) => (*limit).into(),
                _ => break,
            };
            assert!(sum <= most, "{sum} from {first:?} to {last:?} under {rule}");
        }
        if let Some(limit) = places(rule) {
            let running = starts[..position]
                .iter()
                .filter(|other| other.ended > Some(last.millis));
            assert!(running.count() < limit as usize, "{last:?} under {rule}");
        }
    }
}

async fn run(script: &mut Script<'_>) {
    let makers: Vec<_> = (0..=script.below(4))
        .map(|_| (any_rule(script), 1 + script.below(LIMITS.len())))
        .collect();
    let others = [
        Rule::new("r", Policy::Deny).when("origin", ["banned"]),
        Rule::new("flood", Rate::per_day(1)).for_each_origin(),
        Rule::new("quiet", Rate::per_day(QUIET_LIMIT)).for_each_origin(),
    ];
    let rules = |choose: &mut dyn FnMut(&[u32]) -> u32| {
        let rules = makers
            .iter()
            .map(|(make, count)| make(choose(&LIMITS[..*count])));
        let named = rules
            .zip(0..)
            .map(|(rule, number)| rule.named(number.to_string()));
        Vec::from_iter(named.chain(others.clone()))
    };
    let loosest = rules(&mut |limits| limits[limits.len() - 1]);
    let (engine, log, mut callers) = (
        built(
            Engine::builder().max_origin_limiters(MAX_KEYS),
            loosest.clone(),
        ),
        Log::default(),
        Vec::new(),
    );
    let mut quiet = 0;
    let (mut resets, mut stalled, mut floods) = (Vec::new(), Vec::new(), 0);
    while !script.0.is_empty() {
        match script.below(32) {
            0 => engine
                .set_rules(rules(&mut |limits| script.pick(limits)))
                .unwrap(),
            1 if script.below(4) == 0 => engine.resource("r").pause(ms(200)),
            2 if script.below(4) == 0 => {
                let (rule, origin) = (script.below(makers.len()), script.pick(&ORIGINS));
                let _ = engine.rule(&rule.to_string()).reset(&[("origin", origin)]);
                resets.push((rule, origin, log.borrow().len()));
            }
            3 if script.below(4) == 0 => {
                let mut waiter = Box::pin(stalling(engine.clone(), script.pick(&ORIGINS)));
                assert!(waiter.as_mut().now_or_never().is_none());
                stalled.push(waiter);
            }
            4 if floods < 2 && script.below(8) == 0 => {
                floods += 1;
                flood(&engine, floods);
            }
            5 => {
                quiet += 1;
                let call = engine.call("quiet").origin("tenant");
                call.enter().expect("the quiet tenant is served").finish();
            }
            1..=9 => sleep(ms(script.pick(&[1, 7, 30, 250]))).await,
            _ => callers.push(spawn_local(any_caller(script, engine.clone(), log.clone()))),
        }
    }
    for caller in callers {
        caller.await.unwrap();
    }

    drop(stalled);
    let left = engine.call("quiet").origin("tenant").quotas()[0].remaining();
    assert_eq!(QUIET_LIMIT - left, quiet);
    let starts = log.take();
    assert!(starts.iter().all(|start| start.origin != "banned"));
    for (number, rule) in loosest[..makers.len()]
        .iter()
        .enumerate()
        .filter(|(_, rule)| !rule.is_shadow())
    {
        for origin in ORIGINS {
            let is_counted =
                |start: &Start| *rule.origins() == Origins::All || start.origin == origin;
            let is_its = |&&(of, whose, _): &&(usize, &str, usize)| {
                of == number && (*rule.origins() == Origins::All || whose == origin)
            };
            let resets = Vec::from_iter(resets.iter().filter(is_its).map(|reset| reset.2));
            audit(
                rule,
                &Vec::from_iter(starts.iter().copied().filter(is_counted)),
                &resets,
            );
        }
    }
    engine.set_rules(loosest.clone()).unwrap();
    nothing_is_left(&engine, loosest).await;
}

/// Once all is quiet, the engine holds nothing and serves as fast as a new one.
async fn nothing_is_left(used: &Engine, rules: Vec<Rule>) {
    let snapshot = used.resource("r").stats().snapshot(used.now());
    assert_eq!((snapshot.in_flight(), snapshot.queued()), (0, 0));
    sleep(ms(60 * 86_400_000 - used.now().as_millis())).await;

    let serve = async |engine: &Engine| {
        let (start, mut callers) = (engine.now(), Vec::new());
        for origin in (0..20).map(|number| (number / 2).to_string()) {
            let engine = engine.clone();
            callers.push(spawn_local(async move {
                engine
                    .call("r")
                    .origin(&origin)
                    .patient()
                    .enter_async()
                    .await
                    .unwrap()
                    .finish();
            }));
        }
        for caller in callers {
            caller.await.unwrap();
        }
        engine.now() - start
    };
    let (time, new_time) = (serve(used).await, serve(&engine(rules)).await);
    assert!(time <= new_time, "{time} against {new_time}");
}

/// Runs the script in `bytes`.
pub(crate) fn check(bytes: &[u8]) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    LocalSet::new().block_on(&runtime.unwrap(), run(&mut Script(bytes)));
}
