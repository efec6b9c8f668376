// Each function from one thread: its answers, and its errors.

#include "tests.h"

static uint32_t ticks;

static uint64_t read_ticks(void) { return ticks; }

static void a_bucket_refills_across_a_wrap_and_counts_refusals(void) {
  static leapstat_bucket_state state;
  static const leapstat_bucket bucket = {LEAPSTAT_PACE_IGNORING_WRAPS(4, 1000, 2, 32768, 24),
                                         read_ticks, &state};
  uint32_t retry, suppressed;

  ticks = 0xFFF000 - 16384;
  CHECK(leapstat_bucket_take(&bucket, 3, &retry) == LEAPSTAT_TOO_HEAVY);
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_OK);
  ticks = 0xFFF000;
  CHECK(leapstat_bucket_take(&bucket, 2, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_bucket_take(&bucket, 1, &retry) == LEAPSTAT_REFUSED && retry == 8192);
  ticks = (ticks + retry - 1) & 0xFFFFFF;
  CHECK(leapstat_bucket_take_counting(&bucket, 1, &suppressed) == LEAPSTAT_REFUSED);
  ticks++;
  CHECK(leapstat_bucket_take_counting(&bucket, 1, &suppressed) == LEAPSTAT_OK && suppressed == 1);
}

static void a_new_bucket_is_full_just_before_jiffies_wrap(void) {
  static leapstat_bucket_state state;
  static const leapstat_bucket bucket = {LEAPSTAT_PACE(1, 600000, 1, 250), read_ticks, &state};

  ticks = (uint32_t)(-300 * 250);
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_REFUSED);
}

static void the_macro_and_the_function_make_the_same_paces(void) {
  static const uint32_t limits[] = {1, 3, 10, 1024, 44100, 3999999};
  static const uint32_t periods[] = {1, 7, 1000, 86400000, UINT32_MAX};
  static const uint32_t bursts[] = {1, 50, 1 << 21};
  static const uint32_t frequencies[] = {1, 1000, 32768, 64000000, UINT32_MAX};
  static const uint32_t widths[] = {1, 16, 24, 32};
  unsigned valid = 0;

  for (unsigned i = 0; i < 6 * 5 * 3 * 5 * 4; i++) {
    uint32_t limit = limits[i % 6], period = periods[i / 6 % 5], burst = bursts[i / 30 % 3];
    uint32_t hz = frequencies[i / 90 % 5], bits = widths[i / 450];
    leapstat_pace pace;
    bool is_pace =
        leapstat_pace_init_ignoring_wraps(&pace, limit, period, burst, hz, bits) == LEAPSTAT_OK;
    CHECK(is_pace == LEAPSTAT_IS_PACE_(limit, period, burst, hz, bits));
    if (is_pace) {
      CHECK(pace.cost == LEAPSTAT_COST_(limit, period, hz, bits));
      CHECK(pace.shift == (uint32_t)LEAPSTAT_SHIFT_(limit, period, hz, bits));
      valid++;
    }
    if (bits == 32) {
      CHECK((leapstat_pace_init(&pace, limit, period, burst, hz) == LEAPSTAT_OK) ==
            (is_pace && LEAPSTAT_CAN_SLEEP_(limit, period, burst, hz)));
    }
  }
  CHECK(valid > 400 && valid < 1400);
}

static void senders_are_limited_apart_and_the_flooder_is_named(void) {
  static leapstat_word words[LEAPSTAT_SENDERS_WORDS(2)];
  static const leapstat_senders senders = {LEAPSTAT_PACE(10, 1000, 1, 1000), read_ticks,
                                           LEAPSTAT_WORDS(words)};
  const uint8_t address[LEAPSTAT_MAX_SENDER] = {[15] = 1};
  const uint16_t flooder = 0x1234, third = 3;
  uint16_t named;
  uint32_t retry, count;

  CHECK(leapstat_senders_take(&senders, &flooder, 2, 1, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_senders_take(&senders, address, sizeof address, 1, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_senders_take(&senders, &third, 2, 1, &retry) == LEAPSTAT_TABLE_FULL && retry == 100);
  CHECK(leapstat_senders_top_talker(&senders, &named, 2) == LEAPSTAT_NONE);
  CHECK(leapstat_senders_take(&senders, &flooder, 2, 1, &retry) == LEAPSTAT_REFUSED && retry == 100);
  CHECK(leapstat_senders_top_talker(&senders, &named, 2) == LEAPSTAT_OK && named == flooder);
  CHECK(leapstat_senders_table_full_count(&senders, &count) == LEAPSTAT_OK && count == 1);
  ticks += retry;
  CHECK(leapstat_senders_take(&senders, &third, 2, 1, NULL) == LEAPSTAT_OK);

  CHECK(leapstat_senders_take(&senders, address, 0, 1, NULL) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_senders_take(&senders, address, 17, 1, NULL) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_senders_top_talker(&senders, &named, 17) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_senders_take(&senders, NULL, 2, 1, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_senders_top_talker(&senders, NULL, 2) == LEAPSTAT_NULL_POINTER);
}

static void a_rate_holds_in_any_span(void) {
  static leapstat_rate rate;
  const uint64_t second = 1000000;
  uint64_t retry;
  uint32_t room;

  CHECK(leapstat_rate_init(&rate, 36000, 3600000) == LEAPSTAT_OK);
  CHECK(leapstat_rate_take(&rate, 36001, 0, &retry) == LEAPSTAT_TOO_HEAVY);
  CHECK(leapstat_rate_take(&rate, 35000, 59 * second, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_rate_available(&rate, 3658 * second, &room) == LEAPSTAT_OK && room == 1000);
  CHECK(leapstat_rate_take(&rate, 1001, 3658 * second, &retry) == LEAPSTAT_REFUSED);
  CHECK(retry == second);
  CHECK(leapstat_rate_take(&rate, 36000, 3659 * second, NULL) == LEAPSTAT_OK);

  CHECK(leapstat_rate_init(&rate, 1, 0) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_rate_init(NULL, 1, 1000) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_rate_available(&rate, 0, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_rate_available(&rate, 3659 * second, &room) == LEAPSTAT_OK && room == 0);
}

static void a_place_is_given_back_once(void) {
  static leapstat_concurrency limit = LEAPSTAT_CONCURRENCY(1);
  leapstat_entry first, second;

  CHECK(leapstat_concurrency_enter(&limit, &first) == LEAPSTAT_OK);
  CHECK(leapstat_concurrency_enter(&limit, &second) == LEAPSTAT_REFUSED);
  CHECK(leapstat_exit(&second, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_NOT_ENTERED);
  CHECK(leapstat_exit(&first, 3, 0) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_exit(&first, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&first, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_NOT_ENTERED);
  CHECK(leapstat_concurrency_enter(&limit, &first) == LEAPSTAT_OK);
  CHECK(leapstat_concurrency_enter(&limit, &second) == LEAPSTAT_REFUSED);
}

// Makes a call that lasts from `start` to `end`, and returns the state after it.
static leapstat_breaker_state call(leapstat_breaker *breaker, uint64_t start, uint64_t end,
                                   uint32_t outcome) {
  leapstat_entry entry;
  leapstat_breaker_state state;
  CHECK(leapstat_breaker_enter(breaker, start, &entry, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entry, outcome, end) == LEAPSTAT_OK);
  CHECK(leapstat_breaker_read(breaker, &state) == LEAPSTAT_OK);
  return state;
}

static void a_breaker_opens_probes_and_closes(void) {
  leapstat_breaker_policy policy = {LEAPSTAT_ERROR_PERCENT, 50, .window_ms = 4, .min_calls = 2,
                                    .open_ms = 3, .probe_timeout_ms = 2};
  leapstat_breaker breaker;
  leapstat_entry entry;
  uint64_t retry;

  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_OK);
  CHECK(call(&breaker, 0, 0, LEAPSTAT_FAILURE) == LEAPSTAT_CLOSED);
  CHECK(call(&breaker, 0, 0, LEAPSTAT_SUCCESS) == LEAPSTAT_CLOSED);
  CHECK(call(&breaker, 4000, 4000, LEAPSTAT_FAILURE) == LEAPSTAT_CLOSED);
  CHECK(call(&breaker, 4000, 5000, LEAPSTAT_FAILURE) == LEAPSTAT_OPEN);
  CHECK(leapstat_breaker_enter(&breaker, 6000, &entry, &retry) == LEAPSTAT_REFUSED && retry == 2000);
  CHECK(call(&breaker, 8000, 8000, LEAPSTAT_ABANDONED) == LEAPSTAT_HALF_OPEN);
  CHECK(leapstat_breaker_enter(&breaker, 8000, &entry, NULL) == LEAPSTAT_OK);
  CHECK(leapstat_breaker_enter(&breaker, 9999, &entry, &retry) == LEAPSTAT_REFUSED && retry == 0);
  CHECK(call(&breaker, 10000, 10000, LEAPSTAT_SUCCESS) == LEAPSTAT_CLOSED);
  CHECK(leapstat_breaker_read(&breaker, NULL) == LEAPSTAT_NULL_POINTER);

  policy = (leapstat_breaker_policy){.trigger = LEAPSTAT_SLOW_PERCENT, .threshold = 100};
  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_BAD_SETTING);
  policy.slow_us = 10;
  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_OK);
  for (int calls = 1; calls <= 5; calls++) {
    CHECK((call(&breaker, 0, 11, LEAPSTAT_SUCCESS) == LEAPSTAT_OPEN) == (calls == 5));
  }
  policy.threshold = 101;
  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_breaker_init(&breaker, &(leapstat_breaker_policy){0}) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_breaker_init(&breaker, NULL) == LEAPSTAT_NULL_POINTER);
}

static void a_node_records_each_end_of_a_call(void) {
  leapstat_node node;
  leapstat_entry entries[4];
  leapstat_readings window;

  CHECK(leapstat_node_init(&node, 0) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_node_init(&node, 2000) == LEAPSTAT_OK);
  for (int i = 0; i < 4; i++) {
    CHECK(leapstat_node_enter(&node, i == 3 ? 5 : 1, 100, &entries[i]) == LEAPSTAT_OK);
  }
  CHECK(leapstat_node_block(&node, 7, 100) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entries[0], LEAPSTAT_SUCCESS, 130) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entries[1], LEAPSTAT_FAILURE, 150) == LEAPSTAT_OK);
  CHECK(leapstat_exit(&entries[2], LEAPSTAT_ABANDONED, 110) == LEAPSTAT_OK);

  CHECK(leapstat_node_read(&node, 1999999, &window) == LEAPSTAT_OK);
  CHECK(window.passed == 8 && window.blocked == 7 && window.finished == 2 && window.failed == 1);
  CHECK(window.average_response_us == 40 && window.min_response_us == 30 && window.in_flight == 1);
  CHECK(leapstat_node_read(&node, 2000000, &window) == LEAPSTAT_OK && window.passed == 0);
  CHECK(leapstat_node_read(&node, UINT64_MAX, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_node_enter(&node, 1, 0, NULL) == LEAPSTAT_NULL_POINTER);
}

static void check_that_each_answers(leapstat_status status, leapstat_bucket *bucket,
                                    leapstat_senders *senders, leapstat_rate *rate,
                                    leapstat_breaker *breaker, leapstat_node *node,
                                    leapstat_array *array, leapstat_samples *samples,
                                    leapstat_clock *clock) {
  leapstat_entry entry;
  leapstat_readings window;
  leapstat_breaker_state state;
  leapstat_summary summary;
  uint32_t number = 0;
  uint64_t count;
  uint8_t bytes[1] = {0};

  CHECK(leapstat_bucket_take(bucket, 1, NULL) == status);
  CHECK(leapstat_bucket_take_counting(bucket, 1, &number) == status);
  CHECK(leapstat_senders_take(senders, &number, 4, 1, NULL) == status);
  CHECK(leapstat_senders_top_talker(senders, &number, 4) == status);
  CHECK(leapstat_rate_take(rate, 1, 0, NULL) == status);
  CHECK(leapstat_rate_available(rate, 0, &number) == status);
  CHECK(leapstat_breaker_enter(breaker, 0, &entry, NULL) == status);
  CHECK(leapstat_breaker_read(breaker, &state) == status);
  CHECK(leapstat_node_enter(node, 1, 0, &entry) == status);
  CHECK(leapstat_node_block(node, 1, 0) == status);
  CHECK(leapstat_node_read(node, 0, &window) == status);
  CHECK(leapstat_node_sum(node, 0, &window) == status);
  CHECK(leapstat_senders_table_full_count(senders, &number) == status);
  CHECK(leapstat_array_add(array, 0, 1, 0) == status);
  CHECK(leapstat_array_sum(array, 0, 0, &count) == status);
  CHECK(leapstat_array_history(array, 0, 0, &count, 1) == status);
  CHECK(leapstat_samples_record(samples, 0, 0) == status);
  CHECK(leapstat_samples_read(samples, 0, &summary) == status);
  CHECK(leapstat_clock_on_overflow(clock, NULL) == status);
  CHECK(leapstat_clock_slept(clock, 0, 0) == status);
  CHECK(leapstat_clock_ticks(clock) == 0 && leapstat_clock_now_us(clock) == 0);

#define SAVES(type, ...) \
  CHECK(leapstat_##type##_save(__VA_ARGS__, bytes, 1, NULL) == status); \
  CHECK(leapstat_##type##_restore(__VA_ARGS__, bytes, 1, 0) == status)
  SAVES(bucket, bucket);
  SAVES(senders, senders);
  SAVES(rate, rate, 0);
  SAVES(breaker, breaker, 0);
  SAVES(node, node, 0);
  SAVES(array, array, 0);
  SAVES(samples, samples, 0);
  CHECK(leapstat_exit(&entry, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_NOT_ENTERED);
}

static void nulls_and_zeros_are_errors(void) {
  static leapstat_bucket bucket;
  static leapstat_senders senders;
  static leapstat_rate rate;
  static leapstat_breaker breaker;
  static leapstat_node node;
  static leapstat_array array;
  static leapstat_samples samples;
  static leapstat_clock clock;
  leapstat_entry entry;

  check_that_each_answers(LEAPSTAT_NULL_POINTER, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
  check_that_each_answers(LEAPSTAT_NOT_INITIALISED, &bucket, &senders, &rate, &breaker, &node,
                          &array, &samples, &clock);
  CHECK(leapstat_concurrency_enter(NULL, &entry) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_exit(NULL, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_node_init(NULL, 1000) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_pace_init(NULL, 1, 1, 1, 1) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_pace_init(&bucket.pace, 0, 1000, 1, 1000) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_pace_init(&bucket.pace, 1, 60000, 1, 1000000) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_pace_init_ignoring_wraps(&bucket.pace, 1, 1, 1, 1, 33) == LEAPSTAT_BAD_SETTING);

  CHECK(leapstat_pace_init(&bucket.pace, 1, 1000, 1, 1000) == LEAPSTAT_OK);
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_NULL_POINTER);
  bucket.counter = read_ticks;
  CHECK(leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_NULL_POINTER);
  senders = (leapstat_senders){bucket.pace, read_ticks, NULL, LEAPSTAT_SENDERS_WORDS(0)};
  CHECK(leapstat_senders_take(&senders, "a", 1, 1, NULL) == LEAPSTAT_BAD_SETTING);
  senders.word_count++;
  CHECK(leapstat_senders_take(&senders, "a", 1, 1, NULL) == LEAPSTAT_NULL_POINTER);
}

void test_behaviour(void) {
  a_bucket_refills_across_a_wrap_and_counts_refusals();
  a_new_bucket_is_full_just_before_jiffies_wrap();
  the_macro_and_the_function_make_the_same_paces();
  senders_are_limited_apart_and_the_flooder_is_named();
  a_rate_holds_in_any_span();
  a_place_is_given_back_once();
  a_breaker_opens_probes_and_closes();
  a_node_records_each_end_of_a_call();
  nulls_and_zeros_are_errors();
  test_windows();
  test_clocks();
  test_saving();
}
