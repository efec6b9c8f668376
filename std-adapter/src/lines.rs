//! The calls that wait for one rule's state, in the order of their tickets.
//!
//! A call in line holds nothing, so one that gives up wastes nothing. Only the first watches the
//! state, and wakes the next when it leaves. The last watches the first, whose future may no longer be
//! polled. Lines lie behind locks, which a call takes only while somebody waits for one of its rules.

use std::{
    array,
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    task::Waker,
};

use foldhash::HashMap;
use leapstat::{Duration, Instant, limit::detached::Word};
use smallvec::SmallVec;

use crate::sync::{AtomicU32, Mutex, fence, lock};

const SHARDS: usize = if cfg!(loom) { 1 } else { 16 };

/// A first call that is overdue by this much is taken to have stalled, and lets the others go by.
pub(crate) const STALL: Duration = Duration::from_millis(100);

/// A hash of a rule's state and of a key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LineId(pub(crate) u64);

/// A call's position in every line that it joins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Ticket(u64);

impl Ticket {
    /// Clear for a call that goes before all ordinary ones.
    const ORDINARY: u64 = 1 << 63;
    /// Clear for one that goes before those of its priority that came earlier.
    const IN_TURN: u64 = 1 << 62;

    const FIRST: Self = Self(0);
    /// Behind every call.
    pub(crate) const LAST: Self = Self(u64::MAX);

    pub(crate) fn prioritized(self) -> Self {
        Self(self.0 & !Self::ORDINARY)
    }

    pub(crate) fn newest_first(self) -> Self {
        Self(self.0 ^ (Self::ORDINARY - 1))
    }

    /// 0 for a prioritized call, and 1 for any other.
    fn class(self) -> usize {
        usize::from(self.0 & Self::ORDINARY != 0)
    }
}

/// How many calls wait for one rule. Relaxed: the locks and the fences order it.
pub(crate) struct Crowd(AtomicU32);

impl Crowd {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(AtomicU32::new(0)))
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// A line, and the crowd of its rule.
#[derive(Clone, Copy)]
pub(crate) struct LineRef<'a>(pub(crate) LineId, pub(crate) &'a Arc<Crowd>);

/// What a call finds in a line that it has not joined.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    /// Of all the calls of its priority or higher, of which at least one comes before it.
    pub(crate) weight: u64,
    /// The line has not been empty since.
    pub(crate) formed: Instant,
}

pub(crate) enum Standing {
    /// The calls before it had gone by this time.
    First(Instant),
    /// It is woken when it comes first. It should look again at this time, in case others have stalled.
    Behind(Instant),
}

struct Line {
    length: u32,
    /// For each [class](Ticket::class).
    weights: [u64; 2],
    formed: Instant,
    cleared: Instant,
    /// The first call should have looked again by this time.
    due: Instant,
    /// The last call will have looked again by this one.
    watched_until: Instant,
    /// How often in a row the first has stalled.
    stalls: u8,
}

/// To be woken once the lock is released.
type Wakers = SmallVec<[Waker; 2]>;

/// All calls of a shard's lines, each with its weight. One map is smaller than one for each line.
type Calls = BTreeMap<(LineId, Ticket), (u32, Waker)>;

#[derive(Default)]
struct Shard {
    lines: HashMap<LineId, Line>,
    calls: Calls,
}

/// One line of a locked shard.
struct Open<'a> {
    id: LineId,
    line: &'a mut Line,
    calls: &'a mut Calls,
    wakers: &'a mut Wakers,
    /// To be dropped once the lock is released, as that can drop a task that is in another line.
    spent: &'a mut Wakers,
}

impl Open<'_> {
    fn tickets(&self) -> impl DoubleEndedIterator<Item = (Ticket, &Waker)> {
        let calls = self
            .calls
            .range((self.id, Ticket::FIRST)..=(self.id, Ticket::LAST));
        calls.map(|(&(_, ticket), (_, waker))| (ticket, waker))
    }

    fn first(&self) -> Option<Ticket> {
        Some(self.tickets().next()?.0)
    }

    fn last(&self) -> Option<Ticket> {
        Some(self.tickets().next_back()?.0)
    }

    fn insert(&mut self, ticket: Ticket, weight: u32, waker: &Waker) {
        let old = self
            .calls
            .insert((self.id, ticket), (weight, waker.clone()));
        self.line.weights[ticket.class()] += u64::from(weight);
        match old {
            Some((weight, waker)) => {
                self.line.weights[ticket.class()] -= u64::from(weight);
                self.spent.push(waker);
            }
            None => self.line.length += 1,
        }
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Waker> {
        let (weight, waker) = self.calls.remove(&(self.id, ticket))?;
        self.line.weights[ticket.class()] -= u64::from(weight);
        self.line.length -= 1;
        Some(waker)
    }

    /// Wakes the first call, and has the last see to it that the first does look.
    fn rouse(&mut self, now: Instant) {
        self.line.due = self.line.due.min(now);
        let first = self.tickets().next().map(|(_, waker)| waker.clone());
        self.wakers.extend(first);
        self.keep_watched();
    }

    fn keep_watched(&mut self) {
        if self.line.length > 1 && self.line.watched_until > self.line.due + STALL {
            self.line.watched_until = self.line.due;
            let last = self.tickets().next_back().map(|(_, waker)| waker.clone());
            self.wakers.extend(last);
        }
    }

    /// If the first call is overdue, takes some of those before `ticket` out of line: twice as many as
    /// last time, if the first since then has stalled too. They are woken, and one that is only slow
    /// joins again where it was.
    fn drop_stalled(&mut self, ticket: Ticket, now: Instant) {
        if now < self.line.due + STALL || self.line.due == Instant::MAX {
            return;
        }
        for _ in 0..1_u32 << self.line.stalls {
            let Some(first) = self.first().filter(|&first| first < ticket) else {
                break;
            };
            let waker = self.remove(first);
            self.wakers.extend(waker);
        }
        self.line.stalls = (self.line.stalls + 1).min(20);
        (self.line.cleared, self.line.due) = (now, now);
        self.rouse(now);
    }
}

pub(crate) struct Lines {
    shards: Box<[Mutex<Shard>; SHARDS]>,
    /// The next ticket, and the sum of the lengths of all lines. Relaxed: they publish nothing.
    counts: Box<(Word, AtomicU32)>,
}

impl Lines {
    pub(crate) fn new() -> Self {
        Self {
            shards: Box::new(array::from_fn(|_| Mutex::new(Shard::default()))),
            counts: Box::new((Word::new(0), AtomicU32::new(0))),
        }
    }

    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(Ticket::ORDINARY | Ticket::IN_TURN | self.counts.0.fetch_add(1, Relaxed))
    }

    /// How many calls wait. One counts again for each line that it is in.
    pub(crate) fn population(&self) -> u32 {
        self.counts.1.load(Relaxed)
    }

    /// Lends `work` a line, which forms at `now` if it is empty.
    fn open<R>(
        &self,
        LineRef(id, crowd): LineRef<'_>,
        now: Instant,
        work: impl FnOnce(&mut Open<'_>) -> R,
    ) -> R {
        let (mut wakers, mut spent) = (Wakers::new(), Wakers::new());
        let mut shard = lock(&self.shards[id.0 as usize % SHARDS]);
        let Shard { lines, calls } = &mut *shard;
        let line = lines.entry(id).or_insert_with(|| Line {
            length: 0,
            weights: [0; 2],
            formed: now,
            cleared: Instant::ZERO,
            due: now,
            watched_until: Instant::MAX,
            stalls: 0,
        });
        let length = line.length;
        let result = work(&mut Open {
            id,
            line,
            calls,
            wakers: &mut wakers,
            spent: &mut spent,
        });
        if line.length != length {
            let growth = line.length.wrapping_sub(length);
            crowd.0.fetch_add(growth, Relaxed);
            self.counts.1.fetch_add(growth, Relaxed);
        }
        if line.length == 0 {
            lines.remove(&id);
        }
        drop(shard);
        wakers.into_iter().for_each(Waker::wake);
        result
    }

    /// `None` if no call comes before `ticket`.
    #[inline(never)]
    pub(crate) fn ahead(&self, line: LineRef<'_>, ticket: Ticket, now: Instant) -> Option<Ahead> {
        self.open(line, now, |open| {
            open.drop_stalled(ticket, now);
            open.first().filter(|&first| first < ticket)?;
            Some(Ahead {
                weight: open.line.weights[..=ticket.class()].iter().sum(),
                formed: open.line.formed,
            })
        })
    }

    /// Puts a call in line, unless it is there, and says where it stands.
    pub(crate) fn join(
        &self,
        line: LineRef<'_>,
        ticket: Ticket,
        weight: u32,
        waker: &Waker,
        now: Instant,
    ) -> Standing {
        let standing = self.open(line, now, |open| {
            open.insert(ticket, weight, waker);
            if open.first() != Some(ticket) {
                open.drop_stalled(ticket, now);
            }
            let first = open.first().unwrap_or(ticket);
            if first == ticket {
                (open.line.stalls, open.line.due) = (0, now);
                return Standing::First(open.line.cleared);
            }
            let overdue = open.line.due + STALL;
            if open.last() == Some(ticket) || open.line.stalls > 0 {
                open.line.watched_until = overdue;
                return Standing::Behind(overdue);
            }
            // Only in case the last stalls too. The further back and the longer the wait, the less often.
            let stalls = (ticket.0 - first.0).min(open.line.length.into()) + 1;
            let pause = STALL.as_micros() * stalls + 7 * (now - open.line.formed).as_micros();
            let later = now + Duration::from_micros(pause);
            Standing::Behind(
                later.max(Some(overdue).filter(|&it| it < Instant::MAX).unwrap_or(now)),
            )
        });
        // Pairs with `nudge`: either the caller's next look sees what was freed, or it is woken.
        fence(SeqCst);
        standing
    }

    /// Notes when the first call will look again, if that is this one.
    pub(crate) fn sleep(&self, line: LineRef<'_>, ticket: Ticket, now: Instant, until: Instant) {
        self.open(line, now, |open| {
            if open.first() == Some(ticket) {
                open.line.due = until;
                open.keep_watched();
            }
        });
    }

    /// Takes a call out of line, as of `time`. The next should look at `now`.
    pub(crate) fn leave(&self, line: LineRef<'_>, ticket: Ticket, time: Instant, now: Instant) {
        self.open(line, now, |open| {
            let (was_first, was_last) = (open.first() == Some(ticket), open.last() == Some(ticket));
            let waker = open.remove(ticket);
            open.spent.extend(waker);
            if was_last {
                open.line.watched_until = Instant::MAX;
                open.keep_watched();
            }
            if was_first {
                (open.line.cleared, open.line.due) = (open.line.cleared.max(time), now);
                open.rouse(now);
            }
        });
    }

    /// Wakes the first call, as the caller has just freed something.
    #[inline]
    pub(crate) fn nudge(&self, line: LineRef<'_>, now: Instant) {
        // Pairs with `join`.
        fence(SeqCst);
        if line.1.size() > 0 {
            self.open(line, now, |open| open.rouse(now));
        }
    }

    /// Every call that is in a line which `is_wanted`, once for each.
    fn calls(&self, is_wanted: impl Fn(LineId) -> bool) -> Vec<(Ticket, Waker)> {
        let mut all = Vec::new();
        for shard in self.shards.iter().map(lock) {
            let calls = shard.calls.iter().filter(|((id, _), _)| is_wanted(*id));
            all.extend(calls.map(|(&(_, ticket), (_, waker))| (ticket, waker.clone())));
        }
        all
    }

    pub(crate) fn wake_all(&self) {
        self.calls(|_| true)
            .into_iter()
            .for_each(|(_, waker)| waker.wake());
    }

    /// Adds the calls of all other lines to `line` too, without waking them. A call that leaves its own
    /// line must then also leave `line`, unless that is empty.
    pub(crate) fn gather(&self, line: LineRef<'_>, now: Instant) {
        let calls = self.calls(|id| id != line.0);
        self.open(line, now, |open| {
            calls
                .iter()
                .for_each(|(ticket, waker)| open.insert(*ticket, 0, waker));
        });
        // One that has left meanwhile may have found that crowd empty.
        let staying = HashMap::from_iter(self.calls(|id| id != line.0));
        for (ticket, _) in calls
            .iter()
            .filter(|(ticket, _)| !staying.contains_key(ticket))
        {
            self.leave(line, *ticket, Instant::ZERO, now);
        }
    }
}
