//! The critical section, which the C program supplies on a target without 64-bit atomics.

unsafe extern "C" {
    /// You define this on a target without 64-bit atomics. It keeps out every other caller of the
    /// library, is a memory barrier, and returns what is needed to undo it, such as PRIMASK.
    fn leapstat_critical_enter() -> u32;

    /// You define this too. It undoes the `leapstat_critical_enter` that returned `saved`.
    fn leapstat_critical_exit(saved: u32);
}

// `critical-section` calls these two names, with the same one word in the same register. Its
// `set_impl!` would export them, and they would clash with any other Rust code's in the program.
core::arch::global_asm!(
    ".set _critical_section_1_0_acquire, {enter}",
    ".set _critical_section_1_0_release, {exit}",
    enter = sym leapstat_critical_enter,
    exit = sym leapstat_critical_exit,
);

const _: () = assert!(size_of::<critical_section::RawRestoreState>() == size_of::<u32>());
