use leapstat::{
    LeapArray, ManualClock, Node, Percentiles, Persist, Samples, Slot,
    limit::*,
    persist::{Reader, SaveError, Writer},
    tick::{SenderLimit, TickBucket},
    time::{Clock, ResumableClock},
};
use proof::{apart, unknown};

use crate::{call_each, limits::BREAKER, span};

static CLOCK: ResumableClock<ManualClock> = ResumableClock::new(ManualClock::new());

type Everything<'a> = (
    (RateLimit, ConcurrencyLimit, Pacer, MonthlyLimit),
    (WarmUp, WarmUp<Pacer>, Slot<Breaker, Node, ()>),
    ([LeapArray<(), 2>; 2], Samples, Percentiles),
    (TickBucket<'a>, SenderLimit<'a, u32>, AdaptiveLimit),
);

pub fn call_all() {
    call_each!(&CLOCK; now());
    call_each!(unknown::<SaveError>(); needed());
    call_each!(
        unknown::<&Everything<'_>>();
        reset(), save(&CLOCK, unknown()), restore(unknown(), &CLOCK, span()),
    );

    apart(|| Writer::for_engine(unknown(), &CLOCK, |writer| writer.put(unknown())));
    call_each!(unknown::<&mut Writer<'_>>(); now(), put_bytes(unknown()), put_part(unknown::<fn(&mut Writer<'_>)>()));
    apart(|| Reader::for_engine(unknown()));
    call_each!(&mut unknown::<Reader>(); rest(), over(unknown()), saved_at(), get(), get_bytes(), get_part());
    call_each!(&BREAKER; save_without_counts(unknown()), restore_without_counts(unknown()));
}
