//! The one bounded store of state by key. `docs/protocol.md` has the argument for its safety.
//!
//! A key's state lies in a *row* of atomic words, and rows of one *table* fill *pages*. A call finds
//! its row without a lock and *pins* it. A lock is taken only for a key that has no row: to sweep
//! away idle ones and make it one, or past the caps to give it a row that it *shares*.

mod directory;
mod index;
mod key;
mod lines;
mod occupancy;
mod rates;
mod row;
#[cfg(feature = "persist")]
mod saving;
mod shelf;
mod store;
mod sync;

#[cfg(feature = "persist")]
pub(crate) use self::saving::Batch;
pub(crate) use self::{
    directory::{Directory, Expire, Loaded, MaybeLoaded},
    key::{Hasher, Key},
    lines::{LineId, Lines, Standing, Ticket},
    occupancy::Caps,
    rates::Rates,
    row::{MAX_WORDS, Pinned, Row, RowId},
    store::{Birth, Shape, Store, Table},
};
