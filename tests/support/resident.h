/* How much memory this process holds. For one translation unit of a program. */
#ifndef TESTS_RESIDENT_H
#define TESTS_RESIDENT_H

#include <unistd.h>

#include "support/check.h"

static inline long resident_kib(void) {
  long size, pages;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(file && fscanf(file, "%ld %ld", &size, &pages) == 2);
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

/* AddressSanitizer keeps freed memory aside, which would look like growth. */
#ifdef __cplusplus
extern "C"
#endif
    const char *
    __asan_default_options(void) {
  return "quarantine_size_mb=1";
}

#endif
