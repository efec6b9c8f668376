//! The little of gRPC's protocol that the layer needs.

use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};
use percent_encoding::percent_decode;

pub(super) const STATUS: HeaderName = HeaderName::from_static("grpc-status");
pub(super) const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
/// How long a client should wait before it retries. A negative number says not to.
pub(super) const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");

pub(super) const OK: u32 = 0;
const CANCELLED: u32 = 1;
const UNKNOWN: u32 = 2;
pub(super) const INVALID_ARGUMENT: u32 = 3;
const DEADLINE_EXCEEDED: u32 = 4;
pub(super) const PERMISSION_DENIED: u32 = 7;
pub(super) const RESOURCE_EXHAUSTED: u32 = 8;
const INTERNAL: u32 = 13;
pub(super) const UNAVAILABLE: u32 = 14;
const DATA_LOSS: u32 = 15;

/// `UNIMPLEMENTED` is left out, since any client can bring it about.
pub(super) fn is_server_fault(code: u32) -> bool {
    matches!(
        code,
        UNKNOWN | DEADLINE_EXCEEDED | INTERNAL | UNAVAILABLE | DATA_LOSS
    )
}

/// What a client holds against a server. A client that cancels a call gets no status, so a
/// `CANCELLED` that arrives is the server's doing: tonic sends it for a timeout.
pub(super) fn is_remote_fault(code: u32) -> bool {
    code == CANCELLED || is_server_fault(code)
}

/// How tonic's messages begin when it cannot read a request.
const UNREADABLE: [&str; 8] = [
    "Error decompressing: ",
    "Missing request message.",
    "More than one request message.",
    "Unexpected EOF decoding stream.",
    "error reading a body from connection",
    "failed to decode Protobuf message: ",
    "h2 protocol error: error reading a body from connection",
    "protocol error: received message with ",
];

/// Whether a status says that the request was malformed or cut off.
///
/// gRPC gives that the same codes as a handler's failure, so only the message tells them apart.
pub(super) fn is_unreadable_request(code: u32, headers: &HeaderMap) -> bool {
    let (INTERNAL | UNKNOWN, Some(message)) = (code, headers.get(MESSAGE)) else {
        return false;
    };
    let message = percent_decode(message.as_bytes()).decode_utf8_lossy();
    // A handler may pass on such an error from a call of its own.
    let is_about_a_response = message.contains("while receiving response");
    !is_about_a_response && UNREADABLE.iter().any(|start| message.starts_with(start))
}

/// The content type, if it is one of gRPC's.
pub(super) fn content_type(headers: &HeaderMap) -> Option<&HeaderValue> {
    let is_grpc = |value: &&HeaderValue| value.as_bytes().starts_with(b"application/grpc");
    headers.get(CONTENT_TYPE).filter(is_grpc)
}

/// The status code in trailers, or in the headers of a response that has nothing else.
pub(super) fn status(headers: &HeaderMap) -> Option<u32> {
    let text = headers.get(STATUS)?.to_str().unwrap_or_default();
    Some(text.parse().unwrap_or(UNKNOWN))
}
