//! What a replay prints.

use std::fmt;

use indicatif::HumanCount;
use leapstat_std::{Rule, RuleStats};

use super::{
    chart::Chart,
    summary::{Summary, Tally, Usage, busiest},
    timeline::Timeline,
};
use crate::{
    text::{Millis, counted, printable},
    traffic::Traffic,
};

/// Longer names are cut short in the lists.
const NAME_CHARS: usize = 100;

pub(super) struct Report<'a> {
    pub(super) traffic: &'a Traffic,
    pub(super) rules: &'a [Rule],
    /// In the order of the rules.
    pub(super) rule_stats: &'a [RuleStats],
    pub(super) summary: &'a Summary,
    pub(super) timeline: &'a Timeline,
    pub(super) top: usize,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (traffic, summary) = (self.traffic, self.summary);
        self.totals(f)?;
        write!(f, "\n{}", Chart(self.timeline))?;
        self.refusals(f)?;
        self.list(
            f,
            "resource",
            &busiest(&traffic.resources, &summary.resources),
        )?;
        self.list(f, "origin", &busiest(&traffic.origins, &summary.origins))
    }
}

impl Report<'_> {
    fn totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { tally, peak, .. } = self.summary.total;
        let (calls, period) = (counted(tally.calls(), "call"), self.traffic.period());
        writeln!(f, "{calls}, {period}, peak {}/s", number(peak))?;
        for (label, count) in Tally::LABELS.into_iter().zip(tally.parts()) {
            let share = 100.0 * f64::from(count) / f64::from(tally.calls());
            write!(f, "{:>9} {label:<7} {share:5.1}%", number(count))?;
            if label == "waited" && count > 0 {
                write!(f, "  up to {} ms", Millis(self.summary.longest_wait))?;
                if self.summary.cancelled > 0 {
                    write!(f, "; {} of them gave up", number(self.summary.cancelled))?;
                }
            }
            writeln!(f)?;
        }
        if self.traffic.unreadable_lines > 0 {
            let lines = counted(self.traffic.unreadable_lines, "unreadable line");
            writeln!(f, "Not replayed: {lines}")?;
        }
        Ok(())
    }

    fn refusals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rules.is_empty() {
            return writeln!(f, "\nThere are no rules, so every call passed.");
        }
        let rules = || self.rules.iter().zip(self.rule_stats);
        if rules().any(|(rule, _)| !rule.is_shadow()) {
            writeln!(f, "\n  refused  by rule")?;
        }
        for (rule, stats) in rules().filter(|(rule, _)| !rule.is_shadow()) {
            writeln!(f, "{:>9}  {rule}", number(stats.refused()))?;
        }
        if rules().any(|(rule, _)| rule.is_shadow()) {
            writeln!(
                f,
                "\n  refused   delayed  by shadow rule, had it been enforced"
            )?;
        }
        for (rule, stats) in rules().filter(|(rule, _)| rule.is_shadow()) {
            let (refused, delayed) = (number(stats.refused()), number(stats.delayed()));
            writeln!(f, "{refused:>9} {delayed:>9}  {rule}")?;
        }
        Ok(())
    }

    /// Names come last, so that their width, which terminals disagree on, moves no column.
    fn list(
        &self,
        f: &mut fmt::Formatter<'_>,
        noun: &str,
        ranking: &[(&str, &Usage)],
    ) -> fmt::Result {
        let shown = &ranking[..self.top.min(ranking.len())];
        if shown.is_empty() {
            return Ok(());
        }
        let among = counted(ranking.len() as u64, noun);
        writeln!(f)?;
        for title in ["calls", "passed", "waited", "refused", "peak/s"] {
            write!(f, "{title:>9} ")?;
        }
        writeln!(f, " busiest of {among}")?;
        for &(name, &Usage { tally, peak, .. }) in shown {
            for count in [
                tally.calls(),
                tally.passed,
                tally.waited,
                tally.refused,
                peak,
            ] {
                write!(f, "{:>9} ", number(count))?;
            }
            let name = printable(name);
            let cut = name.chars().nth(NAME_CHARS).map_or("", |_| "…");
            writeln!(f, " {name:.NAME_CHARS$}{cut}")?;
        }
        Ok(())
    }
}

fn number(count: impl Into<u64>) -> String {
    HumanCount(count.into()).to_string()
}
