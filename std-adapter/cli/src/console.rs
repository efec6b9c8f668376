//! Standard output, messages and progress bars.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::text::printable;

/// Discards what is written once the reader has gone, as `head` does, so that the run goes on to
/// finish its other outputs.
pub(crate) struct Pipe<W>(pub(crate) W);

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(otherwise),
        result => result,
    }
}

pub(crate) fn print(text: impl Display) -> anyhow::Result<()> {
    let printed = Pipe(io::stdout()).write_all(text.to_string().as_bytes());
    anyhow::Context::context(printed, "cannot write to standard output")
}

pub(crate) fn warn(message: impl Display) {
    tell("warning", message);
}

pub(crate) fn error(message: impl Display) {
    tell("error", message);
}

fn tell(kind: &str, message: impl Display) {
    for line in format!("{kind}: {message}").lines() {
        // There is nowhere left to report a failure to report.
        let _ = writeln!(io::stderr(), "{}", printable(line));
    }
}

/// A bar on standard error. It stays hidden unless that is a terminal and the work is long.
pub(crate) fn progress(label: &'static str, total: Option<u64>, long_from: u64) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) if total < long_from => return ProgressBar::hidden(),
        Some(total) => (ProgressBar::new(total), "{msg} {wide_bar} {percent:>3}%"),
        None => (ProgressBar::no_length(), "{msg} {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        .with_message(label)
        .with_finish(ProgressFinish::AndClear)
}
