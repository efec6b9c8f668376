//! What one instance has admitted, by its own clock, so that a fallback starts with a true count.

use leapstat::{
    Call, Instant, Rate, Refusal,
    limit::{
        MonthHold, Notice, Outcome, RateHold,
        detached::{Detached, Meter, PerMonth, Word},
    },
};

use crate::rules::FleetRate;

pub(super) struct OwnWindow {
    /// Its numbers are not used.
    shape: FleetRate,
    words: Box<[Word]>,
}

pub(super) enum WindowHold {
    Sliding(RateHold),
    Month(MonthHold),
}

/// It counts in the same buckets as the server.
fn meter(shape: FleetRate, limit: u32) -> Meter {
    let (is_strict, rate) = (
        shape.rate().is_strict(),
        Rate::over(limit, shape.rate().window()),
    );
    Meter::new(&if is_strict { rate.strict() } else { rate })
}

/// Evaluates `$body` with the core's settings for `$shape` and `$limit`.
macro_rules! under {
    ($shape:expr, $limit:expr, $settings:ident => $body:expr) => {
        if $shape.is_monthly() {
            let $settings = PerMonth($limit);
            $body
        } else {
            let $settings = meter($shape, $limit);
            $body
        }
    };
}

impl OwnWindow {
    pub(super) fn new(shape: FleetRate) -> Self {
        let count = under!(shape, 0, settings => settings.words());
        let words: Box<[_]> = (0..count).map(|_| Word::new(0)).collect();
        Self { shape, words }
    }

    pub(super) fn peek(&self, limit: u32, call: &Call) -> Result<(), Refusal> {
        under!(self.shape, limit, settings => settings.peek(&self.words, call))
    }

    pub(super) fn acquire(&self, limit: u32, call: &Call) -> Result<WindowHold, Refusal> {
        Ok(if self.shape.is_monthly() {
            WindowHold::Month(PerMonth(limit).acquire(&self.words, call)?.0)
        } else {
            let rate = meter(self.shape, limit);
            WindowHold::Sliding(rate.acquire(&self.words, call)?.0)
        })
    }

    pub(super) fn notify(&self, hold: &mut WindowHold, call: &Call, notice: Notice) {
        match hold {
            WindowHold::Sliding(hold) => {
                meter(self.shape, 0).notify(&self.words, hold, call, notice);
            }
            WindowHold::Month(hold) => PerMonth(0).notify(&self.words, hold, call, notice),
        }
    }

    pub(super) fn release(&self, hold: WindowHold, call: &Call, outcome: Outcome) {
        match hold {
            WindowHold::Sliding(hold) => {
                meter(self.shape, 0).release(&self.words, hold, call, outcome);
            }
            WindowHold::Month(hold) => PerMonth(0).release(&self.words, hold, call, outcome),
        }
    }

    pub(super) fn admitted(&self, now: Instant) -> u32 {
        u32::MAX - under!(self.shape, u32::MAX, settings => settings.available(&self.words, now))
    }

    pub(super) fn refill(&self, now: Instant) {
        under!(self.shape, 0, settings => settings.refill(&self.words, now));
    }
}
