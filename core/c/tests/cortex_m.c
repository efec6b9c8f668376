// Runs the tests on an emulated Cortex-M, where main races with the SysTick interrupt.

#include "tests.h"

#define SYSTICK_CONTROL (*(volatile uint32_t *)0xE000E010)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xE000E014)
#define SYSTICK_CURRENT (*(volatile uint32_t *)0xE000E018)
#define INTERRUPT_CONTROL (*(volatile uint32_t *)0xE000ED04)
#define COPROCESSOR_ACCESS (*(volatile uint32_t *)0xE000ED88)

enum { SYSTICK_STOPPED = 4, SYSTICK_INTERRUPTING = 7, UNPEND_SYSTICK = 1 << 25 };
enum { WRITE_TEXT = 0x04, EXIT = 0x18, SUCCEEDED = 0x20026, FAILED = 0x20023 };

uint32_t leapstat_critical_enter(void) {
  uint32_t primask;
  __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(primask)::"memory");
  return primask;
}

void leapstat_critical_exit(uint32_t saved) {
  __asm__ volatile("msr primask, %0" ::"r"(saved) : "memory");
}

static void ask_emulator(uint32_t request, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

void fail(const char *message) {
  ask_emulator(WRITE_TEXT, (uintptr_t)message);
  ask_emulator(EXIT, FAILED);
  __builtin_unreachable();
}

static volatile uint32_t interrupts;
static volatile bool interrupt_is_done;

// In uneven pieces, so that main is stopped all along its step.
static void interrupt_soon(void) {
  SYSTICK_RELOAD = 20 + (interrupts * 0x9E3779B9 >> 20);
  SYSTICK_CURRENT = 0;
  SYSTICK_CONTROL = SYSTICK_INTERRUPTING;
}

static void on_systick(void) {
  SYSTICK_CONTROL = SYSTICK_STOPPED;
  INTERRUPT_CONTROL = UNPEND_SYSTICK;
  interrupts = interrupts + 1;
  interrupt_is_done = !race_step(1);
  if (!interrupt_is_done) {
    interrupt_soon();
  }
}

// The emulator loads the data and zeroes the rest, so there is no start-up code.
void reset(void) {
#ifdef __ARM_FP
  // The compiler copies 64-bit numbers through the FPU.
  COPROCESSOR_ACCESS = 0xF << 20;
#endif
  test_behaviour();
  race_start();
  interrupt_soon();
  while (race_step(0)) {
  }
  CHECK(interrupts > 1000);
  while (!interrupt_is_done) {
  }
  __asm__ volatile("" ::: "memory");
  race_verify();
  ask_emulator(EXIT, SUCCEEDED);
}

static void on_fault(void) { fail("fault"); }

// From the second entry on. The linker script puts the top of the stack first.
__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {
    reset, on_fault, on_fault, [14] = on_systick};
