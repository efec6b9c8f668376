//! Requests wait for their turn, or are refused.

use std::{pin::pin, time};

use futures_util::{FutureExt, future::join_all};
use leapstat_std::{
    BreakerPolicy, Duration, Metric, Pace, Policy, Rate, Reason, Rule, middleware::LimitMiddleware,
};
use reqwest_retry::{RetryTransientMiddleware, policies::ExponentialBackoff};

use crate::{API, Rig, plain_client};

#[tokio::test]
async fn a_request_waits_for_a_rate_or_a_pace() {
    let interval = Duration::from_millis(20);
    for rule in [
        Rule::new(API, Rate::new(1, interval)),
        Rule::new(API, Pace::per_second(50)),
    ] {
        let rig = Rig::new([rule]).await;
        assert_eq!(rig.status("/ok").await, 200);
        let mut second = pin!(rig.status("/ok"));
        assert!(second.as_mut().now_or_never().is_none());
        assert_eq!(rig.count(API, Metric::Pass), 1);

        rig.clock.advance(interval);
        assert_eq!(second.await, 200);
        assert_eq!(rig.count(API, Metric::Block), 0);
    }
}

#[tokio::test]
async fn more_requests_than_places_can_all_be_sent_before_any_is_read() {
    let rig = Rig::new([Rule::new(API, Policy::Concurrency(2))]).await;
    let mut all = pin!(join_all((0..10).map(|_| rig.get("/chunks").send())));
    assert!(all.as_mut().now_or_never().is_none());
    assert_eq!(rig.in_flight(), 2);
    for response in all.await {
        assert_eq!(response.unwrap().text().await.unwrap(), "startstart");
    }
}

#[tokio::test]
async fn a_request_that_would_wait_too_long_is_refused() {
    let rules = [Rule::new(API, Rate::per_second(1))];
    let rig = Rig::with(rules, |it| it.max_wait(time::Duration::from_millis(10))).await;
    rig.status("/ok").await;
    // From then on, it could wait out the rest of the second and its margin.
    let retry = Duration::from_millis(1_022);
    assert_eq!(rig.refusal().await.retry_after(), Some(retry));
}

#[tokio::test]
async fn resource_and_weight_can_be_chosen() {
    let rig = Rig::with([], |limits| {
        limits
            .resource(|request| request.url().query().map(Into::into))
            .weight(|request| request.url().path().len() as u32)
    })
    .await;
    rig.status("/ok?search").await;
    rig.status("/200").await;
    let passes = ["search", API].map(|name| rig.count(name, Metric::Pass));
    assert_eq!(passes, [3, 4]);
}

#[tokio::test]
async fn a_breaker_opens_and_a_good_probe_closes_it() {
    let breaker = BreakerPolicy::error_count(1).with_min_calls(1);
    let rig = Rig::new([Rule::new(API, breaker)]).await;
    assert_eq!(
        [rig.status("/500").await, rig.status("/502").await],
        [500, 502]
    );
    assert_eq!(rig.refusal().await.reason(), Reason::Breaker);

    rig.clock.advance(breaker.open_time());
    assert_eq!(
        [rig.status("/ok").await, rig.status("/ok").await],
        [200, 200]
    );
}

#[tokio::test]
async fn each_retry_counts_and_a_refusal_ends_the_retries() {
    let breaker = BreakerPolicy::error_count(1).with_min_calls(1);
    let mut rig = Rig::new([Rule::new(API, breaker)]).await;
    let retries = ExponentialBackoff::builder()
        .retry_bounds(time::Duration::ZERO, time::Duration::ZERO)
        .build_with_max_retries(10);
    rig.client = plain_client()
        .with(RetryTransientMiddleware::new_with_policy(retries))
        .with(LimitMiddleware::new(&rig.engine, API))
        .build();

    let error = rig.get("/500").send().await.unwrap_err();
    let after_retries = crate::refusal_of(&error).unwrap();
    assert_eq!((rig.api.requests(), rig.count(API, Metric::Block)), (2, 1));
    assert_eq!(rig.refusal().await, after_retries);
}
