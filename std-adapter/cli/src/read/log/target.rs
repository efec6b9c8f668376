//! A request line, and the URL in it.

use memchr::{memchr, memchr2, memrchr};

/// The parts of `/path?query` or `scheme://host/path?query`.
pub(super) struct Target<'a> {
    pub(super) host: &'a str,
    pub(super) path: &'a str,
    pub(super) query: &'a str,
}

impl<'a> Target<'a> {
    pub(super) fn of(target: &'a str) -> Self {
        let before = |at: Option<usize>| target.split_at(at.unwrap_or(target.len()));
        let (place, rest) = before(memchr2(b'?', b'#', target.as_bytes()));
        let query = rest.strip_prefix('?').unwrap_or_default();
        let query = &query[..memchr(b'#', query.as_bytes()).unwrap_or(query.len())];
        let url = (!place.starts_with('/')).then(|| place.split_once("://"));
        let (host, path) = match url.flatten() {
            Some((_, rest)) => rest.find('/').map_or((rest, "/"), |at| rest.split_at(at)),
            None => ("", place.trim_ascii()),
        };
        Self { host, path, query }
    }
}

/// The method and the target, which are empty if the line is not HTTP. HTTP/0.9 has no version.
pub(super) fn request_line(line: &str) -> [&str; 2] {
    let Some(first) = memchr(b' ', line.as_bytes()) else {
        return [""; 2];
    };
    let (method, rest) = (&line[..first], &line[first + 1..]);
    let is_method = || !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase());
    match memrchr(b' ', rest.as_bytes()) {
        Some(last) if rest[last + 1..].starts_with("HTTP/") => [method, rest[..last].trim_ascii()],
        None if rest.starts_with('/') && is_method() => [method, rest],
        _ => [""; 2],
    }
}
