//! A timeline in block characters: one panel for each kind of decision, all on one scale.

use std::fmt;

use indicatif::HumanCount;

use super::{summary::Tally, timeline::Timeline};

pub(super) const COLUMNS: usize = 64;

/// The height of the tallest panel.
const ROWS: u64 = 5;
/// The width of the labels left of the axis.
const MARGIN: usize = 15;
/// The room for a time and the space after it.
const TICK_COLUMNS: usize = 14;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub(super) struct Chart<'a>(pub(super) &'a Timeline);

impl fmt::Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.bins().iter().flat_map(|bin| bin.parts());
        let scale = counts.max().unwrap_or(1).into();
        writeln!(f, "Calls per {}", self.0.step())?;
        for (part, label) in Tally::LABELS.into_iter().enumerate() {
            let bins = self.0.bins().iter();
            let counts: Vec<u64> = bins.map(|bin| bin.parts()[part].into()).collect();
            self.panel(f, label, &counts, scale)?;
        }
        self.axis(f)
    }
}

impl Chart<'_> {
    fn bar_width(&self) -> usize {
        COLUMNS / self.0.bins().len()
    }

    /// Has no rows if all counts are zero.
    fn panel(
        &self,
        f: &mut fmt::Formatter<'_>,
        label: &str,
        counts: &[u64],
        scale: u64,
    ) -> fmt::Result {
        // Rounded up, so that a single refusal still shows.
        let eighths = |count: u64| (count * ROWS * 8).div_ceil(scale);
        let peak = counts.iter().copied().max().unwrap_or(0);
        let mut margin = format!("{label:<7} {:>7} ┤", HumanCount(peak).to_string());
        for row in (0..eighths(peak).div_ceil(8)).rev() {
            let bar = |&count| {
                let filled = eighths(count).saturating_sub(row * 8).min(8);
                std::iter::repeat_n(EIGHTHS[filled as usize], self.bar_width())
            };
            let bars: String = counts.iter().flat_map(bar).collect();
            writeln!(f, "{margin}{}", bars.trim_end())?;
            margin = format!("{:MARGIN$} │", "");
        }
        Ok(())
    }

    fn axis(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = vec!['─'; self.0.bins().len() * self.bar_width()];
        let mut labels = String::new();
        for (bin, time) in self.0.ticks(TICK_COLUMNS.div_ceil(self.bar_width())) {
            let column = bin * self.bar_width();
            line[column] = '┬';
            labels = format!("{labels:column$}{time}");
        }
        writeln!(f, "{:MARGIN$} └{}", "", String::from_iter(line))?;
        writeln!(f, "{:>MARGIN$}  {labels}", "UTC")
    }
}
