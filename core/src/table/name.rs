//! A name that is claimed a byte at a time, so that nobody waits for its writer.
//!
//! Each byte is set once, by CAS, and only by a caller who agrees with all the bytes before it. A
//! caller who finds another byte moves on to the next cell; one who finds its own carries on, and
//! so finishes the name for anyone who has stalled. Equal names thus end in the same cell.
//!
//! Everything is relaxed: a byte never changes once it is set, and publishes nothing else.

use core::{fmt, iter, ops::Deref};

use heapless::{String, Vec};

use crate::atomic::{AtomicU8, Relaxed};

/// A byte that nobody has set. Zero keeps an empty table out of flash.
const VACANT: u8 = 0;
/// Follows a name that is shorter than its cell.
const END: u8 = u8::MAX;

/// UTF-8 has no byte above 0xF4, so this is neither [`VACANT`] nor [`END`].
const fn stored(byte: u8) -> u8 {
    byte.wrapping_add(1)
}

/// Room for one name. Its owner passes it none longer than `LENGTH`.
pub(super) struct NameCell<const LENGTH: usize>([AtomicU8; LENGTH]);

impl<const LENGTH: usize> NameCell<LENGTH> {
    const_fn! {
        pub(super) const fn vacant() -> Self {
            const { assert!(LENGTH > 0, "a table needs room for a name of one byte") };
            Self(repeat![AtomicU8::new(VACANT); LENGTH])
        }
    }

    const_fn! {
        pub(super) const fn holding(name: &str) -> Self {
            let mut bytes = repeat![AtomicU8::new(END); LENGTH];
            let mut rest: (&mut [_], _) = (&mut bytes, name.as_bytes());
            while let ([place, later_places @ ..], [byte, later_bytes @ ..]) = rest {
                *place = AtomicU8::new(stored(*byte));
                rest = (later_places, later_bytes);
            }
            Self(bytes)
        }
    }

    /// Each place that `name` needs, with what it must hold.
    fn spell(&self, name: &str) -> impl Iterator<Item = (&AtomicU8, u8)> {
        let bytes = name.bytes().map(stored).chain(iter::once(END));
        self.0.iter().zip(bytes)
    }

    pub(super) fn holds(&self, name: &str) -> bool {
        self.spell(name)
            .all(|(place, byte)| place.load(Relaxed) == byte)
    }

    /// Makes the cell hold `name`, and says so, unless it is taken by another.
    pub(super) fn claim(&self, name: &str) -> bool {
        self.spell(name).all(|(place, byte)| {
            let fill = |found| (found == VACANT).then_some(byte);
            place
                .fetch_update(Relaxed, Relaxed, fill)
                .err()
                .unwrap_or(byte)
                == byte
        })
    }

    /// The name, once all of it is there.
    pub(super) fn name(&self) -> Option<Name<LENGTH>> {
        let mut bytes = Vec::new();
        for place in &self.0 {
            match place.load(Relaxed) {
                VACANT => return None,
                END => break,
                byte => bytes.push(byte - 1).ok()?,
            }
        }
        String::from_utf8(bytes).ok().map(Name)
    }
}

/// A copy of a name in a [`Table`](super::Table). It dereferences to `str`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name<const LENGTH: usize = 16>(String<LENGTH>);

impl<const LENGTH: usize> Deref for Name<LENGTH> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const LENGTH: usize> fmt::Debug for Name<LENGTH> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const LENGTH: usize> fmt::Display for Name<LENGTH> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl<const LENGTH: usize> defmt::Format for Name<LENGTH> {
    /// Quoted and escaped, as a peer may have chosen it.
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{=str:?}", self.0.as_str());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A cell whose writer has stalled after `prefix`.
    fn stalled_after(prefix: &str) -> NameCell<8> {
        let cell = NameCell::vacant();
        for (place, byte) in cell.spell(prefix).take(prefix.len()) {
            place.store(byte, Relaxed);
        }
        cell
    }

    #[test]
    fn half_a_name_is_no_name() {
        let cell = stalled_after("ba");
        assert!(!cell.holds("ba"));
        assert_eq!(cell.name(), None);
    }

    #[test]
    fn half_a_name_is_finished_by_the_first_who_shares_it() {
        let cell = stalled_after("ba");
        assert!(!cell.claim("b"));
        assert!(!cell.claim("bus"));
        assert!(cell.claim("bay"));
        assert!(!cell.claim("barn"));
        assert_eq!(cell.name().as_deref(), Some("bay"));
    }
}
