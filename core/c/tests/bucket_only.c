// The least that uses a bucket. It is linked and measured, never run.

#include "leapstat.h"

static uint64_t read_rtc(void) { return *(volatile uint32_t *)0x4000B504; }

static leapstat_bucket_state state;
static const leapstat_bucket bucket = {LEAPSTAT_PACE_IGNORING_WRAPS(10, 1000, 5, 32768, 24),
                                       read_rtc, &state};

void reset(void) { leapstat_bucket_take(&bucket, 1, NULL); }

// A chip that has a compare-and-swap must link without them.
#ifndef __ARM_FEATURE_LDREX
uint32_t leapstat_critical_enter(void) { return 0; }
void leapstat_critical_exit(uint32_t saved) { (void)saved; }
#endif
