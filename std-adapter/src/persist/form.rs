//! The envelope of an engine's file, and the items in it.
//!
//! The envelope is that of the core's saved form, with the checksum of the byte 12 for its shape. A
//! number is in unsigned LEB128, and text and states come after their length. A list has a 1 before each
//! item, and a 0 at its end.

use leapstat::{
    Instant,
    persist::{Reader, Version, Writer},
};

use crate::store::Key;

const MAGIC: &[u8] = b"LS";
const HEADER_BYTES: usize = 23;

/// More than the state of any rule takes.
const MAX_STATE_BYTES: usize = 4_096;

fn shape() -> [u8; 4] {
    crc32fast::hash(&[12]).to_le_bytes()
}

/// What is to be saved.
pub(super) struct Output {
    pub(super) bytes: Vec<u8>,
    pub(super) now: Instant,
    scratch: Vec<u8>,
}

impl Output {
    pub(super) fn new(now: Instant) -> Self {
        let (bytes, scratch) = (Vec::new(), vec![0; MAX_STATE_BYTES]);
        Self {
            bytes,
            now,
            scratch,
        }
    }

    pub(super) fn number(&mut self, number: u64) {
        self.bytes
            .extend(Writer::bare(&mut [0; 10], self.now, |writer| {
                writer.put(number);
            }));
    }

    pub(super) fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.bytes.extend(text.as_bytes());
    }

    pub(super) fn key(&mut self, key: Key) {
        // The low bits of a row's tag are zeros, and take no room as the high ones.
        self.number(key.0);
        self.number(key.1.reverse_bits());
    }

    pub(super) fn state(&mut self, save: impl FnOnce(&mut Writer<'_>)) {
        let length = Writer::bare(&mut self.scratch, self.now, save).len();
        self.number(length as u64);
        self.bytes.extend(&self.scratch[..length]);
    }

    pub(super) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        for item in items {
            self.number(1);
            put(self, item);
        }
        self.number(0);
    }

    /// The header for these bytes, as saved at `time`. `None` if they are too many.
    pub(super) fn header(&self, time: Instant) -> Option<Vec<u8>> {
        let length = u32::try_from(self.bytes.len()).ok()?.to_le_bytes();
        let fields = [&length[..], &shape(), &time.as_micros().to_le_bytes()].concat();
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&fields);
        checksum.update(&self.bytes);
        Some(
            [
                MAGIC,
                &[Version::Two as u8],
                &checksum.finalize().to_le_bytes(),
                &fields,
            ]
            .concat(),
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FormError {
    #[error("this is not an engine's saved state")]
    Foreign,
    #[error("the saved state is cut short or damaged")]
    Damaged,
    #[error("the state was saved by a later release")]
    Version,
}

/// What was saved. Past its end, it reads as zeros.
pub(super) struct Input<'a> {
    reader: Reader<'a>,
    pub(super) version: Version,
}

impl<'a> Input<'a> {
    /// Checks the envelope.
    pub(super) fn open(file: &'a [u8]) -> Result<Self, FormError> {
        let version = match file {
            [b'L', b'S', 1, ..] => Version::One,
            [b'L', b'S', 2, ..] => Version::Two,
            [b'L', b'S', _, ..] => return Err(FormError::Version),
            [] | MAGIC => return Err(FormError::Damaged),
            _ => return Err(FormError::Foreign),
        };
        let header: &[u8; HEADER_BYTES] = file.first_chunk().ok_or(FormError::Damaged)?;
        let number = |field: &[u8]| {
            field
                .iter()
                .rfold(0, |high, &byte| high << 8 | u64::from(byte))
        };
        let checked = file[7..].get(..(number(&header[7..11]) as usize).saturating_add(16));
        let checked =
            checked.filter(|checked| u64::from(crc32fast::hash(checked)) == number(&header[3..7]));
        let state = &checked.ok_or(FormError::Damaged)?[16..];
        if header[11..15] != shape() {
            return Err(FormError::Foreign);
        }
        let reader = Reader::bare(state, version, Instant::from_micros(number(&header[15..])));
        Ok(Self { reader, version })
    }

    pub(super) fn saved_at(&self) -> Instant {
        self.reader.saved_at()
    }

    pub(super) fn number(&mut self) -> u64 {
        self.reader.get()
    }

    fn bytes(&mut self) -> &'a [u8] {
        let length = self.number().try_into().unwrap_or(usize::MAX);
        self.reader.get_bytes(length)
    }

    pub(super) fn text(&mut self) -> &'a str {
        str::from_utf8(self.bytes()).unwrap_or_default()
    }

    pub(super) fn key(&mut self) -> Key {
        Key(self.number(), self.number().reverse_bits())
    }

    pub(super) fn state(&mut self) -> Reader<'a> {
        Reader::bare(self.bytes(), self.version, self.saved_at())
    }

    /// Whether a list has another item.
    pub(super) fn has_item(&mut self) -> bool {
        self.number() == 1
    }
}
