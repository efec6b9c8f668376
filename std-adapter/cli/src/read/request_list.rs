//! A table of calls, as a program or a spreadsheet saves it.

use std::{borrow::Cow, io::BufRead};

use leapstat_std::Duration;

use super::{
    Amount, Details, Ending, LineError, Lines, ReadError, Record, Sink, Wanted,
    cell::{self, Decimals, ValueError},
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
    FinalCount,
    Rejected,
}

/// In the order of [`Column`].
const COLUMN_NAMES: [&str; 10] = [
    "time_ms",
    "resource",
    "origin",
    "inbound",
    "count",
    "prioritized",
    "duration_ms",
    "error",
    "final_count",
    "rejected",
];

/// The words before the colon in the title of a key, of an amount's estimate and of its total.
const PREFIXES: [&str; 3] = ["key", "amount", "final"];

struct Header {
    delimiter: u8,
    width: usize,
    /// In the order of [`Column`].
    positions: [Option<usize>; COLUMN_NAMES.len()],
    /// For each of the [`PREFIXES`], the title and position of each name that was asked for.
    named: [Vec<(String, Option<usize>)>; PREFIXES.len()],
    unknown: Vec<String>,
}

pub(super) fn read(
    mut lines: Lines<impl BufRead>,
    wanted: Wanted<'_>,
    sink: &mut Sink<impl FnMut(u32, Record<'_>)>,
) -> Result<(), ReadError> {
    let header = Header::find(&mut lines, wanted)?;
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
    fn find(lines: &mut Lines<impl BufRead>, wanted: Wanted<'_>) -> Result<Self, ReadError> {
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
                    return Self::new(row, delimiter, line.number, wanted);
                }
            }
        }
        Err(missing)
    }

    fn is_one(row: Row<'_>) -> bool {
        let has = |column| row.cells().any(|it| column_of(it) == Some(column as usize));
        has(Column::Time) && has(Column::Resource)
    }

    fn new(row: Row<'_>, delimiter: u8, line: u64, wanted: Wanted<'_>) -> Result<Self, ReadError> {
        let mut header = Self {
            delimiter,
            width: row.cells().count(),
            positions: Default::default(),
            named: Default::default(),
            unknown: Vec::new(),
        };
        let repeated = |column: &str| ReadError::RepeatedColumn {
            line,
            column: column.escape_debug().collect(),
        };
        for (position, title) in row.cells().enumerate() {
            match column_of(title) {
                Some(column) if header.positions[column].is_some() => {
                    return Err(repeated(COLUMN_NAMES[column]));
                }
                Some(column) => header.positions[column] = Some(position),
                None if title.is_empty()
                    || PREFIXES.iter().any(|it| name_after(it, title).is_some()) => {}
                None => header.unknown.push(String::from_utf8_lossy(title).into()),
            }
        }
        let lists = [wanted.keys, wanted.amounts, wanted.amounts]
            .into_iter()
            .enumerate();
        for (list, name) in lists.flat_map(|(list, names)| names.iter().map(move |it| (list, it))) {
            let (prefix, key) = (PREFIXES[list], name.as_bytes());
            let title = format!("{prefix}:{name}");
            let find = |is_same: fn(&[u8], &[u8]) -> bool| -> Vec<_> {
                let is_it = |&at: &usize| {
                    name_after(prefix, row.cell(at)).is_some_and(|it| is_same(it, key))
                };
                (0..header.width).filter(is_it).collect()
            };
            // Keys can differ in letter case alone, so that is overlooked only if it must be.
            let mut positions = find(<[u8]>::eq);
            if positions.is_empty() {
                positions = find(<[u8]>::eq_ignore_ascii_case);
            }
            if positions.len() > 1 {
                return Err(repeated(&title));
            }
            header.named[list].push((title, positions.pop()));
        }
        Ok(header)
    }

    fn parse<'a>(&self, row: Row<'a>) -> Result<Record<'a>, LineError> {
        if !row.is_empty_from(self.width) {
            return Err(LineError::ExtraCells);
        }
        let decimals = match self.delimiter {
            b',' => Decimals::Point,
            _ => Decimals::PointOrComma,
        };
        let time = |text| decimals.time(text);
        let duration = |text| decimals.duration(text);
        let count = |text| decimals.count(text);
        let final_count = |text| count(text).map(Some);
        let key = |(title, position): &(String, _)| {
            value_at(row, *position, title, cell::name, Some("")).map(Cow::from)
        };
        let amount =
            |((title, position), (final_title, final_position)): (&(String, _), &(String, _))| {
                Ok(Amount {
                    estimate: value_at(row, *position, title, count, Some(0))?,
                    total: value_at(row, *final_position, final_title, final_count, Some(None))?,
                })
            };
        let flag = |column| self.value(row, column, cell::flag, Some(false));
        let [keys, estimates, totals] = &self.named;
        Ok(Record {
            details: Details {
                arrival: self.value(row, Column::Time, time, None)?,
                duration: self.value(row, Column::Duration, duration, Some(Duration::ZERO))?,
                weight: self.value(row, Column::Count, count, Some(1))?,
                final_weight: self.value(row, Column::FinalCount, final_count, Some(None))?,
                is_inbound: self.value(row, Column::Inbound, cell::flag, Some(true))?,
                is_prioritized: flag(Column::Prioritized)?,
                ending: match (flag(Column::Error)?, flag(Column::Rejected)?) {
                    (true, _) => Ending::Failure,
                    (false, true) => Ending::Rejection,
                    (false, false) => Ending::Success,
                },
            },
            resource: self.value(row, Column::Resource, cell::name, None)?.into(),
            origin: self
                .value(row, Column::Origin, cell::name, Some(""))?
                .into(),
            keys: keys.iter().map(key).collect::<Result<_, _>>()?,
            amounts: estimates
                .iter()
                .zip(totals)
                .map(amount)
                .collect::<Result<_, _>>()?,
        })
    }

    fn value<'a, T>(
        &self,
        row: Row<'a>,
        column: Column,
        parse: impl FnOnce(&'a str) -> Result<T, ValueError>,
        default: Option<T>,
    ) -> Result<T, LineError> {
        let (position, title) = (
            self.positions[column as usize],
            COLUMN_NAMES[column as usize],
        );
        value_at(row, position, title, parse, default)
    }
}

/// `default` stands in for an empty cell and for a missing column.
fn value_at<'a, T>(
    row: Row<'a>,
    position: Option<usize>,
    title: &str,
    parse: impl FnOnce(&'a str) -> Result<T, ValueError>,
    default: Option<T>,
) -> Result<T, LineError> {
    let bytes = position.map_or(&[][..], |at| row.cell(at));
    let value = match str::from_utf8(bytes).map(str::trim) {
        Ok("") => default.ok_or(ValueError::Empty),
        Ok(text) => parse(text),
        Err(_) => Err(ValueError::NotUtf8),
    };
    value.map_err(|problem| LineError::value(title, bytes, problem))
}

/// The name in a title such as `key:NAME`, if it has this `prefix`.
fn name_after<'a>(prefix: &str, title: &'a [u8]) -> Option<&'a [u8]> {
    let (word, name) = title.split_at(memchr::memchr(b':', title)?);
    let has_prefix = word.trim_ascii().eq_ignore_ascii_case(prefix.as_bytes());
    has_prefix.then(|| name[1..].trim_ascii())
}

/// Only letters and digits matter, so `Time (ms)` and `timeMs` both name `time_ms`.
fn column_of(title: &[u8]) -> Option<usize> {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        let letters = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
        letters.map(u8::to_ascii_lowercase)
    }
    // `final:count` is the total of an amount with that name.
    let matches = |name: &&str| {
        letters(name.as_bytes()).eq(letters(title)) && name_after("final", title).is_none()
    };
    COLUMN_NAMES.iter().position(matches)
}
