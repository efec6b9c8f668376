//! Times and durations, as logs write them.

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use leapstat_std::{Duration, Instant};

use crate::read::{
    RECENT_SECONDS,
    cell::{self, ValueError},
};

const COMMON_PATTERN: &str = "%d/%b/%Y:%H:%M:%S%.f %z";

/// Which end of a request a time marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    Start,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Seconds,
    /// As nginx writes a duration. The decimal point tells it from a size or a status.
    SecondsWithFraction,
    Millis,
    Micros,
    Nanos,
}

/// A time without a zone is in UTC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// `10/Oct/2025:13:55:36 -0700`.
    Common,
    /// That, ISO 8601, or Unix time in this unit.
    Usual(Unit),
    /// As for `strftime`.
    Pattern(String),
}

impl Unit {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "s" => Some(Self::Seconds),
            "ms" => Some(Self::Millis),
            "us" => Some(Self::Micros),
            "ns" => Some(Self::Nanos),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Seconds | Self::SecondsWithFraction => "seconds",
            Self::Millis => "milliseconds",
            Self::Micros => "microseconds",
            Self::Nanos => "nanoseconds",
        }
    }

    pub(super) fn duration(self, text: &str) -> Result<Duration, ValueError> {
        let micros = self.micros(text).ok_or(ValueError::NotANumber)?;
        if self == Self::SecondsWithFraction && !text.bytes().any(|byte| byte == b'.') {
            return Err(ValueError::NoFraction);
        }
        let fits = micros < Instant::MAX.as_micros();
        (fits.then_some(Duration::from_micros(micros))).ok_or(ValueError::TooLarge)
    }

    /// A float has a microsecond's precision until the year 2112, which no time may pass.
    fn micros(self, text: &str) -> Option<u64> {
        let in_one = match self {
            Self::Seconds | Self::SecondsWithFraction => 1e6,
            Self::Millis => 1e3,
            Self::Micros => 1.0,
            Self::Nanos => 1e-3,
        };
        let is_number = text.starts_with(|first: char| first.is_ascii_digit());
        let number: f64 = text.parse().ok().filter(|_| is_number)?;
        Some((number * in_one).round() as u64)
    }
}

impl Spelling {
    /// How many spaces a time has in it.
    pub(super) fn spaces(&self) -> usize {
        match self {
            Self::Common => 1,
            Self::Usual(_) => 0,
            Self::Pattern(pattern) => pattern.matches(' ').count(),
        }
    }

    fn parse(&self, text: &str) -> Result<Instant, ValueError> {
        let by = |pattern| DateTime::parse_from_str(text, pattern).ok();
        let in_utc = |time: NaiveDateTime| time.and_utc().fixed_offset();
        let time = match self {
            Self::Common => by(COMMON_PATTERN).ok_or(ValueError::NotALogTime)?,
            Self::Usual(unit) => match unit.micros(text) {
                Some(micros) => {
                    let is_recent = RECENT_SECONDS.contains(&(micros / 1_000_000));
                    let mistake = (!is_recent).then(|| cell::wrong_unit(text, unit.name()));
                    return mistake
                        .flatten()
                        .map_or_else(|| cell::unix_time(micros), Err);
                }
                None => (DateTime::parse_from_rfc3339(text).ok())
                    .or_else(|| text.parse::<DateTime<FixedOffset>>().ok())
                    .or_else(|| by(COMMON_PATTERN))
                    .or_else(|| text.replacen(' ', "T", 1).parse().ok().map(in_utc))
                    .ok_or(ValueError::NotAUsualTime)?,
            },
            Self::Pattern(pattern) => by(pattern)
                .or_else(|| {
                    NaiveDateTime::parse_from_str(text, pattern)
                        .ok()
                        .map(in_utc)
                })
                .ok_or(ValueError::NotTheFormatsTime)?,
        };
        let micros = time.timestamp_micros().try_into();
        cell::unix_time(micros.map_err(|_| ValueError::TimeOutOfRange)?)
    }
}

/// Remembers the last time in whole seconds, which most lines of a busy log repeat.
#[derive(Default)]
pub(super) struct TimeParser {
    text: String,
    time: Option<Instant>,
}

impl TimeParser {
    pub(super) fn parse(&mut self, text: &str, spelling: &Spelling) -> Result<Instant, ValueError> {
        if *spelling != Spelling::Common {
            return spelling.parse(text);
        }
        if let Some(time) = self.time.filter(|_| self.text == text) {
            return Ok(time);
        }
        let time = spelling.parse(text)?;
        text.clone_into(&mut self.text);
        self.time = Some(time);
        Ok(time)
    }
}
