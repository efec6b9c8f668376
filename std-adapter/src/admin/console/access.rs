//! Who may use the console: those who send its token, unless another site's page makes them.

use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{AUTHORIZATION, HOST, ORIGIN},
    request,
};
use subtle::ConstantTimeEq;

use super::reply::Fault;

const MIN_TOKEN_CHARS: usize = 16;

/// A token that would not keep a [`Console`](super::Console) safe, or that a browser could not send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the console's token needs at least {MIN_TOKEN_CHARS} characters, all of them visible ASCII; \
     `openssl rand -hex 16` makes one"
)]
#[non_exhaustive]
pub struct TokenError;

pub(super) struct Token(Box<[u8]>);

impl Token {
    pub(super) fn new(text: &str) -> Result<Self, TokenError> {
        let bytes = text.trim().as_bytes();
        let is_good = bytes.len() >= MIN_TOKEN_CHARS && bytes.iter().all(u8::is_ascii_graphic);
        is_good.then(|| Self(bytes.into())).ok_or(TokenError)
    }

    /// It is taken only from a header that a browser never adds by itself, as it would a cookie.
    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Fault> {
        let sent = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        match sent.and_then(|it| it.split_once(' ')) {
            Some((scheme, token))
                if scheme.eq_ignore_ascii_case("bearer")
                    && bool::from(token.trim().as_bytes().ct_eq(&self.0)) =>
            {
                Ok(())
            }
            _ => Err(Fault::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong",
            )),
        }
    }
}

/// Refuses what a browser sends for another origin's page. That page would also need the token, and a
/// CORS layer around the console.
pub(super) fn check_origin(request: &request::Parts) -> Result<(), Fault> {
    let header = |name: &str| request.headers.get(name).map(HeaderValue::as_bytes);
    let is_own = match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, b"same-origin" | b"none"),
        // Browsers send the header above only over HTTPS and to loopback.
        (None, Some(origin)) => {
            let authority = request.uri.authority().map(|it| it.as_str().as_bytes());
            let named = origin
                .strip_prefix(b"http://")
                .or(origin.strip_prefix(b"https://"));
            (named.zip(header(HOST.as_str()).or(authority)))
                .is_some_and(|(named, host)| named.eq_ignore_ascii_case(host))
        }
        (None, None) => true,
    };
    let message =
        "the request comes from another origin, or through a proxy that changes its Host header";
    is_own
        .then_some(())
        .ok_or_else(|| Fault::new(StatusCode::FORBIDDEN, message))
}
