//! The console's responses, and the headers that confine them.

use std::fmt::Display;

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use serde::Serialize;

/// The page runs only its own script, reaches only its own origin, cannot turn text into markup, and
/// cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(super) struct Content {
    pub(super) kind: &'static str,
    pub(super) bytes: Bytes,
}

impl Content {
    pub(super) fn json(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("the keys of all maps are text");
        Self {
            kind: "application/json",
            bytes: json.into(),
        }
    }
}

/// Why a request has changed nothing.
#[derive(Debug, Serialize)]
pub(super) struct Fault {
    #[serde(skip)]
    status: StatusCode,
    pub(super) error: String,
    /// In the text of an edit, from 1.
    line: Option<usize>,
}

impl Fault {
    pub(super) fn new(status: StatusCode, error: impl Display) -> Self {
        Self {
            status,
            error: error.to_string(),
            line: None,
        }
    }

    pub(super) fn bad_input(error: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub(super) fn at_line(self, line: Option<usize>) -> Self {
        Self { line, ..self }
    }
}

pub(super) fn finish(result: Result<Content, Fault>) -> Response<Full<Bytes>> {
    let status = result
        .as_ref()
        .map_or_else(|fault| fault.status, |_| StatusCode::OK);
    let content = result.unwrap_or_else(|fault| Content::json(&fault));
    let mut response = Response::new(Full::new(content.bytes));
    *response.status_mut() = status;
    let challenge =
        (status == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, "Bearer"));
    let headers = [
        (header::CONTENT_TYPE, content.kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (
            header::HeaderName::from_static("cross-origin-resource-policy"),
            "same-origin",
        ),
    ];
    for (name, value) in headers.into_iter().chain(challenge) {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}
