//! A request's keys: those that every request has, and a user's own.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use http::{HeaderMap, HeaderValue, Method, header};
use smallvec::SmallVec;

use crate::{admission::Plan, http_keys};

/// A user's function that finds a name in a request.
pub(super) type NameHook<R> = Arc<dyn Fn(&R) -> Option<Cow<'_, str>> + Send + Sync>;

/// What has not happened for so many requests is taken never to happen.
const MISSES_UNTIL_TOLD: u32 = 100;

/// How often something has not happened, or [`u32::MAX`] once it has. Relaxed: only a warning depends on it.
#[derive(Default)]
pub(super) struct Misses(AtomicU32);

impl Misses {
    /// Returns `true` once, when it seems that there will never be a hit.
    #[inline]
    pub(super) fn note(&self, is_hit: bool) -> bool {
        let count = |misses: u32| match is_hit {
            true => (misses < u32::MAX).then_some(u32::MAX),
            false => (misses < MISSES_UNTIL_TOLD).then(|| misses + 1),
        };
        self.0.fetch_update(Relaxed, Relaxed, count) == Ok(MISSES_UNTIL_TOLD - 1) && !is_hit
    }
}

/// A user's function for one key, and how often it has given nothing.
pub(super) struct Source<R> {
    hook: NameHook<R>,
    misses: Misses,
}

impl<R> Source<R> {
    pub(super) fn new(hook: NameHook<R>) -> Arc<Self> {
        let misses = Misses::default();
        Arc::new(Self { hook, misses })
    }

    /// Calls `on_barren` once, if the function seems never to give a value.
    #[inline]
    pub(super) fn value<'a>(
        &self,
        request: &'a R,
        on_barren: impl FnOnce(),
    ) -> Option<Cow<'a, str>> {
        let value = (self.hook)(request).filter(|value| !value.is_empty());
        if self.misses.note(value.is_some()) {
            on_barren();
        }
        value
    }

    pub(super) fn is_barren(&self) -> bool {
        self.misses.0.load(Relaxed) < u32::MAX
    }
}

/// The functions that a user has given for keys of requests of the type `R`.
pub(super) struct KeySources<R>(Vec<(Box<str>, Arc<Source<R>>)>);

impl<R> KeySources<R> {
    pub(super) const NONE: Self = Self(Vec::new());

    pub(super) fn set(&mut self, name: &str, value: NameHook<R>) {
        self.0.retain(|(own, _)| **own != *name);
        self.0.push((name.into(), Source::new(value)));
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| &**name)
    }

    pub(super) fn source(&self, name: &str) -> Option<&Source<R>> {
        let found = self.0.iter().find(|(own, _)| **own == *name);
        found.map(|(_, source)| &**source)
    }

    /// Lends `work` the keys of `request` that some rule mentions. No other is worked out.
    /// `on_barren` is told of a key whose function [never gives a value](Source::value).
    #[inline]
    pub(super) fn lend<'a, T>(
        &self,
        plan: &Plan,
        request: &'a R,
        head: impl Fn(&'a R) -> Head<'a>,
        on_barren: impl Fn(&str),
        work: impl FnOnce(&[(&str, &str)]) -> T,
    ) -> T {
        let value = |name: &str| match self.source(name) {
            Some(source) => source.value(request, || on_barren(name)),
            None => head(request).value(name),
        };
        let names = &plan.key_names;
        if names.is_empty() {
            return work(&[]);
        }
        let values: SmallVec<[_; 8]> = names.iter().map(|name| value(name)).collect();
        let keys = (names.iter().zip(&values))
            .filter_map(|(name, value)| Some((&**name, value.as_deref()?)));
        work(&keys.collect::<SmallVec<[_; 8]>>())
    }
}

impl<R> Clone for KeySources<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// What every type of request has, as it is sent.
pub(super) struct Head<'a> {
    pub(super) method: &'a Method,
    /// That of its URL. Without one, the `Host` header counts.
    pub(super) host: Option<&'a str>,
    pub(super) path: &'a str,
    pub(super) query: Option<&'a str>,
    pub(super) headers: &'a HeaderMap,
}

impl<'a> Head<'a> {
    /// Bytes that are not text are replaced, so that they cannot make a key go missing.
    fn value(&self, name: &str) -> Option<Cow<'a, str>> {
        match name.split_once(':').unwrap_or((name, "")) {
            ("method", "") => Some(self.method.as_str().into()),
            ("path", "") => Some(http_keys::path(self.path)),
            ("host", "") => self.host().map(Cow::Owned),
            ("header", name) => self.header(name),
            ("query", name) => http_keys::query(self.query?, name),
            ("cookie", name) => self.cookie(name),
            _ => None,
        }
    }

    fn header(&self, name: impl header::AsHeaderName) -> Option<Cow<'a, str>> {
        let lines = self.headers.get_all(name).into_iter();
        http_keys::sole_value(lines.map(|line| String::from_utf8_lossy(line.as_bytes())))
    }

    fn host(&self) -> Option<String> {
        let from_header = || self.header(header::HOST);
        let sent = self.host.map(Cow::Borrowed).or_else(from_header)?;
        Some(http_keys::host(&sent))
    }

    fn cookie(&self, name: &str) -> Option<Cow<'a, str>> {
        let lines = self.headers.get_all(header::COOKIE).into_iter();
        http_keys::cookie(lines.map(HeaderValue::as_bytes), name)
    }
}
