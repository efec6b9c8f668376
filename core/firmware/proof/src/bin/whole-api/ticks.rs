use leapstat::{Pace, limit::detached::Word, tick::*};
use proof::{any, apart, unknown};

use crate::call_each;

const PACE: TickPace = TickPace::new(Pace::per_second(1), 1_000);
const NARROW_PACE: TickPace = TickPace::ignoring_wraps(Pace::per_second(1), 1_000, 16);

static STATE: BucketState = BucketState::new();
static BUCKET: TickBucket = TickBucket::new(PACE, || any(0), &STATE);
static NUMBERS: Senders<u32, 16> = Senders::new();
static BY_NUMBER: SenderLimit<u32> = SenderLimit::new(NARROW_PACE, || any(0), &NUMBERS);
static ADDRESSES: Senders<[u8; 6], 0> = Senders::new();
static SLOTS: [Word; 16] = [const { Word::new(0) }; 16];

pub fn call_all() {
    apart(|| TickPace::try_new(any(Pace::per_second(0)), any(0)));
    apart(|| TickPace::try_ignoring_wraps(any(Pace::per_second(0)), any(0), any(0)));
    apart(|| TickPace::from_parts(any(any(PACE).to_parts())));
    call_each!(&BUCKET; try_acquire(0), try_acquire_counting(0));
    call_each!(unknown::<TickRefusal>(); retry_after(), is_table_full());

    call_each!(&BY_NUMBER; try_acquire(0, 0), top_talker(), in_use(), table_full_count());
    let by_address = SenderLimit::new(any(PACE), || any(0), &ADDRESSES).with_slots(any(&SLOTS));
    call_each!(&by_address; try_acquire([0; 6], 0), top_talker());
}
