use core::num::NonZeroU64;

use leapstat::{
    Persist, Window,
    leap::detached::{DetachedArray, EventCell, Hint},
    time::{extension::*, *},
};
use proof::{any, apart, keep};

use crate::{call_each, now, span};

static MANUAL: ManualClock = ManualClock::new();
static WIDE: TickClock = TickClock::new(Frequency::hz(32_768), || any(0));
static NARROW: TickClock<WrappingCounter<24>> = TickClock::new(
    Frequency::hz(32_768),
    WrappingCounter::new(board::ticks, || any(false)),
);
static EXTENSION: Extension = Extension::new();

struct AnyRegisters;

impl Registers for AnyRegisters {
    fn highest(&self) -> u32 {
        any(0)
    }

    fn count(&self) -> u32 {
        any(0)
    }

    fn has_overflowed(&self) -> bool {
        any(false)
    }
}

pub fn call_all() {
    keep([
        Duration::from_micros(any(0)),
        Duration::from_millis(any(0)),
        Duration::from_secs(any(0)),
    ]);
    keep([
        Instant::from_micros(any(0)),
        Instant::from_millis(any(0)),
        Instant::from_secs(any(0)),
    ]);
    call_each!(span(); as_micros(), as_millis(), as_secs());
    call_each!(now(); as_micros(), as_millis(), as_secs());
    keep((
        span() + span(),
        now() + span(),
        now() - span(),
        now() - now(),
    ));
    keep(Duration::from(any(core::time::Duration::from(span()))));
    keep(Duration::from(any(
        fugit::Duration::<u32, 1, 32_768>::from(span()),
    )));
    keep(Instant::from(any(
        fugit::MonotonicInstant::<u64, 1, 32_768>::from_ticks(0),
    )));

    call_each!(Frequency::from(any(NonZeroU64::MIN)); duration_of(0), ticks_in(span()));
    call_each!(&WrappingCounter::<16, _>::polled(board::ticks); ticks());
    call_each!(&MANUAL; now(), set(now()), advance(span()));
    call_each!(&WIDE; now());
    call_each!(&NARROW; now(), poll_interval());
    call_each!(NARROW.counter(); ticks(), on_overflow(|| keep(())), slept(0, 0));
    call_each!(&EXTENSION; ticks(&AnyRegisters), on_overflow(&AnyRegisters, || ()), slept(&AnyRegisters, 0, 0));

    let (hints, cells): (&[Hint], &[EventCell]) = (any(&[]), any(&[]));
    let array = DetachedArray::new(
        any(const { Window::new(Duration::SECOND, 2) }),
        hints,
        cells,
    );
    call_each!(array; add(0, 0, now()));
    apart(|| {
        array
            .history(any(0), now())
            .map(|counts| counts.for_each(keep))
    });
    apart(|| array.reset());
}
