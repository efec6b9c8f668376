//! The saved form, which is the same on every target. Fixed fields are little-endian.
//!
//! | Bytes | Field |
//! |---|---|
//! | 2 | `LS` |
//! | 1 | the [`Version`] |
//! | 4 | the CRC-32 of all that follows |
//! | 4 | the length of the state |
//! | 4 | the [`Shape`] |
//! | 8 | the time of the save, in microseconds |
//! | any | the state, as numbers in unsigned LEB128 |

use super::{RestoreError, SaveError, State, crc};
use crate::time::{Duration, Instant};

const MAGIC: [u8; 2] = *b"LS";
const HEADER_BYTES: usize = 23;

/// Marks a byte of a number that is not its last.
const MORE: u8 = 0x80;

/// The versions of the form, which differ only in what a rate limit and a breaker save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Every rate has buckets.
    One = 1,
    /// A rate has tallies, and a breaker its streak.
    Two = 2,
}

impl Version {
    pub(super) const LATEST: Self = Self::Two;
}

/// The kinds of state. The numbers are part of the form.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Ring = 1,
    Rate = 2,
    Pacer = 3,
    WarmUp = 4,
    Breaker = 5,
    Monthly = 6,
    Node = 7,
    Samples = 8,
    Percentiles = 9,
    TickBucket = 10,
    Senders = 11,
}

/// A checksum of the kinds in some state, and of the settings that give it its meaning.
#[derive(Debug)]
pub struct Shape {
    checksum: u32,
    version: Version,
    /// The state is described as if its tick limits read a counter of this many bits fewer than 32.
    pub(crate) missing_bits: u32,
}

impl Shape {
    pub(super) fn of(state: &(impl State + ?Sized), version: Version, missing_bits: u32) -> Self {
        let mut shape = Self {
            checksum: 0,
            version,
            missing_bits,
        };
        state.describe(&mut shape);
        shape
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn add(&mut self, kind: Kind, settings: &[u64]) {
        let add = |shape, setting: &u64| crc::extend(shape, &setting.to_le_bytes());
        self.checksum = settings
            .iter()
            .fold(crc::extend(self.checksum, &[kind as u8]), add);
    }
}

/// Appends numbers to a form. Past the end of its bytes, it only counts.
#[derive(Debug)]
pub struct Writer<'a> {
    bytes: &'a mut [u8],
    length: usize,
    now: Instant,
}

impl<'a> Writer<'a> {
    pub(super) fn new(bytes: &'a mut [u8], now: Instant) -> Self {
        Self {
            bytes,
            length: HEADER_BYTES,
            now,
        }
    }

    /// What `write` appends at `now`, without a header. It is cut short if `bytes` are too few.
    pub fn bare(bytes: &'a mut [u8], now: Instant, write: impl FnOnce(&mut Self)) -> &'a [u8] {
        let mut writer = Self {
            bytes,
            length: 0,
            now,
        };
        write(&mut writer);
        let Self { bytes, length, .. } = writer;
        bytes.get(..length).unwrap_or(bytes)
    }

    /// What has expired by this time need not be saved.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Appends a number.
    pub fn put(&mut self, mut number: u64) {
        while number >= MORE.into() {
            self.put_byte(number as u8 | MORE);
            number >>= 7;
        }
        self.put_byte(number as u8);
    }

    fn put_byte(&mut self, value: u8) {
        if let Some(byte) = self.bytes.get_mut(self.length) {
            *byte = value;
        }
        self.length = self.length.saturating_add(1);
    }

    /// Runs `write` until it succeeds, and keeps only what it wrote then.
    pub(crate) fn retry(&mut self, write: impl Fn(&mut Self) -> Option<()>) {
        let start = self.length;
        while write(self).is_none() {
            self.length = start;
        }
    }

    pub(super) fn finish(self, shape: Shape, time: Instant) -> Result<usize, SaveError> {
        let form = self.bytes.get_mut(..self.length);
        let Some((header, state)) = form.and_then(<[u8]>::split_first_chunk_mut::<HEADER_BYTES>)
        else {
            self.bytes
                .iter_mut()
                .take(MAGIC.len())
                .for_each(|byte| *byte = 0);
            return Err(SaveError {
                needed: self.length,
            });
        };
        header[..2].copy_from_slice(&MAGIC);
        header[2] = shape.version as u8;
        header[7..11].copy_from_slice(&(state.len() as u32).to_le_bytes());
        header[11..15].copy_from_slice(&shape.checksum.to_le_bytes());
        header[15..].copy_from_slice(&time.as_micros().to_le_bytes());
        let checksum = crc::extend(crc::extend(0, &header[7..]), state);
        header[3..7].copy_from_slice(&checksum.to_le_bytes());
        Ok(self.length)
    }
}

/// Checks that `bytes` start with a form that fits `target`.
pub(super) fn open<'a>(
    mut bytes: &'a [u8],
    target: &(impl State + ?Sized),
) -> Result<Reader<'a>, RestoreError> {
    if take(&mut bytes) != Ok(MAGIC) {
        return Err(RestoreError::Foreign);
    }
    let version = match take(&mut bytes)? {
        [1] => Version::One,
        [2] => Version::Two,
        _ => return Err(RestoreError::UnknownVersion),
    };
    let checksum = u32::from_le_bytes(take(&mut bytes)?);
    let fields: [u8; 16] = take(&mut bytes)?;
    let mut rest = fields.as_slice();
    let length = usize::try_from(u32::from_le_bytes(take(&mut rest)?)).ok();
    let state = length
        .and_then(|length| bytes.get(..length))
        .filter(|state| crc::extend(crc::extend(0, &fields), state) == checksum)
        .ok_or(RestoreError::Damaged)?;
    // A counter may have been extended since the save, and the form does not say how wide it was.
    let shape = u32::from_le_bytes(take(&mut rest)?);
    let missing_bits = (0..u32::BITS)
        .find(|&bits| Shape::of(target, version, bits).checksum == shape)
        .ok_or(RestoreError::Mismatched)?;
    Ok(Reader {
        bytes: state,
        version,
        missing_bits,
        saved_at: Instant::from_micros(u64::from_le_bytes(take(&mut rest)?)),
        elapsed: Duration::ZERO,
    })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], RestoreError> {
    let (field, rest) = bytes.split_first_chunk().ok_or(RestoreError::Damaged)?;
    *bytes = rest;
    Ok(*field)
}

/// Yields the numbers of a form, and then zeros.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    version: Version,
    /// That of the [`Shape`] which the form has.
    pub(crate) missing_bits: u32,
    saved_at: Instant,
    pub(super) elapsed: Duration,
}

impl<'a> Reader<'a> {
    /// It reads as unused state.
    pub(super) const EMPTY: Self = Self {
        bytes: &[],
        version: Version::LATEST,
        missing_bits: 0,
        saved_at: Instant::ZERO,
        elapsed: Duration::ZERO,
    };

    /// Reads what [`Writer::bare`] has made at `saved_at`, in this `version` of the form.
    pub fn bare(bytes: &'a [u8], version: Version, saved_at: Instant) -> Self {
        Self {
            bytes,
            version,
            saved_at,
            ..Self::EMPTY
        }
    }

    /// The time of the save.
    pub fn saved_at(&self) -> Instant {
        self.saved_at
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    /// The time since the save, for state that is not on the clock.
    pub(crate) fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The next number.
    pub fn get(&mut self) -> u64 {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let [byte] = take(&mut self.bytes).unwrap_or([0]);
            number |= u64::from(byte & !MORE).wrapping_shl(shift);
            if byte & MORE == 0 {
                break;
            }
        }
        number
    }

    /// The next `length` bytes.
    pub fn get_bytes(&mut self, length: usize) -> &'a [u8] {
        let (bytes, rest) = self.bytes.split_at_checked(length).unwrap_or_default();
        self.bytes = rest;
        bytes
    }

    /// The next number, or `most` if that is less.
    pub(crate) fn get_up_to(&mut self, most: u32) -> u32 {
        self.get().min(most.into()) as u32
    }
}
