//! Heap bytes that we and the peers hold, as a counting allocator sees them.

use std::{collections::BTreeSet, num::NonZeroU32, ops::Range, sync::Arc};

use governor::{Quota, RateLimiter};
use leapstat::Node;
use leapstat_std::{
    BreakerPolicy, Duration, Engine, Instant, ManualClock, PerOriginRate, Rate, RateLimit, Rule,
    Window,
};
use sentinel_core::EntryBuilder;

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;
const DAY: Duration = Duration::from_secs(86_400);

/// The bytes that `work` allocates and does not free.
fn kept_by(work: impl FnOnce()) -> f64 {
    allocation_counter::measure(work).bytes_current as f64
}

fn kept_per_name(count: u32, mut use_name: impl FnMut(String)) -> f64 {
    let work = || (0..count).for_each(|index| use_name(format!("203.0.113.{index}")));
    kept_by(work) / f64::from(count)
}

fn report(name: &str, ours: f64, peer: &str, theirs: f64) {
    println!("{name}: leapstat {ours:.0} B, {peer} {theirs:.0} B");
    println!("ratio {name} {:.3}", ours / theirs);
}

/// Time stands still, so nothing goes idle and every table fills up.
fn frozen_engine(rules: impl IntoIterator<Item = Rule>) -> Engine {
    let engine = Engine::builder()
        .clock(Arc::new(ManualClock::new()))
        .build();
    engine.set_rules(rules).unwrap();
    engine
}

fn per_resource() {
    let engine = frozen_engine([Rule::by_default(Rate::per_second(10))]);
    let ours = kept_per_name(1_000, |name| engine.enter(&name).unwrap().finish());
    sentinel_core::init_default().unwrap();
    let theirs = kept_per_name(1_000, |name| {
        EntryBuilder::new(name).build().unwrap().exit();
    });
    report("resource", ours, "sentinel-core", theirs);
    assert!(ours < 6.0 * KIB);
}

fn per_origin() {
    let limit = PerOriginRate::new(Rate::per_second(1)).unwrap();
    let ours = kept_per_name(100_000, |name| {
        limit.try_acquire(&name, 1, Instant::ZERO).unwrap();
    });
    let limit = RateLimiter::keyed(Quota::per_second(NonZeroU32::MIN));
    let theirs = kept_per_name(100_000, |name| limit.check_key(&name).unwrap());
    report("key", ours, "governor", theirs);
    assert!(ours <= 96.0);
}

/// How many of these origins pass a call to `resource`.
fn passing(engine: &Engine, resource: &str, origins: Range<u32>, weight: u32) -> usize {
    let call = engine.call(resource).weighing(weight);
    let passes = |origin: &u32| call.clone().origin(&origin.to_string()).enter().is_ok();
    origins.filter(passes).count()
}

fn three_rates(resources: [&str; 3]) {
    let rule = |(name, days): (&str, u64)| {
        Rule::new(
            name,
            Rate::new(5, Duration::from_secs(days * DAY.as_secs())),
        )
        .for_each_origin()
    };
    let engine = frozen_engine(resources.into_iter().zip(1..).map(rule));
    let (mut early, resources) = (0, BTreeSet::from(resources));
    let held = kept_by(|| {
        for resource in &resources {
            early += 400_000 - passing(&engine, resource, 0..400_000, 5);
            assert_eq!(passing(&engine, resource, 0..400_000, 1), 0);
        }
    });
    let displaced = engine.key_usage().recent_overflows();
    println!(
        "400,000 keys with three rates over {resources:?}: {:.1} MiB, {displaced} displaced, {early} refused early",
        held / MIB
    );
    // Rates for the same calls share a row. Three rows for each key are more than the default cap.
    assert!(displaced == 0 || resources.len() > 1);
}

fn twice_the_cap(limit: u32) {
    let engine = frozen_engine([Rule::new("r", Rate::new(limit, DAY)).for_each_origin()]);
    passing(&engine, "r", 0..2_100_000, 1);
    let passed = passing(&engine, "r", 2_100_000..2_110_000, 1) as f64 / 100.0;
    println!(
        "after one call from each of 2,100,000 keys, {passed}% of newcomers pass {limit} a day"
    );
}

fn named_origins() {
    let held = |rules: u32| {
        let mut engine = None;
        kept_by(|| {
            let rule = |origin: u32| {
                let rule = [Rule::inbound, Rule::by_default][origin as usize % 2];
                rule(Rate::per_second(5)).for_origin(origin.to_string())
            };
            let engine = engine.insert(frozen_engine((0..rules).map(rule)));
            for index in 0..10_000 {
                let (resource, origin) = (index.to_string(), (index % 1_000).to_string());
                drop(engine.call(&resource).origin(&origin).inbound().enter());
            }
        })
    };
    let added = (held(1_000) - held(0)) / MIB;
    println!("1,000 rules for named origins add {added:.1} MiB to 10,000 resources");
    // A default rule takes a page in each shard, and nothing for the resources that its origin never calls.
    assert!(added < 12.0);
}

fn flood(name_bytes: usize) {
    let mut engine = None;
    let held = kept_by(|| {
        let engine = engine.insert(frozen_engine([
            Rule::new("login", Rate::per_second(5)),
            Rule::new("search", Rate::per_second(1)).for_each_origin(),
            Rule::new("search", BreakerPolicy::error_count(10)).for_each_origin(),
            Rule::inbound(Rate::new(1_000, DAY).strict()).for_each_origin(),
            Rule::by_default(Rate::per_second(100)).for_each_origin(),
            Rule::by_default(Rate::per_second(100)),
            Rule::by_default(BreakerPolicy::error_count(10)),
        ]));
        for index in 0..4_000_000 {
            let (origin, resource) = (index % 3_000_000, index % 100_000);
            let [origin, resource] = [origin, resource].map(|name| format!("{name:0name_bytes$}"));
            drop(engine.call("search").origin(&origin).enter());
            drop(engine.call(&resource).origin(&origin).inbound().enter());
        }
    });
    let engine = engine.unwrap();
    let logins = (0..10).filter(|_| engine.enter("login").is_ok()).count();
    println!(
        "after 3,000,000 origins and 100,000 resources of {name_bytes} bytes: {:.1} MiB, \
         and {logins} of 10 calls pass a limit of 5",
        held / MIB
    );
    assert!(held < 128.0 * MIB && logins == 5);
}

/// Each round edits a keyed breaker and a keyed quota, and then floods them and the default rules.
fn flood_after_edits() {
    let mut engine = None;
    let most = allocation_counter::measure(|| {
        let engine = engine.insert(frozen_engine([]));
        for round in 1..=4 {
            let window = Duration::from_secs(60 * round);
            let breaker =
                BreakerPolicy::error_count(10).with_window(Window::new(window, 5 * round as usize));
            let rules = [
                Rule::new("search", breaker).for_each_origin(),
                Rule::new("search", Rate::new(5, window)).for_each_origin(),
                Rule::by_default(breaker),
                Rule::by_default(Rate::over(5, Window::new(window, 60))),
            ];
            engine.set_rules(rules).unwrap();
            for index in 0..500_000 {
                let name = format!("{round}-{index}");
                _ = engine
                    .call("search")
                    .origin(&name)
                    .enter()
                    .map(leapstat_std::Entry::fail);
                drop(engine.enter(&name));
            }
        }
    });
    let most = most.bytes_max as f64 / MIB;
    println!(
        "through four edits, each with 500,000 new origins and resources: at most {most:.1} MiB"
    );
    assert!(most < 128.0);
}

fn main() {
    let mut engine = None;
    let empty = kept_by(|| engine = Some(Engine::new()));
    println!("RateLimit: {} B", size_of::<RateLimit>());
    println!("Node: {} B", size_of::<Node>());
    println!("empty engine: {:.0} KiB", empty / KIB);
    per_resource();
    per_origin();
    three_rates(["a"; 3]);
    three_rates(["a", "b", "c"]);
    twice_the_cap(1);
    twice_the_cap(5);
    named_origins();
    flood(16);
    flood(256);
    flood_after_edits();
}
