//! Which rows are in use, whose they are, and whether there is room for another.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use leapstat::{Duration, Instant};

use super::{
    Shape, Table,
    row::{HEADER_WORDS, PAGE_WORDS, Page, RowId},
    shelf::Shelf,
};

const MIB: usize = 1 << 20;

/// A page with its records here, and then with slots for objects.
const PAGE_BYTES: [usize; 2] = [8 * PAGE_WORDS + 128, 12 * PAGE_WORDS + 144];
const INDEX_BYTES_PER_ROW: usize = 4;

/// How long a page is left alone, which bounds the cost of sweeping under a flood of new keys.
const SWEEP_INTERVAL: Duration = Duration::SECOND;

/// How much a store may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Caps {
    /// The total [weight](Shape::weight) of the rows that keys have to themselves.
    weight: usize,
    /// The number of those in one table, so that a flood in one leaves room for the others.
    keys_per_table: usize,
    own_bytes: usize,
    /// With the shared rows.
    bytes: usize,
}

impl Caps {
    pub(crate) const DEFAULT: Self = Self {
        weight: usize::MAX,
        keys_per_table: 400_000,
        own_bytes: 76 * MIB,
        bytes: 88 * MIB,
    };

    /// Room for `weight`, as long as a [`RowId`] can reach it.
    pub(crate) fn of(weight: usize) -> Self {
        Self {
            weight,
            keys_per_table: usize::MAX,
            own_bytes: (16 * 1_024_usize).saturating_mul(MIB),
            bytes: usize::MAX,
        }
    }
}

/// Whether a row is one key's, or stands in for all that hash to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tenure {
    Own,
    Shared,
}

/// The pages of one table and tenure.
#[derive(Default)]
struct Pool {
    rows: usize,
    /// For shared rows this is set aside in advance, so that there is always room for one.
    bytes: usize,
    /// The pages with a free row. The first is filled first, so that later ones drain.
    open: BTreeSet<u32>,
}

struct PageRecord<T> {
    owner: Option<(Arc<T>, Tenure)>,
    /// One bit for each row.
    taken: u128,
    swept: Instant,
}

pub(super) struct Occupancy<T> {
    caps: Caps,
    /// By the address of the table, which its pages' records keep alive.
    pools: HashMap<usize, [Pool; 2]>,
    records: Vec<PageRecord<T>>,
    /// Pages without an owner: those for words, and those for objects.
    spare: [Vec<u32>; 2],
    /// All pages with an owner, and some without, in the order of their last sweep.
    rota: VecDeque<u32>,
    /// The rows that the sweep has yet to see, of the first page in `rota`.
    unswept: Option<u128>,
    /// By tenure.
    pub(super) rows: [usize; 2],
    bytes: [usize; 2],
    weight: usize,
}

impl Shape {
    fn width(self) -> usize {
        HEADER_WORDS + self.words
    }

    fn page_kind(self) -> usize {
        self.object_bytes.is_some().into()
    }

    fn row_bytes(self) -> usize {
        INDEX_BYTES_PER_ROW + self.object_bytes.unwrap_or(0)
    }

    fn rows_per_page(self) -> usize {
        PAGE_WORDS / self.width()
    }

    /// With its share of a page.
    fn full_row_bytes(self) -> usize {
        self.row_bytes() + PAGE_BYTES[self.page_kind()].div_ceil(self.rows_per_page())
    }
}

impl<T: Table> Occupancy<T> {
    pub(super) fn new(caps: Caps) -> Self {
        Self {
            caps,
            pools: HashMap::new(),
            records: Vec::new(),
            spare: Default::default(),
            rota: VecDeque::new(),
            unswept: None,
            rows: [0; 2],
            bytes: [0; 2],
            weight: 0,
        }
    }

    fn pool(&self, table: &Arc<T>, tenure: Tenure) -> Option<&Pool> {
        Some(&self.pools.get(&Arc::as_ptr(table).addr())?[tenure as usize])
    }

    /// What is left of the bytes. Spare pages that rows of `shape` cannot use are not.
    fn free_bytes(&self, shape: Shape) -> usize {
        let stranded = |kind: usize| self.spare[kind].len() * PAGE_BYTES[kind];
        let spent = self.bytes[0] + self.bytes[1] + stranded(1 - shape.page_kind());
        self.caps.bytes.saturating_sub(spent)
    }

    pub(super) fn is_over_cap(&self) -> bool {
        self.weight > self.caps.weight
    }

    pub(super) fn has_room(&self, table: &Arc<T>) -> bool {
        let (shape, pool) = (table.shape(), self.pool(table, Tenure::Own));
        let needs_page = pool.is_none_or(|pool| pool.open.is_empty());
        let bytes = shape.row_bytes() + usize::from(needs_page) * PAGE_BYTES[shape.page_kind()];
        self.weight + shape.weight <= self.caps.weight
            && pool.map_or(0, |pool| pool.rows) < self.caps.keys_per_table
            && self.bytes[0] + bytes <= self.caps.own_bytes
            // The last of the memory is for shared rows.
            && bytes + MIB <= self.free_bytes(shape)
    }

    /// How many shared rows the table's keys are spread over, while any is in use.
    pub(super) fn shared_rows(&self, table: &Arc<T>) -> Option<usize> {
        let bytes = self.pool(table, Tenure::Shared)?.bytes;
        (bytes > 0).then(|| bytes / table.shape().full_row_bytes())
    }

    /// Sets aside shared rows for a table, in proportion to its part of the keys that have none.
    pub(super) fn reserve_shared_rows(&mut self, table: &Arc<T>) -> usize {
        let shape = table.shape();
        let room = (48 * MIB)
            .saturating_sub(self.bytes[1])
            .min(self.free_bytes(shape));
        let unshared = self.pools.values().filter(|[_, shared]| shared.bytes == 0);
        let all: usize = unshared.map(|[own, _]| own.bytes).sum();
        let [own, _] = self.pools.entry(Arc::as_ptr(table).addr()).or_default();
        let parts = (own.bytes / (all / 32).max(1)).clamp(2, 31);
        let rows = (room / 32 * parts).min(32 * MIB) / shape.full_row_bytes();
        // With 256 for each key that fits, twice as many keys seldom meet.
        let rows = rows
            .min(self.caps.weight.saturating_mul(256))
            .max(shape.rows_per_page());
        self.set_shared_rows(table, rows);
        rows
    }

    /// The table must have none.
    pub(super) fn set_shared_rows(&mut self, table: &Arc<T>, rows: usize) {
        let [_, shared] = self.pools.entry(Arc::as_ptr(table).addr()).or_default();
        shared.bytes = rows * table.shape().full_row_bytes();
        self.bytes[1] += shared.bytes;
    }

    /// Takes a row, whether or not there is room.
    pub(super) fn take(
        &mut self,
        pages: &Shelf<Page<T::Object>>,
        table: &Arc<T>,
        tenure: Tenure,
        now: Instant,
    ) -> RowId {
        let shape = table.shape();
        let pool = &mut self.pools.entry(Arc::as_ptr(table).addr()).or_default()[tenure as usize];
        let mut bytes = shape.row_bytes();
        let page = pool.open.first().copied().unwrap_or_else(|| {
            let page = self.spare[shape.page_kind()].pop().unwrap_or_else(|| {
                let page = self.records.len() as u32;
                pages.push(page as usize, Page::new(shape.object_bytes.is_some()));
                self.records.push(PageRecord {
                    owner: None,
                    taken: 0,
                    swept: now,
                });
                self.rota.push_back(page);
                page
            });
            self.records[page as usize].owner = Some((table.clone(), tenure));
            pool.open.insert(page);
            bytes += PAGE_BYTES[shape.page_kind()];
            page
        });
        let taken = &mut self.records[page as usize].taken;
        let position = taken.trailing_ones() as usize;
        *taken |= 1 << position;
        if taken.count_ones() as usize == shape.rows_per_page() {
            pool.open.remove(&page);
        }
        pool.rows += 1;
        self.rows[tenure as usize] += 1;
        if tenure == Tenure::Own {
            pool.bytes += bytes;
            self.bytes[0] += bytes;
            self.weight += shape.weight;
        }
        RowId::new(page as usize, position * shape.width())
    }

    pub(super) fn give_back(&mut self, id: RowId) {
        let (page, offset) = id.page_and_offset();
        let record = &mut self.records[page];
        let (table, tenure) = record.owner.clone().expect("the row is in use");
        let (shape, address) = (table.shape(), Arc::as_ptr(&table).addr());
        let pools = self.pools.get_mut(&address).expect("the row is in use");
        let pool = &mut pools[tenure as usize];
        let mut bytes = shape.row_bytes();
        record.taken &= !(1 << (offset / shape.width()));
        pool.open.insert(page as u32);
        if record.taken == 0 {
            record.owner = None;
            pool.open.remove(&(page as u32));
            self.spare[shape.page_kind()].push(page as u32);
            bytes += PAGE_BYTES[shape.page_kind()];
        }
        pool.rows -= 1;
        self.rows[tenure as usize] -= 1;
        match tenure {
            Tenure::Own => self.weight -= shape.weight,
            Tenure::Shared => bytes = if pool.rows == 0 { pool.bytes } else { 0 },
        }
        pool.bytes -= bytes;
        self.bytes[tenure as usize] -= bytes;
        if pools.iter().all(|pool| pool.rows == 0) {
            self.pools.remove(&address);
        }
    }

    /// When the sweep next has work.
    pub(super) fn next_sweep(&self) -> Instant {
        let first = self.rota.front().map(|&page| &self.records[page as usize]);
        first.map_or(Instant::MAX, |record| record.swept + SWEEP_INTERVAL)
    }

    /// The row that has gone longest without a sweep, if it is due for one.
    pub(super) fn next_to_sweep(&mut self, now: Instant) -> Option<(RowId, Arc<T>, Tenure)> {
        while self.next_sweep() <= now.min(Instant::MAX - SWEEP_INTERVAL) {
            let page = self.rota[0] as usize;
            let record = &mut self.records[page];
            let unswept = self.unswept.unwrap_or(u128::MAX) & record.taken;
            if let (Some((table, tenure)), 1..) = (&record.owner, unswept) {
                self.unswept = Some(unswept & (unswept - 1));
                let offset = unswept.trailing_zeros() as usize * table.shape().width();
                return Some((RowId::new(page, offset), table.clone(), *tenure));
            }
            (record.swept, self.unswept) = (now, None);
            self.rota.rotate_left(1);
        }
        None
    }

    #[cfg(feature = "persist")]
    pub(super) fn owner_of(&self, page: usize) -> Option<(Arc<T>, Tenure)> {
        self.records.get(page)?.owner.clone()
    }

    /// The rows in use in one page; `None` past the last.
    pub(super) fn rows_of(&self, page: usize) -> Option<impl Iterator<Item = RowId>> {
        let PageRecord { owner, taken, .. } = self.records.get(page)?;
        let width = owner.as_ref().map_or(0, |(table, _)| table.shape().width());
        let positions = (0..128).filter(move |position| taken >> position & 1 == 1);
        Some(positions.map(move |position| RowId::new(page, position * width)))
    }
}
