//! What a `tracing` subscriber is told.

use std::{
    io::{self, Write},
    sync::{Mutex, Once},
};

pub(crate) static LOG: Mutex<String> = Mutex::new(String::new());

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().push_str(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It must come before any test's command, as an event that finds no subscriber can stay turned off.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        tracing_subscriber::fmt()
            .with_writer(|| Log)
            .without_time()
            .with_ansi(false)
            .init();
    });
}
