//! A call's way from its response's headers to the end of the body.
//!
//! The call should last while the server is sending, not until the user gets round to reading. So
//! a task reads a little ahead, and a response that is kept unread holds no place and is not slow.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use reqwest::{Response, ResponseBuilderExt};
use tokio::task::JoinHandle;

use crate::middleware::running::{Running, Verdict, lock};

/// The task stops once it holds this much.
const READ_AHEAD_BYTES: u64 = 256 * 1024;

type Part = reqwest::Result<Frame<Bytes>>;

/// The same response, with a body that ends the call.
pub(super) fn follow(response: Response, running: Running) -> Response {
    // reqwest loses the URL in these conversions, unless it is among the extensions.
    let mut with_url = http::Response::builder().url(response.url().clone());
    let mut response = http::Response::from(response);
    if let Some(url) = with_url.extensions_mut() {
        response.extensions_mut().extend(std::mem::take(url));
    }
    let download = |body| reqwest::Body::wrap(Download::start(body, running));
    response.map(download).into()
}

/// The body that the user gets.
struct Download {
    transfer: Arc<Mutex<Transfer>>,
    task: JoinHandle<()>,
}

impl Download {
    fn start(body: reqwest::Body, running: Running) -> Self {
        let transfer = Arc::new(Mutex::new(Transfer {
            body,
            running: Some(running),
            ahead: VecDeque::new(),
            bytes_ahead: 0,
            has_reader: false,
        }));
        let shared = transfer.clone();
        let task = tokio::spawn(poll_fn(move |cx| lock(&shared).poll_ahead(cx)));
        Self { transfer, task }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Part>> {
        lock(&self.transfer).poll_read(cx)
    }

    fn size_hint(&self) -> SizeHint {
        let transfer = lock(&self.transfer);
        let rest = transfer.body.size_hint().exact();
        let whole = rest.and_then(|rest| rest.checked_add(transfer.bytes_ahead));
        whole.map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.task.abort();
        // The task goes later, and the user's next request should find this call over.
        let running = lock(&self.transfer).running.take();
        drop(running);
    }
}

/// What the task and the user's body share.
struct Transfer {
    body: reqwest::Body,
    /// `None` once the body has ended.
    running: Option<Running>,
    ahead: VecDeque<Part>,
    bytes_ahead: u64,
    /// The body wakes only whoever polled it last, so the task leaves it to a reader.
    has_reader: bool,
}

impl Transfer {
    fn poll_ahead(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.has_reader
            && self.bytes_ahead < READ_AHEAD_BYTES
            && let Some(part) = ready!(self.poll_body(cx))
        {
            self.bytes_ahead += length(&part);
            self.ahead.push_back(part);
        }
        Poll::Ready(())
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Option<Part>> {
        self.has_reader = true;
        if let Some(part) = self.ahead.pop_front() {
            self.bytes_ahead -= length(&part);
            return Poll::Ready(Some(part));
        }
        let part = self.poll_body(cx);
        if let Some(running) = &mut self.running {
            // A reader that leaves while it waits has given up. At any other time it has had enough.
            running.judge(match part {
                Poll::Pending => Verdict::Abandoned,
                Poll::Ready(_) => Verdict::Success,
            });
        }
        part
    }

    /// Ends the call with the body's last part.
    fn poll_body(&mut self, cx: &mut Context<'_>) -> Poll<Option<Part>> {
        let Some(running) = &mut self.running else {
            return Poll::Ready(None);
        };
        let part = ready!(running.watch(|| Pin::new(&mut self.body).poll_frame(cx)));
        running.judge(match part {
            Some(Ok(_)) if !self.body.is_end_stream() => return Poll::Ready(part),
            Some(Ok(_)) | None => Verdict::Success,
            Some(Err(_)) => Verdict::Failure,
        });
        self.running = None;
        Poll::Ready(part)
    }
}

fn length(part: &Part) -> u64 {
    let data = part.as_ref().ok().and_then(Frame::data_ref);
    data.map_or(0, |data| data.len() as u64)
}
