//! Patient callers, and their order.

use std::{pin::pin, thread};

use futures_util::{FutureExt, future::join_all};
use leapstat_std::{
    CallBuilder, Duration, Engine, Pace, Policy, Rate, Reason, Rule, Statistics, Threshold,
    rules::Ramp,
};
use tokio::time::sleep;

use crate::paused::{engine, ms};

/// A second, and the margin that a rate adds for a patient call, in milliseconds.
const SECOND: u64 = 1_032;

/// When a call starts, in milliseconds.
async fn start(engine: &Engine, call: CallBuilder<'_, '_>) -> Option<u64> {
    let entry = call.enter_async().await;
    entry.ok().map(|_| engine.now().as_millis())
}

fn queued(engine: &Engine) -> u64 {
    engine.resource("r").stats().snapshot(engine.now()).queued()
}

#[tokio::test(start_paused = true)]
async fn patient_callers_all_pass_a_rate_in_their_order() {
    let engine = engine([Rule::new("r", Rate::per_second(10))]);
    let starts = join_all((0..30).map(|_| start(&engine, engine.call("r").patient()))).await;
    assert_eq!(
        starts,
        Vec::from_iter((0..30).map(|call| Some(call / 10 * SECOND)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_light_call_does_not_pass_a_heavy_one() {
    let engine = engine([Rule::new("r", Rate::per_second(10))]);
    let call = |weight| start(&engine, engine.call("r").patient().weighing(weight));
    let starts = join_all([5, 10, 1, 0, 11].map(call)).await;
    assert_eq!(
        starts,
        [Some(0), Some(SECOND), Some(2 * SECOND), Some(0), None]
    );
}

#[tokio::test(start_paused = true)]
async fn patience_ends_where_within_says() {
    let engine = engine([Rule::new("r", Rate::per_second(1))]);
    let call = |_| start(&engine, engine.call("r").patient().within(ms(2_500)));
    let starts = join_all((0..5).map(call)).await;
    assert_eq!(
        starts,
        [Some(0), Some(SECOND), Some(2 * SECOND), None, None]
    );
    assert!(engine.now().as_millis() <= 2_500);
}

#[tokio::test(start_paused = true)]
async fn patient_callers_take_each_place_as_it_is_freed() {
    let engine = engine([
        Rule::new("r", Policy::Concurrency(2)),
        Rule::new("r", Rate::per_second(99)),
    ]);
    let resource = engine.resource("r");
    let call = async |_| {
        let _entry = resource.wait_async().await.unwrap();
        let seen = (engine.now().as_millis(), queued(&engine));
        sleep(ms(30)).await;
        seen
    };
    assert_eq!(
        join_all((0..5).map(call)).await,
        [(0, 0), (0, 0), (30, 2), (30, 1), (60, 0)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_pause_delays_patient_calls_and_refuses_others() {
    let engine = engine([]);
    engine.resource("r").pause(ms(700));
    engine
        .set_rules([Rule::new("r", Rate::per_second(9))])
        .unwrap();
    let refusal = engine.call("r").enter_async().await.unwrap_err();
    assert_eq!(
        (refusal.reason(), refusal.retry_after()),
        (Reason::Paused, Some(ms(700).into()))
    );
    assert_eq!(
        start(&engine, engine.call("r").patient().within(ms(699))).await,
        None
    );
    assert_eq!(start(&engine, engine.call("r").patient()).await, Some(700));
}

#[tokio::test(start_paused = true)]
async fn a_future_that_is_not_polled_does_not_hold_up_its_line() {
    let engine = engine([Rule::new("r", Pace::per_second(10))]);
    engine.enter("r").unwrap().finish();
    let mut forgotten = pin!(start(&engine, engine.call("r")));
    assert!(forgotten.as_mut().now_or_never().is_none());
    let second = start(&engine, engine.call("r").patient()).await.unwrap();
    assert!(second <= 500, "{second}");
    assert_eq!(forgotten.await, Some(second + 100));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_wait_does_not_take_the_turn_of_one_that_does() {
    let engine = engine([Rule::new("r", Pace::per_second(10))]);
    engine.enter("r").unwrap().finish();
    let mut waiting = pin!(start(&engine, engine.call("r")));
    assert!(waiting.as_mut().now_or_never().is_none());
    tokio::time::advance(ms(100)).await;
    assert_eq!(
        engine.enter("r").unwrap_err().retry_after(),
        Some(ms(100).into())
    );
    assert_eq!(waiting.await, Some(100));
}

#[tokio::test(start_paused = true)]
async fn removing_a_rule_lets_its_line_go() {
    let engine = engine([Rule::new("r", Rate::per_day(1))]);
    let calls = join_all((0..3).map(|_| start(&engine, engine.call("r").patient())));
    let remove = async {
        sleep(ms(5)).await;
        engine.set_rules([]).unwrap();
    };
    assert_eq!(tokio::join!(calls, remove).0, [Some(0), Some(5), Some(5)]);
}

#[tokio::test(start_paused = true)]
async fn a_call_without_weight_is_free_under_every_rule_that_counts_weight() {
    let policies: [fn(u32) -> Policy; 7] = [
        |limit| Rate::per_day(limit).into(),
        |limit| Pace::per_day(limit).into(),
        |limit| Rate::per_day(limit).with_burst(limit).into(),
        |limit| Ramp::new(limit, Duration::SECOND).into(),
        |limit| {
            Ramp::new(limit, Duration::SECOND)
                .paced(Duration::SECOND)
                .into()
        },
        Policy::Monthly,
        |limit| Policy::Related("r".into(), Threshold::Passes(limit)),
    ];
    for policy in policies {
        let rules = |limit| [Rule::new("r", policy(limit)).for_each_origin()];
        let engine = engine(rules(9));
        let call = |weight| engine.call("r").origin("a").weighing(weight);
        call(3).enter().unwrap().finish();
        engine.set_rules(rules(0)).unwrap();
        assert_eq!(start(&engine, call(1)).await, None);
        assert_eq!(start(&engine, call(0)).await, Some(0), "{}", policy(0));
    }
}

#[test]
fn threads_that_wait_for_one_place_all_get_it_one_at_a_time() {
    let engine = Engine::with_rules([Rule::new("r", Policy::Concurrency(1))]).unwrap();
    let (resource, inside) = (engine.resource("r"), std::sync::Mutex::new(0));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..500 {
                    let _entry = resource.wait_blocking().unwrap();
                    let mut passes = inside.try_lock().unwrap();
                    *passes += 1;
                }
            });
        }
    });
    assert_eq!((inside.into_inner().unwrap(), queued(&engine)), (2_000, 0));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_for_its_own_quota_holds_up_nobody_else() {
    let (pace, once) = (
        Rule::new("r", Pace::per_second(100)),
        Rule::new("r", Rate::per_day(1)),
    );
    let pairs = [
        [pace.clone(), once.clone().for_origin("a")],
        [pace.clone(), once.clone().when("origin", ["a"])],
        [
            pace.clone().per("tenant"),
            once.clone().per("tenant").for_each_origin(),
        ],
        [pace.per("tenant"), once.for_each_origin()],
    ];
    for rules in pairs {
        let engine = engine(rules);
        let call = |origin| {
            start(
                &engine,
                engine
                    .call("r")
                    .origin(origin)
                    .keys(&[("tenant", "t")])
                    .patient(),
            )
        };
        let starts = join_all(["a", "a", "b", "c"].map(call)).await;
        assert_eq!(
            starts,
            [0, 86_460_000, 10, 20].map(Some),
            "{:?}",
            engine.rules()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_under_two_busy_paces_is_not_starved() {
    let engine = engine([
        Rule::new("r", Pace::per_second(7)).per("route"),
        Rule::new("r", Pace::per_second(2)).per("user"),
    ]);
    let (route, user) = ([("route", "x")], [("user", "ann")]);
    let both = [route[0], user[0]];
    let calls = [&route[..], &user, &both]
        .into_iter()
        .chain([&route[..], &user].repeat(50));
    let starts =
        join_all(calls.map(|keys| start(&engine, engine.call("r").keys(keys).patient()))).await;
    assert!(starts[2].unwrap() < 1_000, "{:?}", starts[2]);
}

#[tokio::test(start_paused = true)]
async fn a_place_that_was_taken_under_a_shadow_wakes_those_who_wait_for_it() {
    let rule = Rule::new("r", Policy::Concurrency(1));
    let engine = engine([rule.clone().shadow()]);
    let entry = engine.enter("r").unwrap();
    engine.set_rules([rule]).unwrap();
    let end = async {
        sleep(ms(5)).await;
        entry.finish();
    };
    let call = engine.call("r").patient().within(ms(900));
    assert_eq!(tokio::join!(start(&engine, call), end).0, Some(5));
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_their_turn_hold_no_place_and_keep_their_order() {
    let engine = engine([
        Rule::new("r", Pace::per_second(10)),
        Rule::new("r", Policy::Concurrency(1)),
    ]);
    engine.enter("r").unwrap().finish();
    let calls = [engine.call("r").patient(), engine.call("r")];
    assert_eq!(
        join_all(calls.map(|call| start(&engine, call))).await,
        [Some(100), Some(200)]
    );
}

#[tokio::test(start_paused = true)]
async fn calls_that_do_not_wait_cannot_starve_one_that_does() {
    let policies: [Policy; 2] = [
        Rate::per_second(5).with_burst(5).into(),
        Rate::per_second(5).into(),
    ];
    for policy in policies {
        let engine = engine([Rule::new("r", policy)]);
        engine.call("r").weighing(3).enter().unwrap().finish();
        let stream = async {
            for _ in 0..100 {
                sleep(ms(99)).await;
                drop(engine.enter("r"));
            }
        };
        let (heavy, ()) = tokio::join!(
            start(&engine, engine.call("r").patient().weighing(5)),
            stream
        );
        assert!(heavy.unwrap() <= SECOND, "{heavy:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn many_futures_that_are_not_polled_are_passed_in_linear_time() {
    let engine = engine([Rule::new("r", Pace::per_second(10))]);
    engine.enter("r").unwrap().finish();
    let call = || Box::pin(start(&engine, engine.call("r").patient()));
    let mut forgotten: Vec<_> = (0..100).map(|_| call()).collect();
    assert!(
        forgotten
            .iter_mut()
            .all(|call| call.now_or_never().is_none())
    );
    assert!(call().await.unwrap() < 21_000);
}
