//! The service that the layer makes.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::{
    ResponseBody, ResponseFuture,
    settings::{Decision, Settings},
};

/// A service behind a [`LimitLayer`](super::LimitLayer).
///
/// It is ready when the inner service is. A request that is refused or must wait gives up whatever
/// that readiness reserved, so it keeps no capacity from others.
#[derive(Clone)]
pub struct LimitService<S> {
    inner: S,
    settings: Arc<Settings>,
}

impl<S> LimitService<S> {
    pub(super) fn new(inner: S, settings: Arc<Settings>) -> Self {
        Self { inner, settings }
    }
}

impl<S: Clone> LimitService<S> {
    /// In tower, a reservation ends when its service is dropped, and a clone starts without one.
    fn give_up_readiness(&mut self) {
        self.inner = self.inner.clone();
    }
}

impl<S, In, Out> Service<Request<In>> for LimitService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
    Out: Body<Data = Bytes>,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, In>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let decision = self.settings.admit(&mut head);
        let settings = self.settings.clone();
        match decision {
            Decision::Now(Ok((running, account))) => {
                let request = Request::from_parts(head, body);
                ResponseFuture::running(running, account, &mut self.inner, request, settings)
            }
            Decision::Wait(waiting) => {
                self.give_up_readiness();
                let turn = Box::pin(settings.clone().wait(head, waiting));
                ResponseFuture::queued(turn, self.inner.clone(), body, settings)
            }
            Decision::Now(Err(response)) => {
                self.give_up_readiness();
                ResponseFuture::refused(response, settings)
            }
        }
    }
}

impl<S: fmt::Debug> fmt::Debug for LimitService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LimitService")
            .field("inner", &self.inner)
            .finish_non_exhaustive()
    }
}
