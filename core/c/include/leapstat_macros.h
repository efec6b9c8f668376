// The integer types and static initialisers of leapstat.h.
// Names that end in an underscore are private.

#ifndef LEAPSTAT_MACROS_H
#define LEAPSTAT_MACROS_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stddef.h>
#include <stdint.h>
#endif

// A `leapstat_pace` from the settings of `leapstat_pace_init`, which must be constants. Bad ones
// do not compile.
#define LEAPSTAT_PACE(limit, period_ms, burst, hz) \
  LEAPSTAT_PACE_IGNORING_WRAPS( \
      limit, period_ms, (burst) + LEAPSTAT_REQUIRE_(LEAPSTAT_CAN_SLEEP_(limit, period_ms, burst, hz)), \
      hz, 32)

// The same, from the settings of `leapstat_pace_init_ignoring_wraps`.
#define LEAPSTAT_PACE_IGNORING_WRAPS(limit, period_ms, burst, hz, bits) \
  { (uint32_t)LEAPSTAT_COST_(limit, period_ms, hz, bits), (burst), \
    (uint32_t)LEAPSTAT_SHIFT_(limit, period_ms, hz, bits), \
    (hz) + LEAPSTAT_REQUIRE_(LEAPSTAT_IS_PACE_(limit, period_ms, burst, hz, bits)) }

// A `leapstat_concurrency` with so many free places.
#define LEAPSTAT_CONCURRENCY(places) { (places), { 0, 0 } }

// The length of an array of `leapstat_word`, for so many slots.
#define LEAPSTAT_SENDERS_WORDS(slots) (LEAPSTAT_TALKER_WORDS + (slots))

// The length of an array of `leapstat_word`, for a `leapstat_array`.
#define LEAPSTAT_ARRAY_WORDS(events, buckets) ((events) * (2 * (buckets) + 1))

// An array of `leapstat_word` and its length. A pointer in place of the array does not compile.
#define LEAPSTAT_WORDS(array) \
  (array), sizeof(array) / sizeof(leapstat_word) + \
           LEAPSTAT_REQUIRE_(sizeof(array) > sizeof(leapstat_word))

// Atomics need more alignment than some targets give a `uint64_t`.
#ifdef _MSC_VER
#define LEAPSTAT_ALIGNED(bytes) __declspec(align(bytes))
#else
#define LEAPSTAT_ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif

// Zero, or a compile error.
#define LEAPSTAT_REQUIRE_(condition) (0 * sizeof(char[(condition) ? 1 : -1]))

// The rest works out `TickPace::try_new` in constant expressions, so that a constant pace brings
// no division into the image. tests/behaviour.c compares the two. A token takes TICKS / PER ticks.
#define LEAPSTAT_TICKS_(period_ms, hz) ((uint64_t)(period_ms) * (hz))
#define LEAPSTAT_PER_(limit) (1000 * (uint64_t)(limit))

// Whether a time must be shifted further than `by`: to fill 32 bits, or to be within 0.1%.
#define LEAPSTAT_SHORT_(by, ticks, per, bits) \
  ((by) + (int)(bits) < 32 || \
   ((ticks) <= (1024 * (per) - 1) >> (by) && ((ticks) << (by)) % (per) != 0))
#define LEAPSTAT_SHORT3_(by, ...) \
  (LEAPSTAT_SHORT_(by, __VA_ARGS__) + LEAPSTAT_SHORT_(by + 1, __VA_ARGS__) + \
   LEAPSTAT_SHORT_(by + 2, __VA_ARGS__))
#define LEAPSTAT_SHORT9_(by, ...) \
  (LEAPSTAT_SHORT3_(by, __VA_ARGS__) + LEAPSTAT_SHORT3_(by + 3, __VA_ARGS__) + \
   LEAPSTAT_SHORT3_(by + 6, __VA_ARGS__))
#define LEAPSTAT_SHORT31_(...) \
  (LEAPSTAT_SHORT9_(0, __VA_ARGS__) + LEAPSTAT_SHORT9_(9, __VA_ARGS__) + \
   LEAPSTAT_SHORT9_(18, __VA_ARGS__) + LEAPSTAT_SHORT3_(27, __VA_ARGS__) + \
   LEAPSTAT_SHORT_(30, __VA_ARGS__))

#define LEAPSTAT_SHIFT_(limit, period_ms, hz, bits) \
  LEAPSTAT_SHORT31_(LEAPSTAT_TICKS_(period_ms, hz), LEAPSTAT_PER_(limit), bits)
#define LEAPSTAT_COST_(limit, period_ms, hz, bits) \
  (((LEAPSTAT_TICKS_(period_ms, hz) << LEAPSTAT_SHIFT_(limit, period_ms, hz, bits)) - 1) / \
   LEAPSTAT_PER_(limit) + 1)

// It also refuses what would overflow 64 bits, which is a valid pace only with a limit of millions.
#define LEAPSTAT_IS_PACE_(limit, period_ms, burst, hz, bits) \
  ((limit) > 0 && (period_ms) > 0 && (burst) > 0 && (hz) > 0 && (bits) > 0 && (bits) <= 32 && \
   LEAPSTAT_TICKS_(period_ms, hz) <= ~(uint64_t)0 >> LEAPSTAT_SHIFT_(limit, period_ms, hz, bits) && \
   LEAPSTAT_COST_(limit, period_ms, hz, bits) <= ((uint64_t)1 << 31) / (burst))

// Whether the counter is slow enough for the pace, so that no long sleep is mistaken for a short one.
#define LEAPSTAT_CAN_SLEEP_(limit, period_ms, burst, hz) \
  ((hz) <= 50000 || LEAPSTAT_COST_(limit, period_ms, hz, 32) * (burst) <= (uint64_t)1 << 22)

#endif
