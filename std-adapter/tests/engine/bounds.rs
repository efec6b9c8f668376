//! Caps, overflow and eviction.

use leapstat_std::{
    BreakerPolicy, Duration, Engine, INBOUND, Metric, OVERFLOW, Pace, Policy, Rate, Rule,
};

use crate::Rig;

const HOUR: Duration = Duration::from_secs(3_600);

fn one_resource(rules: impl IntoIterator<Item = Rule>) -> Rig {
    Rig::built(Engine::builder().max_resources(1), rules)
}

/// Lets time pass, then tries to take the place of whatever is in the table.
fn gets_room_after(rig: &Rig, secs: u64) -> bool {
    rig.advance_ms(secs * 1_000);
    drop(rig.enter("newcomer"));
    rig.stats("newcomer").is_some()
}

#[test]
fn resources_past_the_cap_share_statistics_but_not_limits() {
    let rig = one_resource([Rule::by_default(Rate::per_second(3))]);
    assert_eq!(["a", "b", "c"].map(|name| rig.passes(name, "")), [3; 3]);
    assert_eq!(rig.minute(rig.stats(OVERFLOW), Metric::Block), 194);
    assert_eq!(rig.minute(Some(rig.inbound_stats()), Metric::Pass), 9);
    assert_eq!(rig.all_stats().count(), 2);
}

#[test]
fn a_rule_applies_even_if_its_resource_had_no_room() {
    let rig = one_resource([]);
    let long = "x".repeat(1_000);
    let handles = ["first", "late", &long].map(|name| rig.resource(name));
    let rules = ["late", &long].map(|name| Rule::new(name, Rate::per_second(0)));
    rig.set_rules(rules).unwrap();
    assert_eq!(
        handles.map(|handle| handle.enter().is_ok()),
        [true, false, false]
    );
}

#[test]
fn the_engines_own_names_count_as_overflow() {
    let rig = Rig::built(Engine::builder().max_origin_nodes(10), []);
    for name in [INBOUND, OVERFLOW] {
        rig.call(name).origin(OVERFLOW).enter().unwrap().finish();
    }
    assert_eq!(rig.minute(rig.stats(OVERFLOW), Metric::Pass), 2);
    assert_eq!(
        (rig.all_stats().count(), rig.all_origin_stats().count()),
        (1, 1)
    );
}

#[test]
fn a_resource_is_evicted_once_its_minute_is_empty() {
    let rig = one_resource([]);
    rig.enter("old").unwrap().finish();
    assert!(!gets_room_after(&rig, 59));
    assert!(gets_room_after(&rig, 1));
    assert!(rig.stats("old").is_none());
}

#[test]
fn eviction_keeps_pace_behind_many_handles() {
    let rig = Rig::new([]);
    let handles = Vec::from_iter((0..1_000).map(|number| rig.resource(&format!("kept {number}"))));
    for number in 0..2_000 {
        rig.advance_ms(1_000);
        rig.enter(&number.to_string()).unwrap().finish();
    }
    // 60 have had a call within the last minute.
    let others = rig.all_stats().count() - handles.len();
    assert!((60..300).contains(&others), "{others}");
}

#[test]
fn a_handle_a_call_in_flight_or_a_rule_keeps_a_resource() {
    let rig = one_resource([]);
    let handle = rig.resource("old");
    assert!(!gets_room_after(&rig, 600));
    let entry = handle.call().owned().enter();
    drop(handle);
    assert!(!gets_room_after(&rig, 600));
    drop(entry);
    rig.set_rules([Rule::new("old", Rate::per_second(1))])
        .unwrap();
    assert!(!gets_room_after(&rig, 600));
    rig.set_rules([]).unwrap();
    assert!(gets_room_after(&rig, 600));
}

#[test]
fn a_resource_that_enters_or_leaves_the_overflow_keeps_its_default_limits() {
    let breaker = BreakerPolicy::error_count(0).with_min_calls(1);
    let policies: [Policy; 3] = [
        Rate::new(1, HOUR).into(),
        Pace::new(1, HOUR).into(),
        breaker.with_open_time(HOUR).into(),
    ];
    for rule in policies.map(Rule::by_default) {
        for rule in [rule.clone(), rule.for_each_origin()] {
            let rig = one_resource([rule.clone()]);
            let fail = |name| {
                rig.call(name)
                    .origin("a")
                    .enter()
                    .map(|entry| entry.fail())
                    .is_ok()
            };
            assert!(fail("leaves") && fail("enters") && rig.stats("enters").is_none());
            rig.advance_ms(120_000);
            assert!(!fail("enters") && !fail("leaves"), "{rule}");
            assert!(rig.stats("enters").is_some() && rig.stats("leaves").is_none());
        }
    }
}

#[test]
fn origins_past_the_cap_on_nodes_are_still_limited_separately() {
    let rule = Rule::new("r", Rate::per_second(2)).for_each_origin();
    let rig = Rig::built(Engine::builder().max_origin_nodes(1), [rule]);
    assert_eq!(
        ["a", "b", "c"].map(|origin| rig.passes("r", origin)),
        [2; 3]
    );
    assert_eq!(
        rig.minute(rig.origin_stats(OVERFLOW, OVERFLOW), Metric::Pass),
        4
    );
}

#[test]
fn calls_in_a_second_direction_take_room_too() {
    let rig = one_resource([]);
    rig.enter("r").unwrap().finish();
    assert_eq!(rig.passes("r", ""), 100);
    assert_eq!(
        [rig.stats("r"), rig.stats(OVERFLOW)].map(|it| rig.minute(it, Metric::Pass)),
        [1, 100]
    );
    rig.set_rules([Rule::new("r", Policy::Concurrency(1))])
        .unwrap();
    assert_eq!(rig.passes("r", ""), 100);
    assert_eq!(rig.minute(rig.stats("r"), Metric::Pass), 101);
}

#[test]
fn kept_statistics_of_an_origin_go_on_after_its_resource_was_evicted() {
    let rig = Rig::built(Engine::builder().max_resources(1).max_origin_nodes(1), []);
    let call = || rig.call("old").origin("a").enter().unwrap().finish();
    call();
    let kept = rig.origin_stats("old", "a");
    assert!(gets_room_after(&rig, 600));
    rig.advance_ms(600_000);
    call();
    assert_eq!(rig.minute(kept, Metric::Pass), 1);
}

#[test]
fn an_engine_that_is_dropped_lets_go_of_everything_but_what_its_calls_need() {
    let watching = Rule::inbound(Policy::Related(
        "r".into(),
        leapstat_std::Threshold::InFlight(9),
    ));
    let Rig { engine, clock } = Rig::new([watching, Rule::inbound(Policy::Concurrency(9))]);
    let entry = engine.call("r").inbound().enter().unwrap();
    drop(engine);
    entry.finish();
    assert_eq!(std::sync::Arc::strong_count(&clock), 1);
}

#[test]
fn reloads_whose_names_change_stay_within_the_cap() {
    let rig = Rig::built(Engine::builder().max_resources(100), []);
    for round in 0..20 {
        let names: Vec<_> = (0..80).map(|index| format!("{round}/{index}")).collect();
        rig.set_rules(
            names
                .iter()
                .map(|name| Rule::new(name, Rate::per_second(1))),
        )
        .unwrap();
        assert!(names.iter().all(|name| rig.passes(name, "a") == 1));
        assert!(rig.all_stats().count() <= 101, "round {round}");
    }
}

#[test]
fn the_first_new_resource_after_an_idle_day_gets_room() {
    let named = (0..2_000).map(|index| Rule::new(format!("named/{index}"), Rate::per_second(1)));
    let rig = Rig::new(named.chain([Rule::by_default(Rate::new(1, HOUR)).for_each_origin()]));
    for index in 0..90_000 {
        drop(
            rig.call(&(index % 9_000).to_string())
                .origin(&index.to_string())
                .enter(),
        );
    }
    assert!(!gets_room_after(&rig, 0));
    assert!(gets_room_after(&rig, 86_400));
}

#[test]
fn resources_that_were_busy_when_their_rule_went_make_room_at_a_later_reload() {
    let rig = Rig::built(Engine::builder().max_resources(1), []);
    let mut _in_flight = None;
    for name in (0..50).map(|number| number.to_string()) {
        rig.set_rules([Rule::new(&name, Rate::per_second(1))])
            .unwrap();
        _in_flight = Some(rig.enter(&name).unwrap());
    }
    assert_eq!(rig.all_stats().count(), 3);
}

#[test]
fn an_observer_can_use_the_engine_as_it_is_evicted() {
    struct Reader(Engine);

    impl leapstat_std::Observer for Reader {}

    impl Drop for Reader {
        fn drop(&mut self) {
            assert!(self.0.stats("missing").is_some(), "and can panic");
        }
    }

    let engine = std::sync::Arc::new(std::sync::OnceLock::<Engine>::new());
    let known = engine.clone();
    let observe = move |name: &str| known.get().filter(|_| name == "a").cloned().map(Reader);
    let rig = Rig::built(Engine::builder().observe(observe), []);
    engine.set(Engine::clone(&rig)).unwrap();
    rig.enter("a").unwrap().finish();
    rig.advance_ms(120_000);
    rig.enter("b").unwrap().finish();
    assert!(rig.stats("a").is_none());
}
