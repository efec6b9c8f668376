//! A client against an API that keeps an exact log, on Tokio's paused timer.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use http::Extensions;
use leapstat_std::{
    Rate, Rule,
    middleware::{LimitMiddleware, refusal_of},
};
use reqwest::{Request, Response};
use reqwest_middleware::{ClientWithMiddleware, Middleware, Next, Result};
use tokio::time::{Instant, sleep};

use crate::{
    API,
    paused::{engine, ms},
    plain_client,
};

const URL: &str = "http://a.test/";

/// Stands in for the network and the server, so nothing is sent. It serves 10 in any second.
struct Strict {
    random: Mutex<fastrand::Rng>,
    log: Mutex<Vec<Instant>>,
}

#[async_trait::async_trait]
impl Middleware for Strict {
    async fn handle(&self, _: Request, _: &mut Extensions, _: Next<'_>) -> Result<Response> {
        let jitter = self.random.lock().unwrap().u64(..=20);
        sleep(ms(jitter)).await;
        let (mut log, mut response) = (self.log.lock().unwrap(), http::Response::new(""));
        match log.iter().rev().nth(9) {
            Some(tenth) if tenth.elapsed() < Duration::from_secs(1) => {
                *response.status_mut() = http::StatusCode::TOO_MANY_REQUESTS;
            }
            _ => log.push(Instant::now()),
        }
        Ok(response.into())
    }
}

fn client(rate: Rate, seed: u64) -> (ClientWithMiddleware, Arc<Strict>) {
    let api = Arc::new(Strict {
        random: fastrand::Rng::with_seed(seed).into(),
        log: Mutex::default(),
    });
    let limits = LimitMiddleware::new(&engine([Rule::new(API, rate)]), API);
    (
        plain_client().with(limits).with_arc(api.clone()).build(),
        api,
    )
}

#[tokio::test(start_paused = true)]
async fn it_draws_no_429_and_uses_95_percent_of_the_rate() {
    for (seed, tasks) in [(1, 1), (2, 8), (3, 400)] {
        let (client, api) = client(Rate::per_second(10), seed);
        let task = async |_| {
            for _ in 0..400 / tasks {
                assert_eq!(client.get(URL).send().await.unwrap().status(), 200);
            }
        };
        join_all((0..tasks).map(task)).await;
        let log = api.log.lock().unwrap();
        let rate = 390.0 / (log[390] - log[0]).as_secs_f64();
        assert!(rate >= 9.5, "{rate} with {tasks} tasks");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_waits_no_longer_than_its_timeout_or_a_minute() {
    for (window, timeout, waits) in [
        (30, None, true),
        (86_400, None, false),
        (30, Some(5), false),
        (90, Some(100), true),
    ] {
        let (client, _) = client(Rate::new(1, leapstat_std::Duration::from_secs(window)), 1);
        client.get(URL).send().await.unwrap();
        let (request, start) = (client.get(URL), Instant::now());
        let request = timeout.into_iter().fold(request, |it, seconds| {
            it.timeout(Duration::from_secs(seconds))
        });
        let refusal = request
            .send()
            .await
            .err()
            .map(|error| refusal_of(&error).unwrap());
        assert_eq!(
            (refusal.is_none(), start.elapsed() > Duration::ZERO),
            (waits, waits),
            "{window}"
        );
    }
}
