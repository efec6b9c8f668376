//! What all of an engine's plans run on.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use arc_swap::ArcSwap;
use leapstat::{Instant, Rate, Ratio, Reason, limit::detached::Word};

use super::{
    BreakerChange, Columns, Facts, Location, NO_RULE, Plan, Step,
    state::RuleState,
    step::{KeyShapes, Stage},
};
use crate::{
    clock::EngineClock,
    lines::{Crowd, LineId, LineRef, Lines},
    policy::{Limiter, Pause, Queue, Usage, Workshop},
    rules::{Counts, LoadAverage, Rule},
    store::{Hasher, Store},
};

pub(crate) type BreakerListener = Box<dyn Fn(&BreakerChange<'_>) + Send + Sync>;

/// Runs a user's code in the middle of a call, which its panic must not cut short.
pub(crate) fn contain(hook: impl FnOnce()) {
    let _ = panic::catch_unwind(AssertUnwindSafe(hook));
}

pub(crate) struct Runtime {
    pub(crate) clock: EngineClock,
    pub(crate) hasher: Hasher,
    pub(crate) plan: ArcSwap<Plan>,
    pub(crate) store: Store<Columns>,
    pub(crate) lines: Lines,
    /// The calls that were waiting at a reload, and have yet to meet the new rules.
    reloading: Arc<Crowd>,
    pause: Step,
    /// When the last of all pauses ends, in microseconds. Relaxed: a call that overlaps the start of a
    /// pause may miss it.
    paused_until: Word,
    /// `load:32 | cpu:32`. Relaxed: it publishes nothing.
    usage: Word,
    pub(super) breaker_listeners: Vec<BreakerListener>,
    #[cfg(feature = "fleet")]
    pub(crate) fleet: Option<Arc<crate::fleet::Link>>,
}

impl Runtime {
    pub(crate) fn new(
        clock: EngineClock,
        hasher: Hasher,
        max_keys: usize,
        breaker_listeners: Vec<BreakerListener>,
    ) -> Self {
        Self {
            clock,
            hasher,
            plan: ArcSwap::default(),
            store: Store::with_capacity(max_keys),
            lines: Lines::new(),
            reloading: Crowd::new(),
            pause: pause_step(),
            paused_until: Word::new(0),
            usage: Word::new(0),
            breaker_listeners,
            #[cfg(feature = "fleet")]
            fleet: None,
        }
    }

    pub(crate) fn has_fleet(&self) -> bool {
        #[cfg(feature = "fleet")]
        return self.fleet.is_some();
        #[cfg(not(feature = "fleet"))]
        false
    }

    /// Drops the rules. Only calls that have started can still refer to the runtime.
    pub(crate) fn shut_down(&self) {
        self.plan.store(Arc::default());
    }

    pub(super) fn workshop<'a>(&'a self, old: Option<&'a dyn Limiter>) -> Workshop<'a> {
        Workshop {
            #[cfg(feature = "fleet")]
            fleet: self.fleet.as_ref(),
            old,
        }
    }

    /// Puts `plan` in force. The calls that are waiting meet it one by one, in the order of their tickets.
    pub(super) fn publish(&self, plan: Arc<Plan>, now: Instant) {
        self.lines
            .gather(self.reload_line(), &self.lines.all(), now);
        self.plan.store(plan);
        // A call that joins a line after this list is made sees the new plan by itself.
        self.lines
            .all()
            .into_iter()
            .for_each(|(_, waker)| waker.wake());
    }

    #[inline(always)]
    pub(crate) fn reload_line(&self) -> LineRef<'_> {
        LineRef(LineId(0), &self.reloading)
    }

    /// Starts no call to `resource` before `until`.
    pub(crate) fn pause(&self, resource: &str, now: Instant, until: Instant) {
        let facts = Facts {
            resource,
            ..Facts::default()
        };
        if let Some(rule) = self.apply_step(&self.pause, &facts, now) {
            Pause::extend(rule.words, until);
            self.paused_until.fetch_max(until.as_micros(), Relaxed);
        }
    }

    /// The step that keeps pauses, while any call may be paused.
    #[inline(always)]
    pub(super) fn pause_step(&self, now: Instant) -> Option<&Step> {
        let is_needed =
            now.as_micros() < self.paused_until.load(Relaxed) || self.pause.state.crowd.size() > 0;
        is_needed.then_some(&self.pause)
    }

    pub(crate) fn set_usage(&self, cpu: Ratio, load: LoadAverage) {
        self.usage.store(
            u64::from(load.0) << u32::BITS | u64::from(cpu.as_per_million()),
            Relaxed,
        );
    }

    pub(super) fn usage(&self) -> Usage {
        let word = self.usage.load(Relaxed);
        Usage {
            cpu: Ratio::per_million(word as u32),
            load: LoadAverage((word >> u32::BITS) as u32),
        }
    }
}

/// The [pause](pause_step) is in no plan, so each plan starts from the shape of its key.
pub(super) fn key_shapes() -> KeyShapes {
    KeyShapes::from_iter([((Vec::new(), true), 0)])
}

/// A pause applies to the calls that a default rate would, whatever their weight.
fn pause_step() -> Step {
    let (limiter, mut table) = (Arc::new(Pause), Columns::new());
    table.push(limiter.clone(), None);
    let state = RuleState::new(Location::Keyed(Arc::new(table), 0), Arc::default());
    let rule = Rule::by_default(Rate::per_second(0)).counting(Counts::Calls);
    let mut step = Step::new(NO_RULE, &rule, limiter, state, None, &mut key_shapes());
    (step.stage, step.queue) = (Stage::Pause, Some(Queue::for_patient_calls(Reason::Paused)));
    step
}
