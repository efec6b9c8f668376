//! A started call, which knows how to end wherever it is dropped.

use std::mem;

use super::Entry;

/// How a call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Nothing is known yet, so the call would be abandoned.
    Open,
    /// The request was at fault, so the call would be dismissed.
    #[cfg(feature = "tower")]
    Void,
    Success,
    Failure,
}

impl Verdict {
    #[inline]
    pub(crate) fn of(is_failure: bool) -> Self {
        if is_failure {
            Self::Failure
        } else {
            Self::Success
        }
    }
}

#[derive(Debug)]
pub(crate) struct Running<'r> {
    /// `None` while it is being dropped, or if there is no call.
    entry: Option<Entry<'r>>,
    verdict: Verdict,
}

impl<'r> Running<'r> {
    #[inline]
    pub(crate) fn new(entry: Entry<'r>) -> Self {
        Self {
            entry: Some(entry),
            verdict: Verdict::Open,
        }
    }

    /// For work that no rule judges.
    #[cfg(feature = "tower")]
    pub(crate) const UNGUARDED: Self = Self {
        entry: None,
        verdict: Verdict::Open,
    };

    /// Runs the user's code. If that panics the call has failed, even when the panic is
    /// caught and this is dropped only later.
    pub(crate) fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let verdict = mem::replace(&mut self.verdict, Verdict::Failure);
        let result = work();
        self.verdict = verdict;
        result
    }

    /// See [`Entry::settle`].
    #[cfg(feature = "tower")]
    pub(crate) fn settle(&mut self, weight: u32) {
        if let Some(entry) = &mut self.entry {
            entry.settle(weight);
        }
    }

    #[cfg(feature = "tower")]
    pub(crate) fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Notes what has been seen. A failure is final.
    #[inline]
    pub(crate) fn judge(&mut self, verdict: Verdict) {
        if self.verdict != Verdict::Failure {
            self.verdict = verdict;
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some(entry) = self.entry.take() else {
            return;
        };
        match self.verdict {
            Verdict::Open => entry.abandon(),
            #[cfg(feature = "tower")]
            Verdict::Void => entry.dismiss(),
            Verdict::Success => entry.finish(),
            Verdict::Failure => entry.fail(),
        }
    }
}
