//! Rates, durations and percentages as people write them, read without rounding.

use leapstat::{Duration, Pace, Ratio};

use crate::rules::file::exact_pace;

/// A value that is written as a string.
pub(super) trait Quantity: Sized {
    const EXPECTED: &str;

    fn parse(text: &str) -> Result<Self, Fault>;
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Malformed,
    Separator,
    AmbiguousPoint,
    AmbiguousUnit,
    UnknownUnit,
    Months,
    TooLarge,
    TooFine,
    FractionOfCall,
}

impl Fault {
    /// What to say after the text itself.
    pub(super) fn describe(self, expected: &str) -> String {
        match self {
            Self::Malformed => return format!("is not {expected}"),
            Self::Separator => "has a misplaced separator; write numbers as 1,000 or 0.5",
            Self::AmbiguousPoint => {
                "could be thousands or a fraction; leave out the point, or add a 0 at the end"
            }
            Self::AmbiguousUnit => "could be minutes or months; write `m`, or a number of days",
            Self::UnknownUnit => "must end in one unit: us, ms, s, m, h, d or w, or its name",
            Self::Months => {
                "has months, which differ in length; only a plain `rate` can be \"a month\", \
                 so write a number of days"
            }
            Self::TooLarge => "is too large",
            Self::TooFine => "has too many decimal places",
            Self::FractionOfCall => {
                "is not a whole number of calls; use a longer period, as in \"1 per 5s\", or `pace`"
            }
        }
        .to_owned()
    }
}

/// Whole calls per period.
#[derive(Clone, Copy)]
pub(super) struct Quota {
    pub(super) calls: u32,
    pub(super) period: Duration,
}

impl Quantity for Quota {
    const EXPECTED: &str = r#"a rate such as "10/s", "1,000 a day" or "5 per 10m""#;

    fn parse(text: &str) -> Result<Self, Fault> {
        let (calls, period) = split_rate(text)?;
        let calls = calls.times(1).map_err(|_| Fault::FractionOfCall)?;
        let calls = u32::try_from(calls).map_err(|_| Fault::TooLarge)?;
        Ok(Self { calls, period })
    }
}

/// Whole calls per calendar month; `None` for any other text.
pub(super) struct Monthly(pub(super) Option<u32>);

impl Quantity for Monthly {
    const EXPECTED: &str = Quota::EXPECTED;

    fn parse(text: &str) -> Result<Self, Fault> {
        let text = text.trim_end().to_ascii_lowercase();
        let Some(start) = text.strip_suffix("month") else {
            return Ok(Self(None));
        };
        // Any other unit tells the number from the rest just as well.
        match Quota::parse(&format!("{start}second"))? {
            Quota {
                calls,
                period: Duration::SECOND,
            } => Ok(Self(Some(calls))),
            _ => Err(Fault::Months),
        }
    }
}

impl Quantity for Pace {
    const EXPECTED: &str = r#"a rate such as "10/s", "0.2 a second" or "5 per 10m""#;

    fn parse(text: &str) -> Result<Self, Fault> {
        let (calls, period) = split_rate(text)?;
        exact_pace(calls.digits, calls.divisor, period).ok_or(match calls.divisor {
            1 => Fault::TooLarge,
            _ => Fault::TooFine,
        })
    }
}

impl Quantity for Duration {
    const EXPECTED: &str = r#"a duration with one unit, such as "500ms", "90s" or "1m""#;

    fn parse(text: &str) -> Result<Self, Fault> {
        let (number, unit) = Decimal::split(text)?;
        number.times(micros_in(unit)?).map(Self::from_micros)
    }
}

impl Quantity for Ratio {
    const EXPECTED: &str = r#"a percentage such as "50%" or "0.5%""#;

    fn parse(text: &str) -> Result<Self, Fault> {
        let (number, "%") = Decimal::split(text)? else {
            return Err(Fault::Malformed);
        };
        match u32::try_from(number.times(Self::percent(1).as_per_million().into())?) {
            Ok(parts) if parts <= Self::ALL.as_per_million() => Ok(Self::per_million(parts)),
            _ => Err(Fault::TooLarge),
        }
    }
}

/// A number, then `/`, `per`, `a`, `an` or `every`, then a unit or a duration.
fn split_rate(text: &str) -> Result<(Decimal, Duration), Fault> {
    let (calls, rest) = Decimal::split(text)?;
    if calls.reads_as_thousands {
        return Err(Fault::AmbiguousPoint);
    }
    let after_word = || {
        let (word, period) = rest.split_once(char::is_whitespace)?;
        let is_word = |known: &&str| word.eq_ignore_ascii_case(known);
        ["per", "a", "an", "every"]
            .iter()
            .any(is_word)
            .then_some(period)
    };
    let period = rest.strip_prefix('/').or_else(after_word);
    let period = period.ok_or(Fault::Malformed)?.trim_start();
    let period = if period.starts_with(char::is_alphabetic) {
        Duration::from_micros(micros_in(period)?)
    } else {
        Duration::parse(period)?
    };
    Ok((calls, period))
}

fn micros_in(unit: &str) -> Result<u64, Fault> {
    const SECOND: u64 = Duration::SECOND.as_micros();
    if unit == "M" {
        return Err(Fault::AmbiguousUnit);
    }
    Ok(match unit.to_ascii_lowercase().as_str() {
        // The micro sign and the Greek letter look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" | "microsecond" | "microseconds" => 1,
        "ms" | "millisecond" | "milliseconds" => 1_000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600 * SECOND,
        "d" | "day" | "days" => 86_400 * SECOND,
        "w" | "week" | "weeks" => 7 * 86_400 * SECOND,
        "month" | "months" => return Err(Fault::Months),
        _ => return Err(Fault::UnknownUnit),
    })
}

/// `digits / divisor`, where the divisor is a power of ten.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    divisor: u64,
    /// Like `1.000`, which is a thousand in much of the world.
    reads_as_thousands: bool,
}

impl Decimal {
    const SEPARATORS: [char; 2] = [',', '_'];

    /// The number at the start of `text`, and what follows it.
    fn split(text: &str) -> Result<(Self, &str), Fault> {
        let text = text.trim();
        let in_number = |c: char| c.is_ascii_digit() || c == '.' || Self::SEPARATORS.contains(&c);
        let rest = text.trim_start_matches(in_number);
        let number = &text[..text.len() - rest.len()];
        Ok((Self::parse(number)?, rest.trim_start()))
    }

    fn parse(number: &str) -> Result<Self, Fault> {
        if !number.contains(|c: char| c.is_ascii_digit()) {
            return Err(Fault::Malformed);
        }
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let mut groups = whole.split(Self::SEPARATORS);
        let first = groups.next().unwrap_or(whole);
        let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let is_grouped_well = groups.all(|group| may_lead && group.len() == 3);
        if !is_grouped_well || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(Fault::Separator);
        }

        let places = u32::try_from(fraction.len()).ok();
        let divisor = places.and_then(|places| 10_u64.checked_pow(places));
        Ok(Self {
            divisor: divisor.ok_or(Fault::TooFine)?,
            digits: (number.replace(|c: char| !c.is_ascii_digit(), "").parse())
                .map_err(|_| Fault::TooLarge)?,
            reads_as_thousands: may_lead && first == whole && fraction.len() == 3,
        })
    }

    /// The product, if it is a whole number.
    fn times(self, factor: u64) -> Result<u64, Fault> {
        let product = u128::from(self.digits) * u128::from(factor);
        if !product.is_multiple_of(self.divisor.into()) {
            return Err(Fault::TooFine);
        }
        u64::try_from(product / u128::from(self.divisor)).map_err(|_| Fault::TooLarge)
    }
}
