use leapstat::{
    LeapArray, ManualClock, Node, Percentiles, Persist, Samples, Slot,
    limit::*,
    persist::{Reader, SaveError, Writer},
    tick::{SenderLimit, TickBucket},
    time::{Clock, ResumableClock},
};
use proof::{apart, unknown};

use crate::{call_each, now, span};

static CLOCK: ResumableClock<ManualClock> = ResumableClock::new(ManualClock::new());

type Everything<'a> = (
    (RateLimit, ConcurrencyLimit, Pacer, MonthlyLimit),
    (WarmUp, WarmUp<Pacer>, Slot<Breaker, Node, ()>),
    ([LeapArray<(), 2>; 2], Samples, Percentiles),
    (TickBucket<'a>, SenderLimit<'a, u32>, AdaptiveLimit),
);

#[inline(never)]
pub fn call_all() {
    call_each!(&CLOCK; now());
    call_each!(unknown::<SaveError>(); needed());
    call_each!(
        unknown::<&Everything<'_>>();
        reset(), save(&CLOCK, unknown()), restore(unknown(), &CLOCK, span()),
    );

    apart(|| Writer::bare(unknown(), now(), |writer| writer.put(unknown())));
    apart(|| Reader::bare(unknown(), unknown(), now()));
    call_each!(&mut unknown::<Reader>(); saved_at(), get(), get_bytes(0));
}
