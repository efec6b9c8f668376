//! Engines that share limits through a real server. These need `redis-server`.
//!
//! Windows and timeouts are long, so that nothing depends on how fast the machine is.

mod outage;
mod redis_server;
mod sharing;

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

#[track_caller]
fn wait_for(engine: &Engine, is_wanted: impl Fn(&FleetStatus) -> bool) {
    eventually("the status changes", || {
        is_wanted(&engine.fleet_status()).then_some(())
    });
}
