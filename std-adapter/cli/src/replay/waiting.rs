//! Drives a call's wait as a runtime would, on the replay's clock.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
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

/// The numbers of the calls that have been woken, as when another call has given up its place.
#[derive(Default)]
pub(super) struct WokenCalls {
    numbers: Mutex<Vec<usize>>,
    /// Spares each step of a replay the lock. It needs no ordering, as a replay has one thread.
    has_any: AtomicBool,
}

struct CallWaker(usize, Arc<WokenCalls>);

impl WokenCalls {
    pub(super) fn waker(self: &Arc<Self>, number: usize) -> Waker {
        Arc::new(CallWaker(number, self.clone())).into()
    }

    pub(super) fn pop(&self) -> Option<usize> {
        if !self.has_any.load(Relaxed) {
            return None;
        }
        let number = self.numbers.lock().expect("no call panics").pop();
        self.has_any.store(number.is_some(), Relaxed);
        number
    }
}

impl Wake for CallWaker {
    fn wake(self: Arc<Self>) {
        let Self(number, woken) = &*self;
        woken.numbers.lock().expect("no call panics").push(*number);
        woken.has_any.store(true, Relaxed);
    }
}
