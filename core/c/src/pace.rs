//! The settings of the limits that run on a counter's ticks.

use core::mem::MaybeUninit;

use leapstat::{Duration, Pace, tick::TickPace};

use crate::status::*;

/// A rate and a burst in a counter's own ticks, from `LEAPSTAT_PACE` or `leapstat_pace_init`. Its
/// fields are private.
#[repr(C)]
pub struct leapstat_pace {
    cost: u32,
    burst: u32,
    shift: u32,
    hz: u32,
}

/// Returns the ticks so far, as `leapstat_clock_ticks` does. It is called from every context that
/// uses its limit.
pub type leapstat_counter = Option<extern "C" fn() -> u64>;

impl leapstat_pace {
    #[inline(always)]
    pub(crate) fn get(&self) -> Result<TickPace> {
        match self.cost {
            0 => Err(LEAPSTAT_NOT_INITIALISED),
            cost => Ok(TickPace::from_parts([
                cost, self.burst, self.shift, self.hz,
            ])),
        }
    }

    fn init(
        pace: Out<'_, Self>,
        [limit, period_ms, burst]: [u32; 3],
        in_ticks: impl FnOnce(Pace) -> Option<TickPace>,
    ) -> leapstat_status {
        run(|| {
            require(limit > 0 && period_ms > 0 && burst > 0)?;
            let period = Duration::from_millis(period_ms.into());
            let ticks = in_ticks(Pace::new(limit, period).with_burst(burst));
            let [cost, burst, shift, hz] = ticks.ok_or(LEAPSTAT_BAD_SETTING)?.to_parts();
            non_null(pace)?.write(Self {
                cost,
                burst,
                shift,
                hz,
            });
            Ok(())
        })
    }
}

/// `limit` tokens each `period_ms`, of which a bucket holds `burst`, on a counter that ticks `hz`
/// times a second and never wraps.
///
/// None may be zero. The bucket must fill within 2^31 ticks, or within 2^22 if `hz` is over 50,000,
/// and sooner if a token's time needs fractions of a tick.
/// For a slower pace than that, shift the count right to make a slower counter.
#[unsafe(no_mangle)]
pub extern "C" fn leapstat_pace_init(
    pace: Option<&mut MaybeUninit<leapstat_pace>>,
    limit: u32,
    period_ms: u32,
    burst: u32,
    hz: u32,
) -> leapstat_status {
    leapstat_pace::init(pace, [limit, period_ms, burst], |pace| {
        TickPace::try_new(pace, hz).ok()
    })
}

/// The same, on a counter that wraps at `bits` bits and is read without being extended. The bucket
/// must fill within half a wrap.
///
/// Whole wraps between two calls go unseen, so a caller that sleeps for a multiple of the wrap finds
/// the bucket as empty as it left it.
#[unsafe(no_mangle)]
pub extern "C" fn leapstat_pace_init_ignoring_wraps(
    pace: Option<&mut MaybeUninit<leapstat_pace>>,
    limit: u32,
    period_ms: u32,
    burst: u32,
    hz: u32,
    bits: u32,
) -> leapstat_status {
    leapstat_pace::init(pace, [limit, period_ms, burst], |pace| {
        TickPace::try_ignoring_wraps(pace, hz, bits).ok()
    })
}
