//! What is wrong with a rule file, and where.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

/// Text that does not describe valid rules. What it quotes from the text is escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    line: usize,
    message: String,
}

impl ParseError {
    pub(crate) fn new(line: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { line, message }
    }

    /// Adds that its line of `text` has a no-break space, if it does. Text that is copied from a page
    /// often has them, and they look like any other space.
    pub(crate) fn naming_no_break_space(mut self, text: &str) -> Self {
        let line = text.split('\n').nth(self.line.saturating_sub(1));
        let is_no_break = |it| matches!(it, '\u{a0}' | '\u{2007}' | '\u{202f}');
        if let Some(column) = line.and_then(|line| line.chars().position(is_no_break)) {
            let column = column + 1;
            self.message += &format!("; column {column} has a no-break space, not an ordinary one");
        }
        self
    }

    /// The line of the fault, from 1. For a Sentinel rule, the line where the rule starts.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The fault in words, without its line.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// A rule file that could not be read, or is not valid.
#[derive(Debug, thiserror::Error)]
#[error("{path:?}: {cause}")]
pub struct ReadError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Parse(#[from] ParseError),
}

impl ReadError {
    pub(super) fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        let (path, cause) = (path.to_owned(), cause.into());
        Self { path, cause }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Why the file could not be read, if that is the fault.
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.cause {
            Cause::Io(error) => Some(error),
            Cause::Parse(_) => None,
        }
    }

    /// What is wrong in the file, if that is the fault.
    pub fn parse_error(&self) -> Option<&ParseError> {
        match &self.cause {
            Cause::Io(_) => None,
            Cause::Parse(error) => Some(error),
        }
    }
}

/// Turns rising offsets into line numbers, in one pass over the text.
pub(crate) struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            offset: 0,
            line: 1,
        }
    }

    pub(crate) fn at(&mut self, offset: usize) -> usize {
        let offset = offset.clamp(self.offset, self.text.len());
        let passed = &self.text[self.offset..offset];
        self.line += passed.iter().filter(|&&byte| byte == b'\n').count();
        self.offset = offset;
        self.line
    }
}

/// The user's text in a message: quoted, escaped and cut short.
pub(crate) struct Excerpt<'a>(pub(crate) &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARS: usize = 80;
        match self.0.char_indices().nth(MAX_CHARS) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
