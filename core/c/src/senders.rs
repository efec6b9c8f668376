//! A token bucket for each sender.

use core::{ffi::c_void, mem::MaybeUninit, ptr};

use leapstat::{
    Instant,
    tick::{SenderLimit, Senders},
};

use crate::{
    pace::{leapstat_counter, leapstat_pace},
    saved::{restore, save},
    status::*,
    storage::{holding, is_zeros, leapstat_word, words_at},
    timeline::Timeline,
};

/// The most bytes in a sender's name: enough for an IPv6 address.
pub const LEAPSTAT_MAX_SENDER: usize = 16;

/// How many of a `leapstat_senders`' words are not slots.
pub const LEAPSTAT_TALKER_WORDS: usize = 3;

type Name = [u8; LEAPSTAT_MAX_SENDER];
/// A table without slots of its own, which leaves only the top talker.
type Talker = Senders<Name, 0>;

const _: () = assert!(is_zeros(Talker::new()));

/// A token bucket for each sender, in `LEAPSTAT_SENDERS_WORDS(slots)` words that start as zeros. It
/// can be `const`, and so stay in flash.
///
/// A sender needs a slot only until its bucket is full again, and gets `LEAPSTAT_TABLE_FULL` if it
/// finds none. Have three times as many as are in use at once.
#[repr(C)]
pub struct leapstat_senders {
    pace: leapstat_pace,
    counter: leapstat_counter,
    words: *mut leapstat_word,
    word_count: usize,
}

impl leapstat_senders {
    #[inline(always)]
    unsafe fn get(&self) -> Result<SenderLimit<'_, Name, impl Fn() -> u64>> {
        let (pace, counter) = (self.pace.get()?, non_null(self.counter)?);
        let first = self.words.cast::<[leapstat_word; LEAPSTAT_TALKER_WORDS]>();
        require(self.word_count > LEAPSTAT_TALKER_WORDS)?;
        // SAFETY: the header's contract, and there are that many words. Any bits are a talker.
        let (talker, slots) = unsafe {
            (
                non_null(holding::<Talker, _>(first).as_ref())?,
                words_at(first.add(1).cast(), self.word_count - LEAPSTAT_TALKER_WORDS)?,
            )
        };
        Ok(SenderLimit::new(pace, move || counter(), talker).with_slots(slots))
    }
}

fn check_name(sender: *const c_void, size: usize) -> Result {
    non_null((!sender.is_null()).then_some(()))?;
    require((1..=LEAPSTAT_MAX_SENDER).contains(&size))
}

/// Takes `weight` tokens from the bucket of `sender`: an integer or other bytes, of 1 to
/// `LEAPSTAT_MAX_SENDER` bytes. Zeros at its end do not tell it from a shorter one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_senders_take(
    senders: Option<&leapstat_senders>,
    sender: *const c_void,
    size: usize,
    weight: u32,
    retry_ticks: Option<&mut MaybeUninit<u32>>,
) -> leapstat_status {
    run(|| {
        check_name(sender, size)?;
        let mut name = Name::default();
        // SAFETY: the header's contract, and `size` bytes fit in a name.
        let limit = unsafe {
            ptr::copy_nonoverlapping(sender.cast(), name.as_mut_ptr(), size);
            non_null(senders)?.get()?
        };
        let answer = limit.try_acquire(name, weight);
        answer.map_err(|refusal| refuse_in_ticks(refusal, retry_ticks))
    })
}

/// Writes the first `size` bytes of the sender that has gone over its limit the most of late.
///
/// It returns `LEAPSTAT_NONE` if none ever has, and while a new name is being written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_senders_top_talker(
    senders: Option<&leapstat_senders>,
    sender: *mut c_void,
    size: usize,
) -> leapstat_status {
    run(|| {
        check_name(sender, size)?;
        // SAFETY: the header's contract, and a name has `size` bytes.
        unsafe {
            let name = non_null(senders)?
                .get()?
                .top_talker()
                .ok_or(LEAPSTAT_NONE)?;
            ptr::copy_nonoverlapping(name.as_ptr(), sender.cast(), size);
        }
        Ok(())
    })
}

/// Writes how many calls have been refused as `LEAPSTAT_TABLE_FULL`. The count wraps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_senders_table_full_count(
    senders: Option<&leapstat_senders>,
    count: Option<&mut MaybeUninit<u32>>,
) -> leapstat_status {
    run(|| {
        // SAFETY: the header's contract.
        let limit = unsafe { non_null(senders)?.get() }?;
        non_null(count)?.write(limit.table_full_count());
        Ok(())
    })
}

/// As `leapstat_rate_save`. It needs at most 24 bytes, and 10 for each slot in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_senders_save(
    senders: Option<&leapstat_senders>,
    bytes: *mut c_void,
    size: usize,
    length: Option<&mut MaybeUninit<usize>>,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        save(
            &non_null(senders)?.get()?,
            Instant::ZERO,
            (bytes, size),
            length,
        )
    })
}

/// As `leapstat_rate_restore`. Tokens come back for `downtime_us` only, whatever the counter says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn leapstat_senders_restore(
    senders: Option<&leapstat_senders>,
    bytes: *const c_void,
    size: usize,
    downtime_us: u64,
) -> leapstat_status {
    // SAFETY: the header's contract.
    run(|| unsafe {
        let limit = non_null(senders)?.get()?;
        restore(&limit, &Timeline::new(), 0, (bytes, size), downtime_us)
    })
}
