//! A user's own checks, observers and listeners.

use std::sync::{Arc, Mutex, mpsc};

use leapstat_std::{
    BreakerPolicy, BreakerState, Call, Engine, Instant, Metric, OVERFLOW, Observer, Outcome, Rate,
    Reason, Refusal, Retry, Rule, Wait,
};

use crate::Rig;

#[test]
fn a_custom_check_sees_the_real_names_and_takes_no_quota() {
    let builder = Engine::builder().max_resources(0);
    let builder = builder.check(|arrival| match (arrival.resource(), arrival.origin()) {
        ("admin", Some("guest")) => Err(Refusal::new(Reason::Custom, Retry::Never)),
        _ => Ok(()),
    });
    let rig = Rig::built(builder, [Rule::by_default(Rate::per_second(100))]);
    assert_eq!(
        [rig.passes("admin", "guest"), rig.passes("admin", "root")],
        [0, 100]
    );
    assert_eq!(rig.minute(rig.stats(OVERFLOW), Metric::Block), 100);

    let refusal = rig.call("admin").origin("guest").enter().unwrap_err();
    assert_eq!(rig.rules().get(refusal.rule()), None);
}

#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<&'static str>>>);

impl Observer for Diary {
    fn on_block(&self, _: &Call, _: Refusal) {
        self.0.lock().unwrap().push("block");
    }

    fn on_pass(&self, _: &Call, _: Wait, _: Instant) {
        self.0.lock().unwrap().push("pass");
    }

    fn on_exit(&self, _: &Call, _: Wait, _: Outcome) {
        self.0.lock().unwrap().push("exit");
    }
}

#[test]
fn an_observer_hears_of_the_resources_that_it_was_given_to() {
    let diary = Diary::default();
    let observer = diary.clone();
    let builder = Engine::builder().observe(move |name| (name == "r").then(|| observer.clone()));
    let rig = Rig::built(builder, [Rule::new("r", Rate::per_second(1))]);
    for name in ["r", "other", "r"] {
        drop(rig.enter(name));
    }
    assert_eq!(*diary.0.lock().unwrap(), ["pass", "exit", "block"]);
}

#[test]
fn a_listener_hears_which_breaker_changed() {
    let (sender, changes) = mpsc::channel();
    let builder = Engine::builder().on_breaker_change(move |change| {
        let name = format!("{} {:?}", change.resource(), change.origin());
        sender.send((name, change.to())).unwrap();
    });
    let policy = BreakerPolicy::error_count(0).with_min_calls(1);
    let rig = Rig::built(builder, [Rule::by_default(policy).for_each_origin()]);

    rig.call("r").origin("a").enter().unwrap().fail();
    assert_eq!([rig.passes("r", "a"), rig.passes("r", "b")], [0, 100]);
    rig.advance_ms(10_000);
    rig.call("r").origin("a").enter().unwrap().finish();
    assert_eq!(rig.passes("r", "a"), 100);

    let states = [
        BreakerState::Open,
        BreakerState::HalfOpen,
        BreakerState::Closed,
    ];
    let expected = states.map(|state| (r#"r Some("a")"#.to_owned(), state));
    assert_eq!(changes.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn dropping_an_engine_frees_everything_that_it_held() {
    let witness = Arc::new(());
    let held = witness.clone();
    let builder = Engine::builder().on_breaker_change(move |_| _ = &held);
    let related = |name, to: &str| {
        let threshold = leapstat_std::Threshold::Passes(9);
        Rule::new(name, leapstat_std::Policy::Related(to.into(), threshold))
    };
    let breaker = Rule::by_default(BreakerPolicy::error_count(1)).for_each_origin();
    let rig = Rig::built(builder, [related("a", "b"), related("b", "a"), breaker]);
    assert_eq!(rig.passes("a", "origin"), 100);
    drop(rig);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn a_call_that_a_custom_check_refuses_takes_no_room() {
    let builder = Engine::builder().check(|arrival| match arrival.origin() {
        Some("good") => Ok(()),
        _ => Err(Refusal::new(Reason::Custom, Retry::Never)),
    });
    let rig = Rig::built(
        builder,
        [Rule::by_default(Rate::per_second(9)).for_each_origin()],
    );
    assert_eq!(
        [("known", "good"), ("known", "bad"), ("new", "bad")]
            .map(|(name, from)| rig.passes(name, from)),
        [9, 0, 0]
    );
    assert!(rig.stats("new").is_none() && rig.origin_stats("known", "bad").is_none());
    assert_eq!(rig.key_usage().keys(), 1);
    assert_eq!(rig.minute(rig.stats("known"), Metric::Block), 191);
}
