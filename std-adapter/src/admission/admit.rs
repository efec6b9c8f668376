//! The one loop that looks at a call's rules, takes from them, and gives back.

use leapstat::{
    Call, Duration, Reason, Refusal,
    limit::{Outcome, Retry, Wait},
};

use super::{
    Applied, AppliedRules, Facts, Holds, Plan, Runtime, Tally, plan::Selection, step::Stage,
};

impl Runtime {
    /// Takes from all the rules that a call meets, or from none. The call must accept no wait. Shadows
    /// are told that it would have waited as long as `patience`.
    #[inline(always)]
    pub(crate) fn admit(
        &self,
        plan: &Plan,
        facts: &Facts<'_>,
        call: &Call,
        patience: Duration,
    ) -> Result<Holds, Refusal> {
        let (mut rules, mut holds) = (AppliedRules::new(), Holds::default());
        let enforced = self.apply(plan, facts, call, &mut rules)?;
        let (enforced, shadows) = rules.split_at(enforced);
        // What is taken only to be given back can refuse other calls meanwhile, so look first. The
        // first rule needs no look, unless for its line: if it refuses, nothing has been taken.
        if let [first, rest @ ..] = enforced
            && (first.has_waiters() || rest.iter().any(|rule| rule.peek_in_turn(call).is_err()))
        {
            look(enforced, |rule| rule.peek_in_turn(call))?;
        }
        take(enforced, |_| *call, &mut holds)?;
        take_shadows(shadows, &call.within(patience), &mut holds);
        Ok(holds)
    }

    /// Finds the rules that a call meets, with their states. Returns how many are enforced; the
    /// shadows follow those.
    #[inline(always)]
    pub(crate) fn apply<'a>(
        &'a self,
        plan: &'a Plan,
        facts: &'a Facts<'a>,
        call: &Call,
        rules: &mut AppliedRules<'a>,
    ) -> Result<usize, Refusal> {
        let (mut steps, mut enforced) = (Selection::new(), 0);
        plan.select(facts, call.is_inbound(), &mut steps);
        if let Some(pause) = self.pause_step(call.arrival())
            && steps
                .first()
                .is_none_or(|first| first.stage != Stage::Denial)
        {
            steps.insert(0, pause);
        }
        for &step in &steps {
            match self.apply_after(rules, step, facts, call.arrival()) {
                Some(rule) => {
                    rules.push(rule);
                    enforced += usize::from(!step.is_shadow());
                }
                None if matches!(step.stage, Stage::Pause | Stage::Shadow) => {}
                None => return Err(step.sign(Refusal::new(Reason::Overload, Retry::Unknown))),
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
                holds.release(rule.runtime, Outcome::Cancelled);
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
