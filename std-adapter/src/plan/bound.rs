//! A plan, as it applies to one resource.

use std::sync::{
    Arc,
    atomic::{
        Ordering::{Acquire, Relaxed},
        fence,
    },
};

use leapstat::{
    Duration, Instant, Reason, Refusal,
    limit::{BreakerState, Retry},
};
use portable_atomic::AtomicU64;

use super::{
    NO_RULE, Plan,
    facts::Facts,
    program::Program,
    seat::Seat,
    step::{Group, Own, Place, Selection, Step},
};
use crate::{
    keyed::{Expire, Key, Row},
    kinds::Family,
    stats::StripedNode,
    terms::Origins,
};

pub(crate) struct Bound {
    pub(crate) node: Arc<StripedNode>,
    /// For outbound calls, and for inbound ones.
    pub(super) short: [Short; 2],
    pub(super) program: Program,
    /// One for each of the plan's `each_resource`.
    pub(super) states: Box<[Own]>,
    pub(crate) plan: Arc<Plan>,
    /// A copy of the node's, which is further from the processor.
    pub(super) name: Arc<str>,
    /// Of that name.
    pub(crate) key: Key,
    /// Each earlier `Bound` that is still in use shares this.
    pub(super) lasting: Arc<Lasting>,
    /// Whether `short` holds for calls with an origin too.
    pub(super) ignores_origins: bool,
    pub(super) has_extras: bool,
}

/// What a resource keeps through all reloads.
#[derive(Default)]
pub(super) struct Lasting {
    /// The second until which the store has counts for it under default rules. Relaxed: it is read
    /// once nobody shares this.
    pub(super) busy_until: AtomicU64,
    /// In microseconds. Relaxed: it publishes nothing.
    paused_until: AtomicU64,
    /// Relaxed: a call that misses a new one only goes ahead of it.
    waiters: AtomicU64,
}

/// While one lives, the resource's calls look for a line at every rule.
pub(super) struct Presence(Arc<Lasting>);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Relaxed);
    }
}

/// What a plan knows beforehand about a resource's calls without an origin.
pub(super) enum Short {
    /// They meet no step.
    Open,
    Neither,
}

impl Short {
    fn of(steps: &[Arc<Step>], has_extras: bool) -> Self {
        if has_extras || !steps.is_empty() {
            return Self::Neither;
        }
        Self::Open
    }
}

impl Bound {
    pub(crate) fn new(plan: Arc<Plan>, key: Key, node: Arc<StripedNode>) -> Self {
        Self::after(plan, key, node, &[], Arc::default())
    }

    /// The same resource under `plan`, which must be the one after this one's.
    pub(crate) fn revised(&self, plan: Arc<Plan>) -> Self {
        Self::after(
            plan,
            self.key,
            self.node.clone(),
            &self.states,
            self.lasting.clone(),
        )
    }

    fn after(
        plan: Arc<Plan>,
        key: Key,
        node: Arc<StripedNode>,
        old: &[Own],
        lasting: Arc<Lasting>,
    ) -> Self {
        let state = |&(step, position): &(usize, Option<usize>)| {
            let old = position.and_then(|position| old.get(position).cloned());
            old.unwrap_or_else(|| plan.steps[step].start(&plan.runtime, node.resource()))
        };
        let (states, program): (Box<[_]>, _) = (
            plan.each_resource.iter().map(state).collect(),
            plan.program(node.resource()).clone(),
        );
        let has_extras = !program.extras.is_empty() || !plan.extras.is_empty();
        let is_same = program.steps(true, true).len() == program.steps(false, true).len();
        Self {
            ignores_origins: is_same
                && program
                    .named
                    .origins()
                    .chain(plan.named.origins())
                    .next()
                    .is_none(),
            has_extras,
            short: [false, true]
                .map(|inbound| Short::of(program.steps(false, inbound), has_extras)),
            states,
            program,
            plan,
            key,
            name: node.resource().clone(),
            node,
            lasting,
        }
    }

    pub(super) fn add_waiter(&self) -> Presence {
        self.lasting.waiters.fetch_add(1, Relaxed);
        Presence(self.lasting.clone())
    }

    #[inline(always)]
    pub(super) fn has_waiters(&self) -> bool {
        self.lasting.waiters.load(Relaxed) > 0
    }

    /// Whether a call must look for a line before it takes from `step`.
    #[inline(always)]
    pub(super) fn may_have_line(&self, step: &Step) -> bool {
        step.has_line || self.has_waiters()
    }

    pub(crate) fn pause(&self, until: Instant) {
        self.lasting
            .paused_until
            .fetch_max(until.as_micros(), Relaxed);
    }

    #[inline(always)]
    pub(super) fn check_pause(&self, now: Instant) -> Result<(), Refusal> {
        match self
            .lasting
            .paused_until
            .load(Relaxed)
            .saturating_sub(now.as_micros())
        {
            0 => Ok(()),
            left => Err(
                Refusal::new(Reason::Paused, Retry::After(Duration::from_micros(left)))
                    .by_rule(NO_RULE),
            ),
        }
    }

    /// The steps that a call meets, in order of rank.
    #[inline(always)]
    pub(super) fn select<'a>(
        &'a self,
        facts: &Facts<'_>,
        is_inbound: bool,
        steps: &mut Selection<'a>,
    ) {
        match facts.origin.map(|origin| self.naming(origin.name)) {
            Some(named @ ([[_, ..], _] | [_, [_, ..]])) => {
                *steps = self.program.named_steps(named, is_inbound);
            }
            _ => {
                for step in self.program.steps(facts.origin.is_some(), is_inbound) {
                    steps.push(step);
                }
            }
        }
        for extras in [&self.plan.extras, &self.program.extras] {
            extras.select(facts, &self.name, is_inbound, steps);
        }
        if !steps.is_sorted_by_key(|step| step.rank()) {
            steps.sort_unstable_by_key(|step| step.rank());
        }
        // Alone, so that a call that is denied takes no room among the keys.
        if steps.first().is_some_and(|step| step.denies()) {
            steps.truncate(1);
        }
    }

    /// Whether no handle or call holds the resource under an earlier plan.
    pub(crate) fn is_alone(&self) -> bool {
        let is_alone = Arc::strong_count(&self.lasting) == 1;
        // Pairs with the drop of the last other reference, so what its calls counted is visible.
        fence(Acquire);
        is_alone
    }

    /// The breakers of the resource, or the inbound ones, but for shadows and those of each key.
    pub(crate) fn breakers(&self, inbound: bool) -> Vec<(usize, BreakerState)> {
        let (plan, program) = (&*self.plan, &self.program);
        let origins = plan
            .named_breakers
            .iter()
            .map(Box::as_ref)
            .chain(program.named.origins());
        let named = origins.flat_map(|origin| program.named_steps(self.naming(origin), inbound));
        let is_wanted = |step: &&Step| {
            step.limiter.family() == Family::Breaker
                && (step.group == Group::Inbound) == inbound
                && *step.rule.origins() != Origins::Each
                && step.rule.per.is_empty()
                && !step.is_shadow
        };
        let steps = program
            .steps(false, inbound)
            .iter()
            .map(Arc::as_ref)
            .chain(named)
            .chain(plan.extras.all().chain(program.extras.all()));
        let state = |step: &Step| {
            let read = |row: Option<Row<'_, _>>| {
                Seat {
                    bound: self,
                    step,
                    row: row.as_ref(),
                }
                .with(|state| step.limiter.breaker_state(state))
            };
            let state = match (&step.place, step.rule.origins().name()) {
                (Place::Keyed(table, _), origin) => {
                    let key = origin
                        .map_or_else(Key::default, |origin| plan.runtime.hasher.key(origin))
                        .within(self.key);
                    plan.runtime
                        .keys
                        .visit(table, key, |row| read(Some(row)))
                        .flatten()
                }
                _ => read(None),
            };
            (step.index as usize, state.unwrap_or(BreakerState::Closed))
        };
        let mut breakers: Vec<_> = steps.filter(is_wanted).map(state).collect();
        breakers.sort_by_key(|&(index, _)| index);
        breakers.dedup_by_key(|&mut (index, _)| index);
        breakers
    }

    /// Whether a default rule remembers anything of the resource.
    pub(super) fn has_counts(&self, now: Instant) -> bool {
        let is_idle = |(&(step, _), own): (&(usize, _), &Own)| {
            self.plan.steps[step].limiter.is_idle(own.state(), now)
        };
        self.lasting.busy_until.load(Relaxed) > now.as_secs()
            || !self
                .plan
                .each_resource
                .iter()
                .zip(&self.states)
                .all(is_idle)
    }

    /// The resource's own steps that name `origin`, and the common ones that do.
    #[inline]
    pub(super) fn naming(&self, origin: &str) -> [&[Arc<Step>]; 2] {
        [self.program.named.get(origin), self.plan.named.get(origin)]
    }
}

impl Expire for Bound {
    fn is_idle(&self, now: Instant) -> bool {
        self.is_alone()
            && self.check_pause(now).is_ok()
            && self.node.is_idle(now)
            && !self.has_counts(now)
    }
}
