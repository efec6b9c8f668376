// Leap arrays, samples, and the sum of several nodes.

#include "tests.h"

enum { SENT, LOST, EVENTS };

static void an_array_slides_and_keeps_its_events_apart(void) {
  // The last word is not the array's.
  leapstat_word words[LEAPSTAT_ARRAY_WORDS(EVENTS, 6) + 1];
  const size_t needed = LEAPSTAT_ARRAY_WORDS(EVENTS, 6);
  leapstat_array frames;
  uint64_t sum, history[7];

  for (size_t word = 0; word <= needed; word++) {
    words[word].opaque = UINT64_MAX;
  }
  CHECK(leapstat_array_init(&frames, EVENTS, 6, 60000, words, needed) == LEAPSTAT_OK);
  for (uint64_t second = 0; second < 200; second++) {
    CHECK(leapstat_array_add(&frames, SENT, 1, second * SECOND) == LEAPSTAT_OK);
    CHECK(leapstat_array_add(&frames, LOST, second, second * SECOND) == LEAPSTAT_OK);
    CHECK(leapstat_array_sum(&frames, SENT, second * SECOND, &sum) == LEAPSTAT_OK);
    CHECK(sum == (second < 60 ? second + 1 : 51 + second % 10));
  }
  CHECK(leapstat_array_history(&frames, LOST, 205 * SECOND, history, 7) == LEAPSTAT_OK);
  CHECK(history[0] == 0 && history[1] == 1945 && history[5] == 1545 && history[6] == 0);
  CHECK(leapstat_array_sum(&frames, LOST, 250 * SECOND, &sum) == LEAPSTAT_OK && sum == 0);
  CHECK(words[needed].opaque == UINT64_MAX);

  CHECK(leapstat_array_add(&frames, EVENTS, 1, 200 * SECOND) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_sum(&frames, UINT32_MAX, 200 * SECOND, &sum) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_history(&frames, SENT, 200 * SECOND, NULL, 1) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_array_init(&frames, EVENTS, 6, 60000, words, needed - 1) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_init(&frames, EVENTS, 6, 1000, words, needed) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_init(&frames, EVENTS, 0, 60000, words, needed) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_init(&frames, 0, 6, 60000, words, needed) == LEAPSTAT_BAD_SETTING);
  // In 32 bits, its number of words would wrap to 2.
  CHECK(leapstat_array_init(&frames, 0x55555556, 1, 1, words, needed) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_array_init(&frames, EVENTS, 6, 60000, NULL, needed) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_array_init(NULL, EVENTS, 6, 60000, words, needed) == LEAPSTAT_NULL_POINTER);
  CHECK(leapstat_array_sum(&frames, SENT, 199 * SECOND, &sum) == LEAPSTAT_OK && sum == 60);
}

static void samples_give_their_least_greatest_and_mean(void) {
  leapstat_samples celsius;
  leapstat_summary minute;

  CHECK(leapstat_samples_init(&celsius, 0) == LEAPSTAT_BAD_SETTING);
  CHECK(leapstat_samples_init(&celsius, 60000) == LEAPSTAT_OK);
  CHECK(leapstat_samples_read(&celsius, 0, &minute) == LEAPSTAT_NONE);
  CHECK(leapstat_samples_record(&celsius, -12, 5 * SECOND) == LEAPSTAT_OK);
  CHECK(leapstat_samples_record(&celsius, -3, 15 * SECOND) == LEAPSTAT_OK);
  CHECK(leapstat_samples_record(&celsius, 6, 25 * SECOND) == LEAPSTAT_OK);
  CHECK(leapstat_samples_read(&celsius, 59 * SECOND, &minute) == LEAPSTAT_OK);
  CHECK(minute.count == 3 && minute.min == -12 && minute.max == 6);
  CHECK(minute.has_mean && minute.mean == -3);
  CHECK(leapstat_samples_read(&celsius, 60 * SECOND, &minute) == LEAPSTAT_OK && minute.min == -3);

  for (int count = 0; count < 1 << 16; count++) {
    leapstat_samples_record(&celsius, INT32_MIN, HOUR);
  }
  CHECK(leapstat_samples_read(&celsius, HOUR, &minute) == LEAPSTAT_OK);
  CHECK(minute.max == INT32_MIN && !minute.has_mean);
}

static void nodes_add_up_to_what_one_node_reads(void) {
  static const uint64_t response_us[] = {50, 20, 31};
  // The first has no calls, and the last has all.
  leapstat_node nodes[4];
  leapstat_readings total = {0}, whole;
  leapstat_entry entry;

  for (int node = 0; node < 4; node++) {
    CHECK(leapstat_node_init(&nodes[node], 1000) == LEAPSTAT_OK);
  }
  for (int turn = 0; turn < 6; turn++) {
    int call = turn % 3;
    leapstat_node *node = &nodes[turn < 3 ? 1 + (call > 0) : 3];
    CHECK(leapstat_node_block(node, 2, 0) == LEAPSTAT_OK);
    CHECK(leapstat_node_enter(node, 1, 0, &entry) == LEAPSTAT_OK);
    CHECK(leapstat_node_enter(node, 1, 0, &entry) == LEAPSTAT_OK);
    CHECK(leapstat_exit(&entry, call % 2, response_us[call]) == LEAPSTAT_OK);
  }
  for (int node = 0; node < 3; node++) {
    CHECK(leapstat_node_sum(&nodes[(node + 1) % 3], 100, &total) == LEAPSTAT_OK);
  }
  CHECK(leapstat_node_read(&nodes[3], 100, &whole) == LEAPSTAT_OK);
  for (int each = 0; each < 2; each++) {
    const leapstat_readings *it = each ? &total : &whole;
    CHECK(it->passed == 6 && it->blocked == 6 && it->finished == 3 && it->failed == 1);
    CHECK(it->in_flight == 3 && it->total_response_us == 101);
    CHECK(it->average_response_us == 33 && it->min_response_us == 20);
  }
}

void test_windows(void) {
  an_array_slides_and_keeps_its_events_apart();
  samples_give_their_least_greatest_and_mean();
  nodes_add_up_to_what_one_node_reads();
}
