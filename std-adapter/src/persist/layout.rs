//! An engine's rules and their state, in the order in which its file has them.
//!
//! | Part | Holds |
//! |---|---|
//! | header | the version, the hasher's secret, and a list of rules: TOML, and the salt of its table |
//! | single | a list of: a rule, and its one state |
//! | traces | a list of: a rule, a shard, and what that remembers of the rule's keys that have lost their rows |
//! | tables | a list of: a salt, and a list of rows |
//!
//! A rule is its position in the header. A row is a salted key, and a state for each rule that has its
//! salt. [`first_version`](super::first_version) reads what follows the single states in version 1.

use std::collections::HashMap;

use leapstat::{Clock, Duration, Instant, limit::detached::Word, persist::Version};

use super::{
    first_version,
    form::{Input, Output},
};
use crate::{
    admission::{Location, Plan, Runtime, Step},
    rules::{ParseError, Policy, Rule, from_saved_toml, to_toml},
    store::{Key, SHARDS, Table, Traces},
};

/// What it takes to make an engine that the rest of a file fits.
pub(super) struct Header {
    pub(super) secret: Key,
    pub(super) rules: Vec<Rule>,
    salts: Vec<Key>,
}

impl Header {
    pub(super) fn read(input: &mut Input<'_>) -> Result<Self, ParseError> {
        // The envelope has the version too.
        input.number();
        let (secret, mut rules, mut salts) = (input.key(), Vec::new(), Vec::new());
        while input.has_item() {
            rules.extend(from_saved_toml(input.text())?);
            salts.resize(rules.len(), input.key());
        }
        Ok(Self {
            secret,
            rules,
            salts,
        })
    }
}

fn salt(step: &Step) -> Key {
    step.state
        .location
        .column()
        .map_or_else(Key::default, |(table, _)| table.salt())
}

/// The steps that have each salt, in order.
pub(super) type BySalt<'a> = HashMap<Key, Vec<&'a Step>>;

fn by_salt<'a>(steps: impl Iterator<Item = (&'a Step, Key)>) -> BySalt<'a> {
    let mut tables = BySalt::new();
    for (step, salt) in steps.filter(|&(_, salt)| salt != Key::default()) {
        tables.entry(salt).or_default().push(step);
    }
    tables
}

pub(super) fn save(runtime: &Runtime, plan: &Plan) -> Output {
    // A fleet's server keeps its state, and the next engine may have no fleet.
    let is_saved = |step: &&Step| !matches!(step.rule.policy(), Policy::Fleet(_));
    let steps = Vec::from_iter(plan.steps.iter().map(AsRef::as_ref).filter(is_saved));
    let mut output = Output::new(runtime.clock.now());
    output.number(Version::Two as u64);
    output.key(runtime.hasher.secret());
    output.list(&steps, |output, step| {
        output.text(&to_toml(std::slice::from_ref(&step.rule)));
        output.key(salt(step));
    });

    let singles = steps
        .iter()
        .zip(0..)
        .filter_map(|(step, position)| match &step.state.location {
            Location::Single(words) => Some((position, step, words)),
            Location::Keyed(..) => None,
        });
    output.list(singles, |output, (position, step, words)| {
        output.number(position);
        output.state(|writer| step.limiter.save(words, writer));
    });

    // The rows are walked first, so that one that is evicted meanwhile is among the traces.
    let mut rows = Output::new(output.now);
    let tables = by_salt(steps.iter().map(|&step| (step, salt(step))));
    rows.list(tables, |rows, (salt, steps)| {
        rows.key(salt);
        save_rows(runtime, &steps, rows);
    });
    for (step, position) in steps.iter().zip(0..) {
        save_traces(runtime, step, position, &mut output);
    }
    output.number(0);
    output.bytes.append(&mut rows.bytes);
    output
}

fn save_rows(runtime: &Runtime, steps: &[&Step], output: &mut Output) {
    let columns = Vec::from_iter(
        steps
            .iter()
            .filter_map(|step| Some((step, step.state.location.column()?))),
    );
    let (table, now) = (columns[0].1.0, output.now);
    for key in runtime.store.keys(table) {
        runtime.store.read(table, key, now, |row| {
            if table.idle_from(row) > now {
                output.number(1);
                output.key(key.within(table.salt()));
                for &(step, (_, column)) in &columns {
                    output.state(|writer| step.limiter.save(table.column(column, row), writer));
                }
            }
        });
    }
    output.number(0);
}

fn save_traces(runtime: &Runtime, step: &Step, position: u64, output: &mut Output) {
    let Some((table, column)) = step.state.location.column() else {
        return;
    };
    for shard in 0..SHARDS {
        let traces = runtime
            .store
            .with_traces(shard, table.quota(column), |traces| traces.clone());
        if let Some(Traces {
            salt,
            resolution,
            shortest,
            idle_from,
            words,
        }) = traces
        {
            let (shortest, idle_from) = (shortest.as_micros(), idle_from.as_micros());
            let fields = [
                1,
                position,
                shard as u64,
                salt.into(),
                resolution,
                shortest,
                idle_from,
            ];
            fields.into_iter().for_each(|field| output.number(field));
            output.list(words, Output::number);
        }
    }
}

/// Reads what follows the `header` that the runtime's plan was made from. No call may overlap it.
pub(super) fn restore(runtime: &Runtime, header: &Header, input: &mut Input<'_>) {
    let (plan, now) = (runtime.plan.load_full(), runtime.clock.now());
    while input.has_item() {
        let (step, mut state) = (plan.steps.get(input.number() as usize), input.state());
        if let Some((step, Location::Single(words))) = step.map(|step| (step, &step.state.location))
        {
            step.limiter.restore(words, &mut state);
        }
    }
    let tables = by_salt(
        plan.steps
            .iter()
            .map(AsRef::as_ref)
            .zip(header.salts.iter().copied()),
    );
    if input.version == Version::One {
        return first_version::restore(runtime, &plan, &tables, input);
    }
    while input.has_item() {
        let (step, shard) = (
            plan.steps.get(input.number() as usize),
            input.number() as usize,
        );
        let traces = restore_traces(input);
        if let Some((table, column)) = step.and_then(|step| step.state.location.column()) {
            runtime
                .store
                .with_traces(shard % SHARDS, table.quota(column), |place| *place = traces);
        }
    }
    while input.has_item() {
        let salt = input.key();
        while input.has_item() {
            let key = input.key().within(salt);
            for step in tables.get(&salt).into_iter().flatten() {
                let mut state = input.state();
                with_words(runtime, step, key, now, |words| {
                    step.limiter.restore(words, &mut state);
                });
            }
        }
    }
}

fn restore_traces(input: &mut Input<'_>) -> Option<Traces> {
    let traces = Traces {
        salt: input.number() as u32,
        resolution: input.number().min(1 << u32::BITS),
        shortest: Duration::from_micros(input.number()),
        idle_from: Instant::from_micros(input.number()),
        words: std::iter::from_fn(|| input.has_item().then(|| input.number())).collect(),
    };
    (!traces.words.is_empty()).then_some(traces)
}

/// Lends `work` the state of `key` under a keyed step.
pub(super) fn with_words(
    runtime: &Runtime,
    step: &Step,
    key: Key,
    now: Instant,
    work: impl FnOnce(&[Word]),
) {
    if let Some((table, column)) = step.state.location.column()
        && let Some(row) = runtime.store.pin(table, key, now)
    {
        work(table.column(column, row.words));
    }
}
