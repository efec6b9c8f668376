//! Rate limits under more demand than they admit.
//!
//! Each window is then filled in its first bucket, so the total is known. One call admitted over
//! the limit raises it, and one unit of quota lost lowers it.

use leapstat::{
    Call, Check, Duration, Instant, Rate, RateLimit, Window,
    limit::{MonthlyLimit, Outcome},
    time::Frequency,
};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

const LIMIT: u32 = 4;
const WINDOWS: u32 = 1_000;

pub static PLAIN: Scenario = Scenario {
    name: "a rate over a window admits exactly its limit through 2,000 buckets",
    // Slow enough for the slowest chip to fill a window within one bucket, twice over.
    frequency: Frequency::hz(65_536),
    end: END,
    step: |context, now| PLAIN_DEMAND.press(context, Call::at(now)),
    verify: || PLAIN_DEMAND.verify(),
};

pub static BORROWING: Scenario = Scenario {
    name: "so does one that is borrowed from",
    step: |context, now| {
        // Borrowers turn up late in a window, so that they race with the start of the next.
        let call = Call::at(now);
        let is_urgent = now.as_millis() % 1_000 >= 800;
        BORROWING_DEMAND.press(context, if is_urgent { call.prioritized() } else { call });
    },
    verify: || {
        BORROWING_DEMAND.verify();
        assert!(BORROWING_DEMAND.borrowed.shared_total() > WINDOWS / 2);
    },
    ..PLAIN
};

pub static MONTHLY: Scenario = Scenario {
    name: "and a monthly limit, through 1,000 months",
    step: |context, now| {
        const SECONDS_IN_MEAN_MONTH: u64 = 2_629_746;
        let date = Instant::from_micros(now.as_micros() * SECONDS_IN_MEAN_MONTH);
        MONTHLY_DEMAND.press(context, Call::at(date));
    },
    verify: || MONTHLY_DEMAND.verify(),
    ..PLAIN
};

/// The end of the last window's first bucket, before anyone can borrow from another.
const END: Instant = Instant::from_millis(WINDOWS as u64 * 1_000 - 500);

const RATE: Rate = Rate::over(LIMIT, Window::new(Duration::SECOND, 2));

static PLAIN_DEMAND: Demand<RateLimit> = Demand::on(RateLimit::new(RATE));
static BORROWING_DEMAND: Demand<RateLimit> = Demand::on(RateLimit::new(RATE));
static MONTHLY_DEMAND: Demand<MonthlyLimit> = Demand::on(MonthlyLimit::new(LIMIT));

struct Demand<C> {
    limit: C,
    taken: Tally,
    kept: Tally,
    borrowed: Tally,
}

impl<C: Check> Demand<C> {
    const fn on(limit: C) -> Self {
        Self {
            limit,
            taken: Tally::new(),
            kept: Tally::new(),
            borrowed: Tally::new(),
        }
    }

    fn press(&self, context: Context, call: Call) {
        let Ok((hold, wait)) = self.limit.acquire(&call) else {
            return;
        };
        if self.taken.add(context, 1) % 7 == 1 {
            self.limit.release(hold, &call, Outcome::Cancelled);
        } else {
            self.kept.add(context, 1);
            self.borrowed.add(context, wait.is_borrowed().into());
        }
    }

    fn verify(&self) {
        assert_eq!(self.kept.shared_total(), LIMIT * WINDOWS);
    }
}
