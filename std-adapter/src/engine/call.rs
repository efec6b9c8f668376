//! Describes a call, and starts it.
//!
//! A request's way leads from [`CallBuilder::join`] here, through the loop in `admission/admit.rs`, to
//! the end of its [`Entry`].

use std::{fmt, ops::ControlFlow, sync::Arc};

use leapstat::{
    Call, Duration, Instant, Reason, Refusal,
    limit::{Retry, Wait},
};

use super::{
    Arrival, Engine, Entry, Quota,
    waiting::{Turn, Waiting, refuse},
};
use crate::{
    admission::{Facts, Holds, Keys, NO_RULE, Plan},
    stats::{Record, Recorder, StripeRef},
    wait::{Alarm, Sleep, block_on_alarm, sleep_on_timer},
};

/// How a call finds the statistics of its resource.
#[derive(Clone, Copy)]
pub(super) enum Target<'r, 'o> {
    /// Its entry borrows them from a handle.
    Borrowed(&'r Arc<Record>),
    Known(&'o Arc<Record>),
    ByName,
}

/// A call that has not arrived yet. By default it is outbound, with no origin and a weight of 1.
///
/// ```
/// use leapstat_std::{Engine, Pace, Rule};
///
/// let engine = Engine::with_rules([Rule::new("mail", Pace::per_second(1_000))])?;
/// for batch in [3, 5] {
///     let entry = engine.call("mail").origin("newsletter").weighing(batch).enter_blocking()?;
///     entry.finish();
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "the call is checked only when it is entered"]
pub struct CallBuilder<'r, 'o> {
    pub(super) engine: &'o Engine,
    target: Target<'r, 'o>,
    facts: Facts<'o>,
    call: Call,
    is_patient: bool,
}

impl<'r, 'o> CallBuilder<'r, 'o> {
    #[inline]
    pub(super) fn new(engine: &'o Engine, resource: &'o str, target: Target<'r, 'o>) -> Self {
        Self {
            engine,
            target,
            facts: Facts {
                resource,
                ..Facts::default()
            },
            call: Call::at(Instant::ZERO),
            is_patient: false,
        }
    }

    /// Names the caller, such as a client, tenant or service. The empty name is no origin.
    #[inline]
    pub fn origin(mut self, origin: &'o str) -> Self {
        self.facts.origin = origin;
        self
    }

    /// Gives it named values, for rules that are [per key](crate::Rule::per) or have
    /// [conditions](crate::Rule::when). An empty value is a missing key.
    ///
    /// `resource` and `origin` are keys already, and are not taken from here.
    #[inline]
    pub fn keys(mut self, keys: Keys<'o>) -> Self {
        self.facts.keys = keys;
        self
    }

    /// Comes from outside, so it meets the inbound rules and counts in the inbound totals.
    #[inline]
    pub fn inbound(mut self) -> Self {
        self.call = self.call.inbound();
        self
    }

    /// Counts as `weight` calls for rates and statistics.
    #[inline]
    pub fn weighing(mut self, weight: u32) -> Self {
        self.call = self.call.weighing(weight);
        self
    }

    /// May wait a short time for room when a rate is full, unless started by
    /// [`enter`](Self::enter). It is also the last to be refused a place, and the first in line for one.
    #[inline]
    pub fn prioritized(mut self) -> Self {
        self.call = self.call.prioritized();
        self
    }

    /// Waits in line for any rate, pace, place or pause, for as long as it takes or
    /// [`within`](Self::within) allows. Inbound rules and breakers refuse it as any other.
    ///
    /// This has no effect on [`enter`](Self::enter).
    #[inline]
    pub fn patient(mut self) -> Self {
        self.is_patient = true;
        self
    }

    /// Is refused rather than told to wait longer than `max_wait`.
    #[inline]
    pub fn within(mut self, max_wait: impl Into<Duration>) -> Self {
        self.call = self.call.within(max_wait.into());
        self
    }

    /// Makes an entry that does not borrow its [`Resource`](super::Resource), for a spawned task.
    #[inline]
    pub fn owned(self) -> CallBuilder<'static, 'o>
    where
        'r: 'o,
    {
        let Self {
            engine,
            facts,
            call,
            is_patient,
            ..
        } = self;
        let target = match self.target {
            Target::Borrowed(record) | Target::Known(record) => Target::Known(record),
            Target::ByName => Target::ByName,
        };
        CallBuilder {
            engine,
            target,
            facts,
            call,
            is_patient,
        }
    }

    /// Starts the call at once.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, or would have it wait.
    #[inline]
    pub fn enter(self) -> Result<Entry<'r>, Refusal> {
        self.arrive(&self.engine.plan(), |arrived| {
            let answer = arrived.admit(Duration::ZERO);
            arrived.conclude(answer)
        })
    }

    /// Starts the call, putting the thread to sleep for any wait.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    pub fn enter_blocking(self) -> Result<Entry<'r>, Refusal> {
        let turn = self.join(&self.engine.plan())?;
        match turn {
            Turn::Now(entry) => Ok(entry),
            Turn::Later(mut waiting) => {
                block_on_alarm(|alarm| self.resume(&self.engine.plan(), &mut waiting, alarm))
            }
        }
    }

    /// Starts the call, awaiting any wait on Tokio's timer. Dropping the future cancels the call.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    #[cfg(feature = "tokio")]
    pub async fn enter_async(self) -> Result<Entry<'r>, Refusal> {
        self.enter_with_timer(tokio::time::sleep).await
    }

    /// Starts the call, awaiting any wait on the timers that `sleep` makes, of any runtime.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, on arrival or when its turn has come.
    pub async fn enter_with_timer<F: IntoFuture>(
        self,
        sleep: impl FnMut(std::time::Duration) -> F,
    ) -> Result<Entry<'r>, Refusal> {
        let mut waiting = match self.join(&self.engine.plan())? {
            Turn::Now(entry) => return Ok(entry),
            Turn::Later(waiting) => waiting,
        };
        sleep_on_timer(sleep, |alarm| {
            self.resume(&self.engine.plan(), &mut waiting, alarm)
        })
        .await
    }

    /// What is left of the quota of each enforced rule that the call would meet. Nothing is spent.
    ///
    /// ```
    /// use leapstat_std::{Engine, Rate, Rule};
    ///
    /// let engine = Engine::with_rules([Rule::new("export", Rate::per_day(10)).per("tenant")])?;
    /// let call = engine.call("export").keys(&[("tenant", "acme")]);
    /// call.clone().weighing(3).enter()?.finish();
    /// assert_eq!(call.quotas()[0].remaining(), 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn quotas(&self) -> Vec<Quota> {
        let (runtime, plan) = (self.engine.runtime(), self.engine.plan());
        Quota::all(
            runtime,
            &plan,
            &self.facts,
            &self.call.arriving(self.engine.now()),
        )
    }

    /// Starts the call, or puts it in line.
    #[inline(always)]
    pub(crate) fn join(&self, plan: &Plan) -> Result<Turn<'r>, Refusal> {
        self.arrive(plan, |arrived| {
            let call = arrived.call;
            let may_wait = call.max_wait() > Duration::ZERO;
            let is_reloading = self.engine.runtime().reload_line().1.size() > 0;
            if may_wait && (self.is_patient || is_reloading) {
                return arrived.wait(self.is_patient);
            }
            match arrived.admit(call.max_wait()) {
                Err(refusal)
                    if may_wait
                        && (plan.has_queues || call.is_prioritized())
                        && may_pass_later(refusal) =>
                {
                    arrived.wait(false)
                }
                answer => arrived.conclude(answer).map(Turn::Now),
            }
        })
    }

    /// Lets the call go on that [`join`](Self::join) has put in line.
    pub(crate) fn resume(
        &self,
        plan: &Plan,
        waiting: &mut Waiting<'r>,
        alarm: Alarm<'_>,
    ) -> ControlFlow<Result<Entry<'r>, Refusal>, Sleep> {
        waiting.advance(plan, self.facts, alarm)
    }

    /// Reads the clock, asks the custom checks, and finds where the call is to be counted.
    #[inline(always)]
    fn arrive<T>(
        &self,
        plan: &Plan,
        admit: impl FnOnce(Arrived<'r, '_>) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (engine, mut call) = (&*self.engine.0, self.call.arriving(self.engine.now()));
        if self.is_patient && !call.is_inbound() {
            call = call.remote();
        }
        let objection = engine.objection(&Arrival {
            facts: self.facts,
            call,
        });
        let (mut listing, added);
        let record = match self.target {
            Target::Borrowed(record) | Target::Known(record) => record,
            Target::ByName => {
                listing = Some(engine.resources.listing());
                if let Some(record) = listing
                    .as_ref()
                    .and_then(|all| all.get(self.facts.resource))
                {
                    record
                } else {
                    drop(listing.take());
                    // A call that a custom check refuses takes no room.
                    added = engine.record_of(
                        self.facts.resource,
                        objection.is_none().then_some(call.arrival()),
                    );
                    &added
                }
            }
        };
        let resource = match self.target {
            Target::Borrowed(record) => engine
                .stripe_of(record, &call)
                .map(|stripe| StripeRef::Borrowed(stripe)),
            _ => engine
                .stripe_of(record, &call)
                .cloned()
                .map(StripeRef::Owned),
        };
        let facts = Facts {
            nodes: Some(&**record),
            ..self.facts
        };
        let recorder = engine.recorder(resource, plan, &facts, &call, objection.is_none());
        match objection {
            None => admit(Arrived {
                plan,
                record,
                recorder,
                facts,
                call,
            }),
            Some(refusal) => Err(refuse(
                &recorder,
                plan,
                &facts,
                &call,
                refusal.by_rule(NO_RULE),
            )),
        }
    }
}

fn may_pass_later(refusal: Refusal) -> bool {
    refusal.retry() != Retry::Never && refusal.reason() != Reason::Paused
}

/// A call that has arrived, and has taken and recorded nothing.
struct Arrived<'r, 'a> {
    plan: &'a Plan,
    record: &'a Arc<Record>,
    recorder: Recorder<'r>,
    facts: Facts<'a>,
    call: Call,
}

impl<'r> Arrived<'r, '_> {
    #[inline(always)]
    fn admit(&self, patience: Duration) -> Result<Holds, Refusal> {
        self.recorder.runtime().admit(
            self.plan,
            &self.facts,
            &self.call.within(Duration::ZERO),
            patience,
        )
    }

    #[inline(always)]
    fn conclude(self, answer: Result<Holds, Refusal>) -> Result<Entry<'r>, Refusal> {
        let Self {
            plan,
            recorder,
            facts,
            call,
            ..
        } = self;
        match answer {
            Ok(holds) => Ok(Entry::start(
                recorder,
                holds,
                call,
                Wait::NONE,
                call.arrival(),
            )),
            Err(refusal) => Err(refuse(&recorder, plan, &facts, &call, refusal)),
        }
    }

    #[inline(always)]
    fn wait(self, is_patient: bool) -> Result<Turn<'r>, Refusal> {
        Waiting::arrive(
            self.recorder,
            self.record,
            self.plan,
            &self.facts,
            self.call,
            is_patient,
        )
    }
}

impl fmt::Debug for CallBuilder<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallBuilder")
            .field("resource", &self.facts.resource)
            .field("origin", &self.facts.origin)
            .finish_non_exhaustive()
    }
}
