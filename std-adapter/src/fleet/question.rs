//! What a call or an operator asks of the server, and how the reply gets back.

use std::{
    mem,
    sync::{Arc, Condvar, Mutex, PoisonError},
    task::Waker,
};

use leapstat::Duration;

use super::exchange::{Order, Receipt};
use crate::sync::lock;

#[derive(Clone, Copy, Debug)]
pub(super) enum Reply {
    Granted(Receipt),
    /// With the time until there may be room.
    Refused(Duration),
    /// The server has not answered.
    Silence,
}

enum Progress {
    Open(Option<Waker>),
    Answered(Reply),
    Withdrawn,
}

/// What to do if the server refuses a call that has not waited for it.
pub(crate) type OnRefusal = Box<dyn Fn() + Send + Sync>;

pub(super) struct Question {
    /// Zero only asks for the count.
    pub(super) weight: u32,
    pub(super) limit: u32,
    pub(super) order: Order,
    on_refusal: Option<OnRefusal>,
    progress: Mutex<Progress>,
    answered: Condvar,
}

impl Question {
    pub(super) fn new(
        weight: u32,
        limit: u32,
        order: Order,
        on_refusal: Option<OnRefusal>,
    ) -> Arc<Self> {
        Arc::new(Self {
            weight,
            limit,
            order,
            on_refusal,
            progress: Mutex::new(Progress::Open(None)),
            answered: Condvar::new(),
        })
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        matches!(*lock(&self.progress), Progress::Withdrawn)
    }

    /// Returns whether anybody still wants the reply, and a waker that the caller must then wake.
    pub(super) fn answer(&self, reply: Reply) -> (bool, Option<Waker>) {
        let mut progress = lock(&self.progress);
        let Progress::Open(waker) = &mut *progress else {
            return (false, None);
        };
        let waker = waker.take();
        *progress = Progress::Answered(reply);
        self.answered.notify_one();
        if let (Reply::Refused(_), Some(on_refusal)) = (reply, &self.on_refusal) {
            on_refusal();
        }
        (true, waker)
    }

    /// The reply, if it has come. Otherwise `waker` is woken when it does.
    pub(super) fn poll(&self, waker: &Waker) -> Option<Reply> {
        match &mut *lock(&self.progress) {
            Progress::Open(own) => *own = Some(waker.clone()),
            Progress::Answered(reply) => return Some(*reply),
            Progress::Withdrawn => return Some(Reply::Silence),
        }
        None
    }

    /// The reply, if it has come. One that comes later is not wanted.
    pub(super) fn withdraw(&self) -> Reply {
        match mem::replace(&mut *lock(&self.progress), Progress::Withdrawn) {
            Progress::Answered(reply) => reply,
            Progress::Open(_) | Progress::Withdrawn => Reply::Silence,
        }
    }

    pub(super) fn wait(&self, timeout: Duration) -> Reply {
        let is_open = |progress: &mut Progress| matches!(progress, Progress::Open(_));
        let waited =
            self.answered
                .wait_timeout_while(lock(&self.progress), timeout.into(), is_open);
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        self.withdraw()
    }
}
