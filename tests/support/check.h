/* What every test program shares: checks that say where they failed, and named cases, many to a job. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *current_case = "";

/* Ends the job unless the condition holds. The rest is a printf format and its arguments. */
#define CHECK_THAT(condition, ...)                                                             \
  do {                                                                                         \
    if (!(condition)) {                                                                        \
      fprintf(stderr, "FAILED %s: %s:%d: %s: ", current_case, __FILE__, __LINE__, #condition); \
      fprintf(stderr, __VA_ARGS__);                                                            \
      fprintf(stderr, "\n");                                                                   \
      _Exit(1);                                                                                \
    }                                                                                          \
  } while (0)
#define CHECK(condition) CHECK_THAT(condition, "%s", "does not hold")
#define CHECK_EQUAL(actual, expected)                                                      \
  do {                                                                                     \
    const long long actual_ = (long long)(actual), expected_ = (long long)(expected);      \
    CHECK_THAT(actual_ == expected_, "%s is %lld, not %lld", #actual, actual_, expected_); \
  } while (0)

struct test_case {
  const char *name;
  void (*run)(void);
};
#define TEST_CASE(function) \
  { #function, function }

/* Runs the cases that the command line names, or all of them. */
static inline void run_cases(const struct test_case *cases, size_t count, int argc, char **argv) {
  int ran = 0;
  for (size_t i = 0; i < count; i++) {
    int wanted = argc < 2;
    for (int a = 1; a < argc; a++) wanted |= strcmp(argv[a], cases[i].name) == 0;
    if (!wanted) continue;
    current_case = cases[i].name;
    cases[i].run();
    ran++;
  }
  current_case = "";
  CHECK_THAT(argc < 2 || ran == argc - 1, "%s", "the command line names an unknown case");
}
#define RUN_CASES(cases, argc, argv) run_cases(cases, sizeof(cases) / sizeof((cases)[0]), argc, argv)

/* SplitMix64: a seeded sequence that is the same everywhere. */
static inline uint64_t next_random(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15u;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
  return z ^ (z >> 31);
}

#endif
