//! What the file formats share: reading, the size limits, errors and exact paces.

mod error;

use std::{fs::File, io::Read, path::Path};

pub use error::{ParseError, ReadError};
use leapstat::{Duration, Pace};

pub(crate) use self::error::{Excerpt, Lines};

/// The size of the largest rule file, in either format: 4 MiB.
pub const MAX_FILE_BYTES: usize = 4 << 20;

/// Reads a UTF-8 file of at most [`MAX_FILE_BYTES`], and gives its text to `parse`.
///
/// # Errors
///
/// If the file cannot be read or `parse` fails. The error names the file.
pub fn read_with<T>(
    path: impl AsRef<Path>,
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Result<T, ReadError> {
    let path = path.as_ref();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ReadError::new(path, error))?;
    decode(&bytes)
        .and_then(parse)
        .map_err(|error| ReadError::new(path, error))
}

fn decode(bytes: &[u8]) -> Result<&str, ParseError> {
    check_size(bytes)?;
    str::from_utf8(bytes).map_err(|error| {
        let line = Lines::new(bytes).at(error.valid_up_to());
        ParseError::new(line, "the text is not UTF-8; save the file as UTF-8")
    })
}

/// The text to parse: within the size limit, and without a byte order mark.
pub(crate) fn content(text: &str) -> Result<&str, ParseError> {
    check_size(text.as_bytes())?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

fn check_size(bytes: &[u8]) -> Result<(), ParseError> {
    if bytes.len() <= MAX_FILE_BYTES {
        return Ok(());
    }
    let message = format!("a rule file can be at most {} MiB", MAX_FILE_BYTES >> 20);
    Err(ParseError::new(
        Lines::new(bytes).at(MAX_FILE_BYTES),
        message,
    ))
}

/// Counts the regular expressions of a file, as a few bytes of one can compile to 256 KiB.
#[derive(Default)]
pub(crate) struct RegexBudget {
    spent: usize,
    is_unlimited: bool,
}

impl RegexBudget {
    const MOST: usize = 1_000;

    #[cfg(feature = "persist")]
    pub(crate) const UNLIMITED: Self = Self {
        spent: 0,
        is_unlimited: true,
    };

    pub(crate) fn spend(&mut self) -> Result<(), String> {
        self.spent += 1;
        if self.spent <= Self::MOST || self.is_unlimited {
            return Ok(());
        }
        let most = Self::MOST;
        Err(format!(
            "a rule file can have at most {most} regular expressions"
        ))
    }
}

/// `calls / divisor` calls per `period`, in whole numbers: 2 / 10 a second is 1 per 5 s.
pub(crate) fn exact_pace(calls: u64, divisor: u64, period: Duration) -> Option<Pace> {
    let (mut common, mut rest) = (calls, divisor);
    while rest != 0 {
        (common, rest) = (rest, common % rest);
    }
    let limit = u32::try_from(calls.checked_div(common)?).ok()?;
    let micros = period.as_micros().checked_mul(divisor / common)?;
    Some(Pace::new(limit, Duration::from_micros(micros)))
}
