//! However a request ends, its place is released and its outcome recorded once.

use std::{
    future::{Ready, pending, ready},
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use axum::body::{Body, Bytes};
use futures_util::{FutureExt, stream};
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use leapstat_std::{
    Metric, Policy, Rule,
    middleware::{LimitLayer, ResponseBody},
};
use tower::{Layer, Service, ServiceExt, service_fn};

use crate::{ABANDONED, Calls, FAILED, GOOD, RUNNING, Rig, get};

type Answer = io::Result<Response<Body>>;

fn rig() -> (Rig, LimitLayer) {
    let rig = Rig::new([Rule::new("/a", Policy::Concurrency(1))]);
    let layer = LimitLayer::inbound(&rig);
    (rig, layer)
}

#[track_caller]
fn assert_ended(rig: &Rig, calls: Calls) {
    assert_eq!(rig.calls("/a"), calls);
    rig.enter("/a").expect("the place is free").abandon();
}

/// The body of `response`, once it has come through `layer`.
fn body_of(layer: &LimitLayer, response: Response<Body>) -> ResponseBody<Body> {
    let response = std::cell::Cell::new(Some(response));
    let service = service_fn(|_| ready(Answer::Ok(response.take().unwrap())));
    let answer = layer.layer(service).oneshot(get("/a")).now_or_never();
    answer.unwrap().unwrap().into_body()
}

fn with_status(status: u16, body: Body) -> Response<Body> {
    Response::builder().status(status).body(body).unwrap()
}

fn streamed(frames: Vec<io::Result<Frame<Bytes>>>) -> Body {
    Body::new(StreamBody::new(stream::iter(frames)))
}

fn data() -> io::Result<Frame<Bytes>> {
    Ok(Frame::data("data".into()))
}

fn grpc_stream(status: &str) -> Response<Body> {
    let trailers =
        HeaderMap::from_iter([("grpc-status".parse().unwrap(), status.parse().unwrap())]);
    let response = Response::builder().header("content-type", "application/grpc");
    let body = streamed(vec![data(), Ok(Frame::trailers(trailers))]);
    response.body(body).unwrap()
}

#[test]
fn dropping_the_future_abandons_the_call() {
    for polls in 0..2 {
        let (rig, layer) = rig();
        let mut service = layer.layer(service_fn(|_| pending::<Answer>()));
        let mut future = Box::pin(service.call(get("/a")));
        for _ in 0..polls {
            assert!(future.as_mut().now_or_never().is_none());
        }
        assert_eq!(rig.calls("/a"), RUNNING);
        drop(future);
        assert_ended(&rig, ABANDONED);
    }
}

#[test]
fn an_inner_error_fails_the_call_and_is_passed_on() {
    let (rig, layer) = rig();
    let broken = service_fn(|_| ready(Answer::Err(io::Error::other("broken"))));
    let mut future = Box::pin(layer.layer(broken).call(get("/a")));
    let error = future.as_mut().now_or_never().unwrap().unwrap_err();
    assert_eq!(error.to_string(), "broken");
    assert_ended(&rig, FAILED);
}

#[test]
fn a_panic_in_call_fails_the_call() {
    let (rig, layer) = rig();
    let mut service = layer.layer(service_fn(|_| -> Ready<Answer> { panic!("in call") }));
    catch_unwind(AssertUnwindSafe(|| service.call(get("/a")))).unwrap_err();
    assert_ended(&rig, FAILED);
}

#[test]
fn a_panic_in_the_future_fails_the_call_even_if_it_is_caught_first() {
    let (rig, layer) = rig();
    let mut service = layer.layer(service_fn(async |_| -> Answer { panic!("in the future") }));
    let mut future = Box::pin(service.call(get("/a")));
    catch_unwind(AssertUnwindSafe(|| future.as_mut().now_or_never())).unwrap_err();
    drop(future);
    assert_ended(&rig, FAILED);
}

#[test]
fn a_panic_in_the_body_fails_the_call() {
    let (rig, layer) = rig();
    let chunks = stream::repeat_with(|| -> io::Result<Bytes> { panic!("in the body") });
    let mut body = body_of(&layer, Response::new(Body::from_stream(chunks)));
    catch_unwind(AssertUnwindSafe(|| body.frame().now_or_never())).unwrap_err();
    drop(body);
    assert_ended(&rig, FAILED);
}

#[tokio::test]
async fn a_stream_holds_its_place_and_is_timed_to_its_end() {
    let (rig, layer) = rig();
    let mut body = body_of(&layer, Response::new(streamed(vec![data(), data()])));
    for _ in 0..2 {
        body.frame().await.unwrap().unwrap();
        rig.advance_ms(5);
        assert!(rig.enter("/a").is_err());
    }
    assert!(body.frame().await.is_none());
    assert_eq!(rig.count("/a", Metric::ResponseTime), 10_000);
    assert_ended(&rig, GOOD);
}

#[tokio::test]
async fn a_whole_body_ends_the_call_with_its_only_frame() {
    let (rig, layer) = rig();
    let mut body = body_of(&layer, Response::new(Body::from("whole")));
    assert_eq!(http_body::Body::size_hint(&body).exact(), Some(5));
    body.frame().await.unwrap().unwrap();
    assert_ended(&rig, GOOD);
}

#[tokio::test]
async fn an_error_in_the_body_fails_the_call() {
    let (rig, layer) = rig();
    let frames = vec![data(), Err(io::Error::other("cut off"))];
    let body = body_of(&layer, Response::new(streamed(frames)));
    body.collect().await.unwrap_err();
    assert_ended(&rig, FAILED);
}

#[tokio::test]
async fn the_status_decides_whether_or_not_the_body_is_read() {
    for is_read in [false, true] {
        for (status, calls) in [(200, GOOD), (404, GOOD), (500, FAILED)] {
            let (rig, layer) = rig();
            let body = body_of(&layer, with_status(status, streamed(vec![data()])));
            if is_read {
                body.collect().await.unwrap();
            } else {
                drop(body);
            }
            assert_ended(&rig, calls);
        }
    }
}

#[test]
fn a_call_can_end_at_its_headers() {
    let (rig, layer) = rig();
    let _unread = body_of(&layer.end_at_headers(), grpc_stream("13"));
    assert_ended(&rig, GOOD);
}

#[tokio::test]
async fn a_grpc_call_is_judged_by_its_trailers() {
    for (status, calls) in [("0", GOOD), ("5", GOOD), ("13", FAILED), ("x", FAILED)] {
        let (rig, layer) = rig();
        let body = body_of(&layer, grpc_stream(status));
        let collected = body.collect().await.unwrap();
        assert_eq!(collected.trailers().unwrap()["grpc-status"], status);
        assert_ended(&rig, calls);
    }
}

#[tokio::test]
async fn a_grpc_call_that_is_dropped_before_its_trailers_is_abandoned() {
    let (rig, layer) = rig();
    let mut body = body_of(&layer, grpc_stream("0"));
    body.frame().await.unwrap().unwrap();
    drop(body);
    assert_ended(&rig, ABANDONED);
}

#[tokio::test]
async fn what_counts_as_an_error_can_be_chosen() {
    for (response, calls) in [
        (with_status(429, Body::empty()), FAILED),
        (with_status(500, Body::empty()), GOOD),
        (grpc_stream("5"), FAILED),
        (grpc_stream("13"), GOOD),
    ] {
        let (rig, layer) = rig();
        let layer = layer
            .fail_on_response(|response| response.status == 429)
            .fail_on_grpc_status(|code| code == 5);
        body_of(&layer, response).collect().await.unwrap();
        assert_ended(&rig, calls);
    }
}
