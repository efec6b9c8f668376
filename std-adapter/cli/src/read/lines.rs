//! Numbered lines of bounded length, whether they end in LF, CRLF or CR.

use std::io::{self, BufRead};

pub(super) const MAX_LINE_BYTES: usize = 64 * 1024;

pub(super) struct Lines<R> {
    input: R,
    text: Vec<u8>,
    number: u64,
    follows_carriage_return: bool,
}

pub(super) struct Line<'a> {
    /// From 1.
    pub(super) number: u64,
    /// Without its ending; `None` if it is too long.
    pub(super) text: Option<&'a [u8]>,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            text: Vec::new(),
            number: 0,
            follows_carriage_return: false,
        }
    }

    /// How many lines have been read.
    pub(super) fn count(&self) -> u64 {
        self.number
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Line<'_>>> {
        self.text.clear();
        if self.follows_carriage_return && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                if self.text.is_empty() {
                    return Ok(None);
                }
                break;
            }
            let ending = memchr::memchr2(b'\n', b'\r', buffer);
            let length = ending.unwrap_or(buffer.len());
            if self.text.len() <= MAX_LINE_BYTES {
                self.text.extend_from_slice(&buffer[..length]);
            }
            self.follows_carriage_return = buffer.get(length) == Some(&b'\r');
            self.input.consume(length + usize::from(ending.is_some()));
            if ending.is_some() {
                break;
            }
        }
        self.number += 1;
        Ok(Some(Line {
            number: self.number,
            text: (self.text.len() <= MAX_LINE_BYTES).then_some(&self.text),
        }))
    }
}
