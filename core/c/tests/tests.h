// The tests, which need only string.c of a C library, and what each machine gives them.

#include <stdbool.h>

#include "leapstat.h"

#define TEXT_(text) #text
#define TEXT(text) TEXT_(text)
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__ ":" TEXT(__LINE__) ": " #condition))

#define SECOND ((uint64_t)1000000)
#define HOUR (3600 * SECOND)

// How many threads or interrupts may race.
#define CONTEXTS 4

_Noreturn void fail(const char *message);

// Everything that runs in one thread, which includes the next three.
void test_behaviour(void);
void test_windows(void);
void test_clocks(void);
void test_saving(void);

void race_start(void);
// Returns false once this context has done its share.
bool race_step(unsigned context);
void race_verify(void);
