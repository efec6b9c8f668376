//! Takes a program's lines out of the records in which a container runtime stores them.
//!
//! ```text
//! {"log":"the line\n","stream":"stdout","time":"2025-03-03T12:00:00.1Z"}    Docker's json-file
//! 2025-03-03T12:00:00.1Z stdout F the line                                  Kubernetes' CRI
//! ```

use std::{borrow::Cow, mem};

use serde::Deserialize;

use crate::read::MAX_LINE_BYTES;

/// Docker stores a longer line in parts of this size, of which only the last ends in a newline.
const DOCKER_PART_BYTES: usize = 16 * 1024;

/// A line that a program wrote, or a part of one.
pub(super) struct Part<'a> {
    text: Cow<'a, [u8]>,
    stream: Stream,
    is_last: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stream {
    Stdout,
    Stderr,
}

#[derive(Deserialize)]
struct DockerRecord {
    log: String,
    stream: Stream,
}

/// The start of each stream's unfinished line. The other stream can write between two parts.
#[derive(Default)]
pub(super) struct Unfinished([Vec<u8>; 2]);

impl<'a> Part<'a> {
    /// `None` for a line that no runtime has wrapped. If the program itself `writes_json`, a record
    /// has to start as Docker's do, so that its other lines are not parsed twice.
    #[inline]
    pub(super) fn of(record: &'a [u8], writes_json: bool) -> Option<Self> {
        match record {
            [b'{', ..] if !writes_json => Self::of_docker(record),
            [b'{', b'"', b'l', b'o', b'g', b'"', ..] => Self::of_docker(record),
            [_, _, _, _, b'-', _, _, b'-', _, _, b'T', ..] => Self::of_kubernetes(record),
            _ => None,
        }
    }

    fn of_docker(record: &[u8]) -> Option<Self> {
        let DockerRecord { log, stream } = serde_json::from_slice(record).ok()?;
        Some(Self {
            is_last: log.ends_with('\n') || log.len() < DOCKER_PART_BYTES,
            text: log.into_bytes().into(),
            stream,
        })
    }

    fn of_kubernetes(record: &'a [u8]) -> Option<Self> {
        let mut words = record.splitn(4, |&byte| byte == b' ').skip(1);
        Some(Self {
            stream: match words.next()? {
                b"stdout" => Stream::Stdout,
                b"stderr" => Stream::Stderr,
                _ => return None,
            },
            is_last: match words.next()? {
                b"F" => true,
                b"P" => false,
                _ => return None,
            },
            text: words.next().unwrap_or_default().into(),
        })
    }
}

impl Unfinished {
    /// Returns the line that `part` completes. A line that is too long is returned in part, but
    /// still longer than the limit.
    pub(super) fn join<'a>(&mut self, part: Part<'a>) -> Option<Cow<'a, [u8]>> {
        let start = &mut self.0[part.stream as usize];
        if part.is_last && start.is_empty() {
            return Some(part.text);
        }
        if start.len() <= MAX_LINE_BYTES {
            start.extend_from_slice(&part.text);
        }
        part.is_last.then(|| mem::take(start).into())
    }

    /// Takes a line whose last part is not in the input.
    pub(super) fn take(&mut self) -> Option<Vec<u8>> {
        self.0.iter_mut().map(mem::take).find(|it| !it.is_empty())
    }
}
