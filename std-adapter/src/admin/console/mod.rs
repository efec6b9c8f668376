//! A page that shows what an engine refuses and why, and lets an operator act on it.
//!
//! ```
//! use axum::Router;
//! use leapstat_std::{Engine, console::Console};
//!
//! # let token = "7f3a9c1e5b8d2046";
//! let engine = Engine::new();
//! let app: Router = Router::new().nest_service("/console", Console::new(&engine, token)?);
//! # Ok::<(), leapstat_std::console::TokenError>(())
//! ```

mod access;
mod alerts;
mod changes;
mod command;
mod edit;
mod explain;
mod reply;
mod routes;
mod rules;
mod traffic;

use std::{
    convert::Infallible,
    error::Error,
    fmt,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use tower_service::Service;

pub use self::access::TokenError;
use self::{access::Token, alerts::Holds, traffic::LastSurvey};
use super::ranking::Sampled;
use crate::{Engine, RuleWatcher, watch::Editor};

/// A tower service for one page and the JSON behind it. It needs a Tokio runtime.
///
/// It ignores a request's path, so it can be mounted anywhere. It is read-only unless it is made
/// [`with_commands`](Self::with_commands). While it or a clone exists, the engine's rules keep a sample of
/// the keys that they admit.
#[derive(Clone)]
pub struct Console {
    shared: Arc<Shared>,
    takes_commands: bool,
    file: Option<Editor>,
}

struct Shared {
    engine: Sampled,
    token: Token,
    survey: LastSurvey,
    holds: Holds,
    /// Held from an edit's check of its version until its rules are in force.
    editing: Mutex<()>,
}

impl Console {
    /// A read-only console for `engine`, which answers only those who know `token`.
    ///
    /// White space around the token is ignored, such as the line ending of a file.
    ///
    /// # Errors
    ///
    /// If the token has under 16 characters, or one that is not visible ASCII.
    pub fn new(engine: &Engine, token: impl AsRef<str>) -> Result<Self, TokenError> {
        let shared = Shared {
            token: Token::new(token.as_ref())?,
            engine: Sampled::new(engine),
            survey: LastSurvey::default(),
            holds: Holds::default(),
            editing: Mutex::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            takes_commands: false,
            file: None,
        })
    }

    /// Lets its users reset keys, hold breakers and replace the rules.
    #[must_use]
    pub fn with_commands(mut self) -> Self {
        self.takes_commands = true;
        self
    }

    /// Shows the file that `watcher` loads this engine's rules from, and saves edits to it.
    ///
    /// Without this, an edit changes only the running engine, and the page says so.
    #[must_use]
    pub fn with_file(mut self, watcher: &RuleWatcher) -> Self {
        self.file = Some(watcher.editor());
        self
    }

    fn engine(&self) -> &Engine {
        &self.shared.engine.0
    }
}

impl<B> Service<Request<B>> for Console
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let serving = routes::serve(self.clone(), request);
        Box::pin(async move { Ok(reply::finish(serving.await)) })
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console")
            .field("takes_commands", &self.takes_commands)
            .field("has_file", &self.file.is_some())
            .finish_non_exhaustive()
    }
}
