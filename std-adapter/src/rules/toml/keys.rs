//! Writes a rule's keys, one to a line.

use std::fmt::{self, Display, Formatter, Write};

use leapstat::Duration;

use super::table::looks_like_pattern;

pub(super) struct KeyWriter<'a, 'f>(pub(super) &'a mut Formatter<'f>);

impl KeyWriter<'_, '_> {
    pub(super) fn count<T: Display + Eq>(&mut self, key: &str, value: T, usual: T) -> fmt::Result {
        if value == usual {
            return Ok(());
        }
        self.bare(key, value)
    }

    pub(super) fn duration(&mut self, key: &str, value: Duration, usual: Duration) -> fmt::Result {
        if value == usual {
            Ok(())
        } else {
            self.quoted(key, value)
        }
    }

    pub(super) fn name(&mut self, key: &str, name: &str) -> fmt::Result {
        if looks_like_pattern(name) {
            self.bare(key, format_args!("{{ exactly = \"{}\" }}", Escaped(name)))
        } else {
            self.quoted(key, Escaped(name))
        }
    }

    pub(super) fn text(&mut self, key: &str, text: &str) -> fmt::Result {
        self.quoted(key, Escaped(text))
    }

    /// A setting from a newer core. No reader takes this key, so the rule is never misread.
    pub(super) fn unknown(&mut self, setting: impl fmt::Debug) -> fmt::Result {
        self.quoted("unknown", Escaped(&format!("{setting:?}")))
    }

    pub(super) fn quoted(&mut self, key: &str, value: impl Display) -> fmt::Result {
        writeln!(self.0, "{key} = \"{value}\"")
    }

    pub(super) fn bare(&mut self, key: &str, value: impl Display) -> fmt::Result {
        writeln!(self.0, "{key} = {value}")
    }
}

/// The inside of a TOML string. TOML writers leave C1 controls and direction overrides as they are.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            _ if c == '\'' || c.escape_debug().len() == 1 => f.write_char(c),
            ..='\u{ffff}' => write!(f, "\\u{:04X}", u32::from(c)),
            _ => write!(f, "\\U{:08X}", u32::from(c)),
        })
    }
}
