//! What becomes of guarded work.

use std::{future::pending, panic::AssertUnwindSafe};

use futures_util::FutureExt;
use leapstat_std::{
    BreakerPolicy, BreakerState, CallError, Engine, Metric, Ratio, Rule, Statistics,
};
use tokio::time::{sleep, timeout};

use crate::paused::{engine, ms};

/// The calls that have succeeded and failed.
fn results(engine: &Engine) -> (u64, u64) {
    let minute = engine.resource("r").stats().minute(engine.now());
    let failed = minute.get(Metric::Exception);
    (minute.get(Metric::Success) - failed, failed)
}

fn breaker(engine: &Engine) -> BreakerState {
    engine.resource("r").stats().breakers().next().unwrap().1
}

fn hung() -> impl Future<Output = Result<(), ()>> {
    pending()
}

#[tokio::test(start_paused = true)]
async fn an_error_is_a_failure_unless_the_user_says_otherwise() {
    let engine = engine([]);
    assert_eq!(
        engine.call("r").run_async(async { Ok::<_, u16>(7) }).await,
        Ok(7)
    );
    assert_eq!(
        engine.call("r").run(|| Err::<(), _>(500)),
        Err(CallError::Failed(500))
    );
    assert_eq!(results(&engine), (1, 1));

    let call = || {
        engine
            .call("r")
            .fail_if(|result| matches!(result, Ok(500) | Err(500)))
    };
    assert_eq!(call().run(|| Err(404)), Err(CallError::Failed(404)));
    assert_eq!(
        call().timeout(ms(1)).run_async(async { Ok(500) }).await,
        Ok(500)
    );
    assert_eq!(results(&engine), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_time_limit_is_a_failure_and_keeps_a_probe_from_closing_its_breaker() {
    let engine = engine([Rule::new(
        "r",
        BreakerPolicy::error_count(0).with_min_calls(1),
    )]);
    let call = || engine.call("r").timeout(ms(50)).run_async(hung());
    assert_eq!(call().await, Err(CallError::TimedOut));
    assert!(matches!(call().await, Err(CallError::Refused(_))));
    sleep(ms(10_000)).await;
    assert_eq!(call().await, Err(CallError::TimedOut));
    assert_eq!(
        (breaker(&engine), results(&engine)),
        (BreakerState::Open, (0, 2))
    );
}

#[test]
fn a_closure_that_overruns_its_time_limit_is_a_failure() {
    let clock = std::sync::Arc::new(leapstat_std::ManualClock::new());
    let engine = Engine::builder().clock(clock.clone()).build();
    for millis in [50, 51] {
        let work = || {
            clock.advance(ms(millis).into());
            Ok::<_, ()>(millis)
        };
        assert_eq!(engine.call("r").timeout(ms(50)).run(work), Ok(millis));
    }
    assert_eq!(results(&engine), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_future_is_no_success_and_can_be_slow() {
    let engine = engine([Rule::new(
        "r",
        BreakerPolicy::slow_ratio(Ratio::percent(50), ms(100).into()),
    )]);
    for (patience, state) in [(100, BreakerState::Closed), (101, BreakerState::Open)] {
        for _ in 0..5 {
            assert!(
                timeout(ms(patience), engine.call("r").run_async(hung()))
                    .await
                    .is_err()
            );
        }
        assert_eq!((breaker(&engine), results(&engine)), (state, (0, 0)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_a_failure() {
    let engine = engine([]);
    let work = async {
        if true {
            panic!("on purpose")
        } else {
            Ok::<(), ()>(())
        }
    };
    assert!(
        AssertUnwindSafe(engine.call("r").run_async(work))
            .catch_unwind()
            .await
            .is_err()
    );
    assert_eq!(results(&engine), (0, 1));
}

#[tokio::test]
async fn a_guarded_future_can_be_spawned() {
    let engine = engine([]);
    let call = async move {
        engine
            .call("r")
            .timeout(ms(9_000))
            .run_async(async { Ok::<_, ()>(1) })
            .await
    };
    assert_eq!(tokio::spawn(call).await.unwrap(), Ok(1));
}
