//! Requests that end because a timeout or a client outside the layer drops them.

use std::convert::Infallible;

use axum::body::Body;
use futures_util::future::join_all;
use http::Response;
use leapstat_std::{BreakerPolicy, Engine, Pace, Policy, Ratio, Rule, middleware::LimitLayer};
use tokio::time::{sleep, timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::{
    get, get_with,
    paused::{engine, ms},
    send,
};

/// The status of a request that takes `work` milliseconds, unless it is dropped after `patience`.
async fn status(engine: &Engine, work: u64, patience: u64) -> Option<u16> {
    let backend = service_fn(move |_| async move {
        sleep(ms(work)).await;
        Ok::<_, Infallible>(Response::new(Body::empty()))
    });
    let response = LimitLayer::inbound(engine)
        .layer(backend)
        .oneshot(get("/a"));
    Some(
        timeout(ms(patience), response)
            .await
            .ok()?
            .unwrap()
            .status()
            .as_u16(),
    )
}

fn guarded() -> Engine {
    engine([Rule::new(
        "/a",
        BreakerPolicy::error_ratio(Ratio::percent(50)),
    )])
}

#[tokio::test(start_paused = true)]
async fn a_hung_backend_opens_an_error_breaker_behind_an_outer_timeout() {
    // The good calls outweigh the bad until they leave the window of 10 s.
    for (healthy_calls, most) in [(0, 5), (50, 20)] {
        let (engine, mut statuses) = (guarded(), Vec::new());
        for _ in 0..healthy_calls {
            assert_eq!(status(&engine, 10, 500).await, Some(200));
        }
        for _ in 0..30 {
            statuses.push(status(&engine, 1_000_000, 500).await);
        }
        let timed_out = statuses.iter().take_while(|it| it.is_none()).count();
        assert!(
            timed_out <= most && statuses[timed_out] == Some(503),
            "{statuses:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn callers_who_hang_up_on_a_healthy_backend_open_nothing() {
    let (engine, mut random) = (guarded(), fastrand::Rng::with_seed(1));
    assert_eq!(status(&engine, 300, 10_000).await, Some(200));
    let callers = (0..2_000).map(|number| {
        let (engine, work) = (&engine, random.u64(200..400));
        // Four in five leave early.
        let patience = if number % 5 == 0 {
            10_000
        } else {
            random.u64(1..work)
        };
        async move {
            sleep(ms(20 * number)).await;
            status(engine, work, patience).await
        }
    });
    assert!(
        join_all(callers)
            .await
            .iter()
            .all(|status| *status != Some(503))
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_that_waits_through_a_reload_has_the_keys_that_the_new_rules_add() {
    let pace = Rule::new("/a", Pace::per_second(10));
    let engine = engine([pace.clone()]);
    engine.enter("/a").unwrap().finish();
    let layer = LimitLayer::inbound(&engine);
    let reload = async {
        sleep(ms(10)).await;
        engine
            .set_rules([
                pace,
                Rule::new("/a", Policy::Deny).when("header:x-key", ["banned"]),
            ])
            .unwrap();
    };
    let (response, ()) = tokio::join!(send(&layer, get_with("/a", &[("x-key", "banned")])), reload);
    assert_eq!(response.status(), 403);
}
