//! A real reqwest client against a loopback server, on a manual clock.

mod api;
mod crowded;
mod endings;
mod keys;
mod limits;
#[path = "../waiting/paused.rs"]
mod paused;
mod pauses;
mod strict;
mod warnings;

use std::sync::Arc;

use leapstat_std::{
    Duration, Engine, ManualClock, Metric, Refusal, Rule, Statistics,
    middleware::{LimitMiddleware, refusal_of},
};
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, RequestBuilder};

use crate::api::Api;

const API: &str = "api";
/// Other names for loopback.
const HOSTS: [&str; 2] = ["a.test", "b.test"];

struct Rig {
    engine: Engine,
    clock: Arc<ManualClock>,
    api: Api,
    client: ClientWithMiddleware,
}

impl Rig {
    async fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self::with(rules, |limits| limits).await
    }

    /// Its requests are refused rather than wait.
    async fn hasty(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self::with(rules, |limits| limits.max_wait(Duration::ZERO)).await
    }

    async fn with(
        rules: impl IntoIterator<Item = Rule>,
        options: impl FnOnce(LimitMiddleware) -> LimitMiddleware,
    ) -> Self {
        let clock = Arc::new(ManualClock::new());
        let engine = Engine::builder().clock(clock.clone()).build();
        engine.set_rules(rules).unwrap();
        let limits = options(LimitMiddleware::new(&engine, API));
        Self {
            client: plain_client().with(limits).build(),
            api: Api::start().await,
            engine,
            clock,
        }
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(self.api.url(path))
    }

    /// Sends a request, and reads the response to its end.
    async fn status(&self, path: &str) -> u16 {
        let response = self.get(path).send().await.unwrap();
        let status = response.status().as_u16();
        response.bytes().await.unwrap();
        status
    }

    /// Checks that a request is refused, and so never reaches the server.
    async fn refusal(&self) -> Refusal {
        let before = self.api.requests();
        let error = self.get("/ok").send().await.unwrap_err();
        assert_eq!(self.api.requests(), before);
        refusal_of(&error).unwrap()
    }

    fn count(&self, resource: &str, metric: Metric) -> u64 {
        let stats = self.engine.stats(resource).unwrap();
        stats.minute(self.engine.now()).get(metric)
    }

    fn in_flight(&self) -> u64 {
        let stats = self.engine.stats(API).unwrap();
        stats.snapshot(self.engine.now()).in_flight()
    }
}

fn plain_client() -> ClientBuilder {
    let loopback =
        |client: reqwest::ClientBuilder, host| client.resolve(host, ([127, 0, 0, 1], 0).into());
    let client = HOSTS.into_iter().fold(reqwest::Client::builder(), loopback);
    ClientBuilder::new(client.no_proxy().build().unwrap())
}

/// Waits for another task. The limit only keeps a failure from hanging.
async fn until(is_done: impl Fn() -> bool) {
    let poll = async {
        while !is_done() {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    };
    let limit = std::time::Duration::from_secs(60);
    tokio::time::timeout(limit, poll).await.unwrap();
}
