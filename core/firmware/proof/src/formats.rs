//! Compiles only if each data and error type has `defmt::Format`.
//!
//! CI checks that every public type is in one of the two lists.

#![expect(dead_code, reason = "the types are only checked")]

use leapstat::{
    leap::*,
    limit::{detached, *},
    percentile::*,
    persist::*,
    sample::*,
    slot::*,
    stats::*,
    table::*,
    tick::*,
    time::*,
};

macro_rules! data {
    ($($type:ty),+ $(,)?) => {
        const fn has_format<T: defmt::Format>() {}
        const _: () = { $(has_format::<$type>();)+ };
    };
}

data! {
    Duration, Frequency, Instant,
    Bucket<()>, Window, WindowError,
    Counts, Distribution, Metric, Second, Snapshot, Summary,
    Call, Exit, Notice, Outcome, Wait, Reason, Refusal, Retry,
    BreakerPolicy, BreakerState, Pace, Rate, Ratio, Threshold, Trigger,
    AdaptiveHold, BreakerHold, ConcurrencyHold, MonthHold, PacerHold, RateHold,
    Name, TableError, RestoreError, SaveError,
    TickPace, TickPaceError, TickRefusal,
    Blame, detached::Bounds, detached::PerMonth, detached::Places,
}

/// Clocks, shared state and guards, which are not data: what is logged is a reading of them.
type NotData<'a, G> = (
    (ManualClock, TickClock, WrappingCounter<16>),
    (LeapArray<(), 1>, Node, NodeView<'a>, SecondCursor),
    (Breaker, ConcurrencyLimit, Pacer, RateLimit, WarmUp),
    (
        AdaptiveLimit,
        MonthlyLimit,
        ResumableClock<()>,
        detached::Meter,
        detached::Warming<()>,
        detached::Watched<'a, ()>,
    ),
    (Inbound<()>, TrafficLimit<()>, WithLimit<'a, ()>),
    (Permit<'a, ()>, Admission<G>, Entry<G>, Waiting<G>),
    (
        extension::Extension,
        leapstat::leap::detached::DetachedArray<'a>,
    ),
    (BucketState, Senders<u8, 1>),
    (TickBucket<'a>, SenderLimit<'a, u8>),
    (Percentiles, Samples, Slot<(), (), ()>, Table<(), 1>),
);
