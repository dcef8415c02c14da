/* The suites of one program, which share a job. Cases that need a job of their own are in lifetime.c. */
#ifndef TESTS_HOST_SEMANTICS_SUITES_H
#define TESTS_HOST_SEMANTICS_SUITES_H

#include "../common.h"

#define SUITES(X) \
  X(transfers) X(ordering) X(waits) X(atomics) X(heap) X(teams) X(collectives) X(sizes) X(overlaps) X(threads)

#define DECLARE_SUITE(name) void run_##name(int argc, char **argv);
SUITES(DECLARE_SUITE)

#define DEFINE_SUITE(name, ...)                            \
  void run_##name(int argc, char **argv) {                 \
    static const struct test_case cases[] = {__VA_ARGS__}; \
    RUN_CASES(cases, argc, argv);                          \
  }

#endif
