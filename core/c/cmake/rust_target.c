// Only preprocessed, by rust_target.cmake, which joins the marked parts into Rust's name for a target.

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#if defined(__ARM_ARCH_8M_BASE__)
<<thumbv8m.base>>
#elif __ARM_ARCH >= 8
<<thumbv8m.main>>
#elif defined(__ARM_ARCH_7EM__)
<<thumbv7em>>
#elif __ARM_ARCH == 7
<<thumbv7m>>
#else
<<thumbv6m>>
#endif
#ifdef __ARM_PCS_VFP
<<-none-eabihf>>
#else
<<-none-eabi>>
#endif

#elif defined(__riscv) && __riscv_xlen == 32 && defined(__riscv_compressed) && defined(__riscv_mul) && \
    !defined(__riscv_32e) && !defined(__linux__)
#if defined(__riscv_float_abi_single) && defined(__riscv_atomic)
<<riscv32imafc-unknown-none-elf>>
#elif defined(__riscv_float_abi_soft) && defined(__riscv_atomic)
<<riscv32imac-unknown-none-elf>>
#elif defined(__riscv_float_abi_soft)
<<riscv32imc-unknown-none-elf>>
#endif
#endif
