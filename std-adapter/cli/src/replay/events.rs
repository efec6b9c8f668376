//! The calls that are running or waiting, by when they next need attention.

use std::{cmp::Ordering, collections::BinaryHeap};

use leapstat_std::{Entry, Instant};

use crate::traffic::Call;

#[derive(Default)]
pub(super) struct EventQueue<'t>(BinaryHeap<Event<'t>>);

pub(super) struct Event<'t> {
    pub(super) due: Instant,
    pub(super) call: &'t Call,
    pub(super) step: Step<'t>,
}

pub(super) enum Step<'t> {
    Exit(Entry<'t>),
    /// The caller of the call with this number among all arrivals leaves, if the call still waits.
    GiveUp(usize),
    /// The call with this number sees whether its wait is over.
    WakeUp(usize),
}

impl<'t> EventQueue<'t> {
    pub(super) fn add(&mut self, due: Instant, call: &'t Call, step: Step<'t>) {
        self.0.push(Event { due, call, step });
    }

    pub(super) fn next_due_by(&mut self, time: Instant) -> Option<Event<'t>> {
        self.0.peek().filter(|next| next.due <= time)?;
        self.0.pop()
    }
}

impl Event<'_> {
    /// By time, then calls that end before wake-ups, then by row.
    fn rank(&self) -> (Instant, bool, u32) {
        let is_wake_up = matches!(self.step, Step::WakeUp(_));
        (self.due, is_wake_up, self.call.row)
    }
}

/// The earliest is the greatest, which is what the heap yields first.
impl Ord for Event<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rank().cmp(&self.rank())
    }
}

impl PartialOrd for Event<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Event<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Event<'_> {}
