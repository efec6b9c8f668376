//! The tables behind `--decisions` and `--seconds`.

use std::{
    fmt::{Display, Write as _},
    mem, slice,
};

use anyhow::Result;
use foldhash::HashSet;
use leapstat_std::{
    Duration, Engine, INBOUND, Instant, Metric, OVERFLOW, Policy, Rule, Statistics, Stats,
    leapstat::stats::{Counts, Snapshot},
    rules::Scope,
};

use super::simulation::Decision;
use crate::{
    output::Output,
    text::{Millis, spreadsheet_cell},
    traffic::{Call, NameId, Traffic},
};

const DECISION_COLUMNS: &str = "row,decision,reason,wait_ms,window_pass,window_block,\
    window_success,window_exception,window_rt_ms,in_flight,waiting";
const SECOND_COLUMNS: &str =
    "second_ms,resource,origin,pass,block,success,exception,rt_ms,occupied_pass";

pub(super) struct DecisionsFile<'a> {
    table: CsvWriter<'a>,
    rules: &'a [Rule],
    /// Only rules with names add the column `rule`.
    labels_rules: bool,
}

impl<'a> DecisionsFile<'a> {
    pub(super) fn new(output: &'a mut Output, rules: &'a [Rule]) -> Result<Self> {
        let labels_rules = rules.iter().any(|rule| rule.name().is_some());
        let last = if labels_rules { ",rule" } else { "" };
        let table = CsvWriter::new(output, &[DECISION_COLUMNS, last].concat())?;
        Ok(Self {
            table,
            rules,
            labels_rules,
        })
    }

    pub(super) fn write(&mut self, row: u32, decision: Decision, before: &Snapshot) -> Result<()> {
        let (word, reason, wait) = match decision {
            Decision::Pass => ("pass", "", Duration::ZERO),
            Decision::Wait(wait) => ("wait", "", wait),
            Decision::Cancel(wait) => ("cancel", "", wait),
            Decision::Refuse(rule) => ("block", reason(&self.rules[rule]), Duration::ZERO),
        };
        self.table.cells(&[&row, &word, &reason, &Millis(wait)])?;
        self.table.counts(before.counts())?;
        self.table
            .cells(&[&before.in_flight(), &before.waiting()])?;
        match decision {
            _ if !self.labels_rules => self.table.end_with(&[]),
            Decision::Refuse(rule) => {
                let label = self.rules[rule].label(rule);
                self.table.end_with(&[&spreadsheet_cell(&label)])
            }
            _ => self.table.end_with(&[&""]),
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        self.table.finish()
    }
}

/// Sentinel's name for the kind of rule.
fn reason(rule: &Rule) -> &'static str {
    match (rule.scope(), rule.policy()) {
        (Scope::Inbound, _) => "system",
        (_, Policy::Breaker(_)) => "breaker",
        _ => "flow",
    }
}

/// Reads only the nodes that a second's calls touched, so that idle names and hours cost nothing.
pub(super) struct SecondsFile<'a> {
    table: CsvWriter<'a>,
    traffic: &'a Traffic,
    second: Instant,
    /// Resources, and their origins.
    touched: HashSet<(NameId, Option<NameId>)>,
}

impl<'a> SecondsFile<'a> {
    pub(super) fn new(output: &'a mut Output, traffic: &'a Traffic) -> Result<Self> {
        Ok(Self {
            table: CsvWriter::new(output, SECOND_COLUMNS)?,
            traffic,
            second: Instant::ZERO,
            touched: HashSet::default(),
        })
    }

    /// Must come before the engine hears of `now`, when it may evict the nodes of a past second.
    pub(super) fn touch(&mut self, engine: &Engine, call: &Call, now: Instant) -> Result<()> {
        let second = Instant::from_secs(now.as_secs());
        if second != self.second {
            self.write_second(engine)?;
            self.second = second;
        }
        let origins = [None, Some(call.origin)];
        self.touched.extend(origins.map(|it| (call.resource, it)));
        Ok(())
    }

    pub(super) fn finish(mut self, engine: &Engine) -> Result<()> {
        self.write_second(engine)?;
        self.table.finish()
    }

    fn write_second(&mut self, engine: &Engine) -> Result<()> {
        let nodes = self.take_touched(engine);
        let resources = nodes
            .iter()
            .filter(|node| node.origin().is_none() && node.resource() != INBOUND);
        let inbound = Vec::from_iter(resources.cloned().map(Stats::inbound));
        for node in &nodes {
            let parts = if node.resource() == INBOUND {
                &inbound
            } else {
                slice::from_ref(node)
            };
            let counts = parts.second_at(self.second).counts();
            if counts.is_empty() {
                continue;
            }
            let resource = spreadsheet_cell(node.resource());
            let origin = spreadsheet_cell(node.origin().unwrap_or_default());
            let start = self.second.as_millis();
            self.table.cells(&[&start, &resource, &origin])?;
            self.table.counts(counts)?;
            self.table.end_with(&[&counts.get(Metric::OccupiedPass)])?;
        }
        Ok(())
    }

    /// In order of name, with the nodes that all names share.
    fn take_touched(&mut self, engine: &Engine) -> Vec<Stats> {
        let Traffic {
            resources, origins, ..
        } = self.traffic;
        let find = |(resource, origin)| match origin {
            Some(origin) => engine.origin_stats(resources.get(resource), origins.get(origin)),
            None => engine.stats(resources.get(resource)),
        };
        let mut nodes = vec![engine.inbound_stats()];
        nodes.extend(engine.stats(OVERFLOW));
        nodes.extend(engine.origin_stats(OVERFLOW, OVERFLOW));
        // Taken, since a set that was once large would be slow to drain ever after.
        nodes.extend(mem::take(&mut self.touched).into_iter().filter_map(find));
        nodes.sort_unstable_by(|a, b| name(a).cmp(&name(b)));
        nodes.dedup_by(|a, b| name(a) == name(b));
        nodes
    }
}

fn name(node: &Stats) -> (&str, Option<&str>) {
    (node.resource(), node.origin())
}

struct CsvWriter<'a> {
    writer: csv::Writer<&'a mut Output>,
    cell: String,
}

impl<'a> CsvWriter<'a> {
    fn new(output: &'a mut Output, columns: &str) -> Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        writer.write_record(columns.split(','))?;
        let cell = String::new();
        Ok(Self { writer, cell })
    }

    fn cells(&mut self, values: &[&dyn Display]) -> Result<()> {
        for value in values {
            self.cell.clear();
            write!(self.cell, "{value}")?;
            self.writer.write_field(&self.cell)?;
        }
        Ok(())
    }

    fn counts(&mut self, counts: Counts) -> Result<()> {
        self.cells(&[
            &counts.get(Metric::Pass),
            &counts.get(Metric::Block),
            &counts.get(Metric::Success),
            &counts.get(Metric::Exception),
            &Millis(Duration::from_micros(counts.get(Metric::ResponseTime))),
        ])
    }

    fn end_with(&mut self, values: &[&dyn Display]) -> Result<()> {
        self.cells(values)?;
        Ok(self.writer.write_record(None::<&str>)?)
    }

    fn finish(mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }
}
