// Narrow counters: across sleeps, and when one is passed as the time by mistake.

#include "tests.h"

#define HZ 32768

static leapstat_clock rtc;
static uint64_t true_ticks;
static uint32_t flag;

// The clock ignores the bits that its counter does not have.
static uint32_t read_count(void) { return (uint32_t)true_ticks; }
static uint32_t read_flag(void) { return flag; }
static void clear_flag(void) { flag = 0; }
static uint64_t read_ticks(void) { return leapstat_clock_ticks(&rtc); }

typedef enum { OVERFLOW_INTERRUPT, REPORTED_SLEEPS, NEITHER } set_up;

static void start(set_up how, uint32_t hz, uint32_t bits) {
  true_ticks = flag = 0;
  CHECK((how == OVERFLOW_INTERRUPT ? leapstat_clock_init(&rtc, hz, bits, read_count, read_flag)
                                   : leapstat_clock_init_polled(&rtc, hz, bits, read_count)) ==
        LEAPSTAT_OK);
}

static void sleep_for(set_up how, uint32_t bits, uint64_t length) {
  uint64_t before = read_ticks(), end = true_ticks + length;
  while (how == OVERFLOW_INTERRUPT && true_ticks >> bits < end >> bits) {
    true_ticks = ((true_ticks >> bits) + 1) << bits;
    flag = 0x100;
    CHECK(leapstat_clock_on_overflow(&rtc, clear_flag) == LEAPSTAT_OK && !flag);
  }
  true_ticks = end;
  if (how == REPORTED_SLEEPS) {
    CHECK(leapstat_clock_slept(&rtc, before, length) == LEAPSTAT_OK);
  }
}

// With neither, it is the control: these sleeps do hide time.
static void a_sleeper_gets_all_that_its_limits_allow(set_up how) {
  leapstat_bucket_state state = {{0}};
  leapstat_bucket bucket = {LEAPSTAT_PACE(10, 1000, 5, HZ), read_ticks, &state};
  leapstat_rate airtime;
  unsigned passed = 0;

  start(how, HZ, 16);
  for (int minute = 0; minute < 1440; minute++) {
    sleep_for(how, 16, 60 * HZ);
    passed += leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_OK;
  }
  CHECK(passed == (how == NEITHER ? 5 : 1440));

  start(how, HZ, 24);
  CHECK(leapstat_rate_init(&airtime, 36000, 3600000) == LEAPSTAT_OK);
  passed = 0;
  for (int hour = 0; hour < 720; hour++) {
    sleep_for(how, 24, 3600 * HZ);
    passed += leapstat_rate_take(&airtime, 1800, leapstat_clock_now_us(&rtc), NULL) == LEAPSTAT_OK;
  }
  CHECK(passed == (how == NEITHER ? 80 : 720));
  CHECK(leapstat_clock_now_us(&rtc) == 720 * (how == NEITHER ? 16 * SECOND : HOUR));
}

static void micros_that_wrap_are_named_and_a_clock_extends_them(void) {
  leapstat_rate raw, extended;
  unsigned named = 0;

  start(NEITHER, 1000000, 32);
  CHECK(leapstat_rate_init(&raw, 10, 1000) == LEAPSTAT_OK);
  CHECK(leapstat_rate_init(&extended, 10, 1000) == LEAPSTAT_OK);
  for (; true_ticks < 2 * HOUR; true_ticks += 4 * SECOND) {
    leapstat_status status = leapstat_rate_take(&raw, 1, read_count(), NULL);
    CHECK(status == (true_ticks >> 32 ? LEAPSTAT_CLOCK_WENT_BACK : LEAPSTAT_OK));
    named += status != LEAPSTAT_OK;
    CHECK(leapstat_rate_take(&extended, 1, leapstat_clock_now_us(&rtc), NULL) == LEAPSTAT_OK);
  }
  CHECK(named == 726);
}

static void each_function_tells_a_late_caller_from_a_clock_that_went_back(void) {
  const leapstat_breaker_policy policy = {.trigger = LEAPSTAT_ERROR_COUNT, .threshold = 9};
  static leapstat_word words[LEAPSTAT_ARRAY_WORDS(1, 2)];
  static leapstat_rate rate;
  static leapstat_breaker breaker;
  static leapstat_node node;
  static leapstat_array array;
  static leapstat_samples samples;
  leapstat_entry entry, first;
  leapstat_readings window;
  leapstat_summary summary;
  uint64_t sum;
  uint32_t room;

  CHECK(leapstat_rate_init(&rate, 9, 60000) == LEAPSTAT_OK);
  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_OK);
  CHECK(leapstat_node_init(&node, 60000) == LEAPSTAT_OK);
  CHECK(leapstat_array_init(&array, 1, 2, 60000, LEAPSTAT_WORDS(words)) == LEAPSTAT_OK);
  CHECK(leapstat_samples_init(&samples, 60000) == LEAPSTAT_OK);
  // A reading of the future is no reason to doubt the present.
  CHECK(leapstat_rate_available(&rate, 2 * HOUR, &room) == LEAPSTAT_OK);
  CHECK(leapstat_node_enter(&node, 1, HOUR, &first) == LEAPSTAT_OK);

  static const uint64_t times[] = {HOUR, HOUR - 8 * SECOND, HOUR - 10 * SECOND};
  for (int turn = 0; turn < 3; turn++) {
    uint64_t now = times[turn];
    leapstat_status status = turn < 2 ? LEAPSTAT_OK : LEAPSTAT_CLOCK_WENT_BACK;
    CHECK(leapstat_rate_take(&rate, 1, now, NULL) == status);
    CHECK(leapstat_rate_available(&rate, now, &room) == status);
    CHECK(leapstat_breaker_enter(&breaker, now, &entry, NULL) == status);
    CHECK(leapstat_node_block(&node, 1, now) == status);
    CHECK(leapstat_node_read(&node, now, &window) == status);
    CHECK(leapstat_array_add(&array, 0, 1, now) == status);
    CHECK(leapstat_array_sum(&array, 0, now, &sum) == status);
    CHECK(leapstat_samples_record(&samples, 1, now) == status);
    CHECK(leapstat_samples_read(&samples, now, &summary) == status);
  }
  CHECK(leapstat_node_enter(&node, 1, 0, &entry) == LEAPSTAT_CLOCK_WENT_BACK);
  CHECK(leapstat_exit(&first, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_CLOCK_WENT_BACK);
  CHECK(leapstat_node_read(&node, HOUR, &window) == LEAPSTAT_OK);
  CHECK(window.finished == 1 && window.in_flight == 0 && window.blocked == 2);
}

static void a_clock_needs_a_counter_that_can_exist(void) {
  CHECK(leapstat_clock_init(&rtc, HZ, 24, read_count, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_clock_init_polled(&rtc, HZ, 24, NULL) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_clock_init_polled(NULL, HZ, 24, read_count) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_clock_init_polled(&rtc, 0, 24, read_count) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_clock_init_polled(&rtc, HZ, 0, read_count) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_clock_init_polled(&rtc, HZ, 33, read_count) == LEAPSTAT_BAD_SETTING);
}

void test_clocks(void) {
  a_sleeper_gets_all_that_its_limits_allow(OVERFLOW_INTERRUPT);
  a_sleeper_gets_all_that_its_limits_allow(REPORTED_SLEEPS);
  a_sleeper_gets_all_that_its_limits_allow(NEITHER);
  micros_that_wrap_are_named_and_a_clock_extends_them();
  each_function_tells_a_late_caller_from_a_clock_that_went_back();
  a_clock_needs_a_counter_that_can_exist();
}
