//! A running call, whatever has admitted it.

use core::mem::MaybeUninit;

use leapstat::{
    Instant,
    limit::{Exit, Outcome},
};

use crate::{
    status::*,
    storage::{holding, leapstat_word},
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
    opaque: [leapstat_word; 5],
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
                held: Payload::uninit(),
            });
            Ok(&mut *running)
        }
    }

    pub(crate) fn start<H: Held>(&mut self, arrival: Instant, held: H) -> Result {
        unsafe fn end<H: Held>(held: *mut Payload, arrival: Instant, outcome: Outcome) {
            // SAFETY: `start` wrote an `H`, and `leapstat_exit` calls this once.
            unsafe { holding::<H, _>(held).read() }.end(arrival, outcome);
        }
        // SAFETY: it fits.
        unsafe { holding::<H, _>(&raw mut self.held).write(held) };
        self.end = Some(end::<H>);
        self.arrival = arrival;
        Ok(())
    }
}

/// Ends a call with an outcome: `LEAPSTAT_SUCCESS`, `LEAPSTAT_FAILURE` or `LEAPSTAT_ABANDONED`. A
/// concurrency limit heeds neither that nor the time.
///
/// An entry that was refused, has exited or is zeros is left alone, as `LEAPSTAT_NOT_ENTERED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_exit(
    entry: *mut leapstat_entry,
    outcome: u32,
    now_us: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let running = non_null(unsafe { holding::<Running, _>(entry).as_mut() })?;
        let (arrival, now) = (running.arrival, Instant::from_micros(now_us));
        let outcome = match outcome {
            LEAPSTAT_SUCCESS => Outcome::Finished(Exit::success(arrival, now)),
            LEAPSTAT_FAILURE => Outcome::Finished(Exit::failure(arrival, now)),
            LEAPSTAT_ABANDONED => Outcome::Abandoned(Some(Exit::unjudged(arrival, now))),
            _ => return Err(LEAPSTAT_BAD_SETTING),
        };
        let end = running.end.take().ok_or(LEAPSTAT_NOT_ENTERED)?;
        // SAFETY: `start` wrote the two together, and `end` has been taken.
        unsafe { end(&raw mut running.held, arrival, outcome) };
        Ok(())
    })
}
