//! A running call, whatever has admitted it.

use core::mem::MaybeUninit;

use leapstat::{
    Duration, Instant,
    limit::{Exit, Outcome},
};

use crate::{
    status::*,
    storage::{holding, leapstat_word},
    timeline::check_follows,
};

/// An outcome: the work succeeded.
pub const LEAPSTAT_SUCCESS: u32 = 0;
/// An outcome: the work failed.
pub const LEAPSTAT_FAILURE: u32 = 1;
/// An outcome: the work was given up without a result.
pub const LEAPSTAT_ABANDONED: u32 = 2;

/// A running call, from an `_enter` function to `leapstat_exit`. It may be moved, and one thread
/// uses it at a time. What it has entered must stay where it is.
#[repr(C)]
pub struct leapstat_entry {
    opaque: [leapstat_word; 6],
}

/// What a running call holds.
pub(crate) trait Held {
    fn end(self, arrival: Instant, outcome: Outcome);
}

/// What an entry holds. Zeros are no call.
#[repr(C)]
pub(crate) struct Running {
    /// A pointer rather than an enum, so that an image has the code only of what it enters.
    end: Option<unsafe fn(*mut Payload, Instant, Outcome)>,
    arrival: Instant,
    /// How far the time of what it has entered is ahead of the caller's clock.
    lead: Duration,
    held: Payload,
}

type Payload = MaybeUninit<[leapstat_word; 3]>;

impl Running {
    /// Makes `entry` hold no call, so that it is safe to exit whatever goes wrong next.
    pub(crate) fn clear(entry: Out<'_, leapstat_entry>) -> Result<&mut Self> {
        let running = holding::<Self, _>(non_null(entry)?);
        // SAFETY: it fits, and is written before it is borrowed.
        unsafe {
            running.write(Self {
                end: None,
                arrival: Instant::ZERO,
                lead: Duration::ZERO,
                held: Payload::uninit(),
            });
            Ok(&mut *running)
        }
    }

    /// Starts a call that came at `now_us` on the caller's clock, and was counted at `arrival`.
    pub(crate) fn start<H: Held>(&mut self, now_us: u64, arrival: Instant, held: H) -> Result {
        unsafe fn end<H: Held>(held: *mut Payload, arrival: Instant, outcome: Outcome) {
            // SAFETY: `start` wrote an `H`, and `leapstat_exit` calls this once.
            unsafe { holding::<H, _>(held).read() }.end(arrival, outcome);
        }
        // SAFETY: it fits.
        unsafe { holding::<H, _>(&raw mut self.held).write(held) };
        self.end = Some(end::<H>);
        self.arrival = arrival;
        self.lead = arrival - Instant::from_micros(now_us);
        Ok(())
    }
}

/// Ends a call with an outcome: `LEAPSTAT_SUCCESS`, `LEAPSTAT_FAILURE` or `LEAPSTAT_ABANDONED`. A
/// concurrency limit heeds neither that nor the time.
///
/// An entry that was refused, has exited or is zeros is left alone, as `LEAPSTAT_NOT_ENTERED`.
/// With `LEAPSTAT_CLOCK_WENT_BACK`, the call has still ended, and counts as having taken no time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_exit(
    entry: *mut leapstat_entry,
    outcome: u32,
    now_us: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let running = non_null(unsafe { holding::<Running, _>(entry).as_mut() })?;
        let (arrival, now) = (running.arrival, Instant::from_micros(now_us) + running.lead);
        let timing = check_follows(now, arrival);
        let now = now.max(arrival);
        let outcome = match outcome {
            LEAPSTAT_SUCCESS => Outcome::Finished(Exit::success(arrival, now)),
            LEAPSTAT_FAILURE => Outcome::Finished(Exit::failure(arrival, now)),
            LEAPSTAT_ABANDONED => Outcome::Abandoned(Some(Exit::unjudged(arrival, now))),
            _ => return Err(LEAPSTAT_BAD_SETTING),
        };
        let end = running.end.take().ok_or(LEAPSTAT_NOT_ENTERED)?;
        // SAFETY: `start` wrote the two together, and `end` has been taken.
        unsafe { end(&raw mut running.held, arrival, outcome) };
        timing
    })
}
