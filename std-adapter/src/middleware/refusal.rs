//! The usual response to a refused request.

use std::fmt::{Display, Write};

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
    request,
};
use leapstat::{
    Duration, Reason, Refusal,
    limit::{self, Retry},
};

use super::{grpc, quota_headers::escaped};

/// Whether the client has asked for too much, or the server cannot cope.
#[derive(Clone, Copy)]
pub(super) enum Blame {
    Client,
    Server,
    /// The request is not allowed.
    Nobody,
    /// The request is malformed.
    Request,
}

impl Blame {
    /// `is_own` says whether the limit that refused is the client's own.
    pub(super) fn of(refusal: Refusal, is_own: impl FnOnce() -> bool) -> Self {
        match Reason::BLAMES[refusal.reason() as usize] {
            limit::Blame::Caller => Self::Client,
            limit::Blame::Owner if is_own() => Self::Client,
            limit::Blame::Owner | limit::Blame::Service => Self::Server,
            limit::Blame::Nobody => Self::Nobody,
        }
    }
}

pub(super) fn response(
    request: &request::Parts,
    refusal: Refusal,
    blame: Blame,
    cause: impl Display,
    rule: Option<&str>,
) -> Response<Bytes> {
    // With room for the usual message, which would otherwise grow three times.
    let mut message = String::with_capacity(96);
    let written = match rule {
        Some(name) => write!(message, "{cause} (rule {})", escaped(name)),
        None => write!(message, "{cause}"),
    };
    written.expect("a string accepts any text");
    match grpc::content_type(&request.headers) {
        Some(content_type) => grpc_response(refusal, blame, message, content_type.clone()),
        None => http_response(refusal, blame, message),
    }
}

fn http_response(refusal: Refusal, blame: Blame, message: String) -> Response<Bytes> {
    let mut response = Response::new((message + "\n").into());
    *response.status_mut() = match blame {
        Blame::Client => StatusCode::TOO_MANY_REQUESTS,
        Blame::Server => StatusCode::SERVICE_UNAVAILABLE,
        Blame::Nobody => StatusCode::FORBIDDEN,
        Blame::Request => StatusCode::BAD_REQUEST,
    };
    let headers = response.headers_mut();
    let text = HeaderValue::from_static("text/plain; charset=utf-8");
    headers.insert(CONTENT_TYPE, text);
    if let Some(seconds) = retry_in(Duration::SECOND, refusal) {
        headers.insert(RETRY_AFTER, seconds.into());
    }
    response
}

/// Has headers alone, which gRPC calls "trailers-only".
fn grpc_response(
    refusal: Refusal,
    blame: Blame,
    message: String,
    content_type: HeaderValue,
) -> Response<Bytes> {
    let code = match blame {
        Blame::Client => grpc::RESOURCE_EXHAUSTED,
        Blame::Server => grpc::UNAVAILABLE,
        Blame::Nobody => grpc::PERMISSION_DENIED,
        Blame::Request => grpc::INVALID_ARGUMENT,
    };
    let message = HeaderValue::try_from(message).expect("a refusal reads as ASCII");
    // Clients read it as a signed 32-bit number, which holds 24 days.
    let millis =
        retry_in(Duration::from_millis(1), refusal).map(|it| i32::try_from(it).unwrap_or(i32::MAX));

    let mut response = Response::new(Bytes::new());
    response.headers_mut().extend([
        (CONTENT_TYPE, content_type),
        (grpc::STATUS, code.into()),
        (grpc::MESSAGE, message),
        (grpc::PUSHBACK, millis.unwrap_or(-1).into()),
    ]);
    response
}

/// Rounded up, so that a client that obeys is not early. `None` if no wait would help.
fn retry_in(unit: Duration, refusal: Refusal) -> Option<u64> {
    let wait = refusal.retry_after().unwrap_or(Duration::SECOND);
    let units = wait.as_micros().div_ceil(unit.as_micros()).max(1);
    (refusal.retry() != Retry::Never).then_some(units)
}
