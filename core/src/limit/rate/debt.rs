//! What a settlement has put past the limit, and when that is repaid.
//!
//! The excess is counted at the tick when the window will have room for it, in a head that is marked
//! as overdrawn. Its weight keeps other calls out until then, so a refund or a higher limit can let them
//! in at once. A head that owes more than the limit takes up as many windows as it needs.

use super::{
    ledger::{Booking, Ledger, View},
    word::{Stage, Tally, Ticks},
};
use crate::time::Instant;

impl View<'_> {
    /// If the head takes up several windows: the tick at which the last one starts, and its weight.
    #[inline]
    pub(super) fn overdraft(&self, limit: u32) -> Option<(Ticks, u32)> {
        let is_overdraft = self.head.owes() && self.head.weight() > limit;
        let (windows, rest) = is_overdraft.then(|| self.whole_windows(limit))??;
        let delay = windows.wrapping_mul(self.ledger.grid.length());
        Some((self.head.last().wrapping_add(delay), rest))
    }

    /// How many windows the head fills before its last, if any, and the weight of that.
    #[cold]
    #[inline(never)]
    fn whole_windows(&self, mut limit: u32) -> Option<(Ticks, u32)> {
        let (grid, weight) = (self.ledger.grid, self.head.weight());
        // Calls that a higher limit has admitted are no debt, so that limit repays the head.
        if grid.slope_for(limit) > self.slope {
            limit = self.slope.limit_in(grid.length());
        }
        let windows = weight
            .wrapping_sub(1)
            .checked_div(limit)
            .filter(|&it| it > 0)?;
        let rest = weight.wrapping_sub(windows.wrapping_mul(limit));
        // Half a million windows are as good as for ever, and their ticks cannot overflow.
        Some((windows.min(1 << 19) as Ticks, rest))
    }

    /// The head once `booking` has found it gone, with what the next must take over of a debt.
    pub(super) fn lapsed(&self, booking: &Booking) -> Tally {
        let lapsed = (self.head.with_stage(Stage::Lapsed))
            .with_weight(self.debt_at(booking.present, booking.limit));
        let owed = self.head.owes().then(|| self.whole_windows(booking.limit));
        lapsed.with_windows(owed.flatten().map_or(0, |(windows, _)| windows))
    }

    /// What is left of an overdraft at `tick`, when its last window has started.
    #[inline]
    pub(super) fn debt_at(&self, tick: Ticks, limit: u32) -> u32 {
        let is_left =
            |&(start, _): &(Ticks, u32)| tick < start.wrapping_add(self.ledger.grid.length());
        self.overdraft(limit)
            .filter(is_left)
            .map_or(0, |(_, rest)| rest)
    }

    /// One step towards counting `weight` past the limit. `true` once it is counted.
    fn overdraw(&self, weight: u32, booking: &Booking) -> bool {
        let (head, length) = (self.head, booking.length);
        // Alone in its tally, a debt keeps no other call in the window for longer.
        if head.weight() > 0 && !head.is_overdrawn() && booking.is_after(self.oldest()) {
            self.replace(head.with_stage(Stage::Sealed));
            return false;
        }
        // Only older tallies can make room for the debt, since the head leaves all at once.
        let room = booking.limit.saturating_sub(weight).max(head.weight());
        let tick = self.tick_with_room(room, length).max(booking.tick);
        self.replace(head.plus(weight, tick, self.slope).owing())
    }
}

impl Ledger<'_> {
    /// Counts `weight` at `now`, whatever the limit.
    #[inline(never)]
    pub(super) fn charge(self, mut weight: u32, limit: u32, now: Instant) {
        while weight > 0 {
            let view = self.open(now, limit);
            let mut booking = view.booking(0, limit, now);
            if view.head.is_borrowed() && booking.present < view.head.last() {
                (booking.present, booking.is_borrowed) = (view.head.last(), true);
            }
            let room = match self.grid.has_buckets() {
                true => weight,
                false => view.available(limit, booking.present),
            };
            let is_owing =
                (view.overdraft(limit)).is_some_and(|(start, _)| booking.present < start);
            if !view.is_current() {
                continue;
            }
            booking.weight = room.min(weight);
            if is_owing {
                let is_added = view.replace(view.head.plus(weight, 0, view.slope));
                weight = if is_added { 0 } else { weight };
            } else if booking.weight > 0 || !view.can_take(&booking) {
                let is_booked = view.book(&booking).is_some();
                weight = weight.wrapping_sub(if is_booked { booking.weight } else { 0 });
            } else if view.overdraw(weight, &booking) {
                return;
            }
        }
    }
}
