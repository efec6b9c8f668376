//! Counts of the program's own events over a sliding window.

use core::{ffi::c_void, iter, mem::MaybeUninit, ptr::NonNull, slice};

use leapstat::{
    Duration, Window,
    leap::detached::{DetachedArray, EventCell, Hint},
};

use crate::{
    saved::{restore, save},
    status::*,
    storage::{Opaque, holding, leapstat_word},
};

/// Counts your own events, which are numbered from zero, over a sliding window.
#[repr(C)]
pub struct leapstat_array {
    opaque: [leapstat_word; 6],
}

impl Opaque for leapstat_array {
    type Value = Layout;
}

/// Where an array's words are: one for each event's hint, and then two for each of its buckets.
pub(crate) struct Layout {
    window: Window,
    events: usize,
    words: NonNull<leapstat_word>,
}

impl Layout {
    /// What `LEAPSTAT_ARRAY_WORDS` works out.
    fn word_count(&self) -> Option<usize> {
        let for_each_event = self.window.buckets().checked_mul(2)?.checked_add(1)?;
        self.events.checked_mul(for_each_event)
    }

    fn view(&self) -> DetachedArray<'_> {
        const { assert!(size_of::<EventCell>() == size_of::<[leapstat_word; 2]>()) };
        let (words, events) = (self.words.as_ptr(), self.events);
        // SAFETY: `leapstat_array_init` has checked that there are that many words, and the header
        // asks that they last. Any bits are a hint or a cell.
        unsafe {
            let cells = holding::<EventCell, [leapstat_word; 2]>(words.add(events).cast());
            DetachedArray::new(
                self.window,
                slice::from_raw_parts(holding::<Hint, _>(words), events),
                slice::from_raw_parts(cells, events.wrapping_mul(self.window.buckets())),
            )
        }
    }
}

/// Makes an empty array of `events` different events, whose window is `window_ms` long and has
/// `buckets` buckets. Each bucket must be a whole number of microseconds, and at least 100.
///
/// It keeps its counts in `LEAPSTAT_ARRAY_WORDS(events, buckets)` words, which must last as long as
/// it does. `LEAPSTAT_WORDS` gives the last two arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_init(
    array: *mut leapstat_array,
    events: u32,
    buckets: u32,
    window_ms: u32,
    words: *mut leapstat_word,
    word_count: usize,
) -> leapstat_status {
    run(|| {
        non_null(NonNull::new(array))?;
        let window = Window::try_new(Duration::from_millis(window_ms.into()), buckets as usize);
        let layout = Layout {
            window: window.or(Err(LEAPSTAT_BAD_SETTING))?,
            events: events as usize,
            words: non_null(NonNull::new(words))?,
        };
        let needed = layout.word_count().ok_or(LEAPSTAT_BAD_SETTING)?;
        require((1..=word_count).contains(&needed))?;
        // SAFETY: the header's contract, and there are that many words.
        unsafe {
            words.write_bytes(0, needed);
            Opaque::init(array, layout)
        }
    })
}

/// Counts `amount` of `event` in the bucket of `now_us`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_add(
    array: *mut leapstat_array,
    event: u32,
    amount: u64,
    now_us: u64,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let (layout, now) = unsafe { Opaque::count_at(array, now_us) }?;
        let counted = layout.view().add(event as usize, amount, now);
        counted.ok_or(LEAPSTAT_BAD_SETTING)
    })
}

/// # Safety
///
/// As for [`Opaque::get`].
unsafe fn history<'a>(
    array: *mut leapstat_array,
    event: u32,
    now_us: u64,
) -> Result<impl Iterator<Item = u64> + 'a> {
    // SAFETY: the caller's promise.
    let (layout, now): (&'a Layout, _) = unsafe { Opaque::read_at(array, now_us) }?;
    let counts = layout.view().history(event as usize, now);
    counts.ok_or(LEAPSTAT_BAD_SETTING)
}

/// Writes the total of `event` in the window that ends at `now_us`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_sum(
    array: *mut leapstat_array,
    event: u32,
    now_us: u64,
    sum: Option<&mut MaybeUninit<u64>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let counts = unsafe { history(array, event, now_us) }?;
        non_null(sum)?.write(counts.fold(0, u64::saturating_add));
        Ok(())
    })
}

/// Writes the count of `event` in each of the last `buckets` buckets, starting with the one that
/// `now_us` is in. Those that are older than the window are zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_history(
    array: *mut leapstat_array,
    event: u32,
    now_us: u64,
    counts: *mut u64,
    buckets: usize,
) -> leapstat_status {
    run(|| {
        let counts = non_null(NonNull::new(counts))?;
        // SAFETY: the header's contract.
        let history = unsafe { history(array, event, now_us) }?;
        for (age, count) in (0..buckets).zip(history.chain(iter::repeat(0))) {
            // SAFETY: the header's contract: there is room for `buckets` counts.
            unsafe { counts.add(age).write(count) };
        }
        Ok(())
    })
}

/// As `leapstat_rate_save`. It needs more bytes for each count that is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_save(
    array: *mut leapstat_array,
    now_us: u64,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let (value, now) = Opaque::read_at(array, now_us)?;
        save(&value.view(), now, (bytes, size), length)
    })
}

/// As `leapstat_rate_restore`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_array_restore(
    array: *mut leapstat_array,
    now_us: u64,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let stored = Opaque::get(array)?;
        restore(
            &stored.value.view(),
            &stored.timeline,
            now_us,
            (bytes, size),
            downtime_us,
        )
    })
}
