//! A cap on calls in flight.

use core::mem::MaybeUninit;

use leapstat::{
    Call, Check, ConcurrencyLimit, Instant, Limit,
    limit::{ConcurrencyHold, Outcome},
};

use crate::{
    entry::{Held, Running, leapstat_entry},
    status::*,
    storage::{holding, is_zeros},
};

/// Admits a call while fewer than `places` are running. Make it by `LEAPSTAT_CONCURRENCY`.
#[repr(C)]
pub struct leapstat_concurrency {
    places: u32,
    opaque: [u32; 2],
}

const _: () = assert!(is_zeros(ConcurrencyLimit::new(0)));

impl Held for (&ConcurrencyLimit, ConcurrencyHold) {
    fn end(self, arrival: Instant, outcome: Outcome) {
        self.0.release(self.1, &Call::at(arrival), outcome);
    }
}

/// Takes a place, until `entry` exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_concurrency_enter(
    concurrency: *mut leapstat_concurrency,
    entry: Option<&mut MaybeUninit<leapstat_entry>>,
) -> leapstat_status {
    run(|| {
        let running = Running::clear(entry)?;
        non_null((!concurrency.is_null()).then_some(()))?;
        // SAFETY: the header's contract. Any bits are a limit.
        let (places, count) = unsafe {
            let count = holding::<ConcurrencyLimit, _>(&raw mut (*concurrency).opaque);
            ((*concurrency).places, &*count)
        };
        let answer = count.with_limit(places).acquire(&Call::at(Instant::ZERO));
        let (hold, _) = answer.map_err(|refusal| refuse(refusal, None))?;
        running.start(0, Instant::ZERO, (count, hold))
    })
}
