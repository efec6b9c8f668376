//! A request's way from its admission to its response's headers.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use tokio::time::{Sleep, sleep};
use tower_service::Service;

use super::{
    ResponseBody,
    running::{Running, Verdict},
    settings::Settings,
};
use crate::Waiting;

pin_project! {
    /// The future of a [`LimitService`](super::LimitService). Dropping it releases all that the request holds.
    pub struct ResponseFuture<S, In>
    where
        S: Service<Request<In>>,
    {
        #[pin]
        stage: Stage<S, In, S::Future>,
        // Set from the call's start until the response's body takes it.
        running: Option<Running>,
        settings: Arc<Settings>,
    }
}

pin_project! {
    #[project = StageProjection]
    #[project_replace = OwnedStage]
    enum Stage<S, In, F> {
        Refused { response: Box<Response<Bytes>> },
        Queued { queued: Box<Queued<S, In>> },
        Called { #[pin] future: F },
        Done,
    }
}

/// A request that waits first for its turn, and then for the inner service to be ready.
struct Queued<S, In> {
    waiting: Option<Waiting<'static>>,
    /// Made at the first poll, since `call` need not run inside the runtime.
    timer: Option<Pin<Box<Sleep>>>,
    inner: S,
    request: Request<In>,
}

impl<S: Service<Request<In>>, In> Queued<S, In> {
    fn poll_turn(
        &mut self,
        running: &mut Option<Running>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), S::Error>> {
        if let Some(waiting) = &self.waiting {
            let start_timer = || Box::pin(sleep(waiting.remaining().into()));
            ready!(self.timer.get_or_insert_with(start_timer).as_mut().poll(cx));
            *running = self.waiting.take().map(Waiting::start).map(Running::new);
        }
        started(running).watch(|| self.inner.poll_ready(cx))
    }
}

fn started(running: &mut Option<Running>) -> &mut Running {
    running.as_mut().expect("the call has started")
}

impl<S: Service<Request<In>>, In> ResponseFuture<S, In> {
    pub(super) fn running(
        mut running: Running,
        inner: &mut S,
        request: Request<In>,
        settings: Arc<Settings>,
    ) -> Self {
        let future = running.watch(|| inner.call(request));
        Self {
            stage: Stage::Called { future },
            running: Some(running),
            settings,
        }
    }

    pub(super) fn queued(
        waiting: Waiting<'static>,
        inner: S,
        request: Request<In>,
        settings: Arc<Settings>,
    ) -> Self {
        let queued = Box::new(Queued {
            waiting: Some(waiting),
            timer: None,
            inner,
            request,
        });
        Self {
            stage: Stage::Queued { queued },
            running: None,
            settings,
        }
    }

    pub(super) fn refused(response: Box<Response<Bytes>>, settings: Arc<Settings>) -> Self {
        Self {
            stage: Stage::Refused { response },
            running: None,
            settings,
        }
    }
}

impl<S, In, Out> Future for ResponseFuture<S, In>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: Body<Data = Bytes>,
{
    type Output = Result<Response<ResponseBody<Out>>, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let result = loop {
            match this.stage.as_mut().project() {
                StageProjection::Called { future } => {
                    break ready!(started(this.running).watch(|| future.poll(cx)));
                }
                StageProjection::Queued { queued } => {
                    if let Err(error) = ready!(queued.poll_turn(this.running, cx)) {
                        break Err(error);
                    }
                }
                StageProjection::Refused { .. } | StageProjection::Done => {}
            }
            match this.stage.as_mut().project_replace(Stage::Done) {
                OwnedStage::Queued { mut queued } => {
                    let future = started(this.running).watch(|| queued.inner.call(queued.request));
                    this.stage.set(Stage::Called { future });
                }
                OwnedStage::Refused { response } => {
                    return Poll::Ready(Ok(response.map(ResponseBody::refusal)));
                }
                OwnedStage::Called { .. } | OwnedStage::Done => panic!("polled after completion"),
            }
        };

        this.stage.set(Stage::Done);
        let mut running = this.running.take().expect("the call has started");
        Poll::Ready(match result {
            Ok(response) => Ok(ResponseBody::follow(response, running, this.settings)),
            Err(error) => {
                running.judge(Verdict::Failure);
                Err(error)
            }
        })
    }
}

impl<S: Service<Request<In>>, In> fmt::Debug for ResponseFuture<S, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture")
            .field("running", &self.running)
            .finish_non_exhaustive()
    }
}
