//! An adaptive limit against a backend that serves 10 at once and turns the rest away, on Tokio's paused timer.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use axum::body::Body;
use http::{Extensions, StatusCode};
use leapstat_std::{
    Duration, Rule,
    middleware::{LimitLayer, LimitMiddleware},
    rules::Adaptive,
};
use reqwest_middleware::{Middleware, Next};
use tokio::{sync::Semaphore, task::JoinSet, time::sleep};
use tower::{Layer, ServiceExt, service_fn};

use crate::{
    API,
    paused::{engine, ms},
    plain_client,
};

struct Crowded {
    refusal: StatusCode,
    workers: Semaphore,
    served: AtomicU32,
    bounced: AtomicU32,
}

impl Crowded {
    fn new(refusal: StatusCode) -> Arc<Self> {
        let (served, bounced) = Default::default();
        Arc::new(Self {
            refusal,
            workers: Semaphore::new(10),
            served,
            bounced,
        })
    }

    async fn answer<B: Default>(&self) -> http::Response<B> {
        let (worker, mut response) = (
            self.workers.try_acquire(),
            http::Response::new(B::default()),
        );
        let (count, time, status) = match worker {
            Ok(_) => (&self.served, 50, StatusCode::OK),
            Err(_) => (&self.bounced, 1, self.refusal),
        };
        count.fetch_add(1, Relaxed);
        sleep(ms(time)).await;
        *response.status_mut() = status;
        response
    }

    /// Offers five times the 4,000 calls that it can serve in 20 s.
    async fn assert_well_used<F: Future<Output = ()> + Send + 'static>(
        &self,
        call: impl Fn() -> F,
    ) {
        let mut calls = JoinSet::new();
        for _ in 0..20_000 {
            calls.spawn(call());
            sleep(ms(1)).await;
        }
        let [served, bounced] = [&self.served, &self.bounced].map(|count| count.load(Relaxed));
        assert!(
            served >= 3_600 && bounced * 4 < served,
            "{served} served, {bounced} bounced"
        );
    }
}

#[async_trait::async_trait]
impl Middleware for Crowded {
    async fn handle(
        &self,
        _: reqwest::Request,
        _: &mut Extensions,
        _: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        Ok(self.answer::<&str>().await.into())
    }
}

const REFUSALS: [StatusCode; 2] = [
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::SERVICE_UNAVAILABLE,
];

#[tokio::test(start_paused = true)]
async fn reqwest_sends_what_the_backend_takes() {
    for (refusal, max_wait) in REFUSALS.into_iter().zip([Duration::ZERO, Duration::SECOND]) {
        let (engine, backend) = (
            engine([Rule::new(API, Adaptive::new())]),
            Crowded::new(refusal),
        );
        let client = plain_client()
            .with(LimitMiddleware::new(&engine, API).max_wait(max_wait))
            .with_arc(backend.clone())
            .build();
        let call = || {
            let request = client.get("http://a.test/").send();
            async { drop(request.await) }
        };
        backend.assert_well_used(call).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_outbound_layer_sends_what_the_backend_takes() {
    for refusal in REFUSALS {
        let (engine, backend) = (
            engine([Rule::new(API, Adaptive::new())]),
            Crowded::new(refusal),
        );
        let shared = backend.clone();
        let service = LimitLayer::outbound(&engine, API).layer(service_fn(move |_| {
            let backend = shared.clone();
            async move { Ok::<_, Infallible>(backend.answer::<Body>().await) }
        }));
        let call = || {
            let request = service.clone().oneshot(http::Request::new(Body::empty()));
            async { drop(request.await) }
        };
        backend.assert_well_used(call).await;
    }
}
