//! The layer and the exporters, on a manual clock, in process and over loopback connections.

mod choices;
mod endings;
mod events;
mod example;
mod gateway;
mod grpc;
mod grpc_faults;
mod keys;
mod loopback;
mod metric_log;
mod mistakes;
#[path = "../waiting/paused.rs"]
mod paused;
mod plans;
mod prometheus;
mod quota_headers;
mod refusals;
mod report;
#[path = "../engine/rig.rs"]
mod rig;
mod rule_counts;
mod streams;
mod timeouts;
mod tls;
mod waiting;

use std::convert::Infallible;

use axum::body::Body;
use http::{Request, Response};
use http_body_util::BodyExt;
use leapstat_std::{Metric, Statistics, middleware::LimitLayer, rules};
use tower::{Layer, ServiceExt, service_fn};

use crate::rig::Rig;

impl Rig {
    fn reading(toml: &str) -> Self {
        Self::new(rules::from_toml(toml).unwrap())
    }

    fn count(&self, resource: &str, metric: Metric) -> u64 {
        self.stats(resource).unwrap().minute(self.now()).get(metric)
    }

    fn calls(&self, resource: &str) -> Calls {
        let snapshot = self.stats(resource).unwrap().snapshot(self.now());
        let (running, failed) = (
            snapshot.in_flight(),
            self.count(resource, Metric::Exception),
        );
        let finished = self.count(resource, Metric::Success);
        Calls {
            running,
            good: finished - failed,
            failed,
            abandoned: self.count(resource, Metric::Pass) - finished - running,
        }
    }

    /// Waits for the other end of a connection to catch up. The limit only keeps a failure from hanging.
    async fn until_running(&self, resource: &str, calls: u64) {
        let in_flight = || {
            self.resource(resource)
                .stats()
                .snapshot(self.now())
                .in_flight()
        };
        let poll = async {
            while in_flight() != calls {
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
        };
        let limit = std::time::Duration::from_secs(60);
        tokio::time::timeout(limit, poll).await.unwrap();
    }

    fn resources(&self) -> Vec<String> {
        let mut names: Vec<String> = self.all_stats().map(|it| it.resource().into()).collect();
        names.sort();
        names
    }
}

/// What has become of the calls that started.
#[derive(Debug, PartialEq, Eq)]
struct Calls {
    running: u64,
    good: u64,
    failed: u64,
    abandoned: u64,
}

const NONE: Calls = Calls {
    running: 0,
    good: 0,
    failed: 0,
    abandoned: 0,
};
const RUNNING: Calls = Calls { running: 1, ..NONE };
const GOOD: Calls = Calls { good: 1, ..NONE };
const FAILED: Calls = Calls { failed: 1, ..NONE };
const ABANDONED: Calls = Calls {
    abandoned: 1,
    ..NONE
};

fn get(path: &str) -> Request<Body> {
    get_with(path, &[])
}

fn get_with(path: &str, headers: &[(&str, &str)]) -> Request<Body> {
    let add = |request: http::request::Builder, &(name, value): &(&str, &str)| {
        request.header(name, value)
    };
    let request = headers.iter().fold(Request::get(path), add);
    request.body(Body::empty()).unwrap()
}

/// The whole response of a service behind `layer` that always answers "ok".
async fn send(layer: &LimitLayer, request: Request<Body>) -> Response<String> {
    let ok = service_fn(async |_| Ok::<_, Infallible>(Response::new(Body::from("ok"))));
    read(layer.layer(ok).oneshot(request).await.unwrap()).await
}

async fn read(response: Response<impl BodyExt<Error: std::fmt::Debug>>) -> Response<String> {
    let (head, body) = response.into_parts();
    let bytes = body.collect().await.unwrap().to_bytes();
    Response::from_parts(head, String::from_utf8(bytes.into()).unwrap())
}

fn from_header(layer: LimitLayer) -> LimitLayer {
    layer.origin(|request| Some(request.headers.get("x-user")?.to_str().ok()?.into()))
}
