//! A value that each thread gets a copy of once threads contend for it. Readers add the copies up.

use std::{
    array,
    cell::Cell,
    collections::BTreeSet,
    iter,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use leapstat::Instant;

use crate::sync::lock;

/// The most stripes of one value, besides its first.
const LANES: usize = 32;

/// A value is contended when it changes threads this often within one period of 33 ms.
const CONTENDED_HANDOVERS: u32 = 64;

/// Its atomics are relaxed. They only steer threads apart, and any choice of stripe counts correctly.
pub(crate) struct Striped<T> {
    first: T,
    by_lane: OnceLock<Box<[OnceLock<T>; LANES]>>,
    last_lane: AtomicU32,
    /// `period:24 | handovers:8`.
    handovers: AtomicU32,
}

impl<T> Striped<T> {
    pub(crate) fn new(first: T) -> Self {
        Self {
            first,
            by_lane: OnceLock::new(),
            last_lane: AtomicU32::new(0),
            handovers: AtomicU32::new(0),
        }
    }

    /// The stripe that this thread should write to at `now`. `another` makes one, if there is room.
    #[inline(always)]
    pub(crate) fn pick(&self, now: Instant, another: impl FnOnce() -> Option<T>) -> &T {
        let lane = lane();
        let usual = match self.by_lane.get() {
            Some(stripes) => stripes[lane as usize % LANES].get(),
            None => (self.last_lane.load(Relaxed) == lane).then_some(&self.first),
        };
        usual.unwrap_or_else(|| self.hand_over(lane, now, another))
    }

    #[cold]
    fn hand_over(&self, lane: u32, now: Instant, another: impl FnOnce() -> Option<T>) -> &T {
        if self.by_lane.get().is_none() {
            self.last_lane.store(lane, Relaxed);
            let period = ((now.as_micros() >> 15) as u32) << u8::BITS;
            let so_far = self.handovers.load(Relaxed).wrapping_sub(period);
            let handovers = if so_far < CONTENDED_HANDOVERS {
                so_far + 1
            } else {
                1
            };
            self.handovers.store(period + handovers, Relaxed);
            if handovers < CONTENDED_HANDOVERS {
                return &self.first;
            }
        }
        another().map_or(&self.first, |stripe| {
            let empty = || Box::new(array::from_fn(|_| OnceLock::new()));
            self.by_lane.get_or_init(empty)[lane as usize % LANES].get_or_init(|| stripe)
        })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        let others = self
            .by_lane
            .get()
            .into_iter()
            .flat_map(|stripes| stripes.iter());
        iter::once(&self.first).chain(others.filter_map(OnceLock::get))
    }
}

static TAKEN_LANES: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// From 1, and 0 until the thread has needed one.
    static LANE: Cell<u32> = const { Cell::new(0) };
    static LANE_OWNER: LaneOwner = const { LaneOwner };
}

/// Frees its thread's lane when the thread ends.
struct LaneOwner;

impl Drop for LaneOwner {
    fn drop(&mut self) {
        lock(&TAKEN_LANES).remove(&LANE.get());
    }
}

/// The lowest number that no other living thread had taken.
#[inline(always)]
fn lane() -> u32 {
    match LANE.get() {
        0 => take_lane(),
        lane => lane,
    }
}

#[cold]
fn take_lane() -> u32 {
    let mut taken = lock(&TAKEN_LANES);
    let lane = (1..u32::MAX)
        .find(|lane| !taken.contains(lane))
        .unwrap_or(1);
    if LANE_OWNER.try_with(|_| ()).is_ok() {
        taken.insert(lane);
    }
    LANE.set(lane);
    lane
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use super::*;

    /// Two threads pick in turn, once for each of `times`. Returns what each stripe has counted.
    fn pick_in_turn(times: impl Iterator<Item = Instant>, has_room: bool) -> Vec<u32> {
        let striped = Striped::new(AtomicU32::new(0));
        let pick = |now| {
            striped
                .pick(now, || has_room.then(|| AtomicU32::new(0)))
                .fetch_add(1, Relaxed)
        };
        let ((ask, asked), (answer, answered)) = (mpsc::channel(), mpsc::channel());
        thread::scope(|scope| {
            scope.spawn(move || asked.iter().for_each(|now| answer.send(pick(now)).unwrap()));
            for now in times {
                pick(now);
                ask.send(now).unwrap();
                answered.recv().unwrap();
            }
            drop(ask);
        });
        striped.iter().map(|count| count.load(Relaxed)).collect()
    }

    #[test]
    fn contention_adds_stripes_while_there_is_room() {
        let counts = pick_in_turn(iter::repeat_n(Instant::ZERO, 100), true);
        assert_eq!((counts[0], counts.iter().sum::<u32>()), (63, 200));
        assert_eq!(
            pick_in_turn(iter::repeat_n(Instant::ZERO, 100), false),
            [200]
        );
    }

    #[test]
    fn slow_handovers_add_none() {
        let times = (0..100).map(|step| Instant::from_millis(2 * step));
        assert_eq!(pick_in_turn(times, true), [200]);
    }
}
