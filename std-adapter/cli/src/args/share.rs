//! A share of clients, as a percentage.

use std::{fmt, str::FromStr};

const WHOLE: u32 = 100_000_000;
const PERCENT: f64 = WHOLE as f64 / 100.0;

/// From a half to all, in parts of [`WHOLE`], so that 0.1% of 1,000 is exactly one.
#[derive(Clone, Copy)]
pub(crate) struct Share(u32);

impl Share {
    /// How many of `count` are outside it, rounded down.
    pub(crate) fn rest_of(self, count: usize) -> usize {
        (count as u64 * u64::from(WHOLE - self.0) / u64::from(WHOLE)) as usize
    }
}

impl FromStr for Share {
    type Err = &'static str;

    /// It starts at 50, so that 0.999 is not taken for less than 1%.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
        let percent = percent.filter(|percent| (50.0..=100.0).contains(percent));
        let percent = percent.ok_or("expected a percentage from 50 to 100, such as 99.9")?;
        Ok(Self((percent * PERCENT).round() as u32))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / PERCENT)
    }
}
