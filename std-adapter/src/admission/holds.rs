//! What a call has taken from its rules, until it ends.
//!
//! A call keeps neither its plan nor its rows. To settle or to give back, it finds its rules in the
//! plan that is in force by then, and its rows by their keys.

use std::{mem, ops::Range};

use leapstat::{
    Call, Clock, Instant, Refusal,
    limit::{Notice, Outcome, Wait},
};

use super::{Applied, Facts, Runtime, Step, facts::cut, state::StateId};
use crate::{
    policy::Hold,
    rules::{Counts, MAX_NAME_BYTES},
    store::Key,
};

struct Taken {
    state: StateId,
    position: u32,
    limit: u32,
    key: Key,
    /// As the limiter saw it.
    call: Call,
    hold: Hold,
    /// For a breaker, where its resource and its [owner](Applied::owner) are among the `names`.
    names: [Range<u16>; 2],
}

/// It must be [released](Self::release), and can then be used again.
#[derive(Default)]
pub(crate) struct Holds {
    taken: Vec<Taken>,
    names: String,
    needs_exit: bool,
    is_settled: bool,
}

impl Holds {
    fn keep_name(&mut self, name: &str) -> Range<u16> {
        let start = self.names.len();
        if start + MAX_NAME_BYTES <= u16::MAX.into() {
            self.names.push_str(cut(name));
        }
        start as u16..self.names.len() as u16
    }

    /// Shows `visit` each hold whose rule is still in force, the last first, if `is_wanted` accepts that.
    fn visit(
        &mut self,
        runtime: &Runtime,
        now: Instant,
        is_wanted: impl Fn(&Step) -> bool,
        mut visit: impl FnMut(&Applied<'_>, &mut Hold, &Call),
    ) {
        let plan = runtime.plan.load();
        for taken in self.taken.iter_mut().rev() {
            let Some(step) = plan
                .step_with(taken.state, taken.position)
                .filter(|step| is_wanted(step))
            else {
                continue;
            };
            let [resource, owner] = taken
                .names
                .clone()
                .map(|at| &self.names[at.start.into()..at.end.into()]);
            let keys = [(step.parts.last().map_or("", |key| key.as_str()), owner)];
            let facts = Facts {
                resource,
                origin: owner,
                keys: &keys,
                nodes: None,
            };
            if let Some(mut rule) = runtime.apply_key(step, taken.key, &facts, now) {
                rule.limit = taken.limit;
                visit(&rule, &mut taken.hold, &taken.call);
            }
        }
    }

    #[inline(always)]
    pub(super) fn take(&mut self, rule: &Applied<'_>, call: &Call) -> Result<Wait, Refusal> {
        let step = rule.step;
        // In the list first, so that the limiter writes its hold in place.
        self.taken.push(Taken {
            state: step.state.id,
            position: step.position,
            limit: rule.limit,
            key: rule.key,
            call: rule.present(call),
            hold: Hold::Nothing,
            names: [0..0, 0..0],
        });
        let Taken { call, hold, .. } = self.taken.last_mut().expect("it has been pushed");
        let wait = step.limiter.acquire(&rule.state(), call, hold);
        match hold {
            Hold::Nothing => _ = self.taken.pop(),
            _ if step.needs_exit => self.await_exit(rule),
            _ => {}
        }
        wait.map_err(|refusal| step.sign(refusal))
    }

    /// Notes that the last hold must hear of the call's end.
    #[inline(never)]
    fn await_exit(&mut self, rule: &Applied<'_>) {
        self.needs_exit = true;
        if matches!(
            self.taken.last(),
            Some(Taken {
                hold: Hold::Breaker(_),
                ..
            })
        ) && !rule.step.is_shadow()
        {
            let names = [rule.facts.resource, rule.owner()].map(|name| self.keep_name(name));
            self.taken.last_mut().expect("there is a hold").names = names;
        }
    }

    /// Adds the holds of `other`, which has none for a breaker.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.taken.append(&mut other.taken);
        self.needs_exit |= other.needs_exit;
    }

    /// Tells the rules that a booked wait is over.
    pub(crate) fn start(&mut self, runtime: &Runtime, now: Instant) {
        let start = |rule: &Applied<'_>, hold: &mut Hold, call: &Call| {
            (rule.step.limiter).notify(&rule.state(), hold, call, Notice::Started);
        };
        self.visit(runtime, now, |_| true, start);
    }

    pub(crate) fn settle(&mut self, runtime: &Runtime, weight: u32) {
        if mem::replace(&mut self.is_settled, true) {
            return;
        }
        let counts_weight = |step: &Step| step.rule.counts() == Counts::Weight;
        let now = runtime.clock.now();
        self.visit(runtime, now, counts_weight, |rule, hold, call| {
            (rule.step.limiter).notify(&rule.state(), hold, call, Notice::Settled(weight, now));
            rule.nudge(now);
        });
    }

    #[inline(always)]
    pub(crate) fn release(&mut self, runtime: &Runtime, outcome: Outcome) {
        if self.needs_exit || matches!(outcome, Outcome::Cancelled) {
            self.give_back(runtime, outcome);
        }
        self.taken.clear();
        self.is_settled = false;
    }

    #[inline(never)]
    fn give_back(&mut self, runtime: &Runtime, outcome: Outcome) {
        let now = match outcome {
            Outcome::Finished(exit) | Outcome::Abandoned(Some(exit)) => exit.time(),
            _ => runtime.clock.now(),
        };
        let is_success = matches!(outcome, Outcome::Finished(exit) if exit.is_success());
        let is_wanted = |step: &Step| step.needs_exit || outcome == Outcome::Cancelled;
        self.visit(runtime, now, is_wanted, |rule, hold, call| {
            let (limiter, state) = (&rule.step.limiter, rule.state());
            if is_success && rule.step.rule.counts() == Counts::Failures {
                limiter.notify(&state, hold, call, Notice::Settled(0, now));
            }
            limiter.release(&state, mem::take(hold), call, outcome);
            rule.nudge(now);
        });
        self.names.clear();
        self.needs_exit = false;
    }
}
