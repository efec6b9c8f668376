//! Arm's names for `memcpy` and its kin, which Rust's code calls and not every C library has.
//!
//! They are private to this object, and forward to the standard functions of the program.

core::arch::global_asm!(
    ".irp alignment,,4,8",
    r".set __aeabi_memcpy\alignment, memcpy",
    r".set __aeabi_memmove\alignment, memmove",
    r".set __aeabi_memclr\alignment, leapstat_clear",
    r".set __aeabi_memset\alignment, leapstat_fill",
    ".endr",
    ".pushsection .text.leapstat_fill, \"ax\"",
    ".balign 4",
    // (address, size)
    ".type leapstat_clear, %function",
    "leapstat_clear:",
    "movs r2, #0",
    // (address, size, byte), where `memset` takes the byte before the size.
    ".type leapstat_fill, %function",
    "leapstat_fill:",
    "push {{r1, lr}}",
    "movs r1, r2",
    "ldr r2, [sp]",
    "bl memset",
    "pop {{r1, pc}}",
    ".popsection",
);
