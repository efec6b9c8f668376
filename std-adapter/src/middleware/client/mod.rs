//! The middleware for reqwest, and its options.

mod download;
mod retry_after;

use std::{borrow::Cow, fmt, future::poll_fn, sync::Arc};

use http::Extensions;
use leapstat::{Duration, Refusal};
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};

use super::{
    keys::{Head, Keys, NameHook},
    running::{Running, Verdict},
};
use crate::{Engine, Resource, engine::Turn, wait::sleep_on_timer};

type Hook<In, Out> = Arc<dyn Fn(&In) -> Out + Send + Sync>;

/// Puts each request of a reqwest client through an [`Engine`].
///
/// A request waits in line for its turn. One that is refused is never sent, and
/// [`refusal_of`] recognises its error. A 429 or 503 with `Retry-After` pauses the resource.
///
/// ```
/// use leapstat_std::{Engine, Rate, Rule, middleware::LimitMiddleware};
///
/// let engine = Engine::with_rules([Rule::new("maps", Rate::per_second(10))])?;
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(LimitMiddleware::new(&engine, "maps"))
///     .build();
/// # Ok::<(), leapstat_std::rules::RuleError>(())
/// ```
///
/// Add it after any middleware that retries, so that each attempt counts and waits.
#[derive(Clone)]
#[must_use]
pub struct LimitMiddleware {
    engine: Engine,
    default: Resource,
    resource: NameHook<Request>,
    keys: Keys<Request>,
    weight: Hook<Request, u32>,
    is_failure: Hook<Response, bool>,
    max_wait: Duration,
    max_pause: Duration,
    ends_at_headers: bool,
}

impl LimitMiddleware {
    /// For a client whose requests count on `resource`.
    pub fn new(engine: &Engine, resource: &str) -> Self {
        Self {
            engine: engine.clone(),
            default: engine.resource(resource),
            resource: Arc::new(|_| None),
            keys: Keys::NONE,
            weight: Arc::new(|_| 1),
            is_failure: Arc::new(|response| response.status().is_server_error()),
            max_wait: Duration::MAX,
            max_pause: Duration::from_secs(60),
            ends_at_headers: false,
        }
    }

    /// Chooses the resource, such as by host; `None` leaves the default.
    pub fn resource(
        mut self,
        name: impl Fn(&Request) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        self.resource = Arc::new(name);
        self
    }

    /// Chooses the value of the key `name`, as [`LimitLayer::key`](super::LimitLayer::key) does.
    ///
    /// A request has the same keys here as there. But reqwest adds a client's default headers and
    /// cookies later, so those are not seen.
    pub fn key(
        mut self,
        name: &str,
        value: impl Fn(&Request) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    ) -> Self {
        self.keys.set(name, Arc::new(value));
        self
    }

    /// Chooses how many calls a request counts as; 1 by default.
    pub fn weight(mut self, weight: impl Fn(&Request) -> u32 + Send + Sync + 'static) -> Self {
        self.weight = Arc::new(weight);
        self
    }

    /// Refuses a request rather than have it wait longer than this. By default there is no limit,
    /// and reqwest's own timeouts start only once the wait is over.
    pub fn max_wait(mut self, max_wait: impl Into<Duration>) -> Self {
        self.max_wait = max_wait.into();
        self
    }

    /// The longest pause that one `Retry-After` can cause; a minute by default. Zero ignores it.
    pub fn max_pause(mut self, max_pause: impl Into<Duration>) -> Self {
        self.max_pause = max_pause.into();
        self
    }

    /// Chooses the responses that count as errors; by default, those with a 5xx status.
    ///
    /// A timeout or a transport error always counts.
    pub fn fail_on_response(
        mut self,
        is_failure: impl Fn(&Response) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.is_failure = Arc::new(is_failure);
        self
    }

    /// Ends each call when its response's headers arrive, instead of at the end of the body.
    ///
    /// Downloads and event streams then hold no place and do not look slow. An error or a timeout
    /// in the body goes unseen.
    pub fn end_at_headers(mut self) -> Self {
        self.ends_at_headers = true;
        self
    }

    async fn enter(&self, resource: &Resource, request: &Request) -> Result<Running, Error> {
        let call = resource.call().owned().weighing((self.weight)(request));
        let call = call.patient().within(self.max_wait);
        let turn = {
            let plan = self.engine.plan();
            self.keys.lend(&plan, request, head, |keys| {
                call.clone().keys(keys).join(&plan)
            })
        };
        let answer = match turn {
            Ok(Turn::Now(entry)) => Ok(entry),
            Ok(Turn::Later(mut waiting)) => {
                sleep_on_timer(tokio::time::sleep, |alarm| {
                    let plan = self.engine.plan();
                    self.keys.lend(&plan, request, head, |keys| {
                        call.clone().keys(keys).resume(&plan, &mut waiting, alarm)
                    })
                })
                .await
            }
            Err(refusal) => Err(refusal),
        };
        match answer {
            Ok(entry) => Ok(Running::new(Some(entry))),
            // As a source, the refusal survives middleware that wraps errors transparently.
            Err(refusal) => Err(anyhow::Error::new(refusal)
                .context(format!("the request to {:?} was not sent", resource.name()))
                .into()),
        }
    }

    fn obey_retry_after(&self, resource: &Resource, response: &Response) {
        let asked = retry_after::pause(response.status(), response.headers());
        let pause = asked.map_or(Duration::ZERO, |asked| asked.min(self.max_pause));
        if pause > Duration::ZERO {
            resource.pause(pause);
        }
    }

    fn follow(&self, response: Response, mut running: Running) -> Response {
        if (self.is_failure)(&response) {
            running.judge(Verdict::Failure);
            return response;
        }
        running.judge(Verdict::Success);
        if self.ends_at_headers || response.content_length() == Some(0) {
            return response;
        }
        download::follow(response, running)
    }
}

fn head(request: &Request) -> Head<'_> {
    let url = request.url();
    Head {
        method: request.method(),
        host: url.host_str(),
        path: url.path(),
        query: url.query(),
        headers: request.headers(),
    }
}

#[async_trait::async_trait]
impl Middleware for LimitMiddleware {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let chosen = (self.resource)(&request).map(|name| self.engine.resource(&name));
        let resource = chosen.as_ref().unwrap_or(&self.default);
        let mut running = self.enter(resource, &request).await?;

        let mut sending = next.run(request, extensions);
        match poll_fn(|cx| running.watch(|| sending.as_mut().poll(cx))).await {
            Ok(response) => {
                // Before the call ends, or the next in line could take its place and slip through.
                self.obey_retry_after(resource, &response);
                Ok(self.follow(response, running))
            }
            // A request that was never sent says nothing of the server.
            Err(error) if error.is_builder() || refusal_of(&error).is_some() => Err(error),
            Err(error) => {
                running.judge(Verdict::Failure);
                Err(error)
            }
        }
    }
}

impl fmt::Debug for LimitMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitMiddleware")
            .field("default", &self.default)
            .finish_non_exhaustive()
    }
}

/// The refusal behind `error`, if a [`LimitMiddleware`] kept the request from being sent.
///
/// It is found also where other middleware, such as reqwest-retry's, has wrapped the error.
pub fn refusal_of(error: &Error) -> Option<Refusal> {
    match error {
        Error::Middleware(error) => error.chain().find_map(|it| it.downcast_ref().copied()),
        Error::Reqwest(_) => None,
    }
}
