//! A gateway that meters calls, input tokens and output tokens while it streams.

use std::convert::Infallible;

use axum::{Extension, Router, body::Body, routing};
use futures_util::{future::join_all, stream};
use http::StatusCode;
use http_body_util::BodyExt;
use leapstat_std::middleware::{LimitLayer, Settlement};
use tower::ServiceExt;

use crate::{Rig, get, read};

const CHUNK: u32 = 50;
const OUTPUT: u32 = 100_000;

fn gateway() -> (Rig, Router) {
    let rig = Rig::reading(
        "[[rule]]
        inbound = true
        rate = '60 a minute'

        [[rule]]
        inbound = true
        counts = 'amount:input_tokens'
        rate = '50,000 a minute'

        [[rule]]
        inbound = true
        counts = 'amount:output_tokens'
        rate = '100,000 a minute'",
    );
    let layer = LimitLayer::axum(&rig)
        .amount("input_tokens", |_| 1_000)
        .amount("output_tokens", |_| 400);
    let app = Router::new()
        .route("/chat", routing::get(chat))
        .route("/broken", routing::get(async || StatusCode::BAD_GATEWAY));
    (rig, app.layer(layer))
}

/// Streams a byte for each token, until the quota is gone.
async fn chat(Extension(settlement): Extension<Settlement>) -> Body {
    settlement.settle_amount("input_tokens", 700);
    Body::from_stream(stream::unfold(Some(settlement), async |settlement| {
        let settlement = settlement?;
        tokio::task::yield_now().await;
        let goes_on = settlement.add("output_tokens", CHUNK).is_ok();
        let chunk = Ok::<_, Infallible>("x".repeat(CHUNK as usize));
        Some((chunk, goes_on.then_some(settlement)))
    }))
}

fn charged(rig: &Rig) -> Vec<u32> {
    let quotas = rig.call("/chat").inbound().quotas();
    quotas
        .iter()
        .map(|it| it.limit() - it.remaining())
        .collect()
}

#[tokio::test]
async fn a_client_that_hangs_up_pays_for_what_it_has_read() {
    for chunks in [1, 100] {
        let (rig, app) = gateway();
        let mut body = app.oneshot(get("/chat")).await.unwrap().into_body();
        for _ in 0..chunks {
            body.frame().await.unwrap().unwrap();
        }
        drop(body);
        assert_eq!(charged(&rig), [1, 700, chunks * CHUNK]);
    }
}

#[tokio::test]
async fn an_error_costs_a_call_and_no_tokens() {
    let (rig, app) = gateway();
    for path in ["/broken", "/missing"] {
        read(app.clone().oneshot(get(path)).await.unwrap()).await;
    }
    assert_eq!(charged(&rig), [2, 0, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn forty_parallel_streams_overshoot_by_at_most_a_chunk_each() {
    let (rig, app) = gateway();
    let responses = join_all((0..40).map(|_| app.clone().oneshot(get("/chat")))).await;
    let streams = responses
        .into_iter()
        .map(|it| tokio::spawn(read(it.unwrap())));
    let lengths = join_all(streams)
        .await
        .into_iter()
        .map(|it| it.unwrap().body().len());
    let sent = lengths.sum::<usize>() as u32;
    assert!((OUTPUT..=OUTPUT + 40 * CHUNK).contains(&sent), "{sent}");
    assert_eq!(charged(&rig), [40, 40 * 700, OUTPUT]);
    assert!(
        !app.oneshot(get("/chat"))
            .await
            .unwrap()
            .status()
            .is_success()
    );
}
