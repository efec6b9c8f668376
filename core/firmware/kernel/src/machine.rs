//! The little of QEMU's PC that the kernel uses: start-up, the HPET, a console and a power switch.

use core::{
    arch::{asm, global_asm},
    fmt::{self, Write},
    num::NonZeroU64,
    panic::PanicInfo,
};

use leapstat::time::Frequency;

pub const CPUS: usize = 4;

global_asm!(include_str!("boot.s"), CPUS = const CPUS, cpu_main = sym crate::cpu_main, options(att_syntax));

const HPET_FEMTOSECONDS_PER_TICK: *const u32 = 0xFED0_0004_usize as _;
const HPET_ENABLE: *mut u32 = 0xFED0_0010_usize as _;
const HPET_COUNTER: *const u32 = 0xFED0_00F0_usize as _;

const CONSOLE_PORT: u16 = 0xE9;
const FAILURE_PORT: u16 = 0x501;
const POWER_PORT: u16 = 0x604;

/// Starts the HPET, if it is not running, and returns the frequency that it reports.
pub fn start_hpet() -> Frequency {
    // SAFETY: these are the HPET's registers, which `boot.s` has mapped.
    let period = unsafe {
        HPET_ENABLE.write_volatile(1);
        HPET_FEMTOSECONDS_PER_TICK.read_volatile()
    };
    let hz = 10_u64.pow(15).checked_div(period.into());
    hz.and_then(NonZeroU64::new).expect("no HPET").into()
}

/// The low half of the HPET's counter, which is all that some HPETs have.
pub fn hpet_ticks() -> u32 {
    // SAFETY: as in `start_hpet`.
    unsafe { HPET_COUNTER.read_volatile() }
}

pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            // SAFETY: the port only prints.
            unsafe { asm!("out dx, al", in("dx") CONSOLE_PORT, in("al") byte) }
        }
        Ok(())
    }
}

pub fn power_off() -> ! {
    const SLEEP: u16 = 0x2000;
    // SAFETY: the port stops the machine.
    unsafe { asm!("out dx, ax", in("dx") POWER_PORT, in("ax") SLEEP) }
    halt()
}

pub fn halt() -> ! {
    loop {
        // SAFETY: it only stops this CPU.
        unsafe { asm!("hlt") }
    }
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    let _ = writeln!(Console, "{info}");
    // SAFETY: the port stops the machine, and makes QEMU exit with an error.
    unsafe { asm!("out dx, al", in("dx") FAILURE_PORT, in("al") 0_u8) }
    halt()
}
