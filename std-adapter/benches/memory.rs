//! Heap bytes that we and the peers hold, as a counting allocator sees them.

use std::{num::NonZeroU32, sync::Arc};

use governor::{Quota, RateLimiter};
use leapstat::Node;
use leapstat_std::{
    BreakerPolicy, Engine, Instant, ManualClock, PerOriginRate, Rate, RateLimit, Rule,
};
use sentinel_core::EntryBuilder;

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;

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
    report("origin", ours, "governor", theirs);
}

fn flood(name_bytes: usize) {
    let mut engine = None;
    let held = kept_by(|| {
        let engine = engine.insert(frozen_engine([
            Rule::new("login", Rate::per_second(5)),
            Rule::new("search", Rate::per_second(1)).for_each_origin(),
            Rule::by_default(Rate::per_second(100)),
            Rule::by_default(BreakerPolicy::error_count(10)),
        ]));
        for index in 0..1_000_000 {
            let origin = format!("{index:0name_bytes$}");
            drop(engine.call("search").origin(&origin).enter());
        }
        for index in 0..100_000 {
            drop(engine.enter(&format!("{index:0name_bytes$}")));
        }
    });
    let engine = engine.unwrap();
    let logins = (0..10).filter(|_| engine.enter("login").is_ok()).count();
    println!(
        "after 1,000,000 origins and 100,000 resources of {name_bytes} bytes: {:.1} MiB, \
         and {logins} of 10 calls pass a limit of 5",
        held / MIB
    );
    assert!(held < 128.0 * MIB && logins == 5);
}

fn main() {
    let mut engine = None;
    let empty = kept_by(|| engine = Some(Engine::new()));
    println!("RateLimit: {} B", size_of::<RateLimit>());
    println!("Node: {} B", size_of::<Node>());
    println!("empty engine: {:.0} KiB", empty / KIB);
    per_resource();
    per_origin();
    flood(16);
    flood(256);
}
