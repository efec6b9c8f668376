//! What an engine owns: its runtime, and the statistics of its resources.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use leapstat::{Call, Clock, Instant, Refusal};

use super::{Arrival, custom::CustomCheck};
use crate::{
    admission::{Facts, Nodes, Plan},
    rules::{
        INBOUND, InvalidRule, MAX_NAME_BYTES, OVERFLOW, Policy, Rule, RuleError, Validator,
        is_reserved,
    },
    stats::{Direction, Directory, Others, Record, Recording, Stripe},
    store::Key,
    sync::lock,
};

/// The resources that the rules name.
type Named = HashMap<Box<str>, Arc<Record>>;

pub(crate) struct Registry {
    pub(super) recording: Arc<Recording>,
    pub(super) checks: Vec<CustomCheck>,
    pub(super) resources: Directory<Arc<str>, Record>,
    /// For the resources that there is no room for.
    pub(super) overflow: Arc<Record>,
    /// Calls count on it only while a rule reads it.
    pub(super) inbound: Arc<Record>,
    /// Takes the counts of requests that an outer layer has already counted. It is never read.
    #[cfg(feature = "tower")]
    pub(super) unlisted: Arc<Record>,
    #[cfg(feature = "tower")]
    pub(crate) suppliers: super::suppliers::Suppliers,
    pub(super) origins: Option<OriginRecords>,
    /// It keeps them from eviction. Only reloads and saves lock it.
    named: Mutex<Named>,
}

pub(super) struct OriginRecords {
    pub(super) directory: Directory<Key, Record>,
    pub(super) overflow: Arc<Record>,
}

/// A plan can hold records, which hold the runtime that holds the plan.
impl Drop for Registry {
    fn drop(&mut self) {
        self.recording.runtime.shut_down();
    }
}

fn fits(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && !is_reserved(name)
}

impl Registry {
    pub(super) fn new(
        recording: Recording,
        checks: Vec<CustomCheck>,
        max_resources: usize,
        max_origins: usize,
    ) -> Self {
        let recording = Arc::new(recording);
        let record =
            |name: &str, origin| Arc::new(Record::new(&recording, name.into(), origin, None));
        Self {
            checks,
            resources: Directory::new(max_resources),
            overflow: record(OVERFLOW, None),
            inbound: record(INBOUND, None),
            #[cfg(feature = "tower")]
            unlisted: record(INBOUND, None),
            #[cfg(feature = "tower")]
            suppliers: Default::default(),
            origins: (max_origins > 0).then(|| OriginRecords {
                directory: Directory::new(max_origins),
                overflow: record(OVERFLOW, Some(OVERFLOW)),
            }),
            named: Mutex::default(),
            recording,
        }
    }

    /// The refusal of the first custom check that has one.
    #[inline(never)]
    pub(super) fn objection(&self, &facts: &Facts<'_>, &call: &Call) -> Option<Refusal> {
        let arrival = Arrival { facts, call };
        self.checks.iter().find_map(|check| check(&arrival).err())
    }

    pub(crate) fn find(&self, resource: &str) -> Option<Arc<Record>> {
        match resource {
            OVERFLOW => Some(self.overflow.clone()),
            _ => self.resources.find(resource),
        }
    }

    /// The record of the resource `name`, unless that is new and there is no room for it.
    pub(super) fn own_record(&self, name: &str, now: Instant) -> Option<Arc<Record>> {
        match fits(name) {
            true => self.add(name, now, false),
            false => self.find(name),
        }
    }

    fn add(&self, name: &str, now: Instant, must: bool) -> Option<Arc<Record>> {
        let record = self.resources.add(name, now, must, |permit| {
            let name = Arc::<str>::from(name);
            (
                name.clone(),
                Record::new(&self.recording, name, None, Some(permit)),
            )
        })?;
        record.subject.observers();
        Some(record)
    }

    /// The record that calls to `resource` count on. Given the time, it makes one if it can.
    #[inline(never)]
    pub(super) fn record_of(&self, resource: &str, now: Option<Instant>) -> Arc<Record> {
        let own = now.map_or_else(|| self.find(resource), |now| self.own_record(resource, now));
        own.unwrap_or_else(|| self.overflow.clone())
    }

    /// Whether a call counts on more than its resource's `stripe`.
    #[inline(always)]
    pub(super) fn has_others(&self, stripe: &Stripe, plan: &Plan) -> bool {
        stripe.is_observed | plan.watches_inbound | self.origins.is_some()
    }

    /// Those other stripes. A new origin gets a record only if it `may_add` one.
    #[inline(never)]
    pub(super) fn others(
        &self,
        stripe: &Stripe,
        plan: &Plan,
        origin: &str,
        direction: Direction,
        now: Instant,
        may_add: bool,
    ) -> Others {
        // A user's factory may panic, so it runs before the call takes anything.
        stripe.subject.observers();
        let resource = &stripe.subject.resource;
        let of_origin = |origins: &OriginRecords| {
            let own = self.origin_record(origins, resource, origin, may_add.then_some(now));
            self.fixed_stripe(
                own.as_ref().unwrap_or(&origins.overflow),
                Direction::Outbound,
                now,
            )
        };
        let is_watched = plan.watches_inbound && direction == Direction::Inbound;
        let has_origin = !origin.is_empty() && &**resource != INBOUND;
        Others {
            inbound: is_watched.then(|| self.fixed_stripe(&self.inbound, direction, now)),
            origin: self.origins.as_ref().filter(|_| has_origin).map(of_origin),
        }
    }

    /// For a record that has all the nodes that it can need.
    #[inline(never)]
    pub(super) fn fixed_stripe(
        &self,
        record: &Record,
        direction: Direction,
        now: Instant,
    ) -> Arc<Stripe> {
        let stripe = record.pick(direction, now, &self.resources.budget);
        stripe.expect("the record has room for its nodes").clone()
    }

    pub(super) fn origin_key(&self, resource: &str, origin: &str) -> Key {
        let hasher = &self.recording.runtime.hasher;
        hasher.key(origin).within(hasher.key(resource))
    }

    #[inline(never)]
    fn origin_record(
        &self,
        origins: &OriginRecords,
        resource: &Arc<str>,
        origin: &str,
        now: Option<Instant>,
    ) -> Option<Arc<Record>> {
        let key = self.origin_key(resource, origin);
        let make = |permit| {
            (
                key,
                Record::new(
                    &self.recording,
                    resource.clone(),
                    Some(origin),
                    Some(permit),
                ),
            )
        };
        match now.filter(|_| fits(origin)) {
            Some(now) => origins.directory.add(&key, now, false, make),
            None => origins.directory.find(&key),
        }
    }

    pub(super) fn set_rules(&self, rules: &[Rule]) -> Result<(), RuleError> {
        let mut validator = Validator::default();
        for (index, rule) in rules.iter().enumerate() {
            let lacks_fleet =
                matches!(rule.policy(), Policy::Fleet(_)) && self.recording.runtime.fleet.is_none();
            let accepted = validator.accept(rule).and(if lacks_fleet {
                Err(InvalidRule::NoFleet)
            } else {
                Ok(())
            });
            accepted.map_err(|cause| RuleError::new(index, cause))?;
        }
        self.reload(rules);
        Ok(())
    }

    /// No reload starts while this is held.
    pub(crate) fn lock_reloads(&self) -> MutexGuard<'_, Named> {
        lock(&self.named)
    }

    /// `rules` must be valid.
    pub(crate) fn reload(&self, rules: &[Rule]) {
        let (mut before, runtime) = (self.lock_reloads(), &self.recording.runtime);
        let (mut named, now) = (Named::new(), runtime.clock.now());
        // All of a user's code runs here, so a panic leaves the old rules whole.
        for name in rules.iter().flat_map(Rule::resources) {
            named.extend(
                self.add(name, now, true)
                    .map(|record| (name.into(), record)),
            );
        }
        before.values().for_each(|record| record.set_named(false));
        named.values().for_each(|record| record.set_named(true));
        let nodes =
            |name: &str| -> Arc<dyn Nodes> { named.get(name).unwrap_or(&self.inbound).clone() };
        // Connected first, so that the first calls are not left to their local limits.
        #[cfg(feature = "fleet")]
        if let Some(fleet) = &runtime.fleet {
            fleet.set_in_use(
                rules
                    .iter()
                    .any(|rule| matches!(rule.policy(), Policy::Fleet(_))),
            );
        }
        runtime.reload(rules, nodes);
        *before = named;
        // Named resources may have taken the directory past its cap.
        self.resources.sweep(now);
    }
}
