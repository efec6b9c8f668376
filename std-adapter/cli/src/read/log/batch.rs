//! Parses a log's lines on several threads, and hands them on in order.

use std::{
    io::{self, BufRead},
    mem,
    ops::Range,
    sync::mpsc,
    thread,
};

use super::{LogFormat, request::Reading};
use crate::read::{Flaw, Lines, ReadError, Record};

/// A batch ends at either.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_LINES: usize = 16_384;
/// The lines that a thread parses before it hands them on.
const CHUNK_LINES: usize = 256;
/// More would outrun the one thread that takes their records.
const MAX_THREADS: usize = 4;

/// `None` for a line that tells of something other than a request.
pub(super) type Parsed<'a> = Result<Option<Record<'a>>, Flaw>;

/// Lines that are not blank.
#[derive(Default)]
struct Batch {
    text: String,
    /// Each line's number, and its place in `text` unless it is too long.
    lines: Vec<(u64, Option<Range<usize>>)>,
}

/// Calls `accept` with the number and text of each line, and what it says.
pub(super) fn parse_all(
    format: &LogFormat,
    keys: &[String],
    mut lines: Lines<impl BufRead>,
    mut accept: impl FnMut(u64, Option<&str>, Parsed<'_>) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let threads = thread::available_parallelism().map_or(1, |it| it.get().min(MAX_THREADS));
    let (mut batch, mut next) = (Batch::default(), Batch::default());
    batch.refill(format, &mut lines)?;
    while !batch.lines.is_empty() {
        thread::scope(|scope| {
            let (batch, chunks) = (&batch, batch.lines.chunks(CHUNK_LINES));
            let threads = threads.min(chunks.len());
            let start = |first| {
                let (sender, receiver) = mpsc::channel();
                let mut own = chunks.clone().skip(first).step_by(threads);
                let mut reading = Reading::new(keys);
                let mut parse = move |(_, place): &(_, _)| {
                    format.parse(batch.text(place).ok_or(Flaw::TooLong)?, &mut reading)
                };
                let work = move || {
                    let sent =
                        own.try_for_each(|it| sender.send(it.iter().map(&mut parse).collect()));
                    // The receiver goes early only on an error of its own.
                    drop(sent);
                };
                thread::Builder::new().spawn_scoped(scope, work)?;
                Ok(receiver)
            };
            let results = (0..threads).map(start).collect::<io::Result<Vec<_>>>()?;
            next.refill(format, &mut lines)?;
            for (chunk, results) in chunks.clone().zip(results.iter().cycle()) {
                // It is empty if its thread has panicked, and then so will the scope.
                let results: Vec<_> = results.recv().unwrap_or_default();
                for ((number, place), parsed) in chunk.iter().zip(results) {
                    accept(*number, batch.text(place), parsed)?;
                }
            }
            Ok::<_, ReadError>(())
        })?;
        mem::swap(&mut batch, &mut next);
    }
    Ok(())
}

impl Batch {
    fn refill(&mut self, format: &LogFormat, lines: &mut Lines<impl BufRead>) -> io::Result<()> {
        self.text.clear();
        self.lines.clear();
        while self.text.len() < BATCH_BYTES
            && self.lines.len() < BATCH_LINES
            && let Some(line) = lines.next()?
        {
            let start = self.text.len();
            let place = match line.text.map(<[u8]>::trim_ascii) {
                Some([]) => continue,
                Some(bytes) => {
                    self.text.push_str(&format.decode(bytes));
                    Some(start..self.text.len())
                }
                None => None,
            };
            self.lines.push((line.number, place));
        }
        Ok(())
    }

    fn text(&self, place: &Option<Range<usize>>) -> Option<&str> {
        place.clone().map(|place| &self.text[place])
    }
}
