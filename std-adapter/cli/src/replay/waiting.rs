//! Drives a call's wait as a runtime would, on the replay's clock.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    sync::{Arc, mpsc::Sender},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use leapstat_std::{Clock, Entry, Instant, ManualClock, Refusal};

pub(super) type Answer<'a> = Result<Entry<'a>, Refusal>;

/// A clock, and the time of the latest timer that was set on it.
#[derive(Default)]
pub(super) struct Timers {
    pub(super) clock: Arc<ManualClock>,
    pub(super) newest: Cell<Option<Instant>>,
}

pub(super) struct EnterFuture<'a>(Pin<Box<dyn Future<Output = Answer<'a>> + 'a>>);

impl Timers {
    pub(super) fn sleep(&self, time: Duration) -> impl Future<Output = ()> {
        let due = self.clock.now() + time.into();
        self.newest.set(Some(due));
        poll_fn(move |_| {
            if self.clock.now() < due {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
    }
}

impl<'a> EnterFuture<'a> {
    pub(super) fn new(answer: impl Future<Output = Answer<'a>> + 'a) -> Self {
        Self(Box::pin(answer))
    }

    pub(super) fn poll(&mut self, waker: &Waker) -> Poll<Answer<'a>> {
        self.0.as_mut().poll(&mut Context::from_waker(waker))
    }
}

/// Sends the number of the call that it wakes.
pub(super) struct CallWaker(pub(super) usize, pub(super) Sender<usize>);

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}
