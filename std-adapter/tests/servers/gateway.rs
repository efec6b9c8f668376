//! A gateway that learns what a call has cost only when its streamed answer ends.

use std::convert::Infallible;

use axum::{Extension, Router, body::Body, extract::Path, routing};
use futures_util::{StreamExt, future::join_all, stream};
use http::Response;
use leapstat_std::middleware::{LimitLayer, QuotaHeaders, Settlement};
use tokio::sync::mpsc;
use tower::ServiceExt;

use crate::{
    FAILED, GOOD, RUNNING, Rig, get, get_with,
    loopback::{serve, start_request},
    read,
};

const TOKENS: u32 = 10_000;
const CALLS: u32 = 2_000;
const IN_FLIGHT: u32 = 8;

fn gateway() -> Rig {
    Rig::reading(
        "[[rule]]
        name = 'calls'
        inbound = true
        per = 'method'
        counts = 'calls'
        rate = '2,000 a minute'

        [[rule]]
        name = 'tokens'
        inbound = true
        per = 'method'
        rate = '10,000 a minute'",
    )
}

/// The calls and the tokens that have been charged.
fn charged(rig: &Rig) -> [u32; 2] {
    let quotas = rig.call("/a").inbound().keys(&[("method", "GET")]).quotas();
    [0, 1].map(|rule| quotas[rule].limit() - quotas[rule].remaining())
}

fn estimating(rig: &Rig) -> LimitLayer {
    LimitLayer::axum(rig).estimate(|request| {
        let estimate = request.headers.get("x-estimate");
        estimate.map_or(1, |it| it.to_str().unwrap().parse().unwrap())
    })
}

/// Streams a byte for each token, and settles after the last.
async fn complete(Path(tokens): Path<u32>, Extension(settlement): Extension<Settlement>) -> Body {
    let words = stream::iter([
        "a".repeat(tokens as usize / 2),
        "b".repeat(tokens.div_ceil(2) as usize),
    ]);
    let end = stream::once(async move {
        settlement.settle(tokens);
        String::new()
    });
    Body::from_stream(words.chain(end).map(Ok::<_, Infallible>))
}

/// Keeps calls in flight until all are refused. `call` gives one's estimate and its true tokens.
/// Returns the tokens of each that was served.
async fn exhaust(rig: &Rig, mut call: impl FnMut() -> (u32, u32)) -> Vec<u32> {
    let app = Router::new().route("/{tokens}", routing::get(complete));
    let (app, mut served) = (app.layer(estimating(rig)), Vec::new());
    loop {
        let requests = (0..IN_FLIGHT).map(|_| {
            let (estimate, tokens) = call();
            let headers = [("x-estimate", &*estimate.to_string())];
            app.clone()
                .oneshot(get_with(&format!("/{tokens}"), &headers))
        });
        let mut responses = Vec::from_iter(join_all(requests).await.into_iter().flatten());
        responses.retain(|response| response.status() == 200);
        if responses.is_empty() {
            return served;
        }
        for response in responses {
            served.push(read(response).await.body().len() as u32);
        }
    }
}

#[tokio::test]
async fn estimates_that_are_40_times_too_high_use_95_percent_of_the_tokens() {
    let (rig, mut random) = (gateway(), fastrand::Rng::with_seed(1));
    let call = || {
        let tokens = random.u32(5..=12);
        (tokens * 40, tokens)
    };
    let served = exhaust(&rig, call).await;

    let used: u32 = served.iter().sum();
    assert!((TOKENS * 95 / 100..=TOKENS).contains(&used), "{used}");
    assert_eq!(charged(&rig), [served.len() as u32, used]);
}

#[tokio::test]
async fn estimates_that_are_60_times_too_low_exceed_the_tokens_only_by_the_calls_in_flight() {
    let (rig, mut random) = (gateway(), fastrand::Rng::with_seed(2));
    let mut call = || {
        let estimate = random.u32(1..=10);
        (estimate, estimate * 60)
    };
    // What one minute takes too much, the next repays.
    let mut used = 0;
    for minutes in 1..=3 {
        let served = exhaust(&rig, &mut call).await;
        used += served.iter().sum::<u32>();
        let last_in_flight: u32 = served.iter().rev().take(IN_FLIGHT as usize).sum();
        let allowed = minutes * TOKENS;
        assert!(
            (allowed - 10 * minutes..allowed + last_in_flight).contains(&used),
            "{used}"
        );
        rig.advance_ms(60_000);
    }
}

#[tokio::test]
async fn cheap_calls_meet_the_limit_on_calls_and_those_refused_spend_no_tokens() {
    let rig = gateway();
    assert_eq!(exhaust(&rig, || (40, 1)).await.len() as u32, CALLS);
    assert_eq!(charged(&rig), [CALLS, CALLS]);
}

/// Its handler hands the settlement over, as if to a task, and answers with `body`.
fn handing_over(layer: LimitLayer, body: fn() -> Body) -> (Router, mpsc::Receiver<Settlement>) {
    let (sender, settlements) = mpsc::channel(1);
    let handler = async move |Extension(settlement): Extension<Settlement>| {
        sender.send(settlement).await.unwrap();
        body()
    };
    let app = Router::new().route("/a", routing::get(handler));
    (app.layer(layer), settlements)
}

#[tokio::test]
async fn a_client_that_hangs_up_is_still_charged_by_the_task_that_served_it() {
    let rig = gateway();
    let (sender, mut tasks) = mpsc::channel(1);
    let handler = async move |Extension(settlement): Extension<Settlement>| {
        let (words, mut receiver) = mpsc::channel::<Result<&str, Infallible>>(1);
        sender.send((words, settlement)).await.unwrap();
        Body::from_stream(stream::poll_fn(move |cx| receiver.poll_recv(cx)))
    };
    let app = Router::new().route("/a", routing::get(handler));
    let connection = start_request(serve(app.layer(estimating(&rig))).await).await;
    let (words, settlement) = tasks.recv().await.unwrap();

    drop(connection);
    while words.send(Ok("word")).await.is_ok() {}
    settlement.settle(6_000);
    assert_eq!(charged(&rig), [1, 6_000]);
    rig.until_running("/a", 0).await;
}

#[tokio::test]
async fn a_call_lasts_until_it_is_settled_or_cannot_be() {
    for ends_at_headers in [false, true] {
        for (settled, tokens) in [(Some(7), 7), (None, 1)] {
            let rig = gateway();
            let layer = estimating(&rig);
            let layer = if ends_at_headers {
                layer.end_at_headers()
            } else {
                layer
            };
            let (app, mut settlements) = handing_over(layer, || "all".into());
            read(app.oneshot(get("/a")).await.unwrap()).await;
            assert_eq!(rig.calls("/a"), RUNNING);

            let kept = settlements.recv().await.filter(|_| settled.is_some());
            if let Some((settlement, tokens)) = kept.as_ref().zip(settled) {
                settlement.settle(tokens);
                settlement.settle(9_999);
            }
            assert_eq!((rig.calls("/a"), charged(&rig)), (GOOD, [1, tokens]));
        }
    }
}

#[tokio::test]
async fn a_settlement_counts_at_once_and_the_body_still_decides_the_ending() {
    let rig = gateway();
    let broken = || Body::from_stream(stream::iter([Err::<&str, _>("broken")]));
    let (app, mut settlements) = handing_over(estimating(&rig), broken);
    let response: Response<Body> = app.oneshot(get("/a")).await.unwrap();

    settlements.recv().await.unwrap().settle(3_000);
    assert_eq!((rig.calls("/a"), charged(&rig)), (RUNNING, [1, 3_000]));
    let mut words = response.into_body().into_data_stream();
    words.next().await.unwrap().unwrap_err();
    assert_eq!((rig.calls("/a"), charged(&rig)), (FAILED, [1, 3_000]));
}

#[tokio::test]
async fn the_headers_show_what_the_handler_has_settled_and_a_skipped_one_can_settle_too() {
    let rig = gateway();
    let layer = estimating(&rig)
        .quota_headers(QuotaHeaders::Draft11)
        .skip(|request| request.uri.query().is_some());
    let handler = async |Extension(settlement): Extension<Settlement>| {
        settlement.settle(6_000);
        "done"
    };
    let app = Router::new()
        .route("/a", routing::get(handler))
        .layer(layer);
    let skipped = app.clone().oneshot(get("/a?free")).await.unwrap();
    assert_eq!(skipped.status(), 200);
    assert_eq!(
        app.oneshot(get("/a")).await.unwrap().headers()["ratelimit"],
        r#""calls";r=1999;t=60, "tokens";r=4000;t=60"#
    );
}
