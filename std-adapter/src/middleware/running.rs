//! A request that has started, and how its handler settles it.

use std::sync::{Arc, Mutex};

use crate::Entry;
pub(super) use crate::{engine::Verdict, sync::lock};

/// A call that ends when both its response and its settlement have let go of it.
type SharedCall = Arc<Mutex<Entry<'static>>>;

/// Lets a handler give a request's true weight. It is among the request's extensions if the layer
/// has an [estimate](super::LimitLayer::estimate).
///
/// A clone can move into a streamed body, or into the task that feeds one. The call lasts until it
/// is settled or all clones are dropped, so a client cannot escape the charge by hanging up.
#[derive(Clone, Debug, Default)]
pub struct Settlement(Arc<Mutex<Option<SharedCall>>>);

impl Settlement {
    /// See [`Entry::settle`](crate::Entry::settle). Only the first settlement counts.
    pub fn settle(&self, weight: u32) {
        let call = lock(&self.0).take();
        if let Some(call) = call {
            lock(&call).settle(weight);
        }
    }
}

/// It is abandoned if it is dropped before it has been judged.
#[derive(Debug)]
pub(super) struct Running {
    /// `None` for a request that was skipped, and once the call is shared.
    entry: Option<Entry<'static>>,
    shared: Option<SharedCall>,
    /// Kept apart from the call, so that no handler runs under its lock.
    verdict: Verdict,
}

impl Running {
    /// Without an entry, it is for work that no rule judges.
    #[inline]
    pub(super) fn new(entry: Option<Entry<'static>>) -> Self {
        Self {
            entry,
            shared: None,
            verdict: Verdict::Abandoned,
        }
    }

    /// Shares a call that has just started with its one settlement.
    pub(super) fn settlement(&mut self) -> Settlement {
        self.shared = self.entry.take().map(|entry| Arc::new(Mutex::new(entry)));
        Settlement(Arc::new(Mutex::new(self.shared.clone())))
    }

    #[inline]
    pub(super) fn judge(&mut self, verdict: Verdict) {
        self.verdict.update(verdict);
    }

    #[inline]
    pub(super) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.verdict.watch(work)
    }
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        match (&mut self.entry, &self.shared) {
            (Some(entry), _) => *entry.verdict() = self.verdict,
            (None, Some(shared)) => *lock(shared).verdict() = self.verdict,
            (None, None) => {}
        }
    }
}
