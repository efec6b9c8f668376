//! A quota for each tenant: what it costs the server, and what tenants get.
//!
//! It fails if a tenant exceeds its bound. The other figures are for reading.

use std::{collections::HashMap, ops::Range, pin::pin, process::Child};

use futures_util::FutureExt;
use leapstat_std::{
    Engine, Rate, Rule,
    fleet::{Fleet, FleetStatus},
    rules::FleetRate,
};

use crate::{
    processes::{SECOND, now, output, sleep_until, spawn},
    redis_server::RedisServer,
    traffic::{Group, INSTANCES, calls_of},
};

const LOCAL_LIMIT: u32 = 50;

fn group(name: &'static str, rate: Rate, tenants: u64, calls: u64, seconds: Range<u64>) -> Group {
    Group {
        name,
        rate: FleetRate::new(rate, LOCAL_LIMIT),
        tenants,
        calls,
        at_once: 1,
        seconds,
        is_sticky: false,
    }
}

fn groups(role: &str) -> Vec<Group> {
    let (second, minute, day) = (Rate::per_second, Rate::per_minute, Rate::per_day);
    let sticky = |group| Group {
        is_sticky: true,
        ..group
    };
    let by_six = |group| Group {
        at_once: 6,
        ..group
    };
    match role {
        "cost" => vec![
            group("one call each", day(1_000), 150_000, 1, 0..15),
            group("5/s of 1,000 a minute", minute(1_000), 2_000, 100, 35..55),
            group("5/s of 100,000 a day", day(100_000), 2_000, 75, 66..81),
            group("5/s of 100 a second", second(100), 2_000, 50, 92..102),
        ],
        "counters" => vec![group("counters", minute(1_000), 2_000, 50, 104..114)],
        "quotas" => vec![
            group("twice 600 a minute, to all", minute(600), 20, 2_100, 0..105),
            sticky(group(
                "twice 600 a minute, to one",
                minute(600),
                20,
                2_100,
                0..105,
            )),
            group("twice 1,000 a day, to all", day(1_000), 20, 2_000, 0..105),
            sticky(group(
                "twice 1,000 a day, to one",
                day(1_000),
                20,
                2_000,
                0..105,
            )),
            group(
                "twice 1,000 a day in 2 s, to all",
                day(1_000),
                5,
                2_000,
                20..22,
            ),
            sticky(group(
                "twice 1,000 a day in 2 s, to one",
                day(1_000),
                5,
                2_000,
                30..32,
            )),
            group("45% of 600 a minute", minute(600), 200, 472, 0..105),
            group("45% of 20 a minute", minute(20), 1_000, 16, 0..105),
            group("45% of 1,000 a day", day(1_000), 200, 450, 0..105),
            by_six(group(
                "45% of 600 a minute, by six",
                minute(600),
                200,
                472,
                0..105,
            )),
            by_six(group(
                "45% of 1,000 a day, by six",
                day(1_000),
                200,
                450,
                0..105,
            )),
        ],
        _ => vec![
            group("twice 1,000 a day", day(1_000), 50, 2_000, 0..25),
            group(
                "twice 1,000 a day, before the kill",
                day(1_000),
                10,
                2_000,
                0..4,
            ),
        ],
    }
}

/// Prints each call: its group and tenant, when it was decided, whether it passed and was shared,
/// and for how long it waited.
pub(crate) fn instance(role: &str, urls: &str, start: u64, number: u64) {
    let groups = groups(role);
    let calls = calls_of(number, &groups);
    if role == "counters" {
        return count_each_call(urls, start, &calls);
    }
    let fleet = match role {
        "failover" => Fleet::cluster(urls.split(' ')),
        _ => Fleet::new(urls),
    };
    let engine = Engine::builder().fleet(fleet.unwrap()).build();
    let rule = |group: &Group| Rule::new(group.name, group.rate).per("tenant");
    engine.set_rules(groups.iter().map(rule)).unwrap();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_time().build().unwrap();
    let call = |(time, group, tenant): (u64, usize, u64)| {
        sleep_until(start + time);
        let (engine, resource) = (engine.clone(), groups[group].name);
        runtime.spawn(async move {
            let (name, began) = (tenant.to_string(), now());
            let keys = [("tenant", name.as_str())];
            let mut entering = pin!(engine.call(resource).keys(&keys).enter_async());
            let (passed, waited) = match entering.as_mut().now_or_never() {
                Some(answer) => (answer.is_ok(), 0),
                None => (entering.await.is_ok(), (now() - began).max(1)),
            };
            let is_shared = engine.fleet_status() == FleetStatus::Shared;
            [
                group as u64,
                tenant,
                began + waited,
                passed.into(),
                is_shared.into(),
                waited,
            ]
        })
    };
    let tasks = Vec::from_iter(calls.into_iter().map(call));
    let line = |task: tokio::task::JoinHandle<[u64; 6]>| {
        runtime
            .block_on(task)
            .map(|it: [u64; 6]| it.map(|it| it.to_string()).join(" ") + "\n")
    };
    let lines: String = tasks.into_iter().flat_map(line).collect();
    engine.leave_fleet().unwrap();
    print!("{lines}");
}

/// The usual way to limit through Redis, with both commands in one round trip.
fn count_each_call(url: &str, start: u64, calls: &[(u64, usize, u64)]) {
    let mut connection = redis::Client::open(url).unwrap().get_connection().unwrap();
    for (time, _, tenant) in calls {
        sleep_until(start + time);
        let key = format!("counter:{tenant}");
        let mut both = redis::pipe();
        both.incr(&key, 1).expire(&key, 60);
        both.exec(&mut connection).unwrap();
    }
}

fn spawn_all(role: &str, urls: &str, start: u64) -> Vec<Child> {
    Vec::from_iter((0..INSTANCES).map(|number| spawn(role, urls, start, number)))
}

/// The share of a core that the server uses in these seconds, in percent.
fn load(server: &RedisServer, start: u64, seconds: &Range<u64>) -> f64 {
    let used_at = |second| {
        sleep_until(start + second * SECOND);
        let used = |name| server.info(name).parse::<f64>().unwrap();
        used("used_cpu_sys") + used("used_cpu_user")
    };
    let (before, after) = (used_at(seconds.start), used_at(seconds.end));
    100.0 * (after - before) / (seconds.end - seconds.start) as f64
}

pub(crate) fn cost() {
    let (server, start) = (RedisServer::start(), now() + SECOND);
    let processes = spawn_all("cost", &server.url(), start);
    let counters = spawn_all("counters", &server.url(), start);
    let (groups, baseline) = (groups("cost"), &groups("counters")[0]);
    let meeting = load(&server, start, &groups[0].seconds);
    let idle = load(&server, start, &(22..34));
    let memory = server.info("used_memory_human");
    let busy = Vec::from_iter(
        groups[1..]
            .iter()
            .map(|it| load(&server, start, &it.seconds)),
    );
    let counting = load(&server, start, &baseline.seconds);
    println!("The server's share of a core, at 10,000 calls a second:");
    println!("  INCR and EXPIRE for each call: {counting:.1}%");
    for (group, load) in groups[1..].iter().zip(busy) {
        let (name, ratio) = (group.name, load / counting);
        println!("  2,000 tenants, {name}: {load:.1}%, which is {ratio:.2} of that");
    }
    println!(
        "  150,000 tenants who call once: {meeting:.1}%, which is {:.2} of that",
        meeting / counting
    );
    println!("  and when none of them is active: {idle:.2}%, in {memory} of memory");
    counters.into_iter().for_each(|it| drop(output::<1>(it)));
    report(&groups, processes, start, 0);
}

pub(crate) fn quotas() {
    let (server, start) = (RedisServer::start(), now() + SECOND);
    let processes = spawn_all("quotas", &server.url(), start);
    report(&groups("quotas"), processes, start, 0);
}

pub(crate) fn failover() {
    let mut cluster = crate::replication::Cluster::start();
    let start = now() + SECOND;
    let processes = spawn_all("failover", &cluster.urls().join(" "), start);
    sleep_until(start + 5 * SECOND);
    cluster.primaries[0].kill();
    println!("One of three primaries is killed at 5 s.");
    report(&groups("failover"), processes, start, LOCAL_LIMIT);
}

/// `alone` is what the bound allows an instance for an outage.
fn report(groups: &[Group], processes: Vec<Child>, start: u64, alone: u32) {
    let calls = Vec::from_iter(processes.into_iter().flat_map(output::<6>));
    for (position, group) in groups.iter().enumerate() {
        let own = Vec::from_iter(calls.iter().filter(|call| call[0] == position as u64));
        let mut passed: HashMap<u64, Vec<u64>> = HashMap::new();
        for &&[_, tenant, time, has_passed, ..] in &own {
            passed
                .entry(tenant)
                .or_default()
                .extend((has_passed == 1).then_some(time));
        }
        let (rate, length) = (group.rate.rate(), group.rate.rate().length().as_micros());
        let fullest = |times: &mut Vec<u64>| {
            times.sort_unstable();
            let within =
                |(first, time)| times.partition_point(|&other| other < time + length) - first;
            times.iter().enumerate().map(within).max().unwrap_or(0)
        };
        let fullest = Vec::from_iter(passed.values_mut().map(fullest));
        let (least, most) = (
            fullest.iter().min().unwrap(),
            *fullest.iter().max().unwrap(),
        );
        let refused = own.iter().filter(|call| call[3] == 0).count();
        let mut waits = Vec::from_iter(own.iter().map(|call| call[5]).filter(|&wait| wait > 0));
        waits.sort_unstable();
        let bound = rate.limit() + INSTANCES as u32 * alone;
        println!(
            "{}: {refused} of {} refused; a tenant's fullest span had {least} to {most} (bound \
             {bound}); {:.1}% waited, 99% of those at most {} µs",
            group.name,
            own.len(),
            100.0 * waits.len() as f64 / own.len() as f64,
            waits.get(waits.len() * 99 / 100).unwrap_or(&0),
        );
        assert!(most <= bound as usize, "a tenant exceeded its bound");
    }
    let local = || {
        calls
            .iter()
            .filter(|call| call[4] == 0)
            .map(|call| call[2] - start)
    };
    match local().min().zip(local().max()) {
        Some(span) => println!("Local from {} ms to {} ms.", span.0 / 1_000, span.1 / 1_000),
        None => println!("Shared throughout."),
    }
}
