//! The outcome of an import: the rules, and what could not become one.

use std::fmt;

use crate::rules::{ParseError, Rule, Warning, file::Excerpt};

/// The contents of one valid Sentinel file, some of which may be unsupported.
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    pub(super) rules: Vec<Rule>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) warnings: Vec<Warning>,
}

impl Import {
    /// What the file says that is seldom meant, such as a count that rounds down to 0.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// All of the file's rules.
    ///
    /// # Errors
    ///
    /// If anything in it is unsupported.
    pub fn into_rules(self) -> Result<Vec<Rule>, Unsupported> {
        match self.into_supported() {
            (rules, skipped) if skipped.is_empty() => Ok(rules),
            (_, skipped) => Err(Unsupported { skipped }),
        }
    }

    /// The rules that are supported, and what was left out.
    #[must_use]
    pub fn into_supported(self) -> (Vec<Rule>, Vec<Skipped>) {
        (self.rules, self.skipped)
    }
}

/// An unsupported rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    pub(super) place: Place,
    pub(super) field: &'static str,
    pub(super) reason: String,
}

impl Skipped {
    /// The rule's position in the file, from 0. Messages count from 1.
    pub fn index(&self) -> usize {
        self.place.index
    }

    /// The line where the rule starts, from 1.
    pub fn line(&self) -> usize {
        self.place.line
    }

    /// The rule's resource.
    pub fn resource(&self) -> Option<&str> {
        self.place.resource.as_deref()
    }

    /// The JSON field that asks for what is unsupported.
    pub fn field(&self) -> &str {
        self.field
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            place,
            field,
            reason,
        } = self;
        write!(f, "line {}: {place}: `{field}`: {reason}", place.line)
    }
}

/// A file asks for something that is not supported. It shows the first such rule and field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Unsupported {
    /// Never empty.
    skipped: Vec<Skipped>,
}

impl Unsupported {
    /// Everything that is unsupported, in the file's order.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.skipped[..] {
            [] => Ok(()),
            [only] => write!(f, "{only}"),
            [first, rest @ ..] => write!(f, "{first} (and {} more)", rest.len()),
        }
    }
}

/// Which rule of a file is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) index: usize,
    pub(super) line: usize,
    pub(super) resource: Option<String>,
}

impl Place {
    pub(super) fn error(&self, message: impl fmt::Display) -> ParseError {
        ParseError::new(self.line, format!("{self}: {message}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {}", self.index + 1)?;
        match &self.resource {
            Some(resource) => write!(f, " ({})", Excerpt(resource)),
            None => Ok(()),
        }
    }
}
