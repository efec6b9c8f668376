//! Which table has which pages, and how room is found for a new row. All this is under a shard's lock.

use std::{
    collections::VecDeque,
    iter, mem,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use foldhash::HashMap;
use leapstat::{Duration, Instant, LeapArray};
use smallvec::SmallVec;

use super::{
    GRACE, Key, QuotaId, Table, Traces,
    index::Index,
    row::{HEADER_WORDS, PAGE_WORDS, Page, Row, RowId},
};

/// How many rows of one default rate a page has.
pub(super) const USUAL_ROWS: usize = PAGE_WORDS.div_ceil(8);
/// With these, a page's worth of keys all but surely find room for their traces.
const TRACE_BYTES_PER_PAGE: usize = 13 * USUAL_ROWS;

/// How many pages are swept before another is made. More than one, so that sweeping outpaces growth.
const SWEEPS: usize = 3;
/// Once the budget is spent, so many are swept, and then as many squeezed, before a key is turned away.
const LAST_SWEEPS: usize = if cfg!(loom) { 2 } else { 16 };
/// Stands in for that after a key was turned away, so that a flood's refusals stay cheap.
const HOPELESS_SWEEPS: usize = 2;
/// A page is swept again after this at the latest, as it holds up those behind it.
const LONGEST_REST: Duration = Duration::from_secs(60);

pub(super) struct Pages<T> {
    pub(super) capacity: usize,
    made: usize,
    /// Whether the last new key found no room.
    is_hopeless: bool,
    /// Those that no table has.
    spare: Vec<u32>,
    /// By their salts.
    tables: HashMap<Key, TablePages<T>>,
    pub(super) traces: HashMap<QuotaId, Traces>,
    pub(super) rows: usize,
    /// The latest time from which a row that has gone was idle.
    pub(super) forgotten_until: Instant,
    /// The rows that had to go before they were idle.
    pub(super) displaced: LeapArray<(), 12>,
}

struct TablePages<T> {
    table: Arc<T>,
    /// Each page with the time of its next sweep, in the order of their last.
    sweep_order: VecDeque<(Instant, u32)>,
    /// Pages with one bit for each vacant row. The last is filled first.
    vacancies: Vec<(u32, u128)>,
}

/// No less than makes one bit for each row of a page fit in a `u128`.
fn width(table: &impl Table) -> usize {
    (HEADER_WORDS + table.words()).max(PAGE_WORDS.div_ceil(128))
}

fn rows_in<'a>(index: &'a Index, page: u32, width: usize) -> impl Iterator<Item = Row<'a>> {
    (0..PAGE_WORDS / width).filter_map(move |at| index.row(RowId::new(page, at * width)))
}

impl<T: Table> TablePages<T> {
    fn due(&self) -> Instant {
        self.sweep_order
            .front()
            .map_or(Instant::MAX, |&(due, _)| due)
    }

    fn take_vacancy<'a>(&mut self, index: &'a Index) -> Option<Row<'a>> {
        let (page, vacant) = self.vacancies.last_mut()?;
        let id = RowId::new(
            *page,
            vacant.trailing_zeros() as usize * width(&*self.table),
        );
        *vacant &= *vacant - 1;
        self.vacancies.pop_if(|(_, vacant)| *vacant == 0);
        index.row(id)
    }

    /// Puts `page` at the back, to be swept at `due`, and offers its vacant rows.
    fn push(&mut self, index: &Index, page: u32, due: Instant) {
        let rows = rows_in(index, page, width(&*self.table)).zip(0..);
        let vacant = rows.fold(0, |vacant, (row, at)| {
            vacant | u128::from(row.key().is_none()) << at
        });
        self.vacancies
            .extend((vacant != 0).then_some((page, vacant)));
        self.sweep_order.push_back((due, page));
    }

    /// Moves a row to a vacant one, unless it is pinned. There must be one.
    fn relocate(&mut self, index: &Index, row: Row<'_>, key: Key) -> bool {
        let Some(new) = row.close().then(|| self.take_vacancy(index)).flatten() else {
            return false;
        };
        // Relaxed: closing the one row and opening the other order these.
        for (new, old) in iter::zip(new.words, &row.words[..self.table.words()]) {
            new.store(old.load(Relaxed), Relaxed);
        }
        index.remove(row);
        index.insert(new, key.hash());
        new.open(key);
        true
    }
}

/// How many of the rows that are not idle a sweep displaces.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Squeeze {
    Not,
    /// All but the quarter that are worth most.
    ToQuarter,
    Wholly,
}

/// A row that is in use, as a sweep has found it.
struct Occupant<'a> {
    row: Row<'a>,
    key: Key,
    idle_from: Instant,
}

impl<T: Table> Pages<T> {
    pub(super) fn with_capacity(keys: usize) -> Self {
        let fewest = if cfg!(loom) { 1 } else { 4 };
        Self {
            // A row's id must reach them all.
            capacity: keys.div_ceil(USUAL_ROWS).clamp(fewest, 1 << 21),
            made: 0,
            is_hopeless: false,
            spare: Vec::new(),
            tables: HashMap::default(),
            traces: HashMap::default(),
            rows: 0,
            forgotten_until: Instant::ZERO,
            displaced: LeapArray::new(Duration::from_secs(60)),
        }
    }

    /// Each row of the table's pages, vacant or not.
    pub(super) fn rows_of<'a>(&self, index: &'a Index, table: &T) -> impl Iterator<Item = Row<'a>> {
        let (own, width) = (self.tables.get(&table.salt()).into_iter(), width(table));
        let pages = own.flat_map(|own| &own.sweep_order);
        pages.flat_map(move |&(_, page)| rows_in(index, page, width))
    }

    /// A vacant row for `table`. `None` if the budget is spent on rows that cannot go.
    pub(super) fn take_row<'a>(
        &mut self,
        index: &'a Index,
        table: &Arc<T>,
        now: Instant,
    ) -> Option<Row<'a>> {
        let last_sweeps = match mem::take(&mut self.is_hopeless) {
            true => HOPELESS_SWEEPS,
            false => LAST_SWEEPS,
        };
        for attempt in 0..=2 * last_sweeps {
            let own = self.tables.get_mut(&table.salt());
            if let Some(row) = own.and_then(|own| own.take_vacancy(index)) {
                self.rows += 1;
                return Some(row);
            }
            let is_full = self.spare.is_empty() && self.made == self.capacity;
            let may_sweep = attempt < if is_full { last_sweeps } else { SWEEPS };
            // The table's own comes first, so that another's backlog does not make it grow.
            let urgency = |&(&salt, pages): &(&Key, &TablePages<T>)| {
                (attempt > 0 || salt != table.salt(), pages.due())
            };
            let due = self
                .tables
                .iter()
                .filter(|(_, pages)| may_sweep && pages.due() <= now);
            if let Some((&salt, _)) = due.min_by_key(urgency) {
                self.sweep(index, salt, now, Squeeze::Not);
            } else if is_full {
                let size = |(_, pages): &(_, &TablePages<T>)| pages.sweep_order.len();
                let (&largest, _) = self.tables.iter().max_by_key(size)?;
                // The largest may have rows that cannot go, or no more than its last page.
                let is_last_resort = attempt + 2 == 2 * last_sweeps;
                match self.tables.contains_key(&table.salt()) {
                    _ if !is_last_resort => self.sweep(index, largest, now, Squeeze::ToQuarter),
                    true => self.sweep(index, table.salt(), now, Squeeze::ToQuarter),
                    false => self.sweep(index, largest, now, Squeeze::Wholly),
                }
            } else {
                self.add_page(index, table, now);
            }
        }
        self.is_hopeless = true;
        None
    }

    /// Gives `table` a spare page, or else a new one.
    fn add_page(&mut self, index: &Index, table: &Arc<T>, now: Instant) {
        self.traces
            .retain(|_, traces| now < traces.idle_from + GRACE);
        let page = self.spare.pop().unwrap_or_else(|| {
            index.pages.get_or_make(self.made, Page::new);
            self.made += 1;
            self.made as u32 - 1
        });
        rows_in(index, page, width(&**table)).for_each(Row::clear);
        let own = self
            .tables
            .entry(table.salt())
            .or_insert_with(|| TablePages {
                table: table.clone(),
                sweep_order: VecDeque::new(),
                vacancies: Vec::new(),
            });
        own.push(index, page, now + GRACE);
    }

    /// Evicts the idle rows of the page that a table has swept longest ago. The page is freed if the rest can move out.
    fn sweep(&mut self, index: &Index, salt: Key, now: Instant, squeeze: Squeeze) {
        let mut own = self.tables.remove(&salt).expect("the table has pages");
        let (_, page) = own.sweep_order.pop_front().expect("the table has pages");
        own.vacancies.retain(|&(other, _)| other != page);
        let (table, width) = (own.table.clone(), width(&*own.table));
        let occupant = |row: Row<'_>| Some((row.key()?, table.idle_from(row.words)));
        let mut staying: SmallVec<[_; USUAL_ROWS]> = rows_in(index, page, width)
            .filter_map(|row| {
                occupant(row).map(|(key, idle_from)| Occupant {
                    row,
                    key,
                    idle_from,
                })
            })
            .collect();

        // Closing a busy row would send its callers to the lock, so each is first judged while open.
        let is_idle = |idle_from: Instant| idle_from < Instant::MAX && idle_from + GRACE <= now;
        staying.retain(|it| {
            let evicted = is_idle(it.idle_from).then(|| self.evict(index, &table, it, is_idle));
            let idle_from = evicted.flatten();
            self.forgotten_until = self.forgotten_until.max(idle_from.unwrap_or(Instant::ZERO));
            idle_from.is_none()
        });
        if squeeze != Squeeze::Not {
            let worth = |it: &Occupant<'_>| table.spent(it.row.words, now, &mut |_, _| {});
            staying.sort_by_cached_key(|it| (worth(it), it.idle_from));
            let mut excess = staying.len();
            if squeeze == Squeeze::ToQuarter {
                excess = excess.saturating_sub(PAGE_WORDS / width / 4);
            }
            staying.retain(|it| {
                let is_displaced = excess > 0 && self.displace(index, &own, it, now);
                excess -= usize::from(is_displaced);
                !is_displaced
            });
        }

        let vacancies = own.vacancies.iter().map(|(_, vacant)| vacant.count_ones());
        if staying.len() <= vacancies.sum::<u32>() as usize {
            staying.retain(|it| !own.relocate(index, it.row, it.key));
        }
        if staying.is_empty() {
            self.spare.push(page);
        } else {
            // When a quarter of the rest can go.
            let quarter = staying.len() / 4;
            let (_, early, _) = staying.select_nth_unstable_by_key(quarter, |it| it.idle_from);
            let due = early.idle_from.clamp(now, now + LONGEST_REST) + GRACE;
            own.push(index, page, due);
        }
        if !own.sweep_order.is_empty() {
            self.tables.insert(salt, own);
        }
    }

    /// Removes a row if nobody has it pinned and, with all shut out, `may_go` accepts the time from
    /// which it is idle. Returns that time.
    fn evict(
        &mut self,
        index: &Index,
        table: &T,
        &Occupant { row, key, .. }: &Occupant<'_>,
        may_go: impl FnOnce(Instant) -> bool,
    ) -> Option<Instant> {
        let idle_from = row.close().then(|| table.idle_from(row.words))?;
        if !may_go(idle_from) {
            row.open(key);
            return None;
        }
        index.remove(row);
        self.rows -= 1;
        Some(idle_from)
    }

    /// Evicts a row that is not idle, and keeps traces of it.
    fn displace(
        &mut self,
        index: &Index,
        own: &TablePages<T>,
        occupant: &Occupant<'_>,
        now: Instant,
    ) -> bool {
        let can_go = |idle_from| idle_from < Instant::MAX;
        if self.evict(index, &own.table, occupant, can_go).is_none() {
            return false;
        }
        self.displaced.add((), 1, now);
        let mut spent = SmallVec::<[_; 4]>::new();
        (own.table).spent(occupant.row.words, now, &mut |quota, trace| {
            spent.push((quota, trace));
        });
        for &(quota, trace) in &spent {
            if !self.traces.contains_key(&quota) {
                // In proportion to the table's pages, and with some left for the next table.
                let share = (own.sweep_order.len() + 1) * TRACE_BYTES_PER_PAGE * 7 / 8;
                let used: usize = self.traces.values().map(Traces::bytes).sum();
                let left = (self.capacity * TRACE_BYTES_PER_PAGE).saturating_sub(used);
                let traces = Traces::with_room((share / spent.len()).min(left * 7 / 8));
                self.traces.insert(quota, traces);
            }
            let (key, traces) = (
                occupant.key.within(own.table.salt()),
                self.traces.get_mut(&quota),
            );
            traces
                .into_iter()
                .for_each(|traces| traces.insert(key, trace, now));
        }
        true
    }
}
