//! Engines that share limits through a real server. These need `redis-server`.
//!
//! Windows and timeouts are long, so that nothing depends on how fast the machine is.

mod cluster;
mod eviction;
mod layer;
mod outage;
mod redis_server;
mod replication;
mod sentinel;
mod sharing;
mod stored;
mod tenants;
mod tls;

use leapstat_std::{
    Duration, Engine, Rate, Rule,
    fleet::{Fleet, FleetStatus},
    rules::FleetRate,
};

use crate::redis_server::{RedisServer, eventually};

const DAY: Duration = Duration::from_secs(86_400);

fn fleet(url: &str) -> Fleet {
    let fleet = Fleet::new(url).unwrap().timeout(Duration::from_secs(60));
    fleet.interval(Duration::from_millis(10))
}

fn daily(limit: u32, local_limit: u32) -> FleetRate {
    FleetRate::new(Rate::new(limit, DAY), local_limit)
}

fn engine_of(fleet: Fleet, rules: impl IntoIterator<Item = Rule>) -> Engine {
    let engine = Engine::builder().fleet(fleet).build();
    engine.set_rules(rules).unwrap();
    engine
}

/// An engine with one rule, for the resource `r`.
fn engine(server: &RedisServer, rate: FleetRate) -> Engine {
    engine_of(fleet(&server.url()), [Rule::new("r", rate)])
}

/// Calls until the whole fleet has no room for hours, and returns how many calls passed.
fn drain(call: impl Fn() -> Result<(), leapstat_std::Refusal>) -> u32 {
    let mut passed = 0;
    eventually("the limit is used up", || {
        loop {
            match call() {
                Ok(()) => passed += 1,
                Err(refusal) => {
                    break (refusal.retry_after()? > Duration::from_secs(3_600)).then_some(passed);
                }
            }
            assert!(passed < 100_000, "nothing limits the calls");
        }
    })
}

fn drain_r(engine: &Engine) -> u32 {
    drain(|| engine.enter("r").map(drop))
}

/// The rule `daily`, for each tenant of the resource `r`.
fn per_tenant(rate: FleetRate) -> [Rule; 1] {
    [Rule::new("r", rate).per("tenant").named("daily")]
}

fn enter_as(engine: &Engine, tenant: &str) -> Result<(), leapstat_std::Refusal> {
    let keys = [("tenant", tenant)];
    engine.call("r").keys(&keys).enter().map(drop)
}

/// Has exactly `count` of the tenant's calls pass.
fn spend(engine: &Engine, tenant: &str, count: u32) {
    (0..count).for_each(|_| enter_as(engine, tenant).unwrap());
}

fn drain_as(engine: &Engine, tenant: &str) -> u32 {
    drain(|| enter_as(engine, tenant))
}

/// What the server says is left for the tenant, once it answers.
fn remaining(engine: &Engine, tenant: &str) -> u32 {
    let ask = || engine.rule("daily").quota(&[("tenant", tenant)]).ok();
    eventually("the server answers", ask).remaining()
}

#[track_caller]
fn wait_for(engine: &Engine, is_wanted: impl Fn(&FleetStatus) -> bool) {
    eventually("the status changes", || {
        is_wanted(&engine.fleet_status()).then_some(())
    });
}
