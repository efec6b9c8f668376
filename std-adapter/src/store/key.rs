//! From names to the fingerprints that stand for them.

use std::hash::{BuildHasher, RandomState};

use siphasher::sip128::SipHasher13;

/// A name's fingerprint. The store keeps 70 bits of it, and never the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub(crate) u64, pub(crate) u64);

impl Key {
    /// One that no name has, to set some keys apart from all others.
    pub(crate) fn random() -> Self {
        let seed = RandomState::new();
        Self(seed.hash_one(0), seed.hash_one(1))
    }

    /// The key of this name within `scope`. Swapping the two gives another, and applying the same
    /// scope again undoes it. Saved files depend on this.
    #[inline(always)]
    pub(crate) fn within(self, scope: Self) -> Self {
        Self(self.0 ^ scope.1, self.1 ^ scope.0.wrapping_add(scope.1))
    }

    /// The part whose high bits choose a shard, and whose low bits a chain of its index.
    #[inline(always)]
    pub(crate) fn hash(self) -> u32 {
        self.0 as u32
    }
}

/// SipHash-1-3 under a secret from the operating system, as in the standard library's maps.
///
/// Whoever chooses names cannot make them collide, not even by watching which calls are refused.
#[derive(Clone, Copy)]
pub(crate) struct Hasher(SipHasher13);

impl Hasher {
    pub(crate) fn new() -> Self {
        Self::with_secret(Key::random())
    }

    pub(crate) fn with_secret(secret: Key) -> Self {
        Self(SipHasher13::new_with_keys(secret.0, secret.1))
    }

    #[cfg(feature = "persist")]
    pub(crate) fn secret(&self) -> Key {
        let (first, second) = self.0.keys();
        Key(first, second)
    }

    #[inline]
    pub(crate) fn key(&self, name: &str) -> Key {
        let hash = self.0.hash(name.as_bytes());
        Key(hash.h1, hash.h2)
    }
}
