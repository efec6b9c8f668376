//! One call's way through the lines of its rules.
//!
//! It stands in the line of each rule that it may wait for, the narrowest first, and moves on to the
//! next only while it is first in those before. It takes from all its rules when it starts, so a
//! waiting call holds no place, and every limit holds for the times at which calls start.

use std::{cmp::Reverse, ptr, sync::Arc, task::Waker};

use leapstat::{
    Call, Duration, Instant, Refusal,
    limit::{Retry, Wait},
};
use smallvec::SmallVec;

use super::{Sleep, inquiry::Inquiry};
use crate::{
    admission::{
        Applied, AppliedRules, Facts, Holds, Plan, Runtime, Step, look, take, take_shadows,
    },
    lines::{Crowd, LineId, LineRef, STALL, Standing, Ticket},
    policy::{Opening, Queue},
};

/// How late a timer can be without slowing a pace. It covers the coarsest in common use.
const TIMER_SLACK: Duration = Duration::from_millis(16);

/// The most calls that wait for one limit's places. Prioritized ones have as many to themselves.
const LONGEST_LINE: u64 = 1_000;

/// Calls that are not patient join no line once its rule's calls and all that wait add up to this. So
/// one rule can have half of the room that the others leave.
const MAX_WAITERS: u32 = 40_000;

pub(crate) enum Progress {
    Start,
    Refuse(Refusal),
    Sleep(Sleep),
}

/// How a call comes to wait.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) is_patient: bool,
    /// No rule has counted it yet.
    pub(crate) is_new: bool,
    /// How long it waits for a fleet's server, even if it waits for no rule.
    pub(crate) server_wait: Duration,
}

/// It must end by a [`Progress`] other than sleep, or by [`leave`](Self::leave).
pub(crate) struct Waiter {
    /// As it arrived.
    call: Call,
    is_patient: bool,
    ticket: Ticket,
    /// The latest time that it knows of.
    pub(crate) now: Instant,
    /// Nothing but a late timer has kept it from starting since then.
    ready_since: Instant,
    /// What it waits for comes at this time, or at any time if that is [`Instant::MAX`].
    opening: Option<Instant>,
    /// A turn that it has taken on arrival.
    booking: Option<Booking>,
    inquiry: Inquiry,
    /// It has slept in a line, and so keeps its position there while it asks a server.
    has_queued: bool,
    lines: SmallVec<[(LineId, Arc<Crowd>); 2]>,
}

enum Setback {
    Final(Refusal),
    /// Another call has taken what it had found free. It tries again if it may wait for that rule.
    Overtaken(Refusal),
}

struct Booking {
    /// The rule's count of waiters, which here identifies the rule's state.
    crowd: Arc<Crowd>,
    holds: Holds,
    until: Instant,
}

/// A rule that the call may wait for, and for how long.
#[derive(Clone, Copy)]
struct Awaited<'r, 'a> {
    rule: &'r Applied<'a>,
    queue: Queue,
    allowed: Duration,
}

impl Waiter {
    /// Looks at every rule, and returns the wait to be expected.
    pub(crate) fn arrive(
        runtime: &Runtime,
        plan: &Plan,
        facts: &Facts<'_>,
        call: Call,
        Terms {
            is_patient,
            is_new,
            server_wait,
        }: Terms,
    ) -> Result<(Self, Wait), Refusal> {
        let mut waiter = Self {
            call,
            is_patient,
            ticket: runtime.lines.ticket(),
            now: call.arrival(),
            ready_since: call.arrival(),
            opening: None,
            booking: None,
            inquiry: Inquiry::new(call.arrival() + server_wait),
            has_queued: false,
            lines: SmallVec::new(),
        };
        let mut rules = AppliedRules::new();
        let enforced = runtime.apply(
            plan,
            &plan.selection(facts, call.is_inbound()),
            facts,
            call.arrival(),
            is_new,
            &mut rules,
        )?;
        let wait = waiter.size_up(runtime, &rules[..enforced])?;
        Ok((waiter, wait))
    }

    fn size_up(&mut self, runtime: &Runtime, rules: &[Applied<'_>]) -> Result<Wait, Refusal> {
        let (prompt, mut expected) = (self.call.within(Duration::ZERO), Wait::NONE);
        let all: SmallVec<[_; 4]> = rules.iter().filter_map(|rule| self.awaited(rule)).collect();
        // If only one rule delays the call, its start can be fixed on arrival.
        let fixes_start =
            !self.is_patient && matches!(all[..], [it] if it.queue.opening == Opening::BookedTurn);
        look(rules, |rule| match self.awaited(rule) {
            None => rule.peek_in_turn(&prompt),
            Some(_) if fixes_start && rule.step.state.crowd.size() == 0 => rule.peek(&self.call),
            Some(Awaited { queue, allowed, .. }) => {
                let wait = rule.expected_wait(queue, &prompt, allowed)?;
                let borrows =
                    queue.opening == Opening::Room && !self.is_patient && wait > Duration::ZERO;
                expected = expected.and(if borrows {
                    Wait::borrowed(wait)
                } else {
                    Wait::queued(wait)
                });
                Ok(())
            }
        })?;
        if fixes_start && all[0].rule.step.state.crowd.size() == 0 {
            let (crowd, mut holds) = (all[0].rule.step.state.crowd.clone(), Holds::default());
            expected = take([all[0].rule], |_| self.call, &mut holds)?;
            self.booking = Some(Booking {
                crowd,
                holds,
                until: self.now + expected.duration(),
            });
        }
        self.ticket = self.ticket_among(runtime, &all)?;
        Ok(expected)
    }

    /// Its position in line, if there is room for it.
    ///
    /// A line for places that has not cleared in a whole wait is under lasting overload. In order of
    /// arrival, every call would then start just as its caller gives up, so the newest go first.
    fn ticket_among(&self, runtime: &Runtime, all: &[Awaited<'_, '_>]) -> Result<Ticket, Refusal> {
        let (mut is_prioritized, mut is_overloaded) = (false, false);
        for &Awaited { rule, queue, .. } in all {
            let is_for_place = queue.opening == Opening::Place;
            is_prioritized |= is_for_place && self.call.is_prioritized();
            if self.is_patient_for(rule.step) || self.booking.is_some() {
                continue;
            }
            let ahead = rule.ahead(queue, &self.call);
            let is_long = is_for_place && ahead.is_some_and(|ahead| ahead.weight >= LONGEST_LINE);
            let is_crowded =
                rule.step.state.crowd.size() + runtime.lines.population() >= MAX_WAITERS;
            if is_long || (is_crowded && rule.peek_in_turn(&self.dated(rule)).is_err()) {
                return Err(rule
                    .step
                    .attribute(Refusal::new(queue.reason, Retry::Unknown)));
            }
            is_overloaded |=
                is_for_place && ahead.is_some_and(|ahead| self.now - ahead.formed > queue.max_wait);
        }
        let ticket = if is_overloaded {
            self.ticket.newest_first()
        } else {
            self.ticket
        };
        Ok(if is_prioritized {
            ticket.prioritized()
        } else {
            ticket
        })
    }

    /// An inbound rule sheds load, so it treats a patient call as any other.
    fn is_patient_for(&self, step: &Step) -> bool {
        self.is_patient && !step.is_inbound()
    }

    /// Whether it has taken from `rule` already.
    fn is_booked(&self, rule: &Applied<'_>) -> bool {
        self.booking
            .as_ref()
            .is_some_and(|booking| Arc::ptr_eq(&booking.crowd, &rule.step.state.crowd))
            || self.inquiry.has_asked(rule)
    }

    fn awaited<'r, 'a>(&self, rule: &'r Applied<'a>) -> Option<Awaited<'r, 'a>> {
        self.allowed(rule).filter(|_| !self.is_booked(rule))
    }

    /// How it may wait for `rule`, if it may.
    fn allowed<'r, 'a>(&self, rule: &'r Applied<'a>) -> Option<Awaited<'r, 'a>> {
        let queue = rule.queue_for(&self.call)?;
        let allowed = self.call.max_wait().min(match queue.opening {
            _ if self.is_patient_for(rule.step) => Duration::MAX,
            Opening::Room if !self.call.is_prioritized() => Duration::ZERO,
            _ => queue.max_wait,
        });
        (allowed > Duration::ZERO).then_some(Awaited {
            rule,
            queue,
            allowed,
        })
    }

    /// Gives back all that it has, as it is cancelled.
    pub(crate) fn leave(&mut self, runtime: &Runtime, now: Instant) {
        self.now = self.now.max(now);
        self.ready_since = self.now;
        self.step_out(runtime);
    }

    fn step_out(&mut self, runtime: &Runtime) {
        if let Some(mut booking) = self.booking.take() {
            booking.holds.cancel(runtime);
        }
        self.inquiry.cancel(runtime);
        self.leave_lines(runtime, |_| false);
        if runtime.reload_line().1.size() > 0 {
            runtime
                .lines
                .leave(runtime.reload_line(), self.ticket, Instant::ZERO, self.now);
        }
    }

    fn leave_lines(&mut self, runtime: &Runtime, stays: impl Fn(LineId) -> bool) {
        let (ticket, time, now) = (self.ticket, self.ready_since, self.now);
        self.lines.retain(|(id, crowd)| {
            stays(*id) || {
                runtime.lines.leave(LineRef(*id, crowd), ticket, time, now);
                false
            }
        });
    }

    /// Goes as far as it can at `now`. If it starts, `holds` has what it has taken.
    pub(crate) fn advance(
        &mut self,
        runtime: &Runtime,
        plan: &Plan,
        facts: &Facts<'_>,
        holds: &mut Holds,
        now: Instant,
        waker: &Waker,
    ) -> Progress {
        self.now = self.now.max(now);
        if let Some(opening) = self.opening.take() {
            self.ready_since = self.ready_since.max(opening.min(self.now));
        }
        self.ready_since = self.ready_since.max(self.now - TIMER_SLACK);
        let progress = self
            .try_to_start(runtime, plan, facts, holds, waker)
            .unwrap_or_else(Progress::Refuse);
        match progress {
            // A reload that came before it was in line has not woken it.
            Progress::Sleep(_) if !ptr::eq(plan, &**runtime.plan.load()) => waker.wake_by_ref(),
            Progress::Sleep(_) => {}
            Progress::Start | Progress::Refuse(_) => self.step_out(runtime),
        }
        progress
    }

    fn try_to_start(
        &mut self,
        runtime: &Runtime,
        plan: &Plan,
        facts: &Facts<'_>,
        holds: &mut Holds,
        waker: &Waker,
    ) -> Result<Progress, Refusal> {
        if let Some(until) = self
            .booking
            .as_ref()
            .map(|it| it.until)
            .filter(|&until| until > self.now)
        {
            return Ok(self.sleep(until));
        }
        let mut rules = AppliedRules::new();
        let steps = plan.selection(facts, self.call.is_inbound());
        let enforced = runtime.apply(plan, &steps, facts, self.now, false, &mut rules)?;
        let (enforced, shadows) = rules.split_at(enforced);
        let longest = enforced
            .iter()
            .filter_map(|rule| self.allowed(rule))
            .map(|it| it.allowed)
            .max();
        let deadline = self.call.arrival() + longest.unwrap_or_default();

        let reload_line = Some(runtime.reload_line()).filter(|line| line.1.size() > 0);
        if let Some(line) = reload_line.filter(|_| self.now < deadline) {
            match runtime.lines.join(line, self.ticket, 0, waker, self.now) {
                Standing::First(cleared) => self.ready_since = self.ready_since.max(cleared),
                Standing::Behind(check) => {
                    self.inquiry.cancel(runtime);
                    return Ok(self.sleep(check.min(deadline)));
                }
            }
        }
        let until = loop {
            match self.pass_rules(runtime, enforced, holds, deadline, waker) {
                Ok(Some(until)) => break until,
                Ok(None) => {
                    take_shadows(shadows, &self.call.arriving(self.now), holds);
                    if let Some(mut booking) = self.booking.take() {
                        booking.holds.start(runtime, self.now);
                        holds.absorb(booking.holds);
                    }
                    self.inquiry.finish(holds);
                    return Ok(Progress::Start);
                }
                Err(Setback::Final(refusal)) => return Err(refusal),
                Err(Setback::Overtaken(refusal)) => {
                    self.inquiry.cancel(runtime);
                    let is_its =
                        |rule: &&Applied<'_>| rule.step.position as usize == refusal.rule();
                    // No line helps against a server that is slow to answer.
                    let may_wait = |rule: &Applied<'_>| {
                        self.awaited(rule).is_some()
                            && !(rule.step.is_remote() && refusal.retry() == Retry::Unknown)
                    };
                    if !enforced.iter().filter(is_its).any(may_wait) {
                        return Err(refusal);
                    }
                }
            }
        };
        if let Some(line) = reload_line {
            runtime
                .lines
                .leave(line, self.ticket, Instant::ZERO, self.now);
        }
        Ok(self.sleep(until))
    }

    /// Passes the lines, asks any server, and takes from all `rules`. Returns when to look again, if it
    /// must wait for one of those.
    fn pass_rules(
        &mut self,
        runtime: &Runtime,
        rules: &[Applied<'_>],
        holds: &mut Holds,
        deadline: Instant,
        waker: &Waker,
    ) -> Result<Option<Instant>, Setback> {
        let mut all: SmallVec<[_; 4]> =
            rules.iter().filter_map(|rule| self.awaited(rule)).collect();
        all.sort_by_key(|it| Reverse(it.rule.step.narrowness()));
        for &awaited in &all {
            if let Some(until) = self
                .pass_line(runtime, awaited, deadline, waker)
                .map_err(Setback::Final)?
            {
                self.inquiry.cancel(runtime);
                self.has_queued = true;
                return Ok(Some(self.stay_for(runtime, awaited, &all, until)));
            }
        }
        let prompt = rules
            .iter()
            .filter(|rule| !self.is_booked(rule) && self.awaited(rule).is_none());
        look(prompt, |rule| rule.peek_in_turn(&self.dated(rule))).map_err(Setback::Final)?;

        let (remote, call) = (
            rules.iter().filter(|rule| rule.step.is_remote()),
            self.call.arriving(self.now),
        );
        if let Some(until) = self
            .inquiry
            .advance(runtime, remote, &call, waker)
            .map_err(Setback::Overtaken)?
        {
            let has_queued = self.has_queued;
            self.leave_lines(runtime, |_| has_queued);
            self.tell_lines(runtime, until);
            return Ok(Some(until));
        }
        let due = rules.iter().filter(|rule| !self.is_booked(rule));
        take(due, |rule| self.dated(rule), holds).map_err(Setback::Overtaken)?;
        Ok(None)
    }

    fn sleep(&self, until: Instant) -> Progress {
        Progress::Sleep(Sleep {
            from: self.now,
            until,
        })
    }

    /// Returns when to look again, unless it is first in this line and the rule admits it.
    fn pass_line(
        &mut self,
        runtime: &Runtime,
        Awaited { rule, queue, .. }: Awaited<'_, '_>,
        deadline: Instant,
        waker: &Waker,
    ) -> Result<Option<Instant>, Refusal> {
        let (line, is_for_place) = (rule.line(), queue.opening == Opening::Place);
        if self.lines.iter().all(|(id, _)| *id != line.0) {
            self.lines.push((line.0, line.1.clone()));
        }
        let weight = if is_for_place {
            1
        } else {
            rule.weight_of(&self.call)
        };
        match runtime
            .lines
            .join(line, self.ticket, weight, waker, self.now)
        {
            Standing::First(cleared) => self.ready_since = self.ready_since.max(cleared),
            Standing::Behind(check) => {
                // The calls ahead of it may be late only by their timers.
                let deadline = deadline
                    + if is_for_place {
                        Duration::ZERO
                    } else {
                        TIMER_SLACK
                    };
                let too_late = || {
                    rule.step
                        .attribute(Refusal::new(queue.reason, Retry::Unknown))
                };
                return (self.now < deadline)
                    .then(|| Some(check.min(deadline)))
                    .ok_or_else(too_late);
            }
        }
        self.now = self.now.max(self.ready_since);
        let call = self.dated(rule);
        let Err(refusal) = rule.peek(&call) else {
            return Ok(None);
        };
        let opening = match refusal.retry() {
            Retry::After(wait) if call.arrival() + wait <= deadline => call.arrival() + wait,
            Retry::Unknown if is_for_place && self.now < deadline => Instant::MAX,
            _ => return Err(refusal),
        };
        if opening <= self.now {
            self.ready_since = opening;
            return Ok(None);
        }
        self.opening = Some(opening);
        Ok(Some(opening.min(deadline)))
    }

    /// Leaves the lines that it should not hold up while it waits for `awaited`, and tells the others
    /// when it will look again. Returns that time, which is `until` at the latest.
    fn stay_for(
        &mut self,
        runtime: &Runtime,
        awaited: Awaited<'_, '_>,
        all: &[Awaited<'_, '_>],
        mut until: Instant,
    ) -> Instant {
        let keeps = |it: &&Awaited<'_, '_>| {
            // Without this, two busy rules might never have room for it at the same time.
            let turn = it.rule.delay_of(it.rule.weight_of(&self.call).into());
            let is_brief = self
                .opening
                .is_some_and(|opening| opening - self.now <= turn);
            is_brief || it.rule.step.is_within(awaited.rule.step)
        };
        let kept: SmallVec<[_; 4]> = all
            .iter()
            .filter(keeps)
            .map(|it| it.rule.line().0)
            .collect();
        self.leave_lines(runtime, |id| kept.contains(&id));
        // If it stalls, those behind it in its other lines learn of that only when it is overdue.
        if self.lines.len() > 1 {
            let waited = self.now - self.call.arrival();
            until = until.min(self.now + STALL + waited + waited + waited);
        }
        self.tell_lines(runtime, until);
        until
    }

    fn tell_lines(&self, runtime: &Runtime, until: Instant) {
        for (id, crowd) in &self.lines {
            runtime
                .lines
                .sleep(LineRef(*id, crowd), self.ticket, self.now, until);
        }
    }

    /// The call as `rule` is to see it now. A turn is taken as of when it came.
    fn dated(&self, rule: &Applied<'_>) -> Call {
        let is_turn =
            |it: Awaited<'_, '_>| matches!(it.queue.opening, Opening::Turn | Opening::BookedTurn);
        let time = if self.awaited(rule).is_some_and(is_turn) {
            self.ready_since
        } else {
            self.now
        };
        self.call.arriving(time).within(Duration::ZERO)
    }
}
