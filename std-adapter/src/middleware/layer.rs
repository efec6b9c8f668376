//! The layer and its options.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use http::{Response, request, response};
use leapstat::{Duration, Refusal};
use tower_layer::Layer;

use super::{
    LimitService, QuotaHeaders, grpc,
    keys::Source,
    origin,
    settings::{Amount, Framework, Settings},
};
use crate::{Engine, rules::Warning};

/// Puts each request through an [`Engine`], and answers those that it refuses.
///
/// The budget is the engine's, so all clones, services and connections share it. If a request passes
/// several layers of one engine, each rule charges it once, in the first layer that has the rule's keys.
///
/// ```
/// use leapstat_std::{Engine, Rate, Rule, middleware::LimitLayer};
///
/// let engine = Engine::with_rules([Rule::new("/search", Rate::per_second(5)).for_each_origin()])?;
/// let layer = LimitLayer::inbound(&engine)
///     .origin(|request| Some(request.headers.get("x-tenant")?.to_str().ok()?.into()))
///     .weight(|request| if request.method == "POST" { 2 } else { 1 });
/// # Ok::<(), leapstat_std::rules::RuleError>(())
/// ```
///
/// | Refused by | HTTP | gRPC |
/// |---|---|---|
/// | an inbound rule without an origin, keys or conditions | 503 | `UNAVAILABLE` |
/// | any other rate or pacing, or an origin's or key's own concurrency limit | 429 | `RESOURCE_EXHAUSTED` |
/// | a rule that denies | 403 | `PERMISSION_DENIED` |
/// | a rule that tests a key for which the request has several values | 400 | `INVALID_ARGUMENT` |
/// | anything else | 503 | `UNAVAILABLE` |
///
/// That response has the [`Refusal`] among its extensions. A request that must wait does so on
/// Tokio's timer.
#[derive(Clone)]
#[must_use]
pub struct LimitLayer(Arc<Settings>);

impl LimitLayer {
    /// For `axum::Router::layer`. The resource is the matched route, such as `/users/{id}`. If a rule
    /// gives its parameters other names, that spelling is used.
    ///
    /// A request without one is treated as by [`inbound`](Self::inbound). The peer address comes
    /// from `into_make_service_with_connect_info::<SocketAddr>`.
    #[cfg(feature = "axum")]
    pub fn axum(engine: &Engine) -> Self {
        use axum::extract::MatchedPath;

        let axum = Framework {
            route: |extensions| extensions.get().map(MatchedPath::as_str),
            peer: origin::axum_peer,
        };
        Self(Arc::new(Settings::new(engine, axum, None)))
    }

    /// For `tonic::transport::Server::layer`, which gives the peer address.
    ///
    /// The resource is the method, such as `/shop.Orders/Place`, if a rule or
    /// [`paths`](Self::paths) names it, and otherwise [`UNMATCHED`](super::UNMATCHED).
    ///
    /// If you accept tokio-rustls streams yourself, the address needs one of tonic's TLS features.
    /// For any other stream, make it a `SocketAddr` extension.
    #[cfg(feature = "tonic")]
    pub fn tonic(engine: &Engine) -> Self {
        let tonic = Framework {
            peer: origin::tonic_peer,
            ..Framework::PLAIN
        };
        Self(Arc::new(Settings::new(engine, tonic, None)))
    }

    /// For any other server, such as hyper's. The peer address is a `SocketAddr` extension.
    ///
    /// The resource is the path or the template, such as `/users/{id}`, that matches the request among
    /// those that the rules and [`paths`](Self::paths) name. Otherwise it is [`UNMATCHED`](super::UNMATCHED).
    pub fn inbound(engine: &Engine) -> Self {
        Self(Arc::new(Settings::new(engine, Framework::PLAIN, None)))
    }

    /// For a client, whose requests count on `resource`. One that is refused is never sent.
    pub fn outbound(engine: &Engine, resource: &str) -> Self {
        let downstream = Some(engine.resource(resource));
        let settings = Settings::new(engine, Framework::PLAIN, downstream);
        Self(Arc::new(settings)).fail_on_grpc_status(grpc::is_remote_fault)
    }

    /// Makes each of these paths or templates a resource, also when no rule names it.
    pub fn paths(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(|settings| {
            let resource = |path: &str| settings.engine.resource(path);
            let resources = paths.into_iter().map(|path| resource(path.as_ref()));
            settings.paths.extend(resources);
        })
    }

    /// Chooses the resource; `None` leaves the default. Keep the names few, whatever clients send.
    pub fn resource(
        self,
        name: impl Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.resource = Some(Arc::new(name)))
    }

    /// Chooses the origin. By default a request has none, and all such requests
    /// [share](crate::Rule::if_missing) one state under a rule for each origin.
    pub fn origin(
        self,
        name: impl Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.origin = Some(Source::new(Arc::new(name))))
    }

    /// Makes the peer's address the origin: `192.0.2.7`, or for IPv6 its network, `2001:db8::/64`.
    ///
    /// A client behind NAT64's `64:ff9b::/96` is named by its IPv4 address.
    /// If the server gives none, the origin is [`UNKNOWN_PEER`](super::UNKNOWN_PEER).
    pub fn origin_from_peer(self) -> Self {
        self.origin_behind_proxies(0)
    }

    /// Makes the client's address the origin, trusting the last `proxies` entries of
    /// `X-Forwarded-For`. Where the first of those is missing or no address, it is the peer's.
    ///
    /// Use it only if every request comes through that many proxies of yours, which each add an
    /// entry. Otherwise clients can choose their origin.
    pub fn origin_behind_proxies(self, proxies: usize) -> Self {
        let peer = self.0.framework.peer;
        self.origin(move |request| Some(origin::name(request, proxies, peer)))
    }

    /// Chooses the value of the key `name`. `value` is called only while a rule mentions it.
    ///
    /// Without this, a request has `method`, `path`, `host`, `header:NAME`, `query:NAME` and
    /// `cookie:NAME`. The host is in lower case without a port, and the path is decoded and resolved.
    ///
    /// A name that comes with several different values has the value [`AMBIGUOUS`](super::AMBIGUOUS), so
    /// such requests share one limit under [`per`](crate::Rule::per). If a rule for their resource tests
    /// that key in a condition or in `limit_by`, they are answered with 400.
    pub fn key(
        self,
        name: &str,
        value: impl Fn(&request::Parts) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.keys.set(name, Arc::new(value)))
    }

    /// Chooses the requests that meet no rule and count nowhere, such as health checks.
    pub fn skip(self, skips: impl Fn(&request::Parts) -> bool + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.skip = Some(Arc::new(skips)))
    }

    /// Tells each client what is left of its quotas when its response is ready, whether its request
    /// has passed or been refused. One that is denied or skipped is told nothing.
    pub fn quota_headers(self, headers: QuotaHeaders) -> Self {
        self.with(|settings| settings.quota_headers = Some(headers))
    }

    /// Gives each request the [amount](crate::CallBuilder::amounts) `name`, with this estimate. The
    /// handler adds to it or settles it through a [`Settlement`](super::Settlement).
    ///
    /// Only the rules that name the amount count it. If the handler says nothing of it, a request with
    /// a status of 400 or more pays nothing, and any other pays the estimate.
    pub fn amount(
        self,
        name: &str,
        estimate: impl Fn(&request::Parts) -> u32 + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| {
            settings.amounts.retain(|amount| *amount.name != *name);
            settings.amounts.push(Amount::new(name, Arc::new(estimate)));
        })
    }

    /// As [`weight`](Self::weight), but at least 1, and the handler can correct it through a
    /// [`Settlement`](super::Settlement). If it does not, a status of 400 or more makes it 1.
    ///
    /// Every plain rate counts the weight. To limit requests and tokens apart, use an
    /// [`amount`](Self::amount).
    pub fn estimate(self, weight: impl Fn(&request::Parts) -> u32 + Send + Sync + 'static) -> Self {
        self.weight(move |request| weight(request).max(1))
            .with(|settings| settings.can_settle = true)
    }

    /// Chooses how many calls a request counts as; 1 by default.
    pub fn weight(self, weight: impl Fn(&request::Parts) -> u32 + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.weight = Some(Arc::new(weight)))
    }

    /// Chooses the requests that are [prioritized](crate::CallBuilder::prioritized).
    pub fn priority(self, has: impl Fn(&request::Parts) -> bool + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.priority = Some(Arc::new(has)))
    }

    /// Refuses a request rather than have it wait longer than this, whatever the rules allow.
    pub fn max_wait(self, max_wait: impl Into<Duration>) -> Self {
        self.with(|settings| settings.max_wait = max_wait.into())
    }

    /// Chooses the responses that count as errors; by default, those with a 5xx status.
    ///
    /// An error or a panic of the inner service or of its body always counts. Any other status of 400
    /// or more is a [rejection](crate::Entry::reject). A handler's [`Judgement`](super::Judgement)
    /// goes before all that.
    pub fn fail_on_response(
        self,
        is_failure: impl Fn(&response::Parts) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.is_failure = Arc::new(is_failure))
    }

    /// Chooses the gRPC status codes that count as errors. By default they are `UNKNOWN`,
    /// `DEADLINE_EXCEEDED`, `INTERNAL`, `UNAVAILABLE` and `DATA_LOSS`; and in a client `CANCELLED`,
    /// which is how a tonic server reports its timeout.
    ///
    /// A request that a tonic server could not read is never that server's error.
    pub fn fail_on_grpc_status(
        self,
        is_failure: impl Fn(u32) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with(|settings| settings.is_grpc_failure = Arc::new(move |&code| is_failure(code)))
    }

    /// Ends each call when its response's headers are ready, instead of at the end of the body.
    ///
    /// Downloads and event streams then hold no place and do not look slow. An error in the body
    /// or in gRPC's trailers goes unseen.
    pub fn end_at_headers(self) -> Self {
        self.with(|settings| settings.ends_at_headers = true)
    }

    /// Changes or replaces the response to a refused request, given the usual one.
    ///
    /// ```
    /// # use leapstat_std::{Engine, middleware::LimitLayer};
    /// # let engine = Engine::new();
    /// let layer = LimitLayer::inbound(&engine).respond_with(|_request, _refusal, usual| {
    ///     usual.map(|_| "We are busy. Please try again.".into())
    /// });
    /// ```
    pub fn respond_with(
        self,
        respond: impl Fn(&request::Parts, Refusal, Response<Bytes>) -> Response<Bytes>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.with(|settings| settings.refusal = Some(Arc::new(respond)))
    }

    /// Chooses what is done with a warning, such as of a rule that needs a key which no request has.
    ///
    /// Each is told once. By default it goes to `tracing`, or to standard error if nothing listens.
    pub fn on_warning(self, tell: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.warnings.hook = Arc::new(tell))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        settings.presence = OnceLock::new();
        change(settings);
        self
    }
}

impl<S> Layer<S> for LimitLayer {
    type Service = LimitService<S>;

    fn layer(&self, inner: S) -> LimitService<S> {
        // Now, so that the engine's other layers know of its keys before their first request.
        self.0.presence();
        LimitService::new(inner, self.0.clone())
    }
}

impl fmt::Debug for LimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitLayer")
            .field("downstream", &self.0.downstream)
            .finish_non_exhaustive()
    }
}
