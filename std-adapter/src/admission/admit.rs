//! The one loop that looks at a call's rules, takes from them, and gives back.

use leapstat::{Call, Duration, Instant, Refusal, limit::Wait};

use super::{
    Applied, AppliedRules, Bookmark, Facts, Holds, Plan, Runtime, Tally,
    plan::{Demand, Selection},
    step::Stage,
};

impl Runtime {
    /// Takes from all the steps that a call meets, or from none. It accepts no wait, but shadows
    /// are told how long it would have waited. The `bookmark` is its resource's.
    #[inline(always)]
    pub(crate) fn admit(
        &self,
        plan: &Plan,
        bookmark: Option<&Bookmark>,
        facts: &Facts<'_>,
        call: Call,
        holds: &mut Holds,
    ) -> Result<(), Refusal> {
        // At most one rule, which nobody waits for, needs no list and no look.
        if self.pause_steps(call.arrival()).is_empty() {
            match plan.demand(facts, call.is_inbound(), bookmark) {
                Demand::Nothing => return Ok(()),
                Demand::One(step) if step.state.crowd.size() == 0 => {
                    if let Some(rule) = self.meet(&[], step, facts, call.arrival(), true)? {
                        holds.take(&rule, &call.within(Duration::ZERO))?;
                    }
                    return Ok(());
                }
                _ => {}
            }
        }
        self.admit_all(plan, bookmark, facts, &{ call }, holds)
    }

    #[inline(never)]
    fn admit_all(
        &self,
        plan: &Plan,
        bookmark: Option<&Bookmark>,
        facts: &Facts<'_>,
        call: &Call,
        holds: &mut Holds,
    ) -> Result<(), Refusal> {
        let mut merged = Selection::new();
        let steps = plan.select(facts, call.is_inbound(), bookmark, &mut merged);
        let (mut rules, prompt) = (AppliedRules::new(), call.within(Duration::ZERO));
        let enforced = self.apply(plan, steps, facts, call.arrival(), true, &mut rules)?;
        let (enforced, shadows) = rules.split_at(enforced);
        // What is taken only to be given back can refuse other calls meanwhile, so look first. The
        // first rule needs no look, unless for its line: if it refuses, nothing has been taken.
        for (rule, position) in enforced.iter().zip(0..) {
            if (position > 0 || rule.has_waiters()) && rule.peek_in_turn(&prompt).is_err() {
                look(enforced, |rule| rule.peek_in_turn(&prompt))?;
            }
        }
        take(enforced, |_| prompt, holds)?;
        take_shadows(shadows, call, holds);
        Ok(())
    }

    /// Finds the state of each of `steps`, after that of any pause. Returns how many rules are
    /// enforced; the shadows follow those. The steps count the call if it `is_new`.
    #[inline(always)]
    pub(crate) fn apply<'a>(
        &'a self,
        plan: &'a Plan,
        steps: &[u32],
        facts: &'a Facts<'a>,
        now: Instant,
        is_new: bool,
        rules: &mut AppliedRules<'a>,
    ) -> Result<usize, Refusal> {
        for pause in self.pause_steps(now) {
            if pause.has_state_for(facts)
                && plan.steps_at(steps).all(|step| step.stage != Stage::Denial)
            {
                rules.extend(self.apply_step(pause, facts, now));
            }
        }
        let mut enforced = rules.len();
        for step in plan.steps_at(steps) {
            if let Some(rule) = self.meet(rules, step, facts, now, is_new)? {
                rules.push(rule);
                enforced += usize::from(!step.is_shadow());
            }
        }
        Ok(enforced)
    }
}

/// The first refusal, with the latest advice of all.
pub(crate) fn look<'r, 'a: 'r>(
    rules: impl IntoIterator<Item = &'r Applied<'a>>,
    ask: impl FnMut(&'r Applied<'a>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let refusals = rules.into_iter().map(ask).filter_map(Result::err);
    refusals
        .reduce(|first, later| first.and(Err(later)))
        .map_or(Ok(()), Err)
}

/// Takes from all `rules`, each by the call that `dated` gives for it. If one refuses, it gives back
/// all of `holds`.
#[inline(always)]
pub(crate) fn take<'r, 'a: 'r>(
    rules: impl IntoIterator<Item = &'r Applied<'a>>,
    dated: impl Fn(&Applied<'a>) -> Call,
    holds: &mut Holds,
) -> Result<Wait, Refusal> {
    let (mut rules, mut longest) = (rules.into_iter(), Wait::NONE);
    while let Some(rule) = rules.next() {
        match holds.take(rule, &dated(rule)) {
            Ok(wait) => longest = longest.and(wait),
            Err(refusal) => {
                holds.cancel(rule.runtime);
                return Err(refusal.and(look(rules, |rule| rule.peek_in_turn(&dated(rule)))));
            }
        }
    }
    Ok(longest)
}

/// Each shadow judges an admitted call by itself, as if it were the only one that is enforced.
#[inline(always)]
pub(crate) fn take_shadows(shadows: &[Applied<'_>], call: &Call, holds: &mut Holds) {
    for rule in shadows {
        take_shadow(rule, call, holds);
    }
}

#[inline(never)]
fn take_shadow(rule: &Applied<'_>, call: &Call, holds: &mut Holds) {
    // An inbound rule would have let it wait only for a place.
    let call = if rule.step.is_inbound() {
        call.within(Duration::ZERO)
    } else {
        *call
    };
    match holds.take(rule, &call) {
        Ok(wait) if wait.duration() == Duration::ZERO => {}
        Ok(_) => rule.step.state.score.count(Tally::Delayed, call.arrival()),
        Err(_) => rule.step.note_refusal(rule.facts, call.arrival()),
    }
}
