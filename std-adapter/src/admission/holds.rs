//! What a call has taken from its rules, until it ends.
//!
//! A call keeps neither its plan nor its rows. To settle or to give back, it finds its rules in the
//! plan that is in force by then, and its rows by their keys.

use std::{cell::Cell, ops::Range};

use leapstat::{
    Call, Clock, Instant, Refusal,
    limit::{Notice, Outcome, Wait},
};

use super::{Applied, Facts, Runtime, Step, facts::cut, state::StateId, step::Stage};
use crate::{
    policy::Hold,
    rules::{Counts, MAX_NAME_BYTES},
    store::Key,
};

/// How many emptied lists a thread keeps for its next calls.
const MAX_SPARE: u32 = 1_024;

struct Taken {
    state: StateId,
    position: u32,
    limit: u32,
    key: Key,
    /// As the limiter saw it.
    call: Call,
    hold: Hold,
    /// For a breaker, where its resource and its [owner](Applied::owner) are in the list's `names`.
    names: [Range<u16>; 2],
}

#[derive(Default)]
struct List {
    taken: Vec<Taken>,
    names: String,
    needs_exit: bool,
    /// Among a thread's spare lists: the next one, and how many more there are.
    spare: (Option<Box<List>>, u32),
}

thread_local! {
    static SPARE: Cell<Option<Box<List>>> = const { Cell::new(None) };
}

/// It must be [released](Self::release).
#[derive(Default)]
pub(crate) struct Holds(Option<Box<List>>);

impl List {
    #[inline(always)]
    fn new() -> Box<Self> {
        let pop = |spare: &Cell<Option<Box<Self>>>| {
            let mut list = spare.take()?;
            spare.set(list.spare.0.take());
            Some(list)
        };
        // A thread that is being torn down may have dropped its lists already.
        SPARE.try_with(pop).ok().flatten().unwrap_or_default()
    }

    #[inline(always)]
    fn recycle(mut self: Box<Self>) {
        self.taken.clear();
        self.names.clear();
        self.needs_exit = false;
        let _ = SPARE.try_with(|spare| {
            let next = spare.take();
            match next.as_ref().map_or(0, |next| next.spare.1 + 1) {
                MAX_SPARE => spare.set(next),
                more => {
                    self.spare = (next, more);
                    spare.set(Some(self));
                }
            }
        });
    }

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
}

impl Holds {
    #[inline(always)]
    pub(super) fn take(&mut self, rule: &Applied<'_>, call: &Call) -> Result<Wait, Refusal> {
        let (step, call, mut hold) = (rule.step, rule.present(call), Hold::Nothing);
        let wait = step.limiter.acquire(&rule.state(), &call, &mut hold);
        let wait = wait.map_err(|refusal| step.sign(refusal))?;
        if !matches!(hold, Hold::Nothing) {
            let list = self.0.get_or_insert_with(List::new);
            list.needs_exit |= step.needs_exit;
            let names = match hold {
                Hold::Breaker(_) if step.stage != Stage::Shadow => {
                    [rule.facts.resource, rule.owner()].map(|name| list.keep_name(name))
                }
                _ => [0..0, 0..0],
            };
            let (state, position, limit, key) =
                (step.state.id, step.position, rule.limit, rule.key);
            list.taken.push(Taken {
                state,
                position,
                limit,
                key,
                call,
                hold,
                names,
            });
        }
        Ok(wait)
    }

    /// Adds the holds of `other`, which has none for a breaker.
    pub(crate) fn absorb(&mut self, other: Self) {
        if let Some(mut other) = other.0 {
            let list = self.0.get_or_insert_with(List::new);
            list.taken.append(&mut other.taken);
            list.needs_exit |= other.needs_exit;
            other.recycle();
        }
    }

    /// Tells the rules that a booked wait is over.
    pub(crate) fn start(&mut self, runtime: &Runtime, now: Instant) {
        if let Some(list) = &mut self.0 {
            list.visit(
                runtime,
                now,
                |_| true,
                |rule, hold, call| {
                    rule.step
                        .limiter
                        .notify(&rule.state(), hold, call, Notice::Started);
                },
            );
        }
    }

    pub(crate) fn settle(&mut self, runtime: &Runtime, weight: u32) {
        let (now, counts_weight) = (runtime.clock.now(), |step: &Step| {
            step.rule.counts() == Counts::Weight
        });
        if let Some(list) = &mut self.0 {
            list.visit(runtime, now, counts_weight, |rule, hold, call| {
                rule.step
                    .limiter
                    .notify(&rule.state(), hold, call, Notice::Settled(weight, now));
                rule.nudge(now);
            });
        }
    }

    #[inline(always)]
    pub(crate) fn release(&mut self, runtime: &Runtime, outcome: Outcome) {
        if let Some(mut list) = self.0.take() {
            if list.needs_exit || matches!(outcome, Outcome::Cancelled) {
                give_back(&mut list, runtime, outcome);
            }
            list.recycle();
        }
    }
}

#[inline(never)]
fn give_back(list: &mut List, runtime: &Runtime, outcome: Outcome) {
    let now = match outcome {
        Outcome::Finished(exit) | Outcome::Abandoned(Some(exit)) => exit.time(),
        _ => runtime.clock.now(),
    };
    let is_success = matches!(outcome, Outcome::Finished(exit) if exit.is_success());
    let is_wanted = |step: &Step| step.needs_exit || outcome == Outcome::Cancelled;
    list.visit(runtime, now, is_wanted, |rule, hold, call| {
        let (limiter, state) = (&rule.step.limiter, rule.state());
        if is_success && rule.step.rule.counts() == Counts::Failures {
            limiter.notify(&state, hold, call, Notice::Settled(0, now));
        }
        limiter.release(&state, std::mem::take(hold), call, outcome);
        rule.nudge(now);
    });
}
