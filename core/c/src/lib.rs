//! The C interface. `include/leapstat.h` is generated from it, comments included.
//!
//! It only checks and converts: every decision is the core's. The one safety contract of all its
//! functions is at the top of the header, whose text is in `cbindgen.toml`.

#![no_std]
#![expect(non_camel_case_types, reason = "the names are those of the header")]
#![expect(clippy::missing_safety_doc, reason = "the header states it once")]

#[cfg(all(target_arch = "arm", target_os = "none"))]
mod aeabi;
pub mod array;
pub mod breaker;
pub mod bucket;
pub mod clock;
pub mod concurrency;
#[cfg(not(target_has_atomic = "64"))]
mod critical;
pub mod entry;
pub mod node;
pub mod pace;
pub mod rate;
pub mod samples;
mod saved;
pub mod senders;
pub mod status;
pub mod storage;
mod timeline;

/// `.ci/c` checks that nothing can reach it.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
