//! Three processes share 1,000 calls a second.
//!
//! It fails if a window exceeds its bound, or an overloaded fleet uses less than 90% of its limit.

use leapstat_std::{Engine, Rate, Rule, fleet::Fleet, rules::FleetRate};

use crate::{
    processes::{SECOND, now, output, sleep_until, spawn},
    redis_server::RedisServer,
};

const LIMIT: u32 = 1_000;
const LOCAL_LIMIT: u32 = 300;
const SECONDS: u64 = 7;

/// Offers `rate` calls a second, and prints when each began and returned, and whether it passed.
pub(crate) fn instance(url: &str, start: u64, rate: u64) {
    let engine = Engine::builder().fleet(Fleet::new(url).unwrap()).build();
    let shared = FleetRate::new(Rate::per_second(LIMIT), LOCAL_LIMIT);
    engine.set_rules([Rule::new("work", shared)]).unwrap();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_time().build().unwrap();
    let call = |number| {
        sleep_until(start + number * SECOND / rate);
        let engine = engine.clone();
        runtime.spawn(async move {
            let (began, passed) = (now(), engine.call("work").enter_async().await.is_ok());
            (began, now(), passed)
        })
    };
    for task in Vec::from_iter((0..rate * SECONDS).map(call)) {
        let (began, returned, passed) = runtime.block_on(task).unwrap();
        println!(
            "{} {} {}",
            began - start,
            returned - start,
            u8::from(passed)
        );
    }
}

struct Call {
    began: u64,
    returned: u64,
    passed: bool,
}

/// The calls of each process. With `outage`, the server is killed at 2.3 s and back at 4.3 s.
fn run(rates: [u64; 3], outage: bool) -> [Vec<Call>; 3] {
    let mut server = RedisServer::start();
    let start = now() + SECOND;
    let processes = rates.map(|rate| spawn("one-rule", &server.url(), start, rate));
    if outage {
        sleep_until(start + 2_300_000);
        server.kill();
        sleep_until(start + 4_300_000);
        server.restart();
    }
    let call = |&[began, returned, passed]: &[u64; 3]| Call {
        began,
        returned,
        passed: passed == 1,
    };
    processes.map(|process| output(process).iter().map(call).collect())
}

fn report(name: &str, rates: [u64; 3], outage: bool) {
    let calls = run(rates, outage);
    let passed = || calls.iter().flatten().filter(|call| call.passed);
    let mut starts = Vec::from_iter(passed().map(|call| call.returned));
    starts.sort_unstable();
    let within = |(first, time)| starts.partition_point(|&other| other < time + SECOND) - first;
    let most = starts.iter().enumerate().map(within).max().unwrap() as u32;
    let used = passed().count() as f64 / (f64::from(LIMIT) * SECONDS as f64);
    let each = calls
        .each_ref()
        .map(|calls| calls.iter().filter(|call| call.passed).count());
    let times = calls
        .iter()
        .flatten()
        .map(|call| call.returned - call.began);
    println!(
        "{name}: offered {rates:?} a second, passed {each:?} in {SECONDS} s\n  \
         {:.1}% of the limit; at most {most} in any second; slowest call {} µs",
        100.0 * used,
        times.max().unwrap(),
    );

    let alone = if outage {
        rates.len() as u32 * LOCAL_LIMIT
    } else {
        0
    };
    assert!(most <= LIMIT + alone, "a window exceeded its bound");
    let is_overloaded = rates.iter().sum::<u64>() > LIMIT.into();
    assert!(
        used >= 0.9 || !is_overloaded,
        "too little of the limit was used"
    );
}

pub(crate) fn measure() {
    report("even overload", [2_000; 3], false);
    report("lopsided overload", [5_000, 100, 10], false);
    report("slight overload", [400; 3], false);
    report("below the limit", [800, 50, 1], false);
    report("server killed and restarted", [2_000; 3], true);
}
