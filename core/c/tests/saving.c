// Saving and restoring, across resets after which the clock starts again from zero.

#include "tests.h"

enum { AIRTIME_MS = 36000, HOURS = 8, MOST_UPLINKS = 256 };

// The uplinks of the last hour, by a true time that the program cannot see.
static struct { uint32_t at_ms, airtime_ms; } uplinks[MOST_UPLINKS];
static unsigned uplink_count;

// Logs an uplink, and returns the airtime of those that began in the hour up to it.
static uint32_t transmit(uint64_t true_us, uint32_t airtime_ms) {
  uint32_t at_ms = (uint32_t)(true_us / 1000), in_hour = 0;
  uplinks[uplink_count % MOST_UPLINKS].at_ms = at_ms;
  uplinks[uplink_count++ % MOST_UPLINKS].airtime_ms = airtime_ms;
  for (unsigned index = 0; index < MOST_UPLINKS && index < uplink_count; index++) {
    in_hour += at_ms - uplinks[index].at_ms < 3600000 ? uplinks[index].airtime_ms : 0;
  }
  return in_hour;
}

// Each boot sends one frame if it may, and sleeps until a reset. Some end in a crash, after which the
// downtime is unknown. Returns the most airtime in any hour, and sets `total_ms` to all of it.
static uint32_t run_duty_cycle(bool restores, uint32_t *total_ms) {
  uint8_t retained[LEAPSTAT_RATE_SAVED_BYTES] = {0};
  uint64_t true_us = 0, downtime_us = 0;
  uint32_t busiest_ms = 0;

  uplink_count = *total_ms = 0;
  for (unsigned boot = 0; true_us < HOURS * HOUR; boot++) {
    const uint64_t now_us = 1000 * (boot % 7);
    const uint32_t airtime_ms = 150 + uplink_count * 97 % 300;
    uint64_t pause_us = 10 * SECOND;
    leapstat_rate rate;

    CHECK(leapstat_rate_init(&rate, AIRTIME_MS, 3600000) == LEAPSTAT_OK);
    if (restores) {
      CHECK(leapstat_rate_restore(&rate, 0, retained, sizeof retained, downtime_us) ==
            (boot ? LEAPSTAT_OK : LEAPSTAT_NOT_SAVED));
    }
    true_us += now_us;
    bool may_send = leapstat_rate_take(&rate, airtime_ms, now_us, &pause_us) == LEAPSTAT_OK;
    CHECK(leapstat_rate_save(&rate, now_us, retained, sizeof retained, NULL) == LEAPSTAT_OK);
    if (may_send) {
      uint32_t in_hour_ms = transmit(true_us, airtime_ms);
      busiest_ms = in_hour_ms > busiest_ms ? in_hour_ms : busiest_ms;
      *total_ms += airtime_ms;
    }
    bool crashes = may_send && uplink_count % 17 == 0;
    downtime_us = crashes ? 0 : pause_us;
    true_us += crashes ? 1000 * airtime_ms : pause_us;
  }
  return busiest_ms;
}

static void a_duty_cycle_holds_across_resets(void) {
  uint32_t total_ms;
  CHECK(run_duty_cycle(true, &total_ms) <= AIRTIME_MS);
  CHECK(total_ms > HOURS * AIRTIME_MS / 100 * 90);
  // The control.
  CHECK(run_duty_cycle(false, &total_ms) > 2 * AIRTIME_MS);
}

static void bad_bytes_are_named_and_change_nothing(void) {
  uint8_t bytes[LEAPSTAT_RATE_SAVED_BYTES];
  leapstat_rate rate, other;
  size_t length, needed;
  uint32_t room;

  CHECK(leapstat_rate_init(&rate, 10, 1000) == LEAPSTAT_OK);
  CHECK(leapstat_rate_init(&other, 10, 2000) == LEAPSTAT_OK);
  CHECK(leapstat_rate_take(&rate, 3, HOUR, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_rate_save(&rate, 0, bytes, sizeof bytes, NULL) == LEAPSTAT_CLOCK_WENT_BACK);
  CHECK(leapstat_rate_save(&rate, HOUR, NULL, 0, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_rate_save(&rate, HOUR, bytes, 9, &needed) == LEAPSTAT_BUFFER_TOO_SMALL);
  CHECK(leapstat_rate_restore(&rate, HOUR, bytes, 9, 0) == LEAPSTAT_NOT_SAVED);
  CHECK(leapstat_rate_save(&rate, HOUR, bytes, needed, &length) == LEAPSTAT_OK && length == needed);
  CHECK(leapstat_rate_take(&rate, 3, HOUR, NULL) == LEAPSTAT_OK);

  CHECK(leapstat_rate_restore(&other, 0, bytes, length, 0) == LEAPSTAT_MISMATCHED);
  CHECK(leapstat_rate_restore(&rate, 0, bytes, length - 1, 0) == LEAPSTAT_DAMAGED);
  CHECK(leapstat_rate_restore(&rate, 0, NULL, length, 0) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_rate_available(&rate, HOUR, &room) == LEAPSTAT_OK && room == 4);

  // A clock that has kept running needs no downtime.
  CHECK(leapstat_rate_restore(&rate, HOUR + 400000, bytes, length, 0) == LEAPSTAT_OK);
  CHECK(leapstat_rate_available(&rate, HOUR + 999999, &room) == LEAPSTAT_OK && room == 7);
  CHECK(leapstat_rate_available(&rate, HOUR + SECOND, &room) == LEAPSTAT_OK && room == 10);
}

static uint8_t bytes[128];

// Saves `subject` at the time HOUR, does `init`, and restores it at the time zero, 2 s later.
#define RESET(type, subject, init) \
  CHECK(leapstat_##type##_save(subject, HOUR, bytes, sizeof bytes, NULL) == LEAPSTAT_OK); \
  CHECK(init == LEAPSTAT_OK); \
  CHECK(leapstat_##type##_restore(subject, 0, bytes, sizeof bytes, 2 * SECOND) == LEAPSTAT_OK)

static void a_breaker_stays_open_and_a_node_keeps_its_window(void) {
  const leapstat_breaker_policy policy = {.trigger = LEAPSTAT_ERROR_COUNT, .min_calls = 1};
  leapstat_breaker breaker;
  leapstat_node node;
  leapstat_entry entry;
  leapstat_readings window;
  uint64_t retry;

  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_OK);
  CHECK(leapstat_breaker_enter(&breaker, HOUR, &entry, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entry, LEAPSTAT_FAILURE, HOUR) == LEAPSTAT_OK);
  RESET(breaker, &breaker, leapstat_breaker_init(&breaker, &policy));
  CHECK(leapstat_breaker_enter(&breaker, 0, &entry, &retry) == LEAPSTAT_REFUSED);
  CHECK(retry == 8 * SECOND);

  CHECK(leapstat_node_init(&node, 10000) == LEAPSTAT_OK);
  CHECK(leapstat_node_block(&node, 7, HOUR) == LEAPSTAT_OK);
  RESET(node, &node, leapstat_node_init(&node, 10000));
  CHECK(leapstat_node_enter(&node, 1, 100, &entry) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entry, LEAPSTAT_SUCCESS, 130) == LEAPSTAT_OK);
  CHECK(leapstat_node_read(&node, 8 * SECOND - 1, &window) == LEAPSTAT_OK);
  CHECK(window.blocked == 7 && window.finished == 1 && window.average_response_us == 30);
  CHECK(leapstat_node_read(&node, 8 * SECOND, &window) == LEAPSTAT_OK && window.blocked == 0);
}

static void arrays_and_samples_keep_their_windows(void) {
  leapstat_word words[LEAPSTAT_ARRAY_WORDS(2, 5)];
  leapstat_array array;
  leapstat_samples samples;
  leapstat_summary summary;
  uint64_t history[3];

  CHECK(leapstat_array_init(&array, 2, 5, 5000, LEAPSTAT_WORDS(words)) == LEAPSTAT_OK);
  CHECK(leapstat_array_add(&array, 1, 9, HOUR) == LEAPSTAT_OK);
  RESET(array, &array, leapstat_array_init(&array, 2, 5, 5000, LEAPSTAT_WORDS(words)));
  CHECK(leapstat_array_history(&array, 1, 0, history, 3) == LEAPSTAT_OK && history[2] == 9);
  CHECK(leapstat_array_sum(&array, 0, 0, history) == LEAPSTAT_OK && history[0] == 0);
  CHECK(leapstat_array_init(&array, 1, 5, 5000, LEAPSTAT_WORDS(words)) == LEAPSTAT_OK);
  CHECK(leapstat_array_restore(&array, 0, bytes, sizeof bytes, 0) == LEAPSTAT_MISMATCHED);

  CHECK(leapstat_samples_init(&samples, 5000) == LEAPSTAT_OK);
  CHECK(leapstat_samples_record(&samples, -4, HOUR) == LEAPSTAT_OK);
  RESET(samples, &samples, leapstat_samples_init(&samples, 5000));
  CHECK(leapstat_samples_read(&samples, 0, &summary) == LEAPSTAT_OK && summary.mean == -4);
  CHECK(leapstat_samples_read(&samples, 3 * SECOND, &summary) == LEAPSTAT_NONE);
}

static uint64_t millis;

static uint64_t read_millis(void) { return millis; }

static void buckets_keep_their_debts(void) {
  static leapstat_bucket_state states[2];
  static leapstat_word words[2][LEAPSTAT_SENDERS_WORDS(4)];
  leapstat_bucket bucket = {LEAPSTAT_PACE(1, 5000, 1, 1000), read_millis, &states[0]};
  leapstat_senders senders = {bucket.pace, read_millis, LEAPSTAT_WORDS(words[0])};
  uint8_t of_bucket[33];
  uint32_t retry;

  millis = 77777;
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_senders_take(&senders, "a", 1, 1, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_bucket_save(&bucket, of_bucket, sizeof of_bucket, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_senders_save(&senders, bytes, 24 + 10, NULL) == LEAPSTAT_OK);

  millis = 0;
  bucket.state = &states[1];
  senders.words = words[1];
  CHECK(leapstat_bucket_restore(&bucket, of_bucket, sizeof of_bucket, 2 * SECOND) == LEAPSTAT_OK);
  CHECK(leapstat_senders_restore(&senders, bytes, sizeof bytes, 2 * SECOND) == LEAPSTAT_OK);
  CHECK(leapstat_bucket_take(&bucket, 1, &retry) == LEAPSTAT_REFUSED && retry == 3000);
  CHECK(leapstat_senders_take(&senders, "a", 1, 1, &retry) == LEAPSTAT_REFUSED && retry == 3000);
}

void test_saving(void) {
  a_duty_cycle_holds_across_resets();
  bad_bytes_are_named_and_change_nothing();
  a_breaker_stays_open_and_a_node_keeps_its_window();
  arrays_and_samples_keep_their_windows();
  buckets_keep_their_debts();
}
