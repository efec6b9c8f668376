//! Splits lines into cells.
//!
//! The parser is fed a line at a time, so that each row knows its line, and so that a quote that is
//! never closed is an error instead of a cell that swallows the rest of the file.

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::MAX_LINE_BYTES;

pub(super) struct RowParser {
    parser: csv_core::Reader,
    bytes: Box<[u8]>,
    ends: Box<[usize]>,
    bytes_used: usize,
    ends_used: usize,
}

pub(super) enum Fed<'a> {
    Row(Row<'a>),
    /// A quoted cell goes on in the next line.
    Unfinished,
    TooLong,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    bytes: &'a [u8],
    ends: &'a [usize],
}

impl RowParser {
    pub(super) fn new(delimiter: u8) -> Self {
        Self {
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            bytes: vec![0; MAX_LINE_BYTES + 1].into(),
            ends: vec![0; MAX_LINE_BYTES + 1].into(),
            bytes_used: 0,
            ends_used: 0,
        }
    }

    /// Takes a line that is not empty, without its ending.
    pub(super) fn feed(&mut self, line: &[u8]) -> Fed<'_> {
        for input in [line, b"\n"] {
            let (result, _, bytes, ends) = self.parser.read_record(
                input,
                &mut self.bytes[self.bytes_used..],
                &mut self.ends[self.ends_used..],
            );
            self.bytes_used += bytes;
            self.ends_used += ends;
            match result {
                ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => {
                    return Fed::TooLong;
                }
                ReadRecordResult::Record => {
                    let ends = &self.ends[..self.ends_used];
                    (self.bytes_used, self.ends_used) = (0, 0);
                    let bytes = &self.bytes;
                    return Fed::Row(Row { bytes, ends });
                }
            }
        }
        Fed::Unfinished
    }
}

impl<'a> Row<'a> {
    /// A cell that the row leaves out is empty.
    pub(super) fn cell(self, index: usize) -> &'a [u8] {
        let Some(&end) = self.ends.get(index) else {
            return b"";
        };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.bytes[start..end].trim_ascii()
    }

    pub(super) fn cells(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.ends.len()).map(move |index| self.cell(index))
    }

    pub(super) fn is_empty_from(self, index: usize) -> bool {
        self.cells().skip(index).all(<[u8]>::is_empty)
    }
}
