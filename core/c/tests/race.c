// Several contexts press on one of each limit while time stands still, so every total is known.

#include "tests.h"

// Two contexts that each take their share of steps use up every limit.
#define LIMIT 6000
#define SHARE 4000

static uint64_t read_ticks(void) { return 0; }

#define PACE(burst) LEAPSTAT_PACE(1, 1000, burst, 1000)

static leapstat_bucket_state bucket_state;
static const leapstat_bucket bucket = {PACE(LIMIT), read_ticks, &bucket_state};
static leapstat_word sender_words[LEAPSTAT_SENDERS_WORDS(8)];
static const leapstat_senders senders = {PACE(LIMIT / 2), read_ticks, LEAPSTAT_WORDS(sender_words)};
static leapstat_rate rate;
static leapstat_concurrency one_at_a_time = LEAPSTAT_CONCURRENCY(1);
static leapstat_breaker breaker;
static leapstat_node node;
static leapstat_word array_words[LEAPSTAT_ARRAY_WORDS(2, 2)];
static leapstat_array array;
static leapstat_samples samples;

// Only the concurrency limit protects it.
static volatile uint32_t guarded;

typedef struct {
  uint32_t steps, bucket, senders, rate, concurrency, breaker;
} tally;

static tally tallies[CONTEXTS];

void race_start(void) {
  leapstat_breaker_policy policy = {.trigger = LEAPSTAT_ERROR_COUNT, .threshold = LIMIT - 1};
  CHECK(leapstat_rate_init(&rate, LIMIT, 1000) == LEAPSTAT_OK);
  CHECK(leapstat_breaker_init(&breaker, &policy) == LEAPSTAT_OK);
  CHECK(leapstat_node_init(&node, 1000) == LEAPSTAT_OK);
  CHECK(leapstat_array_init(&array, 2, 2, 1000, LEAPSTAT_WORDS(array_words)) == LEAPSTAT_OK);
  CHECK(leapstat_samples_init(&samples, 1000) == LEAPSTAT_OK);
}

bool race_step(unsigned context) {
  tally *mine = &tallies[context];
  uint32_t sender = ++mine->steps % 2;
  leapstat_entry call, entry;

  CHECK(leapstat_node_enter(&node, 1, 0, &call) == LEAPSTAT_OK);
  CHECK(leapstat_array_add(&array, sender, 1, 0) == LEAPSTAT_OK);
  CHECK(leapstat_samples_record(&samples, sender ? -3 : 9, 0) == LEAPSTAT_OK);
  mine->bucket += leapstat_bucket_take(&bucket, 1, NULL) == LEAPSTAT_OK;
  mine->senders += leapstat_senders_take(&senders, &sender, sizeof sender, 1, NULL) == LEAPSTAT_OK;
  mine->rate += leapstat_rate_take(&rate, 1, 0, NULL) == LEAPSTAT_OK;
  if (leapstat_concurrency_enter(&one_at_a_time, &entry) == LEAPSTAT_OK) {
    guarded = guarded + 1;
    mine->concurrency += leapstat_exit(&entry, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_OK;
  }
  if (leapstat_breaker_enter(&breaker, 0, &entry, NULL) == LEAPSTAT_OK) {
    mine->breaker += leapstat_exit(&entry, LEAPSTAT_FAILURE, 0) == LEAPSTAT_OK;
  }
  CHECK(leapstat_exit(&call, LEAPSTAT_SUCCESS, 0) == LEAPSTAT_OK);
  return mine->steps < SHARE;
}

void race_verify(void) {
  tally all = {0};
  leapstat_readings window;
  leapstat_summary summary;
  uint64_t sum;

  for (const tally *one = tallies; one < tallies + CONTEXTS; one++) {
    all.steps += one->steps;
    all.bucket += one->bucket;
    all.senders += one->senders;
    all.rate += one->rate;
    all.concurrency += one->concurrency;
    all.breaker += one->breaker;
  }
  CHECK(all.bucket == LIMIT && all.senders == LIMIT && all.rate == LIMIT);
  CHECK(all.concurrency > 0 && all.concurrency == guarded);
  // Each other context can have a call running when it opens.
  CHECK(all.breaker >= LIMIT && all.breaker < LIMIT + CONTEXTS);
  CHECK(leapstat_node_read(&node, 0, &window) == LEAPSTAT_OK);
  CHECK(window.passed == all.steps && window.finished == all.steps && window.in_flight == 0);
  for (uint32_t event = 0; event < 2; event++) {
    CHECK(leapstat_array_sum(&array, event, 0, &sum) == LEAPSTAT_OK && sum == all.steps / 2);
  }
  CHECK(leapstat_samples_read(&samples, 0, &summary) == LEAPSTAT_OK);
  CHECK(summary.count == all.steps && summary.min == -3 && summary.max == 9 && summary.mean == 3);
}
