// leapstat: exact, lock-free limits and sliding-window statistics, in the caller's own storage.
//
// Any thread or interrupt may call any function at any time, except that an `_init` must finish
// before its subject is used. A pointer is null or points to what its type says. Null is an error,
// but for `retry_ticks` and `retry_us`, which are then not written. `now_us` is the time in
// microseconds on any one clock that never goes back.

#ifndef LEAPSTAT_H
#define LEAPSTAT_H

// Generated from the Rust source by `.ci/c --update`.

#include <stddef.h>
#include <stdint.h>

#include "leapstat_macros.h"

// A trigger: more than `threshold` percent of calls failed. A threshold of 100 need only be reached.
#define LEAPSTAT_ERROR_PERCENT 1

// A trigger: more than `threshold` calls failed.
#define LEAPSTAT_ERROR_COUNT 2

// A trigger: more than `threshold` percent of calls took longer than `slow_us`.
#define LEAPSTAT_SLOW_PERCENT 3

// An outcome: the work succeeded.
#define LEAPSTAT_SUCCESS 0

// An outcome: the work failed.
#define LEAPSTAT_FAILURE 1

// An outcome: the work was given up without a result.
#define LEAPSTAT_ABANDONED 2

// The most bytes in a sender's name: enough for an IPv6 address.
#define LEAPSTAT_MAX_SENDER 16

// How many of a `leapstat_senders`' words are not slots.
#define LEAPSTAT_TALKER_WORDS 3

// What every function returns. Below zero is a mistake in the call.
enum leapstat_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It is done, or the call is admitted.
  LEAPSTAT_OK = 0,
  // The call is refused for now. The time to retry is zero if it depends on other calls.
  LEAPSTAT_REFUSED = 1,
  // The call can never pass, as it outweighs the limit or the burst.
  LEAPSTAT_TOO_HEAVY = 2,
  // There is nothing to report.
  LEAPSTAT_NONE = 3,
  // A pointer is null, in the arguments or in a limit's settings.
  LEAPSTAT_NULL_POINTER = -1,
  // A setting or an argument is out of range.
  LEAPSTAT_BAD_SETTING = -2,
  // The storage is still zeros: it has had no successful `_init`.
  LEAPSTAT_NOT_INITIALISED = -3,
  // The entry was refused, or has exited already.
  LEAPSTAT_NOT_ENTERED = -4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum leapstat_status leapstat_status;
#else
typedef int32_t leapstat_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether a breaker lets calls through.
enum leapstat_breaker_state
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Calls pass, and their outcomes are counted.
  LEAPSTAT_CLOSED,
  // Calls are refused.
  LEAPSTAT_OPEN,
  // One probe may pass, and its outcome decides.
  LEAPSTAT_HALF_OPEN,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum leapstat_breaker_state leapstat_breaker_state;
#else
typedef int32_t leapstat_breaker_state;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A unit of storage. Only the library reads or writes it.
typedef struct LEAPSTAT_ALIGNED(8) {
  uint64_t opaque;
} leapstat_word;

// Stops calls to something that is failing or slow, and probes until it has recovered.
typedef struct {
  leapstat_word opaque[23];
} leapstat_breaker;

// When a breaker opens, and for how long. A field that has a default takes it when it is zero.
typedef struct {
  // `LEAPSTAT_ERROR_PERCENT`, `LEAPSTAT_ERROR_COUNT` or `LEAPSTAT_SLOW_PERCENT`.
  uint32_t trigger;
  uint32_t threshold;
  // Above zero for `LEAPSTAT_SLOW_PERCENT`, and otherwise zero.
  uint32_t slow_us;
  // The window that calls are counted in, in four buckets: 10 s by default.
  uint32_t window_ms;
  // The fewest calls that can open it: 5 by default.
  uint32_t min_calls;
  // How long it refuses everything before it lets a probe through: 10 s by default.
  uint32_t open_ms;
  // When a probe that has not exited is replaced: 60 s by default.
  uint32_t probe_timeout_ms;
} leapstat_breaker_policy;

// A running call, from an `_enter` function to `leapstat_exit`. It may be moved, and one thread
// uses it at a time. What it has entered must stay where it is.
typedef struct {
  leapstat_word opaque[5];
} leapstat_entry;

// A rate and a burst in a counter's own ticks, from `LEAPSTAT_PACE` or `leapstat_pace_init`. Its
// fields are private.
typedef struct {
  uint32_t cost;
  uint32_t burst;
  uint32_t shift;
  uint32_t hz;
} leapstat_pace;

// Reads a counter that counts up and wraps. It is called from every context that uses its limit.
typedef uint32_t (*leapstat_counter)(void);

// What changes in one bucket. Zeros are a full bucket.
typedef struct {
  uint32_t opaque[2];
} leapstat_bucket_state;

// A token bucket. It can be `const`, and so stay in flash.
//
// On a chip with a 32-bit compare-and-swap it needs no critical section, so an NMI may call it.
typedef struct {
  leapstat_pace pace;
  leapstat_counter counter;
  leapstat_bucket_state *state;
} leapstat_bucket;

// Admits a call while fewer than `places` are running. Make it by `LEAPSTAT_CONCURRENCY`.
typedef struct {
  uint32_t places;
  uint32_t opaque[2];
} leapstat_concurrency;

// The statistics of one resource, over a sliding window of two buckets.
typedef struct {
  leapstat_word opaque[30];
} leapstat_node;

// A node's window. Calls count by their weight, except in `in_flight`.
typedef struct {
  uint64_t passed;
  uint64_t blocked;
  // Calls that exited with a result, failed ones included.
  uint64_t finished;
  uint64_t failed;
  // Zero if no call has finished, as is the next.
  uint64_t average_response_us;
  uint64_t min_response_us;
  uint64_t in_flight;
} leapstat_readings;

// A limit on the weight in any span of time, as a duty cycle needs.
typedef struct {
  leapstat_word opaque[13];
} leapstat_rate;

// A token bucket for each sender, in `LEAPSTAT_SENDERS_WORDS(slots)` words that start as zeros. It
// can be `const`, and so stay in flash.
//
// A sender needs a slot only until its bucket is full again, and is refused if it finds none. Have
// three times as many as are in use at once.
typedef struct {
  leapstat_pace pace;
  leapstat_counter counter;
  leapstat_word *words;
  size_t word_count;
} leapstat_senders;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a closed breaker. It keeps no pointer to `policy`.
leapstat_status leapstat_breaker_init(leapstat_breaker *breaker,
                                      const leapstat_breaker_policy *policy);

// Admits a call, whose outcome is counted when `entry` exits.
leapstat_status leapstat_breaker_enter(leapstat_breaker *breaker,
                                       uint64_t now_us,
                                       leapstat_entry *entry,
                                       uint64_t *retry_us);

// Writes its state. An open breaker becomes half-open only when a call arrives to probe it.
leapstat_status leapstat_breaker_read(leapstat_breaker *breaker, leapstat_breaker_state *state);

// Takes `weight` tokens. If it is refused, `retry_ticks` is the time until there are that many.
leapstat_status leapstat_bucket_take(const leapstat_bucket *bucket,
                                     uint32_t weight,
                                     uint32_t *retry_ticks);

// Takes `weight` tokens. If it passes, `suppressed` is how many calls of this function were
// refused since the last one that did.
leapstat_status leapstat_bucket_take_counting(const leapstat_bucket *bucket,
                                              uint32_t weight,
                                              uint32_t *suppressed);

// Takes a place, until `entry` exits.
leapstat_status leapstat_concurrency_enter(leapstat_concurrency *concurrency,
                                           leapstat_entry *entry);

// You define this on a target without 64-bit atomics. It keeps out every other caller of the
// library, is a memory barrier, and returns what is needed to undo it, such as PRIMASK.
extern uint32_t leapstat_critical_enter(void);

// You define this too. It undoes the `leapstat_critical_enter` that returned `saved`.
extern void leapstat_critical_exit(uint32_t saved);

// Ends a call with an outcome: `LEAPSTAT_SUCCESS`, `LEAPSTAT_FAILURE` or `LEAPSTAT_ABANDONED`. A
// concurrency limit heeds neither that nor the time.
//
// An entry that was refused, has exited or is zeros is left alone, as `LEAPSTAT_NOT_ENTERED`.
leapstat_status leapstat_exit(leapstat_entry *entry, uint32_t outcome, uint64_t now_us);

// Makes an empty node whose window is `window_ms` long.
leapstat_status leapstat_node_init(leapstat_node *node, uint32_t window_ms);

// Records a call that has passed, and then its outcome and response time when `entry` exits.
leapstat_status leapstat_node_enter(leapstat_node *node,
                                    uint32_t weight,
                                    uint64_t now_us,
                                    leapstat_entry *entry);

// Records a call that was refused.
leapstat_status leapstat_node_block(leapstat_node *node, uint32_t weight, uint64_t now_us);

// Writes the window that ends at `now_us`.
leapstat_status leapstat_node_read(leapstat_node *node,
                                   uint64_t now_us,
                                   leapstat_readings *readings);

// `limit` tokens each `period_ms`, of which a bucket holds `burst`, on a counter that ticks `hz`
// times a second and wraps at `bits` bits.
//
// None may be zero, and the bucket must fill within half a wrap.
leapstat_status leapstat_pace_init(leapstat_pace *pace,
                                   uint32_t limit,
                                   uint32_t period_ms,
                                   uint32_t burst,
                                   uint32_t hz,
                                   uint32_t bits);

// Makes an unused limit of `limit` in any span of `window_ms`.
leapstat_status leapstat_rate_init(leapstat_rate *rate, uint32_t limit, uint32_t window_ms);

// Counts `weight`, if it fits. If it is refused, `retry_us` is the time until it would.
leapstat_status leapstat_rate_take(leapstat_rate *rate,
                                   uint32_t weight,
                                   uint64_t now_us,
                                   uint64_t *retry_us);

// Writes the most weight that would fit.
leapstat_status leapstat_rate_available(leapstat_rate *rate, uint64_t now_us, uint32_t *weight);

// Takes `weight` tokens from the bucket of `sender`: an integer or other bytes, of 1 to
// `LEAPSTAT_MAX_SENDER` bytes. Zeros at its end do not tell it from a shorter one.
leapstat_status leapstat_senders_take(const leapstat_senders *senders,
                                      const void *sender,
                                      size_t size,
                                      uint32_t weight,
                                      uint32_t *retry_ticks);

// Writes the first `size` bytes of the sender that has gone over its limit the most of late.
//
// It returns `LEAPSTAT_NONE` if none ever has, and while a new name is being written.
leapstat_status leapstat_senders_top_talker(const leapstat_senders *senders,
                                            void *sender,
                                            size_t size);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LEAPSTAT_H */
