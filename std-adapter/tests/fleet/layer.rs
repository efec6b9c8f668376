//! Fleets of any size, through the layer.

use std::convert::Infallible;

use futures_util::future::join_all;
use http::{Request, Response};
use leapstat_std::middleware::{LimitLayer, QuotaHeaders};
use tower::{Layer, ServiceExt, service_fn};

use super::*;

/// A request's status, and what its headers say remains.
async fn send(engine: &Engine, path: &str, tenant: &str) -> (u16, u32) {
    let ok = service_fn(async |_| Ok::<_, Infallible>(Response::new(axum::body::Body::empty())));
    let service = LimitLayer::inbound(engine)
        .quota_headers(QuotaHeaders::XRateLimit)
        .layer(ok);
    let request = Request::get(path)
        .header("x-tenant", tenant)
        .body(())
        .unwrap();
    let response = service.oneshot(request).await.unwrap();
    let remaining = response.headers()["x-ratelimit-remaining"]
        .to_str()
        .unwrap();
    (response.status().as_u16(), remaining.parse().unwrap())
}

/// How many of so many requests pass, which go to random instances.
async fn passed(engines: &[Engine], path: &str, tenant: &str, requests: u32, at_once: bool) -> u32 {
    let mut random = fastrand::Rng::with_seed(requests.into());
    let all = (0..requests).map(|_| send(&engines[random.usize(..engines.len())], path, tenant));
    let mut answers = Vec::new();
    match at_once {
        true => answers = join_all(all).await,
        false => {
            for request in all {
                answers.push(request.await);
            }
        }
    }
    assert!(
        answers
            .iter()
            .all(|(status, _)| [200, 429].contains(status))
    );
    answers.iter().filter(|(status, _)| *status == 200).count() as u32
}

fn rule(path: &str, rate: Rate) -> Rule {
    // So high that any use of the local limit would show.
    Rule::new(path, FleetRate::new(rate, 1_000)).per("header:x-tenant")
}

#[tokio::test]
async fn small_quotas_are_exact_on_3_30_and_100_instances_and_across_a_deploy() {
    let rates = [Rate::per_day, Rate::per_minute]
        .map(|per| [1, 5, 100].map(per))
        .concat();
    let path = |rate: &Rate| format!("/{}/{}", rate.limit(), rate.length());
    let rules = Vec::from_iter(rates.iter().map(|rate| rule(&path(rate), *rate)));
    for instances in [3, 30, 100] {
        let server = RedisServer::start();
        let deploy = || {
            Vec::from_iter((0..instances).map(|_| engine_of(fleet(&server.url()), rules.clone())))
        };
        let (old, new) = (deploy(), deploy());
        for (rate, at_once) in rates.iter().flat_map(|rate| [(rate, false), (rate, true)]) {
            let (limit, path, case) = (
                rate.limit(),
                path(rate),
                format!("{rate:?}, {instances}, {at_once}"),
            );
            let [modest, flooder] = ["modest", "flooder"].map(|name| format!("{name} {at_once}"));
            let most = (limit * 9 / 10).max(1);
            assert_eq!(
                passed(&old, &path, &modest, most, at_once).await,
                most,
                "{case}"
            );

            let first = passed(&old, &path, &flooder, 2 * limit + instances, at_once).await;
            let second = passed(&new, &path, &flooder, instances, at_once).await;
            assert!(
                first * 10 >= limit * 9 && first + second <= limit,
                "{first} and {second}: {case}"
            );
        }
    }
}

#[tokio::test]
async fn headers_are_exact_for_a_key_without_leases() {
    let server = RedisServer::start();
    for rate in [Rate::per_day(20), Rate::per_minute(20).strict()] {
        let engines = [(); 30].map(|()| engine_of(fleet(&server.url()), [rule("/a", rate)]));
        for (sent, engine) in (1..=30).zip(engines.iter().cycle().step_by(7)) {
            let expected = if sent <= 20 {
                (200, 20 - sent)
            } else {
                (429, 0)
            };
            assert_eq!(send(engine, "/a", "ann").await, expected);
        }
    }
}

#[tokio::test]
async fn a_request_that_one_fleet_rule_refuses_spends_nothing_of_another() {
    let server = RedisServer::start();
    let rules = [
        rule("/a", Rate::per_day(20)).named("daily"),
        rule("/a", Rate::per_hour(3)),
    ];
    let engines = [(); 3].map(|()| engine_of(fleet(&server.url()), rules.clone()));
    assert_eq!(passed(&engines, "/a", "ann", 15, true).await, 3);
    engines[1..]
        .iter()
        .for_each(|engine| engine.leave_fleet().unwrap());
    let left = engines[0]
        .rule("daily")
        .quota(&[("header:x-tenant", "ann")]);
    assert_eq!(left.unwrap().remaining(), 17);
}
