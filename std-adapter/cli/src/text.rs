//! Numbers, times and untrusted names as text.

use std::{borrow::Cow, fmt};

use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use leapstat_std::{Duration, Instant};

/// Escapes whatever a terminal would obey or hide, such as `ESC` and changes of text direction.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    // `escape_debug` knows what is printable, but would escape these as well.
    const KEPT: [char; 3] = ['\\', '"', '\''];
    let escape = |piece: &str| {
        let body = piece.trim_end_matches(KEPT);
        format!("{}{}", body.escape_debug(), &piece[body.len()..])
    };
    text.split_inclusive(KEPT).map(escape).collect()
}

/// Puts an apostrophe wherever a spreadsheet would start a formula.
///
/// That includes after a semicolon, where the spreadsheets of many locales start a new cell.
pub(crate) fn spreadsheet_cell(text: &str) -> Cow<'_, str> {
    let is_formula = |cell: &str| {
        let cell = cell.trim_start_matches([' ', '"']);
        cell != "-" && cell.starts_with(['=', '+', '-', '@'])
    };
    let text = printable(text);
    if !text.split(';').any(is_formula) {
        return text;
    }
    let defuse = |cell| [if is_formula(cell) { "'" } else { "" }, cell];
    text.split_inclusive(';').flat_map(defuse).collect()
}

pub(crate) fn xml(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}

/// Such as `1 call` and `1,200 calls`.
pub(crate) fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", HumanCount(count))
}

pub(crate) fn utc(time: Instant) -> DateTime<Utc> {
    DateTime::from_timestamp_nanos(time.as_micros() as i64 * 1_000)
}

/// A duration in milliseconds, with decimals only if it needs them.
pub(crate) struct Millis(pub(crate) Duration);

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.as_millis(), self.0.as_micros() % 1_000) {
            (whole, 0) => write!(f, "{whole}"),
            (whole, micros) => write!(f, "{whole}.{micros:03}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printable_keeps_scripts_and_quotes_but_not_controls() {
        assert_eq!(printable(r#"/café/हिन्दी\x00"'"#), r#"/café/हिन्दी\x00"'"#);
        assert_eq!(
            printable("\x1b[2J\u{9b}\u{202e}\r"),
            r"\u{1b}[2J\u{9b}\u{202e}\r"
        );
    }

    #[test]
    fn formulas_are_defused() {
        for (name, cell) in [
            ("=1+1", "'=1+1"),
            ("-2+3", "'-2+3"),
            ("@x", "'@x"),
            ("\t=1", r"\t=1"),
            ("/a;+1;b", "/a;'+1;b"),
            ("/a=b", "/a=b"),
            ("-", "-"),
        ] {
            assert_eq!(spreadsheet_cell(name), cell);
        }
    }
}
