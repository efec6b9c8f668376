//! A step, with the state that one call meets.

use std::{
    ops::Deref,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use leapstat::{
    Call, Duration, Instant, Refusal,
    limit::{Notice, Outcome, Retry, Wait},
};
use smallvec::SmallVec;

use super::{
    Bound, Holds,
    columns::Columns,
    facts::{Facts, KeyName},
    holds::Taken,
    step::{Group, Place, Step},
};
use crate::{
    keyed::{Birth, Key, LineId, Pinned, Row, Ticket},
    kinds::{Hold, Object, Queue, State, Whose},
    stats::OVERFLOW,
    terms::{Counts, Scope},
};

type Pin<'a> = (&'a Arc<Columns>, Pinned<'a, Object>);
pub(super) type Pins<'a> = SmallVec<[Pin<'a>; 4]>;

#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    pub(super) bound: &'a Bound,
    pub(super) step: &'a Step,
    /// Pinned, if the step is keyed.
    pub(super) row: Option<&'a Row<'a, Object>>,
}

impl Seat<'_> {
    #[inline(always)]
    pub(super) fn with<R>(self, judge: impl FnOnce(State<'_>) -> R) -> R {
        let loaded;
        let mut state = match (&self.step.place, self.row) {
            (Place::One(own), _) => own.state(),
            (Place::EachResource(position), _) => self.bound.states[*position].state(),
            (Place::Keyed(table, column), row) => {
                let row = row.expect("a keyed step has a row");
                loaded = row.object.map(|slot| slot.load());
                table.state(
                    *column,
                    row.words,
                    loaded.as_ref().and_then(|object| object.as_deref()),
                )
            }
        };
        state.node = Some(match self.step.group {
            Group::Inbound => &self.bound.plan.runtime.inbound,
            Group::Flow | Group::Breaker => &self.bound.node,
        });
        judge(state)
    }

    pub(super) fn line(self) -> LineId {
        self.with(|state| LineId(state.address()))
    }

    /// What the rule answers, whoever is in line for it.
    #[inline(always)]
    pub(super) fn look(self, call: &Call) -> Result<(), Refusal> {
        let answer = self.with(
            #[inline(always)]
            |state| self.step.limiter.look(state, &self.step.present(call)),
        );
        answer.map_err(|refusal| self.step.sign(refusal))
    }

    /// What it answers to a call that has no ticket.
    #[inline(always)]
    pub(super) fn look_in_turn(self, call: &Call) -> Result<(), Refusal> {
        if let Some(queue) = self
            .step
            .queue
            .filter(|_| self.bound.may_have_line(self.step))
            && self.ahead(call, None).is_some()
        {
            // No time can be booked for a place, or without the priority that the rule asks for.
            let allowed =
                if queue.is_for_place() || (queue.needs_priority && !call.is_prioritized()) {
                    Duration::ZERO
                } else {
                    queue.max_wait
                };
            self.estimate(call, None, allowed.min(call.max_wait()))?;
        }
        self.look(call)
    }

    #[inline(never)]
    pub(super) fn ahead(self, call: &Call, ticket: Option<Ticket>) -> Option<u32> {
        let goes_first = call.is_prioritized() && self.step.queue.is_some_and(Queue::is_for_place);
        let ticket = ticket.or(goes_first.then_some(Ticket::LAST_PRIORITIZED));
        let ahead = self.bound.plan.runtime.lines.ahead(self.line(), ticket);
        ahead.filter(|_| !self.step.is_free_for(call))
    }

    /// How long a call would wait behind those in line, as far as that is known.
    ///
    /// # Errors
    ///
    /// If that is longer than `allowed`, or no wait would help.
    #[inline(never)]
    pub(super) fn estimate(
        self,
        call: &Call,
        ticket: Option<Ticket>,
        allowed: Duration,
    ) -> Result<Duration, Refusal> {
        let queue = self
            .step
            .queue
            .expect("a call waits only for a step with a queue");
        let own = match self
            .look(&call.within(Duration::ZERO))
            .map_err(|refusal| (refusal.retry(), refusal))
        {
            Ok(()) => Duration::ZERO,
            Err((Retry::After(wait), _)) => wait,
            Err((Retry::Unknown, _)) if queue.is_for_place() => Duration::ZERO,
            Err((_, refusal)) => return Err(refusal),
        };
        let others = self
            .ahead(call, ticket)
            .map(|weight| self.step.limiter.time_for(weight));
        let wait = own + others.map_or(Duration::ZERO, |time| time.max(Duration::from_micros(1)));
        match wait.as_micros().saturating_sub(allowed.as_micros()) {
            0 => Ok(wait),
            _ if queue.is_for_place() => {
                Err(self.step.sign(Refusal::new(queue.reason, Retry::Unknown)))
            }
            excess => Err(self.step.sign(Refusal::new(
                queue.reason,
                Retry::After(Duration::from_micros(excess)),
            ))),
        }
    }

    #[inline(always)]
    pub(super) fn take(self, call: &Call, holds: &mut Holds) -> Result<Wait, Refusal> {
        let (step, row) = (self.step.index, self.row.map(|row| row.id));
        let answer = self.with(
            #[inline(always)]
            |state| {
                self.step.limiter.take(
                    state,
                    &self.step.present(call),
                    #[inline(always)]
                    |hold| holds.0.taken.push(Taken { step, row, hold }),
                )
            },
        );
        answer.map_err(|refusal| self.step.sign(refusal))
    }

    pub(super) fn notify(self, hold: &mut Hold, call: &Call, notice: Notice) {
        let is_settlement = matches!(notice, Notice::Settled(..));
        if !is_settlement || self.step.counts == Counts::Weight {
            self.with(|state| self.step.limiter.notify(state, hold, call, notice));
            if is_settlement {
                self.nudge();
            }
        }
    }

    #[inline(always)]
    pub(super) fn give_back(self, mut hold: Hold, call: &Call, outcome: Outcome) {
        let (limiter, call) = (&self.step.limiter, &self.step.present(call));
        self.with(|state| {
            if self.step.counts == Counts::Failures
                && let Outcome::Finished(exit) = outcome
                && exit.is_success()
            {
                limiter.notify(state, &mut hold, call, Notice::Settled(0, exit.time()));
            }
            limiter.give_back(state, hold, call, outcome);
        });
        self.nudge();
    }

    /// Tells the first in line that something has become free.
    #[inline(always)]
    pub(super) fn nudge(self) {
        // Not the step's queue: a shadow can be enforced by the time that its call ends.
        if self.step.limiter.queue().is_some() {
            self.bound.plan.runtime.lines.nudge(self.line());
        }
    }
}

impl Bound {
    /// Finds each table's row once, and leaves it pinned in `pins`.
    #[inline(always)]
    pub(super) fn seats<'a: 'p, 'p>(
        &'a self,
        steps: &'a [impl Deref<Target = Step>],
        facts: &Facts<'_>,
        now: Instant,
        pins: &'p mut Pins<'a>,
    ) -> impl Iterator<Item = Seat<'p>> + Clone {
        let mut last: Option<(&Step, Key)> = None;
        for step in steps {
            if let Place::Keyed(table, _) = &step.place
                && row_of(pins, step).is_none()
            {
                let key = match last {
                    Some((last, key)) if last.parts == step.parts => key,
                    _ => self.key_of(step, facts),
                };
                last = Some((step, key));
                pins.push((table, self.pin(table, step, key, facts, now, || ())));
            }
        }
        let pins: &'p [Pin<'p>] = pins.as_slice();
        steps.iter().map(move |step| Seat {
            bound: self,
            step,
            row: row_of(pins, step),
        })
    }

    /// The fingerprint of the values that a call has for the keys of a step that judges it.
    #[inline(always)]
    pub(super) fn key_of(&self, step: &Step, facts: &Facts<'_>) -> Key {
        let hash = |part: &KeyName| match (part, facts.origin) {
            (KeyName::Origin, Some(origin)) => origin.key,
            (KeyName::Resource, _) if facts.stray.is_none() => self.key,
            _ => self
                .plan
                .runtime
                .hasher
                .key(facts.value(part, &self.name).unwrap_or_default()),
        };
        step.parts
            .iter()
            .fold(Key::default(), |earlier, part| hash(part).within(earlier))
    }

    /// Sets a default rule's keys apart from those in other resources.
    #[inline(always)]
    pub(super) fn scoped(&self, step: &Step, key: Key) -> Key {
        if matches!(step.rule.scope(), Scope::Default) {
            key.within(self.key)
        } else {
            key
        }
    }

    /// The row of `table` for `key`.
    #[inline(always)]
    pub(super) fn pin(
        &self,
        table: &Arc<Columns>,
        step: &Step,
        key: Key,
        facts: &Facts<'_>,
        now: Instant,
        on_overflow: impl FnOnce(),
    ) -> Pinned<'_, Object> {
        let runtime = &*self.plan.runtime;
        if matches!(step.rule.scope(), Scope::Default) {
            let (until, busy_until) =
                ((now + table.memory).as_secs() + 1, &self.lasting.busy_until);
            if busy_until.load(Relaxed) < until {
                busy_until.fetch_max(until, Relaxed);
            }
        }
        let start = |birth: Birth<'_>| {
            let resource = if step.group == Group::Inbound {
                runtime.inbound.resource()
            } else {
                &self.name
            };
            let value = |part| facts.value(part, &self.name);
            let values = || step.parts.iter().filter_map(value).collect();
            let (name, whose) = match birth.is_shared {
                true => (Some(OVERFLOW), Whose::Overflow),
                false => (step.parts.last().and_then(value), Whose::Key(&values)),
            };
            let mut site = runtime.site(&step.rule, resource, name);
            (site.whose, site.budget_mark) = (whose, step.budget_mark.as_deref());
            table.start(&birth, &site)
        };
        runtime
            .keys
            .pin(table, self.scoped(step, key), now, start, || {
                runtime.overflows.add((), 1, now);
                on_overflow();
            })
    }
}

#[inline(always)]
fn row_of<'a>(pins: &'a [Pin<'a>], step: &Step) -> Option<&'a Row<'a, Object>> {
    let Place::Keyed(table, _) = &step.place else {
        return None;
    };
    let pin = pins.iter().rfind(|(pinned, _)| Arc::ptr_eq(pinned, table));
    pin.map(|(_, row)| &**row)
}
