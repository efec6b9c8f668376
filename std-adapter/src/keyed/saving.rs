//! Walking a store's rows while calls go on, and putting them into another.

use std::sync::Arc;

use leapstat::{
    Instant,
    persist::{Reader, Writer},
};

use super::{Birth, Key, Pinned, Store, Table, occupancy::Tenure};

/// More than any table sets aside.
const MAX_SHARED_ROWS: u64 = 1 << 21;

impl Key {
    pub(crate) fn save(self, writer: &mut Writer<'_>) {
        // The low bits of a row's tag are zeros, and take no room as the high ones.
        writer.put(self.0);
        writer.put(self.1.reverse_bits());
    }

    pub(crate) fn restore(reader: &mut Reader<'_>) -> Self {
        Self(reader.get(), reader.get().reverse_bits())
    }
}

/// The rows of one page.
pub(crate) struct Batch<'a, T: Table> {
    pub(crate) table: Arc<T>,
    /// How many shared rows the table has, if these are among them. Otherwise 0.
    pub(crate) shared_rows: u64,
    pub(crate) rows: Vec<(Key, Pinned<'a, T::Object>)>,
}

impl<T: Table> Store<T> {
    /// Every row that is there throughout. It holds the lock only to pin a page's rows.
    pub(crate) fn batches(&self) -> impl Iterator<Item = Batch<'_, T>> {
        let batch = |page| {
            let occupancy = &self.lock_to_read().0;
            let rows = occupancy.rows_of(page)?.filter_map(|id| self.index.row(id));
            Some(occupancy.owner_of(page).map(|(table, tenure)| {
                Batch {
                    shared_rows: occupancy
                        .shared_rows(&table)
                        .filter(|_| tenure == Tenure::Shared)
                        .map_or(0, |rows| rows as u64),
                    rows: Vec::from_iter(
                        rows.filter_map(|row| Some((row.key(), row.pin(row.key())?))),
                    ),
                    table,
                }
            }))
        };
        (0..).map_while(batch).flatten()
    }

    /// Gives `table` a row of a [`Batch`] from a table of the same salt, even past the caps.
    pub(crate) fn adopt(
        &self,
        table: &Arc<T>,
        shared_rows: u64,
        key: Key,
        now: Instant,
        make: impl FnOnce(Birth<'_>) -> Option<T::Object>,
    ) -> Option<Pinned<'_, T::Object>> {
        let mut locked = self.lock();
        let tenure = if shared_rows == 0 {
            Tenure::Own
        } else {
            Tenure::Shared
        };
        if tenure == Tenure::Shared && locked.shared_rows(table).is_none() {
            locked.set_shared_rows(table, shared_rows.min(MAX_SHARED_ROWS) as usize);
        }
        // A key that moved during the walk comes twice, and its later state is the newer.
        let row = self.index.find(key);
        row.unwrap_or_else(|| locked.insert(table, tenure, key, now, None, make))
            .pin(key)
    }
}
