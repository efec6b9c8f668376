//! A call's way from its response's headers to the end of the body.

use std::{
    fmt, mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body::{Body, Frame, SizeHint};
use leapstat::Refusal;
use pin_project_lite::pin_project;

use super::{
    grpc,
    running::{Judgement, Running, Verdict},
    settings::Settings,
};

pin_project! {
    /// The body of a response from a [`LimitService`](super::LimitService): the inner service's, or a refusal's.
    ///
    /// The call lasts until this ends or is dropped. Dropped early, the call is judged by the
    /// response's headers; or for gRPC, whose status comes last, it is abandoned.
    pub struct ResponseBody<B> {
        #[pin]
        content: Content<B>,
    }
}

pin_project! {
    #[project = ContentProjection]
    enum Content<B> {
        Inner {
            #[pin]
            body: B,
            running: Option<Running>,
            // Set for gRPC, to judge the trailers.
            grpc: Option<Arc<Settings>>,
        },
        Refusal { text: Bytes },
    }
}

impl<B: Body> ResponseBody<B> {
    pub(super) fn refusal(text: Bytes) -> Self {
        Self {
            content: Content::Refusal { text },
        }
    }

    /// Judges a call by its response's headers, and leaves it to the body to end it.
    pub(super) fn follow(
        response: Response<B>,
        mut running: Running,
        settings: &Arc<Settings>,
    ) -> Response<Self> {
        let (head, body) = response.into_parts();
        let is_grpc = grpc::content_type(&head.headers).is_some();
        let status = is_grpc.then(|| grpc_verdict(&head.headers, settings));
        let has_status = matches!(status, Some(Some(_)));
        let is_over = settings.ends_at_headers || has_status || body.is_end_stream();
        let said = head.extensions.get::<Judgement>().copied();
        running.judge(match status {
            _ if said.is_some() => said.map_or(Verdict::Success, Verdict::from),
            // An inner layer has refused it, which says nothing of the service.
            _ if settings.is_server() && head.extensions.get::<Refusal>().is_some() => {
                Verdict::Dismissed
            }
            _ if (settings.is_failure)(&head) => Verdict::Failure,
            _ if head.status.as_u16() >= 400 => Verdict::Rejection,
            Some(Some(verdict)) => verdict,
            Some(None) if !is_over => Verdict::Abandoned,
            _ => Verdict::Success,
        });

        if !settings.is_server() {
            running.note_pushback(head.status, grpc::status(&head.headers));
        }
        settings.check_upgrade(&running, head.status);

        let is_over = is_over || running.is_dismissed();
        let content = Content::Inner {
            body,
            running: (!is_over).then_some(running),
            grpc: (is_grpc && said.is_none()).then(|| settings.clone()),
        };
        Response::from_parts(head, Self { content })
    }
}

fn grpc_verdict(headers: &HeaderMap, settings: &Settings) -> Option<Verdict> {
    let code = grpc::status(headers)?;
    Some(
        if settings.is_server() && grpc::is_unreadable_request(code, headers) {
            // It says nothing of the server's health, so it neither opens a breaker nor closes one.
            Verdict::Dismissed
        } else if (settings.is_grpc_failure)(&code) {
            Verdict::Failure
        } else if code == grpc::OK {
            Verdict::Success
        } else {
            Verdict::Rejection
        },
    )
}

impl<B: Body<Data = Bytes>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let (mut body, running, grpc) = match self.project().content.project() {
            ContentProjection::Inner {
                body,
                running,
                grpc,
            } => (body, running, grpc),
            ContentProjection::Refusal { text } => {
                let frame = (!text.is_empty()).then(|| Ok(Frame::data(mem::take(text))));
                return Poll::Ready(frame);
            }
        };
        let Some(call) = running else {
            return body.poll_frame(cx);
        };

        let frame = ready!(call.watch(|| body.as_mut().poll_frame(cx)));
        let verdict = match &frame {
            Some(Ok(data)) if data.is_data() && !body.is_end_stream() => return Poll::Ready(frame),
            Some(Ok(last)) => (last.trailers_ref().zip(grpc.as_deref()))
                .and_then(|(trailers, settings)| grpc_verdict(trailers, settings)),
            Some(Err(_)) => Some(Verdict::Failure),
            None => None,
        };
        call.judge(verdict.unwrap_or(Verdict::Success));
        *running = None;
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.content {
            Content::Inner { body, .. } => body.is_end_stream(),
            Content::Refusal { text } => text.is_empty(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.content {
            Content::Inner { body, .. } => body.size_hint(),
            Content::Refusal { text } => SizeHint::with_exact(text.len() as u64),
        }
    }
}

/// An empty body, for the layers that make responses of their own.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self {
            content: Content::Refusal { text: Bytes::new() },
        }
    }
}

impl<B> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
