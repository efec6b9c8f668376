//! Replacing the rules while serving.

use std::{
    sync::{Mutex, mpsc},
    thread,
};

use leapstat_std::{BreakerPolicy, BreakerState, Duration, Engine, Policy, Rate, Rule};

use crate::Rig;

fn rate(limit: u32) -> Rule {
    Rule::new("r", Rate::per_second(limit))
}

#[test]
fn raising_a_used_limit_admits_exactly_the_difference() {
    let scopes: [fn(u32) -> Rule; 5] = [
        rate,
        |limit| rate(limit).for_origin("a"),
        |limit| rate(limit).for_each_origin(),
        |limit| Rule::by_default(Rate::per_second(limit)),
        |limit| Rule::inbound(Rate::per_second(limit)),
    ];
    for rule in scopes {
        let rig = Rig::new([rule(10)]);
        assert_eq!(rig.passes("r", "a"), 10);
        rig.set_rules([rule(12)]).unwrap();
        assert_eq!(rig.passes("r", "a"), 2, "{:?}", rule(12));
    }
}

#[test]
fn an_unchanged_breaker_stays_open_wherever_it_moves() {
    let policy = BreakerPolicy::error_count(0).with_min_calls(1);
    let rig = Rig::new([Rule::new("r", policy)]);
    rig.enter("r").unwrap().fail();

    rig.set_rules([rate(5), Rule::new("r", policy)]).unwrap();
    assert_eq!(rig.enter("r").unwrap_err().rule(), 1);
    let breakers: Vec<_> = rig.stats("r").unwrap().breakers().collect();
    assert_eq!(breakers, [(1, BreakerState::Open)]);

    rig.set_rules([Rule::new("r", policy.with_min_calls(2))])
        .unwrap();
    assert!(rig.enter("r").is_err());
}

#[test]
fn an_edited_breaker_stays_open_for_no_longer_than_its_new_open_time() {
    let first = BreakerPolicy::error_count(0)
        .with_min_calls(1)
        .with_open_time(Duration::from_secs(3_600));
    let window = leapstat_std::Window::new(Duration::from_secs(60), 20);
    let second = BreakerPolicy::error_count(1)
        .with_min_calls(1)
        .with_window(window);
    for each_origin in [false, true] {
        let rule = |policy| Rule::new("r", policy);
        let rule = |policy| {
            if each_origin {
                rule(policy).for_each_origin()
            } else {
                rule(policy)
            }
        };
        let rig = Rig::new([rule(first)]);
        let enter = || rig.call("r").origin("a").enter();
        enter().unwrap().fail();
        rig.set_rules([rule(second)]).unwrap();
        assert_eq!(enter().unwrap_err().retry_after(), Some(second.open_time()));
        rig.clock.advance(second.open_time());
        enter().unwrap().finish();
        enter().unwrap().fail();
        enter().unwrap().fail();
        assert!(enter().is_err());
    }
}

#[test]
fn an_unchanged_rule_keeps_its_own_count_when_a_similar_one_is_added() {
    let rig = Rig::new([rate(10)]);
    assert_eq!(rig.passes("r", ""), 10);
    rig.set_rules([rate(50), rate(10)]).unwrap();
    assert_eq!(rig.passes("r", ""), 0);
}

#[test]
fn a_quota_of_any_shape_carries_its_count_over_to_any_other() {
    let day = Duration::from_secs(86_400);
    let shapes: [Policy; 6] = [
        Rate::per_day(50).into(),
        Rate::per_hour(50).into(),
        Rate::over(50, leapstat_std::Window::new(day, 24)).into(),
        Rate::over(50, leapstat_std::Window::new(day, 1))
            .strict()
            .into(),
        Rate::per_day(50).with_burst(50).into(),
        Policy::Monthly(50),
    ];
    let audiences: [fn(Policy) -> Rule; 3] = [
        |it| Rule::new("r", it),
        |it| Rule::inbound(it).for_each_origin(),
        Rule::by_default,
    ];
    for (old, new) in shapes
        .iter()
        .flat_map(|old| shapes.iter().map(move |new| (old, new)))
    {
        for rule in audiences {
            let rig = Rig::new([rule(old.clone())]);
            rig.call("r")
                .origin("a")
                .inbound()
                .weighing(30)
                .enter()
                .unwrap()
                .finish();
            rig.advance_ms(1_000);
            rig.set_rules([rule(new.clone())]).unwrap();
            assert_eq!(rig.passes("r", "a"), 20, "from {old} to {new}");
        }
    }
}

#[test]
fn a_bad_list_leaves_the_old_rules_in_force() {
    let rig = Rig::new([rate(1)]);
    assert!(rig.set_rules([rate(9), rate(9).for_origin("")]).is_err());
    assert_eq!(rig.rules(), [rate(1)]);
    assert_eq!(rig.passes("r", ""), 1);
}

#[test]
fn a_kept_handle_follows_reloads() {
    let rig = Rig::new([]);
    let resource = rig.resource("r");
    rig.set_rules([rate(0)]).unwrap();
    assert!(resource.enter().is_err());
    rig.set_rules([]).unwrap();
    assert!(resource.enter().is_ok());
}

#[test]
fn a_call_in_flight_finishes_against_what_it_took() {
    let places = |limit| Rule::new("r", Policy::Concurrency(limit));
    let rig = Rig::new([places(1)]);
    let oldest = rig.enter("r").unwrap();

    rig.set_rules([rate(100), places(2)]).unwrap();
    let older = rig.enter("r").unwrap();
    assert!(rig.enter("r").is_err());
    drop(oldest);
    assert!(rig.enter("r").is_ok());

    rig.set_rules([]).unwrap();
    rig.set_rules([places(1)]).unwrap();
    let _new = rig.enter("r").unwrap();
    drop(older);
    assert!(rig.enter("r").is_err(), "the old call frees no new place");
}

#[test]
fn a_call_that_was_described_before_a_reload_meets_the_new_rules() {
    let rig = Rig::new([]);
    let resource = rig.resource("r");
    let calls = [rig.call("r"), rig.call("new"), resource.call()];
    rig.set_rules([Rule::by_default(Rate::per_second(0))])
        .unwrap();
    assert!(calls.into_iter().all(|call| call.enter().is_err()));
}

#[test]
fn calls_go_on_while_a_reload_is_stuck() {
    let ((stuck, is_stuck), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
    let resumed = Mutex::new(resumed);
    let builder = Engine::builder().observe(move |name| {
        if name == "slow" {
            stuck.send(()).unwrap();
            resumed.lock().unwrap().recv().unwrap();
        }
        None::<()>
    });
    let rig = Rig::built(builder, [rate(3).for_each_origin()]);
    thread::scope(|scope| {
        scope.spawn(|| {
            rig.set_rules([Rule::new("slow", Rate::per_second(1))])
                .unwrap();
        });
        is_stuck.recv().unwrap();
        let passes = [rig.passes("r", "a"), rig.passes("new", "b")];
        let rules = rig.rules();
        resume.send(()).unwrap();
        assert_eq!((passes, rules.len()), ([3, 100], 1));
    });
    assert_eq!([rig.passes("r", "a"), rig.passes("slow", "")], [100, 1]);
}

#[test]
fn origins_keep_their_counts_while_the_rules_beside_theirs_come_and_go() {
    let per =
        |limit, secs| Rule::new("r", Rate::new(limit, Duration::from_secs(secs))).for_each_origin();
    let rig = Rig::new([per(4, 10), per(10, 1_000)]);
    assert_eq!(rig.passes("r", "a"), 4);
    rig.set_rules([per(5, 20), per(10, 1_000)]).unwrap();
    assert_eq!(rig.passes("r", "a"), 1);
    rig.set_rules([per(11, 1_000)]).unwrap();
    rig.advance_ms(30_000);
    assert_eq!([rig.passes("r", "b"), rig.passes("r", "a")], [11, 6]);
}
