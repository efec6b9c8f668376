//! Sentinel's metric log.

use std::{
    collections::VecDeque,
    fmt,
    io::{self, ErrorKind, Write},
};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use leapstat::{
    Duration, Instant, Metric, Statistics,
    stats::{Counts, SecondCursor},
};

use crate::{Engine, INBOUND};

/// How long after its end a second is written, so that a call that was just then under way is in it.
const GRACE: Duration = Duration::from_millis(100);

/// Writes each second's statistics once, in the format of Sentinel's `metrics.log`.
///
/// There is a line for each resource that had calls, and then one for all inbound calls:
///
/// ```text
/// epoch ms|local time|resource|pass|block|success|exception|average ms|occupied|0|classification
/// ```
///
/// ```no_run
/// use std::{fs::File, thread, time::Duration};
/// use leapstat_std::{Engine, MetricLog};
///
/// let engine = Engine::new();
/// let mut log = MetricLog::new(&engine, File::create("shop-metrics.log")?);
/// thread::spawn(move || loop {
///     thread::sleep(Duration::from_secs(1));
///     if let Err(error) = log.write_completed() {
///         eprintln!("cannot write the metric log: {error}");
///     }
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct MetricLog<W> {
    engine: Engine,
    writer: W,
    classify: Box<dyn Fn(&str) -> u8 + Send + Sync>,
    cursor: SecondCursor,
    /// The whole seconds by which the wall clock is ahead of the engine's.
    wall_lead: SignedDuration,
    /// Lines whose seconds have been claimed, and which the writer has yet to accept.
    unwritten: VecDeque<u8>,
}

impl<W: Write> MetricLog<W> {
    /// A log that starts with the seconds that `engine` still holds.
    pub fn new(engine: &Engine, writer: W) -> Self {
        Self {
            engine: engine.clone(),
            writer,
            classify: Box::new(|_| 0),
            cursor: SecondCursor::new(),
            wall_lead: SignedDuration::ZERO,
            unwritten: VecDeque::new(),
        }
    }

    /// Chooses each resource's last column. In Sentinel, 1 is web and 2 is RPC; the default is 0.
    #[must_use]
    pub fn classify(mut self, class_of: impl Fn(&str) -> u8 + Send + Sync + 'static) -> Self {
        self.classify = Box::new(class_of);
        self
    }

    /// The writer, as for replacing it with the next day's file.
    pub fn writer_mut(&mut self) -> &mut W {
        &mut self.writer
    }

    /// Writes the seconds that ended at least 100 ms ago and have not been written, and flushes.
    ///
    /// Call it at least every 50 seconds, since the engine holds only a minute.
    ///
    /// # Errors
    ///
    /// If the writer fails. The next call goes on from the first byte that it did not accept.
    pub fn write_completed(&mut self) -> io::Result<()> {
        // Nothing more is claimed while the writer fails, which bounds what is kept.
        self.drain()?;
        self.format_completed()?;
        self.drain()?;
        self.writer.flush()
    }

    fn format_completed(&mut self) -> io::Result<()> {
        let now = self.engine.now();
        self.follow_wall_clock(now)?;
        let mut all: Vec<_> = self.engine.all_stats().collect();
        all.sort_by(|a, b| a.resource().cmp(b.resource()));
        all.push(self.engine.inbound_stats());

        let zone = TimeZone::system();
        for start in self.cursor.claim(now - GRACE) {
            let time = since_epoch(start)?.checked_add(self.wall_lead);
            let time = time.map_err(io::Error::other)?;
            let local = zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S");
            let stamp = format!("{}|{local}", time.as_millisecond());
            for stats in &all {
                let counts = stats.second_at(start).counts();
                if !counts.is_empty() {
                    self.format_line(&stamp, stats.resource(), counts)?;
                }
            }
        }
        Ok(())
    }

    /// Moves only by whole seconds, so that a small drift neither skips nor repeats a stamp.
    fn follow_wall_clock(&mut self, now: Instant) -> io::Result<()> {
        let wall = Timestamp::try_from(self.engine.system_time(now)).map_err(io::Error::other)?;
        let drift = wall.duration_since(since_epoch(now)?) - self.wall_lead;
        self.wall_lead += SignedDuration::from_secs(drift.as_secs());
        Ok(())
    }

    fn format_line(&mut self, stamp: &str, resource: &str, counts: Counts) -> io::Result<()> {
        let is_separator = |c: char| c.is_control() || matches!(c, '|' | '\u{2028}' | '\u{2029}');
        let class = match resource {
            INBOUND => 0,
            _ => (self.classify)(resource),
        };
        let average = counts.average_response_time().unwrap_or_default();
        writeln!(
            self.unwritten,
            "{stamp}|{}|{}|{}|{}|{}|{}|{}|0|{class}",
            resource.replace(is_separator, "_"),
            counts.get(Metric::Pass),
            counts.get(Metric::Block),
            counts.get(Metric::Success),
            counts.get(Metric::Exception),
            average.as_millis(),
            counts.get(Metric::OccupiedPass),
        )
    }

    /// Like `write_all`, but it remembers how far it got.
    fn drain(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            match self.writer.write(self.unwritten.make_contiguous()) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => drop(self.unwritten.drain(..written)),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn since_epoch(instant: Instant) -> io::Result<Timestamp> {
    // An instant has 52 bits.
    Timestamp::from_microsecond(instant.as_micros() as i64).map_err(io::Error::other)
}

impl<W> fmt::Debug for MetricLog<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricLog")
            .field("cursor", &self.cursor)
            .finish_non_exhaustive()
    }
}
