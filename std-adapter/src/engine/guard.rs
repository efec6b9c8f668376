//! Guards a closure or a future, and judges the call by what becomes of it.

use std::{fmt, marker::PhantomData};

use leapstat::{Duration, Refusal};

use super::{CallBuilder, entry::Verdict};

/// Why guarded work has given no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError<E> {
    /// A rule refused the call, so the work never started.
    #[error(transparent)]
    Refused(Refusal),
    /// The work passed its [time limit](CallBuilder::timeout), and was dropped.
    #[error("the call timed out")]
    TimedOut,
    /// The work returned this error.
    #[error(transparent)]
    Failed(E),
}

/// A call with its own idea of failure, from [`CallBuilder::timeout`] or [`CallBuilder::fail_if`].
#[must_use = "the call is checked only when it is run"]
pub struct Guard<'r, 'o, R, P = fn(&R) -> bool> {
    call: CallBuilder<'r, 'o>,
    timeout: Option<Duration>,
    is_failure: P,
    result: PhantomData<fn(&R)>,
}

impl<'r, 'o> CallBuilder<'r, 'o> {
    /// Waits as [`enter_blocking`](Self::enter_blocking) does, and runs `work`. An error or a panic
    /// is a failure.
    ///
    /// ```
    /// use leapstat_std::{BreakerPolicy, CallError, Engine, Rule};
    ///
    /// let breaker = BreakerPolicy::error_count(0).with_min_calls(1);
    /// let engine = Engine::with_rules([Rule::new("parse", breaker)])?;
    /// let parse = |text: &str| engine.call("parse").run(|| text.parse::<u8>());
    /// assert!(matches!(parse("x"), Err(CallError::Failed(_))));
    /// assert!(matches!(parse("1"), Err(CallError::Refused(_))));
    /// # Ok::<(), leapstat_std::rules::RuleError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the call is refused, or `work` fails.
    pub fn run<T, E>(self, work: impl FnOnce() -> Result<T, E>) -> Result<T, CallError<E>> {
        self.fail_if(Result::is_err).run(work)
    }

    /// Waits as [`enter_async`](Self::enter_async) does, and awaits `work`. An error or a panic is a
    /// failure. Dropping the future [abandons](crate::Entry::abandon) the call.
    ///
    /// # Errors
    ///
    /// If the call is refused, or `work` fails.
    #[cfg(feature = "tokio")]
    pub async fn run_async<T, E>(
        self,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, CallError<E>> {
        self.fail_if(Result::is_err).run_async(work).await
    }

    /// Makes it a failure if the work takes longer than `time`, waiting excluded.
    ///
    /// A future is dropped then. A closure cannot be stopped, so its result is still returned.
    pub fn timeout<T, E>(self, time: impl Into<Duration>) -> Guard<'r, 'o, Result<T, E>> {
        self.fail_if(Result::is_err as fn(&_) -> _).timeout(time)
    }

    /// Chooses the results that are failures, instead of all errors.
    pub fn fail_if<R, P: FnOnce(&R) -> bool>(self, is_failure: P) -> Guard<'r, 'o, R, P> {
        Guard {
            call: self,
            timeout: None,
            is_failure,
            result: PhantomData,
        }
    }
}

impl<'r, 'o, R, P> Guard<'r, 'o, R, P> {
    /// See [`CallBuilder::timeout`].
    pub fn timeout(mut self, time: impl Into<Duration>) -> Self {
        self.timeout = Some(time.into());
        self
    }

    /// See [`CallBuilder::fail_if`].
    pub fn fail_if<Q: FnOnce(&R) -> bool>(self, is_failure: Q) -> Guard<'r, 'o, R, Q> {
        Guard {
            timeout: self.timeout,
            ..self.call.fail_if(is_failure)
        }
    }
}

impl<T, E, P: FnOnce(&Result<T, E>) -> bool> Guard<'_, '_, Result<T, E>, P> {
    /// See [`CallBuilder::run`].
    ///
    /// # Errors
    ///
    /// If the call is refused, or `work` fails.
    pub fn run(self, work: impl FnOnce() -> Result<T, E>) -> Result<T, CallError<E>> {
        let engine = self.call.engine;
        let mut entry = self.call.enter_blocking().map_err(CallError::Refused)?;
        let deadline = self.timeout.map(|time| engine.now() + time);
        let result = entry.verdict().watch(work);
        let is_late = deadline.is_some_and(|deadline| engine.now() > deadline);
        entry
            .verdict()
            .update(Verdict::of(is_late || (self.is_failure)(&result)));
        result.map_err(CallError::Failed)
    }

    /// See [`CallBuilder::run_async`].
    ///
    /// # Errors
    ///
    /// If the call is refused, or `work` fails or times out.
    #[cfg(feature = "tokio")]
    pub async fn run_async(
        self,
        work: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T, CallError<E>> {
        let mut entry = self.call.enter_async().await.map_err(CallError::Refused)?;
        entry.verdict().update(Verdict::Abandoned);
        let result = {
            let mut work = std::pin::pin!(work.into_future());
            let watched =
                std::future::poll_fn(|cx| entry.verdict().watch(|| work.as_mut().poll(cx)));
            match self.timeout {
                Some(time) => tokio::time::timeout(time.into(), watched).await.ok(),
                None => Some(watched.await),
            }
        };
        entry
            .verdict()
            .update(Verdict::of(result.as_ref().is_none_or(self.is_failure)));
        result
            .ok_or(CallError::TimedOut)?
            .map_err(CallError::Failed)
    }
}

impl<R, P> fmt::Debug for Guard<'_, '_, R, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("call", &self.call)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
