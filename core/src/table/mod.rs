//! Named resources and origins in a table of fixed capacity.

mod name;

use core::fmt;

pub use name::Name;

use self::name::NameCell;
use crate::stats::{NodeView, Statistics};

/// `N` values, each of which is given a name of up to `NAME_LENGTH` bytes, at most once.
///
/// The values exist from the start, so any thread or interrupt can name the next one without
/// waiting for another. A name keeps its value for good, and a look-up tries each in turn.
///
/// Origins, which turn up at run time, with one overflow node for those that find no room:
///
/// ```
/// use leapstat::{Instant, ManualClock, Metric, Node, Slot, Statistics, Table};
///
/// static PEERS: Table<Node<2, 0>, 2> = Table::new([const { Node::new() }; 2]);
/// static OTHER_PEERS: Node<2, 0> = Node::new();
///
/// for peer in ["gate", "barn", "gate", "well", "shed"] {
///     let node = PEERS.get_or_claim(peer).unwrap_or(&OTHER_PEERS);
///     Slot::new((), node, ManualClock::new()).enter()?.finish();
/// }
/// assert_eq!(PEERS.snapshot(Instant::ZERO).get(Metric::Pass), 3);
/// assert_eq!(OTHER_PEERS.snapshot(Instant::ZERO).get(Metric::Pass), 2);
/// # Ok::<(), leapstat::Refusal>(())
/// ```
///
/// Resources, which each have their own rule:
///
/// ```
/// use leapstat::{Limit, Rate, RateLimit, Table};
///
/// static RESOURCES: Table<RateLimit, 2> = Table::named(
///     ["uplink", "flash"],
///     [RateLimit::new(Rate::per_second(10)), RateLimit::new(Rate::per_second(50))],
/// );
///
/// assert_eq!(RESOURCES.get("flash").map(Limit::limit), Some(50));
/// ```
pub struct Table<T, const N: usize, const NAME_LENGTH: usize = 16> {
    names: [NameCell<NAME_LENGTH>; N],
    values: [T; N],
}

impl<T, const N: usize, const NAME_LENGTH: usize> Table<T, N, NAME_LENGTH> {
    const_fn! {
        /// A table of values that have no names yet.
        pub const fn new(values: [T; N]) -> Self {
            Self { names: repeat![NameCell::vacant(); N], values }
        }
    }

    const_fn! {
        /// A table whose first values have these names. Any others are left to be claimed.
        ///
        /// # Panics
        ///
        /// If a name is too long or comes twice. In a `static`, that is a compile error:
        ///
        /// ```compile_fail,E0080
        /// # use leapstat::Table;
        /// static TWINS: Table<u8, 2> = Table::named(["bus", "bus"], [1, 2]);
        /// ```
        pub const fn named<const NAMED: usize>(names: [&str; NAMED], values: [T; N]) -> Self {
            const { assert!(NAMED <= N, "the table has more names than values") };
            let mut table = Self::new(values);
            let (mut cells, mut names): (&mut [_], &[_]) = (&mut table.names, &names);
            while let ([cell, later_cells @ ..], [name, later_names @ ..]) = (cells, names) {
                assert!(name.len() <= NAME_LENGTH, "a name is too long for the table");
                assert!(!contains(later_names, name), "the table has a name twice");
                *cell = NameCell::holding(name);
                (cells, names) = (later_cells, later_names);
            }
            table
        }
    }

    /// The value that has this name.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.find(name, NameCell::holds).ok()
    }

    /// The value that has this name, or else the first that has none, which is given it.
    ///
    /// Callers who race with one name all get the same value.
    ///
    /// # Errors
    ///
    /// If the name is too long, or is new and every value has another.
    pub fn get_or_claim(&self, name: &str) -> Result<&T, TableError> {
        self.find(name, NameCell::claim)
    }

    /// Each value that has a name, in the table's order.
    pub fn iter(&self) -> impl Iterator<Item = (Name<NAME_LENGTH>, &T)> {
        let rows = self.names.iter().zip(&self.values);
        rows.filter_map(|(cell, value)| Some((cell.name()?, value)))
    }

    fn find(
        &self,
        name: &str,
        matches: impl Fn(&NameCell<NAME_LENGTH>, &str) -> bool,
    ) -> Result<&T, TableError> {
        if name.len() > NAME_LENGTH {
            return Err(TableError::NameTooLong);
        }
        let mut rows = self.names.iter().zip(&self.values);
        rows.find_map(|(cell, value)| matches(cell, name).then_some(value))
            .ok_or(TableError::Full)
    }
}

/// `names.contains(&name)`, which cannot yet be called in a constant.
const fn contains(mut names: &[&str], name: &str) -> bool {
    while let [first, later @ ..] = names {
        let mut rest = (first.as_bytes(), name.as_bytes());
        loop {
            match rest {
                ([], []) => return true,
                ([a, left @ ..], [b, right @ ..]) if *a == *b => rest = (left, right),
                _ => break,
            }
        }
        names = later;
    }
    false
}

/// A table of nodes reads as all of them added together.
impl<T: Statistics, const N: usize, const L: usize> Statistics for Table<T, N, L> {
    fn for_each_node(&self, visit: &mut impl FnMut(NodeView<'_>)) {
        self.values.for_each_node(visit);
    }
}

impl<T: fmt::Debug, const N: usize, const L: usize> fmt::Debug for Table<T, N, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Why a [`Table`] has no value for a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TableError {
    /// Every value has another name.
    Full,
    /// The name has more bytes than the table keeps. It is never cut short.
    NameTooLong,
}

impl fmt::Display for TableError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the table has no room for another name",
            Self::NameTooLong => "the name is too long for the table",
        })
    }
}

impl core::error::Error for TableError {}

#[cfg(test)]
mod tests;
