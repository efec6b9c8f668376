//! The set of events that an array counts.

use core::fmt::Debug;

/// Something to count. [`events!`](crate::events) implements this for a plain enum.
pub trait Event: Copy {
    /// `[u64; K]`, where `K` is the number of different events.
    type Row: Row;

    /// Each event's name, in the order of their positions, for logs and for formats such as JSON.
    ///
    /// Unless there are `K` names, counts are shown as a plain list.
    const NAMES: &'static [&'static str] = &[];

    /// This event's position, below `K`. An event outside that range is never counted.
    fn index(self) -> usize;
}

/// The only event of an array that counts one thing.
impl Event for () {
    type Row = [u64; 1];

    #[inline]
    fn index(self) -> usize {
        0
    }
}

/// One count for each event. Only `[u64; K]` implements this.
pub trait Row: Copy + Debug + Eq + AsRef<[u64]> + AsMut<[u64]> + sealed::Storage {}

impl<const K: usize> Row for [u64; K] {}

/// A row without counts.
#[inline(always)]
pub(crate) fn zeros<R: Row>() -> R {
    R::zeros()
}

mod sealed {
    use core::{fmt::Debug, hint::black_box};

    use crate::atomic::{AtomicU64, IS_EMULATED};

    pub trait Storage {
        type Counters: AsRef<[AtomicU64]> + Debug + Send + Sync;

        fn zeros() -> Self;
        #[cfg(not(loom))]
        const COUNTERS: Self::Counters;
        #[cfg(loom)]
        fn counters() -> Self::Counters;
    }

    impl<const K: usize> Storage for [u64; K] {
        type Counters = [AtomicU64; K];

        #[inline(always)]
        fn zeros() -> Self {
            // The compiler would call `memclr` for a long row, which takes 174 bytes of flash.
            [if IS_EMULATED && K > 2 {
                black_box(0)
            } else {
                0
            }; K]
        }

        #[cfg(not(loom))]
        #[expect(
            clippy::declare_interior_mutable_const,
            reason = "each use is a fresh row"
        )]
        const COUNTERS: Self::Counters = repeat![AtomicU64::new(0); K];
        #[cfg(loom)]
        fn counters() -> Self::Counters {
            repeat![AtomicU64::new(0); K]
        }
    }
}

/// Declares an enum whose variants a [`LeapArray`](crate::LeapArray) can count.
///
/// It derives `Clone`, `Copy`, `Debug`, `PartialEq` and `Eq`.
///
/// ```
/// leapstat::events! {
///     /// What became of a frame.
///     pub enum Frame { Sent, Lost }
/// }
/// ```
#[macro_export]
macro_rules! events {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $($(#[$about:meta])* $variant:ident),+ $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name { $($(#[$about])* $variant),+ }

        impl $crate::leap::Event for $name {
            type Row = [u64; [$($name::$variant),+].len()];

            const NAMES: &'static [&'static str] = &[$(stringify!($variant)),+];

            #[inline]
            fn index(self) -> usize {
                self as usize
            }
        }
    };
}
