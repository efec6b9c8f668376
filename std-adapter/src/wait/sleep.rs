//! The two ways to sleep between a waiter's looks: on a thread, and on a runtime's timer.

use std::{
    future::poll_fn,
    ops::ControlFlow,
    pin::pin,
    sync::Arc,
    task::{Poll, Wake, Waker},
    thread::{self, Thread},
    time,
};

use leapstat::Instant;

/// What a waiter is told each time that it looks.
#[derive(Clone, Copy)]
pub(crate) struct Alarm<'a> {
    /// The time is at least this, so that a wait ends also under a clock that stands still.
    pub(crate) slept_until: Instant,
    pub(crate) waker: &'a Waker,
}

/// From the waiter's latest time until another, or until it is woken.
#[derive(Clone, Copy)]
pub(crate) struct Sleep {
    pub(crate) from: Instant,
    pub(crate) until: Instant,
}

/// Calls `look` until it has an answer, with the thread asleep in between.
pub(crate) fn block_on_alarm<T>(mut look: impl FnMut(Alarm<'_>) -> ControlFlow<T, Sleep>) -> T {
    let waker = &Waker::from(Arc::new(Unpark(thread::current())));
    // By the operating system's clock too, as the thread cannot tell a timeout from a wake-up.
    let (mut slept_until, mut set_for, mut rings) = (Instant::ZERO, Instant::MAX, None);
    loop {
        let Sleep { from, until } = match look(Alarm { slept_until, waker }) {
            ControlFlow::Break(answer) => return answer,
            ControlFlow::Continue(sleep) => sleep,
        };
        if until != set_for {
            (set_for, rings) = (
                until,
                time::Instant::now().checked_add((until - from).into()),
            );
        }
        let Some(rings) = rings.filter(|_| until < Instant::MAX) else {
            thread::park();
            continue;
        };
        thread::park_timeout(rings.saturating_duration_since(time::Instant::now()));
        if time::Instant::now() >= rings {
            slept_until = until;
        }
    }
}

/// Calls `look` until it has an answer, awaiting the timers that `sleep` makes in between.
pub(crate) async fn sleep_on_timer<T, F: IntoFuture>(
    mut sleep: impl FnMut(time::Duration) -> F,
    mut look: impl FnMut(Alarm<'_>) -> ControlFlow<T, Sleep>,
) -> T {
    let mut timer = pin!(None::<F::IntoFuture>);
    let (mut slept_until, mut set_for) = (Instant::ZERO, Instant::MAX);
    poll_fn(|cx| {
        let mut has_looked = false;
        loop {
            if timer
                .as_mut()
                .as_pin_mut()
                .is_some_and(|timer| timer.poll(cx).is_ready())
            {
                (slept_until, set_for) = (set_for, Instant::MAX);
                timer.set(None);
            } else if has_looked {
                return Poll::Pending;
            }
            match look(Alarm {
                slept_until,
                waker: cx.waker(),
            }) {
                ControlFlow::Break(answer) => return Poll::Ready(answer),
                ControlFlow::Continue(Sleep { until, .. }) if until == set_for => {
                    return Poll::Pending;
                }
                ControlFlow::Continue(Sleep { from, until }) => {
                    timer.set(
                        (until < Instant::MAX).then(|| sleep((until - from).into()).into_future()),
                    );
                    (set_for, has_looked) = (until, true);
                }
            }
        }
    })
    .await
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
