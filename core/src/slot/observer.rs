//! Who is told about each step of a call.

use crate::{
    limit::{Call, Inbound, Outcome, Refusal, Wait},
    stats::{Loan, Node},
    time::Instant,
};

/// Is told what becomes of each call. It runs on the caller, so it must not block or panic.
///
/// A refused call gets `on_block`. An admitted one gets `on_wait` if it must wait, `on_pass` if it
/// starts, and always `on_exit`. One that is refused after waiting ends as cancelled, and then gets
/// `on_block`. A [`Node`] is an observer, and so is a tuple of observers.
///
/// ```
/// use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use leapstat::{Call, ConcurrencyLimit, ManualClock, Observer, Refusal, Slot};
///
/// struct Shed(AtomicU32);
///
/// impl Observer for Shed {
///     fn on_block(&self, call: &Call, _: Refusal) {
///         self.0.fetch_add(call.weight(), Relaxed);
///     }
/// }
///
/// let slot = Slot::new(ConcurrencyLimit::new(0), Shed(AtomicU32::new(0)), ManualClock::new());
/// assert!(slot.enter().is_err());
/// assert_eq!(slot.observer().0.load(Relaxed), 1);
/// ```
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Observer {
    /// The call was refused.
    #[inline]
    fn on_block(&self, call: &Call, refusal: Refusal) {}

    /// The call was admitted, and told to wait.
    #[inline]
    fn on_wait(&self, call: &Call, wait: Wait) {}

    /// The call started at `now`, after `wait`.
    #[inline]
    fn on_pass(&self, call: &Call, wait: Wait, now: Instant) {}

    /// The call, which was given `wait`, has ended.
    #[inline]
    fn on_exit(&self, call: &Call, wait: Wait, outcome: Outcome) {}
}

impl Observer for () {}

#[inline]
fn loan(call: &Call, wait: Wait) -> Option<Loan> {
    wait.is_borrowed().then(|| Loan {
        weight: call.weight(),
        arrival: call.arrival(),
        due: call.arrival() + wait.duration(),
    })
}

impl<const BUCKETS: usize, const SECONDS: usize> Observer for Node<BUCKETS, SECONDS> {
    fn on_block(&self, call: &Call, _: Refusal) {
        self.view().record_block(call.weight(), call.arrival());
    }

    fn on_wait(&self, call: &Call, wait: Wait) {
        self.view().record_queue(wait.duration(), 1);
        if let Some(loan) = loan(call, wait) {
            self.view().record_loan(loan);
        }
    }

    #[inline(always)]
    fn on_pass(&self, call: &Call, wait: Wait, now: Instant) {
        self.view().record_queue(wait.duration(), -1);
        match loan(call, wait) {
            None => self.view().record_pass(call.weight(), now),
            Some(loan) => self.view().record_loan_start(loan, now),
        }
    }

    #[inline(always)]
    fn on_exit(&self, call: &Call, wait: Wait, outcome: Outcome) {
        match outcome {
            Outcome::Finished(exit) => {
                let (elapsed, failed) = (exit.response_time(), exit.is_failure());
                self.view()
                    .record_finish(call.weight(), elapsed, failed, exit.time());
            }
            Outcome::Abandoned(_) => self.view().record_leave(),
            Outcome::Cancelled => {
                self.view().record_queue(wait.duration(), -1);
                if let Some(loan) = loan(call, wait) {
                    self.view().record_loan_end(loan);
                }
            }
        }
    }
}

/// Implements each method by telling every observer that the expressions yield for a call.
macro_rules! forward {
    (|$this:ident, $call:ident| $($observer:expr),+) => {
        forward!(@method $this, $call, on_block, (refusal: Refusal), (refusal), $($observer),+);
        forward!(@method $this, $call, on_wait, (wait: Wait), (wait), $($observer),+);
        forward!(@method $this, $call, on_pass, (wait: Wait, now: Instant), (wait, now), $($observer),+);
        forward!(@method $this, $call, on_exit, (wait: Wait, outcome: Outcome), (wait, outcome), $($observer),+);
    };
    (@method $this:ident, $call:ident, $name:ident, ($($parameters:tt)+), $arguments:tt, $($observer:expr),+) => {
        #[inline]
        fn $name(&$this, $call: &Call, $($parameters)+) {
            $(if let Some(observer) = $observer {
                forward!(@tell observer, $name, $call, $arguments);
            })+
        }
    };
    (@tell $observer:ident, $name:ident, $call:ident, ($($argument:ident),+)) => {
        $observer.$name($call, $($argument),+)
    };
}

impl<O: Observer + ?Sized> Observer for &O {
    forward!(|self, call| Some::<&O>(self));
}

impl<O: Observer> Observer for Option<O> {
    forward!(|self, call| self);
}

impl<O: Observer> Observer for Inbound<O> {
    forward!(|self, call| self.applied_to(call));
}

impl<A: Observer, B: Observer> Observer for (A, B) {
    forward!(|self, call| Some(&self.0), Some(&self.1));
}

impl<A: Observer, B: Observer, C: Observer> Observer for (A, B, C) {
    forward!(|self, call| Some(&self.0), Some(&self.1), Some(&self.2));
}

impl<A: Observer, B: Observer, C: Observer, D: Observer> Observer for (A, B, C, D) {
    forward!(
        |self, call| Some(&self.0),
        Some(&self.1),
        Some(&self.2),
        Some(&self.3)
    );
}
