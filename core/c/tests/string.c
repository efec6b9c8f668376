// All that the library may need of a C library, for the chips, which have none.

#include <stddef.h>

void *memmove(void *to, const void *from, size_t size) {
  char *target = to;
  const char *source = from;
  for (size_t done = 0; done < size; done++) {
    size_t index = target < source ? done : size - 1 - done;
    target[index] = source[index];
  }
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int byte, size_t size) {
  for (char *target = to; size > 0; size--) {
    *target++ = (char)byte;
  }
  return to;
}
