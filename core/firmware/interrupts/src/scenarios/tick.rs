//! The limits on wrapping ticks, on a counter that the interrupt moves on.
//!
//! One tick fills every bucket, and the interrupt empties them before each tick. So the total is
//! known: one call admitted over the limit raises it, and one token lost lowers it.

use leapstat::{
    Instant, Pace,
    tick::{BucketState, SenderLimit, Senders, TickBucket, TickPace},
    time::Frequency,
};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

const BURST: u32 = 2;
const PACE: TickPace = TickPace::ignoring_wraps(Pace::per_second(BURST).with_burst(BURST), 1, 16);

pub static BUCKET: Scenario = Scenario {
    name: "a small bucket admits exactly its tokens",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(300),
    step: |context, _| BUCKET_DEMAND.press(context, 1, take_from_bucket),
    verify: || BUCKET_DEMAND.verify(1, take_from_bucket),
};

pub static SENDERS: Scenario = Scenario {
    name: "so does each sender, while senders evict one another",
    end: Instant::from_secs(1_500),
    step: |context, _| SENDER_DEMAND.press(context, 2, take_from_sender),
    verify: || SENDER_DEMAND.verify(2, take_from_sender),
    ..BUCKET
};

pub static FULL_TABLE: Scenario = Scenario {
    name: "each refusal for a full table is counted",
    step: |context, _| {
        // The first sender keeps the only slot, as this limit's time stands still.
        let _ = CROWDED.try_acquire(0, 1);
        let refusal = CROWDED.try_acquire(1, 1).unwrap_err();
        TURNED_AWAY.add(context, refusal.is_table_full().into());
    },
    verify: || assert_eq!(CROWDED.table_full_count(), TURNED_AWAY.shared_total()),
    ..BUCKET
};

static ONE_SLOT: Senders<u32, 1> = Senders::new();
static CROWDED: SenderLimit<u32> = SenderLimit::new(PACE, || 0, &ONE_SLOT);
static TURNED_AWAY: Tally = Tally::new();

static BUCKET_DEMAND: Demand = Demand::new();
static SENDER_DEMAND: Demand = Demand::new();

fn take_from_bucket(_: u32) -> bool {
    static STATE: BucketState = BucketState::new();
    let bucket = TickBucket::new(PACE, || BUCKET_DEMAND.now().into(), &STATE);
    bucket.try_acquire(1).is_ok()
}

fn take_from_sender(sender: u32) -> bool {
    // Main can be stopped with a claim, so there is a slot to spare.
    static TABLE: Senders<u32, 3> = Senders::new();
    let limit = SenderLimit::new(PACE, || SENDER_DEMAND.now().into(), &TABLE);
    limit.try_acquire(sender, 1).is_ok()
}

struct Demand {
    ticks: Tally,
    admitted: Tally,
}

impl Demand {
    const fn new() -> Self {
        Self {
            ticks: Tally::new(),
            admitted: Tally::new(),
        }
    }

    fn now(&self) -> u32 {
        self.ticks.of(Context::Interrupt)
    }

    fn press(&self, context: Context, senders: u32, take: fn(u32) -> bool) {
        if context == Context::Main {
            let sender = self.ticks.add(context, 1) % senders;
            self.admitted.add(context, take(sender).into());
        } else {
            self.drain(senders, take);
            self.ticks.add(context, 1);
        }
    }

    fn drain(&self, senders: u32, take: fn(u32) -> bool) {
        // In turns, so that each comes to the slot that another has had.
        for sender in (0..senders).map(|index| (index + self.now()) % senders) {
            while take(sender) {
                self.admitted.add(Context::Interrupt, 1);
            }
        }
    }

    fn verify(&self, senders: u32, take: fn(u32) -> bool) {
        self.drain(senders, take);
        let tokens = senders * BURST * (self.now() + 1);
        assert_eq!(self.admitted.shared_total(), tokens);
    }
}
