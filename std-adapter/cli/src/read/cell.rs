//! The values in a request list's cells, and what can be wrong with any value.

use leapstat_std::{Duration, Instant};

use super::RECENT_SECONDS;

/// What word processors and web pages put in place of a space.
pub(super) const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// What is wrong with a value. Each message follows the quoted value in a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ValueError {
    #[error("cannot be empty")]
    Empty,
    #[error("is not UTF-8; save the file as \"CSV UTF-8\"")]
    NotUtf8,
    #[error("runs over several lines; look for a stray quote")]
    SeveralLines,
    #[error("is neither true nor false")]
    NotAFlag,
    #[error("is not a plain number of 0 or more, without a unit or thousands separators")]
    NotANumber,
    #[error("is in scientific notation, which may have lost digits; save it as a plain number")]
    Scientific,
    #[error("could have decimals or a thousands separator; use no separator, or add a decimal")]
    Ambiguous,
    #[error("is not a whole number")]
    NotWhole,
    #[error("is too large")]
    TooLarge,
    #[error("is not like 10/Oct/2025:13:55:36 -0700")]
    NotALogTime,
    #[error("is not Unix time, or like 2025-10-10T13:55:36Z or 10/Oct/2025:13:55:36 -0700")]
    NotAUsualTime,
    #[error("is not a whole date and time as the format string writes it")]
    NotTheFormatsTime,
    #[error("is not an HTTP status")]
    NotAStatus,
    #[error("is not one address; a list is X-Forwarded-For")]
    NotOneClient,
    #[error("is not between 1970 and 2112")]
    TimeOutOfRange,
    #[error("looks like Unix time in {found}, but is read as {expected}")]
    WrongUnit {
        found: &'static str,
        expected: &'static str,
    },
    #[error(
        "is not like 0.250, as nginx writes it; the line may have other fields than the format"
    )]
    NoFraction,
    #[error("has a no-break space in it")]
    NoBreakSpace,
}

/// How a file writes fractions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decimals {
    /// Commas separate the cells, so a point is a decimal point.
    Point,
    /// The file may come from any locale.
    PointOrComma,
}

pub(super) fn name(text: &str) -> Result<&str, ValueError> {
    if text.contains('\n') {
        return Err(ValueError::SeveralLines);
    }
    Ok(text)
}

pub(super) fn flag(text: &str) -> Result<bool, ValueError> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_among(["true", "1", "yes", "t", "y"]) {
        Ok(true)
    } else if is_among(["false", "0", "no", "f", "n"]) {
        Ok(false)
    } else {
        Err(ValueError::NotAFlag)
    }
}

pub(super) fn unix_time(micros: u64) -> Result<Instant, ValueError> {
    let time = Instant::from_micros(micros);
    (time < Instant::MAX)
        .then_some(time)
        .ok_or(ValueError::TimeOutOfRange)
}

/// Names the unit in which `number` is a recent time, if that is not the `expected` one.
pub(super) fn wrong_unit(number: &str, expected: &'static str) -> Option<ValueError> {
    let whole: u64 = number.parse::<f64>().ok()? as u64;
    let units = ["seconds", "milliseconds", "microseconds", "nanoseconds"];
    let mut units = units.into_iter().zip([1, 1_000, 1_000_000, 1_000_000_000]);
    let (found, _) =
        units.find(|(_, in_a_second)| RECENT_SECONDS.contains(&(whole / in_a_second)))?;
    (found != expected).then_some(ValueError::WrongUnit { found, expected })
}

impl Decimals {
    pub(super) fn time(self, millis: &str) -> Result<Instant, ValueError> {
        let time = self.thousandths(millis).and_then(unix_time);
        time.map_err(|problem| match problem {
            ValueError::TooLarge | ValueError::TimeOutOfRange => {
                wrong_unit(millis, "milliseconds").unwrap_or(problem)
            }
            _ => problem,
        })
    }

    pub(super) fn duration(self, millis: &str) -> Result<Duration, ValueError> {
        self.thousandths(millis).map(Duration::from_micros)
    }

    pub(super) fn count(self, text: &str) -> Result<u32, ValueError> {
        let thousandths = self.thousandths(text)?;
        if thousandths % 1_000 != 0 {
            return Err(ValueError::NotWhole);
        }
        u32::try_from(thousandths / 1_000).map_err(|_| ValueError::TooLarge)
    }

    /// The number times 1,000, rounded down.
    fn thousandths(self, text: &str) -> Result<u64, ValueError> {
        let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if whole.is_empty() || !is_digits(whole) || !is_digits(fraction) {
            let is_scientific = text.contains("E+") || text.contains("e+");
            return Err(if is_scientific {
                ValueError::Scientific
            } else {
                ValueError::NotANumber
            });
        }
        let looks_grouped = whole.len() <= 3 && !whole.starts_with('0') && fraction.len() == 3;
        if looks_grouped && (self == Self::PointOrComma || text.contains(',')) {
            return Err(ValueError::Ambiguous);
        }
        let decimals = fraction.bytes().chain([b'0'; 3]).take(3);
        let append = |sum: u64, digit| sum.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
        let mut digits = whole.bytes().chain(decimals);
        digits.try_fold(0, append).ok_or(ValueError::TooLarge)
    }
}
