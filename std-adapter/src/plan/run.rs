//! The only loop that looks at a call's steps, takes from them and gives back.

use std::ops::Deref;

use leapstat::{
    Call, Duration, Instant, Refusal,
    limit::{Notice, Outcome, Wait},
};

use super::{
    Bound, Facts, Holds,
    bound::Short,
    holds::Taken,
    seat::{Pins, Seat},
    step::{Place, Selection, Step},
};

type Answer = Result<(Option<Holds>, Wait), Refusal>;

impl Bound {
    /// Admits a call without an origin that meets no step, or one rate with room. Otherwise it takes
    /// nothing, and leaves the call to [`admit`](Self::admit).
    #[inline(always)]
    pub(crate) fn admit_at_once(&self, call: &Call) -> bool {
        self.check_pause(call.arrival()).is_ok()
            && !self.has_waiters()
            && match &self.short[usize::from(call.is_inbound())] {
                Short::Open => true,
                Short::Neither => false,
            }
    }

    /// Takes from all the steps that a call meets, or from none. Shadows are told that it would wait
    /// as long as `patience`.
    #[inline(always)]
    pub(crate) fn admit(&self, facts: &Facts<'_>, call: Call, patience: Duration) -> Answer {
        if self.ignores_origins && facts.origin.is_some() && self.admit_at_once(&call) {
            return Ok((None, Wait::NONE));
        }
        self.check_pause(call.arrival())?;
        let is_named = |origin: super::Origin<'_>| {
            self.naming(origin.name)
                .iter()
                .any(|steps| !steps.is_empty())
        };
        if self.has_extras || facts.origin.is_some_and(is_named) {
            return self.admit_selected(facts, call, patience);
        }
        match self
            .program
            .steps(facts.origin.is_some(), call.is_inbound())
        {
            [] => Ok((None, Wait::NONE)),
            [step] if !step.is_shadow && !self.may_have_line(step) => {
                self.admit_one(step, facts, call)
            }
            steps => self.admit_all(steps, facts, call, patience),
        }
    }

    #[inline(always)]
    fn admit_one(&self, step: &Step, facts: &Facts<'_>, call: Call) -> Answer {
        let pin = match &step.place {
            Place::Keyed(table, _) => Some(self.pin(
                table,
                step,
                self.key_of(step, facts),
                facts,
                call.arrival(),
                || (),
            )),
            Place::One(_) | Place::EachResource(_) => None,
        };
        let mut holds = Holds::new();
        match (Seat {
            bound: self,
            step,
            row: pin.as_deref(),
        })
        .take(&call, &mut holds)
        {
            Ok(wait) => {
                if let Some(pin) = pin {
                    holds.0.pins.push(pin.leave());
                }
                Ok((Some(holds), wait))
            }
            Err(refusal) => {
                holds.recycle();
                Err(refusal)
            }
        }
    }

    #[inline(never)]
    fn admit_selected(&self, facts: &Facts<'_>, call: Call, patience: Duration) -> Answer {
        let mut steps = Selection::new();
        self.select(facts, call.is_inbound(), &mut steps);
        match steps[..] {
            [] => Ok((None, Wait::NONE)),
            _ => self.admit_all(&steps, facts, call, patience),
        }
    }

    #[inline(never)]
    fn admit_all(
        &self,
        steps: &[impl Deref<Target = Step>],
        facts: &Facts<'_>,
        call: Call,
        patience: Duration,
    ) -> Answer {
        let mut pins = Pins::new();
        let seats = self.seats(steps, facts, call.arrival(), &mut pins);
        let enforced = seats.clone().filter(|seat| !seat.step.is_shadow);
        // What is taken only to be given back can refuse other calls meanwhile. So look first.
        // The first needs no look, unless for its line: if it refuses, nothing has been taken.
        let mut rest = enforced.clone();
        let first = rest.clone().next();
        let first = first.filter(|seat| !self.may_have_line(seat.step));
        if first.is_some() {
            rest.next();
        }
        if let Err(later) = look(
            rest,
            #[inline(always)]
            |seat| seat.look_in_turn(&call),
        ) {
            let refusal = first.and_then(|seat| seat.look(&call).err());
            return Err(refusal.map_or(later, |refusal| refusal.and(Err(later))));
        }
        let (mut holds, wait) = self.take(enforced, |_| call)?;
        self.take_shadows(seats, facts, &call.within(patience), &mut holds);
        for (_, pin) in pins.drain(..) {
            holds.0.pins.push(pin.leave());
        }
        Ok((Some(holds), wait))
    }

    /// Takes from all `seats`, each as `call` says, or from none. The caller keeps their rows pinned.
    #[inline(always)]
    pub(super) fn take<'a>(
        &self,
        mut seats: impl Iterator<Item = Seat<'a>>,
        call: impl Fn(&Step) -> Call,
    ) -> Result<(Holds, Wait), Refusal> {
        let (mut holds, mut longest) = (Holds::new(), Wait::NONE);
        while let Some(seat) = seats.next() {
            match seat.take(&call(seat.step), &mut holds) {
                Ok(wait) => longest = longest.and(wait),
                Err(refusal) => {
                    self.release(holds, call(seat.step), Outcome::Cancelled);
                    return Err(refusal.and(look(seats, |seat| seat.look(&call(seat.step)))));
                }
            }
        }
        Ok((holds, longest))
    }

    /// Each shadow judges an admitted call by itself, as if it were the only one that is enforced.
    #[inline(always)]
    pub(super) fn take_shadows<'a>(
        &self,
        seats: impl Iterator<Item = Seat<'a>>,
        facts: &Facts<'_>,
        call: &Call,
        holds: &mut Holds,
    ) {
        if self.plan.has_shadows {
            for seat in seats.filter(|seat| seat.step.is_shadow) {
                self.take_shadow(seat, facts, call, holds);
            }
        }
    }

    #[inline(never)]
    fn take_shadow(&self, seat: Seat<'_>, facts: &Facts<'_>, call: &Call, holds: &mut Holds) {
        match seat.take(call, holds) {
            Ok(wait) if wait.duration() == Duration::ZERO => {}
            Ok(_) => seat.step.score.note_delay(),
            Err(refusal) => self.note_refusal(refusal, facts, call.arrival()),
        }
    }

    /// Counts a call's last answer against the rule that gave it.
    #[inline(never)]
    pub(crate) fn note_refusal(&self, refusal: Refusal, facts: &Facts<'_>, now: Instant) {
        if let Some(step) = self.plan.steps.get(refusal.rule()) {
            step.note_refusal(facts, &self.name, now);
        }
    }

    /// What [`admit`](Self::admit) would answer to a call without keys.
    pub(crate) fn look(&self, call: &Call) -> Result<(), Refusal> {
        self.check_pause(call.arrival())?;
        let (facts, mut steps) = (Facts::default(), Selection::new());
        self.select(&facts, call.is_inbound(), &mut steps);
        let mut pins = Pins::new();
        let seats = self.seats(&steps, &facts, call.arrival(), &mut pins);
        look(seats.filter(|seat| !seat.step.is_shadow), |seat| {
            seat.look_in_turn(call)
        })
    }

    #[inline(never)]
    pub(crate) fn notify(&self, holds: &mut Holds, call: &Call, notice: Notice) {
        for Taken { step, row, hold } in &mut holds.0.taken {
            let row = row.map(|id| self.plan.runtime.keys.row(id));
            let step = &self.plan.steps[*step as usize];
            Seat {
                bound: self,
                step,
                row: row.as_ref(),
            }
            .notify(hold, call, notice);
        }
    }

    #[inline(never)]
    pub(crate) fn release(&self, mut holds: Holds, call: Call, outcome: Outcome) {
        let keys = &self.plan.runtime.keys;
        while let Some(Taken { step, row, hold }) = holds.0.taken.pop() {
            let step = &self.plan.steps[step as usize];
            if step.needs_exit || outcome == Outcome::Cancelled {
                let row = row.map(|id| keys.row(id));
                Seat {
                    bound: self,
                    step,
                    row: row.as_ref(),
                }
                .give_back(hold, &call, outcome);
            }
        }
        while let Some(id) = holds.0.pins.pop() {
            keys.resume(id);
        }
        holds.recycle();
    }
}

/// The first refusal, with the latest advice of all.
#[inline(always)]
pub(super) fn look<'a>(
    seats: impl Iterator<Item = Seat<'a>>,
    mut look: impl FnMut(Seat<'a>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let mut answer = Ok(());
    for seat in seats {
        if let Err(refusal) = look(seat) {
            answer =
                Err(answer.map_or_else(|first: Refusal| first.and(Err(refusal)), |()| refusal));
        }
    }
    answer
}
