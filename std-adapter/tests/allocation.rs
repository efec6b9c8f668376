//! What calls allocate, and what an engine holds. The counting allocator needs a test binary of its own.

use std::sync::Arc;

use leapstat_std::{
    BreakerPolicy, Duration, Engine, ManualClock, Pace, PerOriginRate, Policy, Rate, Rule,
};

/// The first rounds introduce the names and the thread to the engine, and to each rule a refused key.
fn allocations_once_warm(mut round: impl FnMut()) -> u64 {
    (0..120).for_each(|_| round());
    allocation_counter::measure(|| (0..200).for_each(|_| round())).count_total
}

#[test]
fn calls_do_not_allocate() {
    let clock = Arc::new(ManualClock::new());
    let engine = Engine::builder().clock(clock.clone()).build();
    let rules = |limit| {
        [
            Rule::inbound(Policy::Concurrency(10)),
            Rule::new("r", Rate::per_second(limit)),
            Rule::new("r", Rate::per_second(100)).for_each_origin(),
            Rule::new("r", Pace::per_second(1_000)),
            Rule::new("r", Policy::Concurrency(5)),
            Rule::new("r", BreakerPolicy::error_count(3)),
        ]
    };
    let resource = engine.resource("r");
    for limit in [5, 6] {
        engine.set_rules(rules(limit)).unwrap();
        let round = || {
            clock.advance(Duration::from_millis(100));
            drop(engine.call("r").origin("client").inbound().enter());
            drop(resource.call().prioritized().owned().enter());
            drop(resource.enter());
        };
        assert_eq!(allocations_once_warm(round), 0);
    }
}

#[test]
fn keys_conditions_and_shadows_do_not_allocate() {
    let plan = |rate| Rule::inbound(rate).per("tenant").when("plan", ["free"]);
    let network = leapstat_std::rules::Pattern::network("10.0.0.0/8").unwrap();
    let engine = frozen_engine([
        plan(Rate::per_second(100)).named("second"),
        plan(Rate::per_day(1_000)).unless("origin", [network]),
        plan(Rate::per_day(5)).shadow(),
    ]);
    engine
        .call("r")
        .inbound()
        .keys(&[("plan", "free"), ("tenant", "a")])
        .weighing(101)
        .enter()
        .unwrap_err();
    let round = || {
        let call = engine.call("r").origin("192.0.2.7").inbound();
        drop(
            call.keys(&[("plan", "free"), ("tenant", "a")])
                .enter_blocking(),
        );
    };
    assert_eq!(allocations_once_warm(round), 0);
}

#[test]
fn a_known_origin_does_not_allocate() {
    let limit = PerOriginRate::new(Rate::per_second(100)).unwrap();
    let round = || _ = limit.try_acquire("client", 1, leapstat_std::Instant::ZERO);
    assert_eq!(allocations_once_warm(round), 0);
}

#[test]
fn a_new_name_does_allocate() {
    let (engine, mut names) = (
        Engine::new(),
        Vec::from_iter((0..400).map(|it| it.to_string())).into_iter(),
    );
    let round = || drop(engine.enter(&names.next().unwrap()));
    assert!(allocations_once_warm(round) > 0);
}

const MIB: u64 = 1 << 20;

fn frozen_engine(rules: impl IntoIterator<Item = Rule>) -> Engine {
    let engine = Engine::builder()
        .clock(Arc::new(ManualClock::new()))
        .build();
    engine.set_rules(rules).unwrap();
    engine
}

#[test]
fn a_key_with_one_rate_takes_at_most_96_bytes() {
    let engine = frozen_engine([Rule::inbound(Rate::per_second(1)).for_each_origin()]);
    let call = |index: i64| {
        drop(
            engine
                .call("r")
                .origin(&format!("{index:0100}"))
                .inbound()
                .enter(),
        );
    };
    (0..2_000).for_each(call);
    let held = allocation_counter::measure(|| (2_000..102_000).for_each(call));
    assert!(held.bytes_max <= 96 * 100_000, "{held:?}");
}

#[test]
fn rules_for_named_origins_are_kept_once_for_all_resources() {
    let engine = frozen_engine([]);
    let call_all = || {
        (0..10_000).for_each(|index| {
            drop(
                engine
                    .call(&index.to_string())
                    .origin("7")
                    .inbound()
                    .enter(),
            );
        });
    };
    call_all();
    let held = allocation_counter::measure(|| {
        for limit in [1, 2] {
            let rule = |index: u32| {
                [Rule::inbound, Rule::by_default][index as usize % 2](Rate::per_second(limit))
            };
            engine
                .set_rules((0..1_000).map(|index| rule(index).for_origin(index.to_string())))
                .unwrap();
            call_all();
        }
    });
    assert!(held.bytes_max < 8 * MIB, "{held:?}");
}

#[test]
fn an_entry_takes_two_words() {
    assert!(size_of::<leapstat_std::Entry<'_>>() <= 2 * size_of::<usize>());
}
