//! A table of calls, as a program or a spreadsheet saves it.

use std::io::BufRead;

use leapstat_std::Duration;

use super::{
    Details, Flaw, Lines, ReadError, Record, Sink,
    cell::{self, Decimals, Problem},
    rows::{Fed, Row, RowParser},
};

/// How far down the header may be, below titles and empty rows.
pub(super) const HEADER_REACH: u64 = 20;

const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy)]
enum Column {
    Time,
    Resource,
    Origin,
    Inbound,
    Count,
    Prioritized,
    Duration,
    Error,
}

/// In the order of [`Column`].
const COLUMN_NAMES: [&str; 8] = [
    "time_ms",
    "resource",
    "origin",
    "inbound",
    "count",
    "prioritized",
    "duration_ms",
    "error",
];

struct Header {
    delimiter: u8,
    width: usize,
    /// In the order of [`Column`].
    positions: [Option<usize>; COLUMN_NAMES.len()],
    unknown: Vec<String>,
}

pub(super) fn read(
    mut lines: Lines<impl BufRead>,
    sink: &mut Sink<impl FnMut(u32, Record<'_>)>,
) -> Result<(), ReadError> {
    let header = Header::find(&mut lines)?;
    let mut parser = RowParser::new(header.delimiter);
    let mut unfinished_since = None;
    while let Some(line) = lines.next()? {
        let start = unfinished_since.unwrap_or(line.number);
        let fed = match line.text {
            Some([]) => continue,
            Some(text) => parser.feed(text),
            None => Fed::TooLong,
        };
        unfinished_since = match fed {
            Fed::Row(row) if row.is_empty_from(0) => None,
            Fed::Row(row) => sink.push(start, header.parse(row)).map(|()| None)?,
            Fed::Unfinished => Some(start),
            Fed::TooLong => return Err(ReadError::EndlessRow(start)),
        };
    }
    sink.omissions.unknown_columns = header.unknown;
    unfinished_since.map_or(Ok(()), |start| Err(ReadError::EndlessRow(start)))
}

impl Header {
    fn find(lines: &mut Lines<impl BufRead>) -> Result<Self, ReadError> {
        let mut missing = ReadError::Empty;
        while let Some(line) = lines.next()? {
            if line.text.is_some_and(<[u8]>::is_empty) {
                continue;
            }
            missing = ReadError::NoHeader;
            let Some(text) = line.text.filter(|_| line.number <= HEADER_REACH) else {
                break;
            };
            for delimiter in DELIMITERS {
                if let Fed::Row(row) = RowParser::new(delimiter).feed(text)
                    && Self::is_one(row)
                {
                    return Self::new(row, delimiter, line.number);
                }
            }
        }
        Err(missing)
    }

    fn is_one(row: Row<'_>) -> bool {
        let has = |column| row.cells().any(|it| column_of(it) == Some(column as usize));
        has(Column::Time) && has(Column::Resource)
    }

    fn new(row: Row<'_>, delimiter: u8, line: u64) -> Result<Self, ReadError> {
        let mut header = Self {
            delimiter,
            width: row.cells().count(),
            positions: Default::default(),
            unknown: Vec::new(),
        };
        for (position, title) in row.cells().enumerate() {
            match column_of(title) {
                Some(column) if header.positions[column].is_some() => {
                    let column = COLUMN_NAMES[column];
                    return Err(ReadError::RepeatedColumn { line, column });
                }
                Some(column) => header.positions[column] = Some(position),
                None if title.is_empty() => {}
                None => header.unknown.push(String::from_utf8_lossy(title).into()),
            }
        }
        Ok(header)
    }

    fn parse<'a>(&self, row: Row<'a>) -> Result<Record<'a>, Flaw> {
        if !row.is_empty_from(self.width) {
            return Err(Flaw::ExtraCells);
        }
        let decimals = match self.delimiter {
            b',' => Decimals::Point,
            _ => Decimals::PointOrComma,
        };
        let time = |text| decimals.time(text);
        let duration = |text| decimals.duration(text);
        let count = |text| decimals.count(text);
        Ok(Record {
            details: Details {
                arrival: self.value(row, Column::Time, time, None)?,
                duration: self.value(row, Column::Duration, duration, Some(Duration::ZERO))?,
                weight: self.value(row, Column::Count, count, Some(1))?,
                is_inbound: self.value(row, Column::Inbound, cell::flag, Some(true))?,
                is_prioritized: self.value(row, Column::Prioritized, cell::flag, Some(false))?,
                fails: self.value(row, Column::Error, cell::flag, Some(false))?,
            },
            resource: self.value(row, Column::Resource, cell::name, None)?.into(),
            origin: self
                .value(row, Column::Origin, cell::name, Some(""))?
                .into(),
        })
    }

    /// `default` stands in for an empty cell and for a missing column.
    fn value<'a, T>(
        &self,
        row: Row<'a>,
        column: Column,
        parse: impl FnOnce(&'a str) -> Result<T, Problem>,
        default: Option<T>,
    ) -> Result<T, Flaw> {
        let bytes = self.positions[column as usize].map_or(&[][..], |at| row.cell(at));
        let value = match str::from_utf8(bytes).map(str::trim) {
            Ok("") => default.ok_or(Problem::Empty),
            Ok(text) => parse(text),
            Err(_) => Err(Problem::NotUtf8),
        };
        value.map_err(|problem| Flaw::value(COLUMN_NAMES[column as usize], bytes, problem))
    }
}

/// Only letters and digits matter, so `Time (ms)` and `timeMs` both name `time_ms`.
fn column_of(title: &[u8]) -> Option<usize> {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        let letters = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
        letters.map(u8::to_ascii_lowercase)
    }
    let matches = |name: &&str| letters(name.as_bytes()).eq(letters(title));
    COLUMN_NAMES.iter().position(matches)
}
